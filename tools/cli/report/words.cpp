#include "report/words.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::cli {
namespace {

using Access = Report::Operand::Access;
using Action = Report::Step::Action;
using Space = Report::Operand::Space;

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

/// `value` in the largest of the units, each `step` times the last, of which it is at least one.
std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step - 0.5 && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{} {}", three_digits(value), *unit);
}

}  // namespace

std::string_view name_of(Stage stage) {
  return std::ranges::find(stage_names, stage, &std::pair<std::string_view, Stage>::second)->first;
}

std::string_view name_of(Report::Data::Role role) {
  return std::array{"variable", "constant", "prepared"}.at(static_cast<size_t>(role));
}

std::string_view name_of(Space space) {
  return std::array{"input", "output", "variable", "arena"}.at(static_cast<size_t>(space));
}

std::string bytes_text(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} byte{}", bytes, bytes == 1 ? "" : "s");
  return scaled(bytes / 1024, 1024, {"KiB", "MiB", "GiB", "TiB"});
}

std::string count_text(double count, std::string_view unit) {
  if (count < 1000) return fmt::format("{:.0f}{}{}", count, unit.empty() ? "" : " ", unit);
  return scaled(count / 1000, 1000, {"k", "M", "G", "T", "P"}).append(unit);
}

std::string time_text(double seconds) { return scaled(1e9 * seconds, 1000, {"ns", "µs", "ms", "s"}); }

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Totals::Totals(const Report& report, Report::Data::Role role) {
  for (const Report::Data& data : report.variables) {
    if (data.role != role) continue;
    ++tensors;
    elements += data.type.size();
    bytes += data.type.bytes();
  }
}

Totals& Totals::operator+=(const Totals& other) {
  tensors += other.tensors;
  elements += other.elements;
  bytes += other.bytes;
  return *this;
}

std::string kind_of(const Report& report, const Report::Step& step) {
  if (step.kernel) return report.kernels[*step.kernel].kind;
  return step.action == Action::library_call ? "library call" : step.name;
}

std::string title_of(const Report::Step& step) {
  return step.trips > 0 ? fmt::format("{} of {}", step.name, counted(step.trips, "trip")) : step.name;
}

std::string title_of(const Report::Op& op) {
  const bool is_only_a_part = op.is_indexing && std::ranges::count(op.primitives, op.name) == 0;
  return op.name + (op.is_backward ? "'" : "") + (is_only_a_part ? " (indexing)" : "");
}

std::vector<const Report::Op*> main_ops(const Report::Step& step) {
  const bool only_indexes = std::ranges::all_of(step.ops, &Report::Op::is_indexing);
  std::vector<const Report::Op*> ops;
  for (const Report::Op& op : step.ops)
    if (only_indexes || !op.is_indexing) ops.push_back(&op);
  return ops;
}

std::string ops_text(const Report::Step& step) {
  std::vector<std::string> titles, distinct;
  std::ranges::transform(main_ops(step), std::back_inserter(titles),
                         [](const Report::Op* op) { return title_of(*op); });
  for (auto title = titles.begin(); title != titles.end(); ++title) {
    if (std::ranges::find(titles, *title) != title) continue;
    const auto count = std::ranges::count(titles, *title);
    distinct.push_back(count == 1 ? *title : fmt::format("{} x{}", *title, count));
  }
  return fmt::format("{}", fmt::join(distinct, ", "));
}

std::string result_text(const Report::Step& step) {
  const auto first = std::ranges::find(step.operands, Access::write, &Report::Operand::access);
  if (first == step.operands.end()) return "";
  const auto more = std::ranges::count(step.operands, Access::write, &Report::Operand::access) - 1;
  const std::optional<TensorType>& type = first->type;
  return (type ? to_string(*type) : bytes_text(first->bytes)) + (more > 0 ? fmt::format(" +{}", more) : "");
}

std::string targets_text(const Report& report) {
  std::string text = report.target;
  for (const Report::Code& code : report.code)
    if (code.level != report.target) text += ", " + code.level;
  return text;
}

std::string grid_text(const Report& report, const Report::Kernel& kernel) {
  const bool is_gpu = kernel.threads > 0;
  std::string text = counted(kernel.tasks, is_gpu ? "block" : "task");
  if (is_gpu) text += " of " + counted(kernel.threads, "thread");
  if (kernel.phases > 1) text += ", " + counted(kernel.phases, "phase");
  if (kernel.scratch_bytes > 0)
    text += fmt::format(", {} of {}", bytes_text(kernel.scratch_bytes), is_gpu ? "shared memory" : "scratch");
  return report.code.size() > 1 ? fmt::format("{} on {}", text, report.target) : text;
}

std::string speed_text(const Report::Program& program, const Report::Step& step) {
  if (step.seconds == 0) return "not run";
  const double per_second = step.calls / step.seconds;
  return fmt::format("{}{}, {:.1f}% of the entry; {}/s, {}/s", time_text(step.seconds),
                     step.calls > 1.5 ? fmt::format(" in {:.0f} calls", step.calls) : "",
                     100 * step.seconds / program.seconds.value_or(step.seconds),
                     count_text(step.flops * per_second, "FLOP"), bytes_text(step.bytes * per_second));
}

std::string name_of(const Report& report, const Report::Program& program, const Report::Operand& operand) {
  switch (operand.space) {
    case Space::input: return program.signature.inputs[operand.index].name;
    case Space::output: return program.signature.outputs[operand.index].name;
    case Space::variable: return report.variables[operand.index].name;
    default: return fmt::format("at {}", program.buffers[operand.index].offset);
  }
}

std::string_view verb_of(const Report::Operand& operand) {
  return operand.access == Access::read ? "reads" : operand.access == Access::write ? "writes" : "uses";
}

std::vector<std::vector<Refusal>> refusals_of(const Report::Program& program) {
  std::vector<std::vector<Refusal>> refusals(program.steps.size());
  const auto add = [&](size_t step, const Refusal& refusal) {
    if (std::ranges::count(refusals[step], refusal) == 0) refusals[step].push_back(refusal);
  };
  for (size_t reader = 0; reader < program.steps.size(); ++reader) {
    for (const Report::Operand& operand : program.steps[reader].operands) {
      if (operand.refusal.empty() || !operand.source) continue;
      add(reader, {*operand.source, operand.refusal});
      add(*operand.source, {reader, operand.refusal});
    }
  }
  return refusals;
}

}  // namespace weft::cli
