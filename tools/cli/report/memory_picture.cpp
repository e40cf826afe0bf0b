#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "escape.h"
#include "report/pictures.h"
#include "report/words.h"

namespace weft::cli {
namespace {

constexpr double width = 1380, left = 84, right = width - 6;
constexpr double bars_top = 6, bars_bottom = 50, arena_top = 66, arena_bottom = 186,
                 height = arena_bottom + 20;
constexpr size_t max_step_labels = 40;

std::string grid_line(double y, const std::string& label) {
  return fmt::format(
      R"(<path d="M{} {:.1f}H{}" stroke="#dde3ec"/><text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
      left, y, right, left - 8, y + 4, label);
}

class Plot {
 public:
  Plot(const Report& report, const Report::Program& program)
      : report_(report),
        program_(program),
        pitch_((right - left) / std::max<size_t>(program.steps.size(), 8)) {}

  /// A band for each step, to point at, and some of their numbers.
  std::string columns() const {
    std::string text;
    size_t stride = 1;
    while (program_.steps.size() > stride * max_step_labels)
      stride *= stride % 10 == 0 || stride == 5 ? 2 : 5;
    for (size_t number = 0; number < program_.steps.size(); ++number) {
      text += fmt::format(
          R"(<rect class="band" data-step="{0}" x="{1:.2f}" width="{2:.2f}" height="{3}"><title>#{0} {4}</title></rect>)",
          number, x(number), pitch_, height, markup(program_.steps[number].name));
      if (number % stride == 0)
        text += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                            x(number) + pitch_ / 2, height - 5, number);
    }
    return text + fmt::format(R"(<text x="{}" y="{}" text-anchor="end">step</text>)", left - 8, height - 5);
  }

  std::string bars() const {
    const auto measure = program_.seconds ? &Report::Step::seconds : &Report::Step::flops;
    const auto text_of = [&](double value) {
      return program_.seconds ? time_text(value) : count_text(value, "FLOP");
    };
    double most = 0;
    for (const Report::Step& step : program_.steps) most = std::max(most, step.*measure);
    std::string text = grid_line(bars_bottom, "");
    if (most == 0) return text;
    text += grid_line(bars_top, text_of(most));
    for (size_t number = 0; number < program_.steps.size(); ++number) {
      const Report::Step& step = program_.steps[number];
      if (step.*measure == 0) continue;
      const double size = std::max(1.0, step.*measure / most * (bars_bottom - bars_top));
      text += fmt::format(
          R"(<rect data-step="{0}" x="{1:.2f}" y="{2:.1f}" width="{3:.2f}" height="{4:.1f}" fill="{5}"><title>#{0} {6}: {7}</title></rect>)",
          number, x(number) + 0.12 * pitch_, bars_bottom - size, 0.76 * pitch_, size, colour(number),
          markup(step.name), text_of(step.*measure));
    }
    return text;
  }

  std::string arena() const {
    if (program_.arena_bytes == 0)
      return fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">No value needs the arena.</text>)",
                         width / 2, (arena_top + arena_bottom) / 2);
    std::string text = grid_line(arena_top, bytes_text(program_.arena_bytes)) + grid_line(arena_bottom, "0");
    const uint64_t tick = std::bit_ceil(program_.arena_bytes / 5 + 1);
    for (uint64_t offset = tick; y(offset) > arena_top + 14; offset += tick)
      text += grid_line(y(offset), bytes_text(offset));

    const std::vector<std::string> types = first_types();
    for (size_t number = 0; number < program_.buffers.size(); ++number) {
      const auto [offset, bytes, first, last] = program_.buffers[number];
      if (bytes == 0) continue;
      const double top = y(offset + bytes), span = x(last + 1) - x(first), size = y(offset) - top;
      text += fmt::format(
          R"(<rect class="buffer" data-step="{0}" data-last="{1}" x="{2:.2f}" y="{3:.1f}" width="{4:.2f}" height="{5:.1f}" fill="{6}" stroke="{6}">)"
          "<title>{7}{8} at {9}, steps {0} to {1}</title></rect>\n",
          first, last, x(first) + std::min(1.0, span / 4), top + 0.5, std::max(span - 2, span / 2),
          std::max(size - 1, 0.5), colour(first), types[number], bytes_text(bytes), offset);
      if (size >= 13 && span >= 62)
        text += fmt::format(R"(<text class="size" x="{:.1f}" y="{:.1f}" text-anchor="middle">{}</text>)",
                            x(first) + span / 2, top + size / 2 + 4, bytes_text(bytes));
    }
    return text;
  }

 private:
  double x(size_t step) const { return left + step * pitch_; }
  double y(uint64_t offset) const {
    return arena_bottom - (arena_bottom - arena_top) * offset / program_.arena_bytes;
  }
  std::string_view colour(size_t step) const { return colour_of(kind_of(report_, program_.steps[step])); }

  /// For each buffer, the type that it holds first and a comma, if that is known.
  std::vector<std::string> first_types() const {
    std::vector<std::string> types(program_.buffers.size());
    for (const Report::Step& step : program_.steps)
      for (const Report::Operand& operand : step.operands)
        if (operand.space == Report::Operand::Space::arena && operand.type && types[operand.index].empty())
          types[operand.index] = to_string(*operand.type) + ", ";
    return types;
  }

  const Report& report_;
  const Report::Program& program_;
  double pitch_;
};

}  // namespace

std::string memory_picture(const Report& report, const Report::Program& program) {
  const Plot plot(report, program);
  return fmt::format(R"(<svg viewBox="0 0 {} {}" font-size="11" fill="#5b6779">{}{}{}</svg>)", width, height,
                     plot.columns(), plot.bars(), plot.arena());
}

}  // namespace weft::cli
