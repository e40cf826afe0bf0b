#include "weft/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace weft {
namespace {

constexpr std::chrono::milliseconds redraw_interval{50};
constexpr int64_t shortest_bar = 5, longest_bar = 30;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

ProgressBar::ProgressBar(std::string label, int64_t total)
    : label_(std::move(label)), total_(total), visible_(can_redraw()) {
  draw_if_due();
}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::advance(int64_t steps) {
  done_ += steps;
  draw_if_due();
}

void ProgressBar::set(std::string_view name, double value) {
  const auto figure = std::ranges::find(figures_, name, &std::pair<std::string, double>::first);
  if (figure == figures_.end())
    figures_.emplace_back(name, value);
  else
    figure->second = value;
  draw_if_due();
}

std::string ProgressBar::line(int columns, double seconds) const {
  const std::string total = fmt::to_string(total_);
  std::string status = fmt::format(" {:>{}}/{}", done_, total.size(), total);
  for (const auto& [name, value] : figures_) status += fmt::format("  {} {:#.4g}", name, value);
  if (done_ > 0 && seconds > 0) {
    const double rate = static_cast<double>(done_) / seconds;
    status += rate < 1 ? fmt::format("  {:.1f} s/it", 1 / rate)
                       : fmt::format("  {:.{}f} it/s", rate, rate < 100 ? 1 : 0);
    status += fmt::format("  {} left", clock_time(std::max<int64_t>(total_ - done_, 0) / rate));
  }
  // The bar takes the room that the text leaves. No character has more columns than bytes.
  std::string text = label_;
  if (const int64_t width = std::min(columns - std::ssize(label_) - std::ssize(status) - 3, longest_bar);
      width >= shortest_bar) {
    const double fraction = total_ > 0 ? std::clamp(static_cast<double>(done_) / total_, 0.0, 1.0) : 1;
    text += fmt::format(" [{:<{}}]", std::string(static_cast<size_t>(fraction * width), '='), width);
  }
  text += status;
  size_t end = std::clamp<int64_t>(columns, 0, std::ssize(text));
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // not within a UTF-8 character
  return text.substr(0, end);
}

void ProgressBar::draw_if_due() {
  if (!visible_) return;
  const Clock::time_point now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + redraw_interval;
  // Some terminals wrap as soon as the last column is written.
  const std::string text = line(terminal_columns() - 1, std::chrono::duration<double>(now - start_).count());
  std::fputs(("\r" + text + "\x1b[K").c_str(), stderr);
}

}  // namespace weft
