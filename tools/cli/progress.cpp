#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "escape.h"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;

bool can_redraw(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t columns_in(std::FILE* terminal) {
  winsize size{};
  return ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Pace Progress::pace_for(std::FILE* stream) {
  return can_redraw(stream) ? Pace{500ms, 100ms} : Pace{10s, 10s};
}

Progress::Progress(std::string task, std::FILE* stream, Pace pace)
    : task_(std::move(task)),
      listener_([this](std::string_view phase) {
        const std::scoped_lock lock(mutex_);
        phase_ = phase;
      }),
      reporter_(&Progress::report, this, stream, pace) {}

Progress::~Progress() {
  {
    const std::scoped_lock lock(mutex_);
    is_over_ = true;
  }
  ended_.notify_one();
  reporter_.join();
}

void Progress::report(std::FILE* stream, Pace pace) {
  const auto start = std::chrono::steady_clock::now();
  const bool redraws = can_redraw(stream);
  const auto write = [&](const std::string& text) {
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
  };
  const std::string erase = "\r\x1B[K";
  bool has_written = false;
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, has_written ? pace.then : pace.first, [this] { return is_over_; })) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const std::string line =
        fmt::format("weft: {} ({:.1f} s){}{}", task_, elapsed.count(), phase_.empty() ? "" : ": ", phase_);
    write(redraws ? erase + fitted(line, columns_in(stream) - 1) : printable(line) + "\n");
    has_written = true;
  }
  if (redraws && has_written) write(erase);
}

}  // namespace weft::cli
