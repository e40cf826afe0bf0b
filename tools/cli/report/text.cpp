#include <fmt/format.h>

#include <algorithm>

#include "escape.h"
#include "report/formats.h"
#include "report/words.h"
#include "weft/runtime/lengths.h"

namespace weft::cli {
namespace {

using Role = Report::Data::Role;

constexpr size_t max_ops_columns = 44, max_listed_variables = 8;

/// Rows of printable cells in aligned columns. A column without any text takes no room.
class Table {
 public:
  /// A letter for each column: '<' to align it left and '>' right.
  explicit Table(std::string_view alignment) : alignment_(alignment), widths_(alignment.size()) {}

  void add(std::vector<std::string> cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = printable(cells[i]);
      widths_[i] = std::max(widths_[i], columns_of(cells[i]));
    }
    rows_.push_back(std::move(cells));
  }

  std::string text(std::string_view margin) const {
    std::string result;
    for (const std::vector<std::string>& cells : rows_) {
      std::string line(margin);
      for (size_t i = 0; i < cells.size(); ++i) {
        const std::string padding(widths_[i] - columns_of(cells[i]), ' ');
        if (widths_[i] > 0) line += (alignment_[i] == '<' ? cells[i] + padding : padding + cells[i]) + "  ";
      }
      result += line.erase(line.find_last_not_of(' ') + 1) + "\n";
    }
    return result;
  }

 private:
  std::string_view alignment_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

std::string summary(const Report::Program& entry) {
  Table ports("<<<>");
  const Signature signature = artifact::visible(entry.signature);
  for (const Port& port : signature.inputs)
    ports.add({"input", port.name, to_string(port.type), bytes_text(port.type.bytes())});
  for (const Port& port : signature.outputs)
    ports.add({"output", port.name, to_string(port.type), bytes_text(port.type.bytes())});
  std::string text = ports.text("  ");
  for (const Bound& bound : signature.bounds)
    text += fmt::format("  size: {} is from {} to {}{}\n", printable(bound.axis), bound.least, bound.most,
                        std::array{"", ", and follows from the inputs' sizes",
                                   ", and depends on data"}[static_cast<size_t>(bound.kind)]);
  text += fmt::format("  work: {}, {} moved{}\n", count_text(entry.flops, "FLOP"), bytes_text(entry.bytes),
                      entry.work_varies ? ", counting each branch and each open-ended loop once" : "");
  text += fmt::format("  kernels: {}, copies: {}, arena: {} ({} in use at once)\n", entry.kernels,
                      std::ranges::count(entry.steps, Report::Step::Action::copy, &Report::Step::action),
                      bytes_text(entry.arena_bytes), bytes_text(entry.live_bytes));
  double exchanged = 0;
  for (const Report::Step& step : entry.steps)
    if (step.action == Report::Step::Action::exchange) exchanged += step.bytes;
  if (exchanged > 0) text += fmt::format("  exchanged with other ranks: {}\n", bytes_text(exchanged));
  if (entry.seconds) text += fmt::format("  time in kernels: {}\n", time_text(*entry.seconds));
  return text;
}

/// A step's title, indented as deep as it lies.
std::string nested_title(const Report::Program& program, const Report::Step& step) {
  std::string title = title_of(step);
  if (step.parent && program.steps[*step.parent].action == Report::Step::Action::branch)
    title.insert(0, step.is_else ? "else " : "then ");
  for (auto around = step.parent; around; around = program.steps[*around].parent) title.insert(0, "| ");
  return title;
}

std::string step_table(const Report& report, const Report::Program& program) {
  if (program.steps.empty()) return "";
  const auto only_if = [](bool is_known, const std::string& text) { return is_known ? text : ""; };
  Table table("><<>>>><<");
  table.add({"step", "kernel", only_if(report.has_graph, "result"), "FLOP", "moved",
             only_if(program.seconds.has_value(), "time"), only_if(program.seconds.has_value(), "share"),
             only_if(report.has_graph, "ops"), "source"});
  for (size_t number = 0; const Report::Step& step : program.steps)
    table.add(
        {std::to_string(number++), nested_title(program, step), result_text(step),
         only_if(step.is_kernel(), count_text(step.flops)), only_if(step.bytes > 0, bytes_text(step.bytes)),
         only_if(step.seconds > 0, time_text(step.seconds)),
         only_if(step.seconds > 0, fmt::format("{:.1f}%", 100 * step.seconds / program.seconds.value_or(1))),
         fitted(ops_text(step), max_ops_columns), step.source});
  return "\n" + table.text("  ");
}

std::string details(const Report& report, const Report::Program& program, size_t number,
                    const std::vector<Refusal>& refusals) {
  const Report::Step& step = program.steps[number];
  std::string text = fmt::format("\n  step {}: {}\n", number, printable(nested_title(program, step)));
  const auto add = [&](std::string_view label, std::string_view lines) {
    for (; !lines.empty(); label = "") {
      const size_t end = lines.find('\n') + 1;
      text += fmt::format("    {:<10} {}", label, lines.substr(0, end));
      lines.remove_prefix(end);
    }
  };
  const auto add_line = [&](std::string_view label, const std::string& line) {
    if (!line.empty()) add(label, printable(line) + "\n");
  };
  const auto mention = [&](size_t other) {
    return fmt::format("step {} ({})", other, program.steps[other].name);
  };

  add_line("source", step.source);
  if (step.kernel) {
    const Report::Kernel& kernel = report.kernels[*step.kernel];
    add_line("schedule", fmt::format("{}, {}", kernel.kind, grid_text(report, kernel)));
    add_line("", kernel.schedule);
  }
  if (step.bytes > 0)
    add_line("work", fmt::format("{}, {} moved", count_text(step.flops, "FLOP"), bytes_text(step.bytes)));
  if (program.seconds && step.is_kernel()) add_line("time", speed_text(program, step));

  Table ops("<<<<");
  for (const Report::Op& op : step.ops) {
    const std::string primitives = fmt::format("{}", fmt::join(op.primitives, ", "));
    ops.add({op.origin.value, title_of(op), place_of(op.origin),
             primitives == op.name ? "" : "as " + primitives});
  }
  add("ops", ops.text(""));
  Table operands("<<<<<");
  for (const Report::Operand& operand : step.operands)
    operands.add({std::string(verb_of(operand)),
                  operand.type ? to_string(*operand.type) : bytes_text(operand.bytes),
                  std::string(name_of(operand.space)), name_of(report, program, operand),
                  operand.source ? "from " + mention(*operand.source) : ""});
  add("operands", operands.text(""));
  Table reasons("<");
  for (const auto& [other, reason] : refusals)
    reasons.add({fmt::format("with {}: {}", mention(other), reason)});
  add("not fused", reasons.text(""));
  return text;
}

/// Of the steps with this name, or of all.
std::string details(const Report& report, const Report::Program& program, const std::string& name) {
  const std::vector<std::vector<Refusal>> refusals = refusals_of(program);
  std::string text;
  for (size_t number = 0; number < program.steps.size(); ++number)
    if (name.empty() || program.steps[number].name == name)
      text += details(report, program, number, refusals[number]);
  return text;
}

std::string heading(const Report::Program& entry) {
  return printable("entry " + to_string(entry.signature)) + "\n";
}

std::string prepare_details(const Report& report, const std::string& name) {
  std::string text;
  for (size_t number = 0; number < report.prepares.size(); ++number)
    if (const std::string steps = details(report, report.prepares[number], name); !steps.empty())
      text += fmt::format("prepare program {}\n{}\n", number, steps);
  return text;
}

std::string variables(const Report& report, bool lists_all) {
  std::string text;
  for (const auto& [role, label] : {std::pair{Role::variable, report.has_graph ? "parameters" : "variables"},
                                    {Role::constant, "constants"},
                                    {Role::prepared, "prepared"}}) {
    const Totals totals(report, role);
    if (totals.tensors == 0 && role != Role::variable) continue;
    text += fmt::format("{}: {} in {}, {}", label, count_text(totals.elements),
                        counted(totals.tensors, "tensor"), bytes_text(totals.bytes));
    text += role == Role::prepared
                ? fmt::format(", from {}\n", counted(report.prepares.size(), "prepare program"))
                : "\n";
  }
  std::vector<Report::Data> listed = report.variables;
  if (!lists_all && listed.size() > max_listed_variables) {
    std::erase_if(listed, [](const Report::Data& data) { return data.role == Role::prepared; });
    std::ranges::sort(listed, [](const Report::Data& a, const Report::Data& b) {
      return a.type.bytes() != b.type.bytes() ? a.type.bytes() > b.type.bytes() : a.name < b.name;
    });
    listed.resize(std::min(listed.size(), max_listed_variables));
  }
  Table table("<<<>");
  for (const auto& [name, type, role] : listed)
    table.add({std::string(name_of(role)), name, to_string(type), bytes_text(type.bytes())});
  text += table.text("  ");
  if (listed.size() < report.variables.size())
    text += fmt::format("  and {} more, which --details lists\n", report.variables.size() - listed.size());
  return text;
}

std::string named_list(std::string_view label, const std::vector<Variable>& variables, bool lists_all) {
  if (variables.empty()) return "";
  int64_t elements = 0;
  std::vector<std::string> names;
  for (const Variable& variable : variables) {
    elements += variable.size();
    if (lists_all || names.size() < max_listed_variables) names.push_back(printable(variable.name()));
  }
  if (names.size() < variables.size())
    names.push_back(fmt::format("and {} more, which --details lists", variables.size() - names.size()));
  return fmt::format("{}: {} in {}\n  {}\n", label, count_text(elements), counted(variables.size(), "tensor"),
                     fmt::join(names, "\n  "));
}

std::string one_kernel(const Report& report, const std::string& name) {
  std::string text;
  for (const Report::Program& entry : report.entries)
    if (const std::string steps = details(report, entry, name); !steps.empty())
      text += heading(entry) + steps + "\n";
  text += prepare_details(report, name);
  for (const Report::Kernel& kernel : report.kernels)
    if (kernel.name == name && !kernel.listings.empty()) text += kernel.listings.front().text;
  return text;
}

}  // namespace

std::string to_text(const Document& document, bool has_details) {
  const Report& report = document.report;
  if (!document.kernel.empty()) return one_kernel(report, document.kernel);
  std::string text = printable(fmt::format("{} for {}", document.model, targets_text(report))) + "\n\n";
  for (const Report::Program& entry : report.entries)
    text += heading(entry) + summary(entry) +
            (has_details ? details(report, entry, "") : step_table(report, entry)) + "\n";
  if (has_details) text += prepare_details(report, "");
  text += variables(report, has_details);
  text += named_list("trainable", document.trainable, has_details);
  text += named_list("frozen", document.frozen, has_details);
  text += fmt::format("distinct kernels: {}\n", report.kernels.size());
  for (const Report::Code& code : report.code)
    text += fmt::format("code for {}: {}\n", printable(code.level), bytes_text(code.bytes));
  for (const std::string& remark : report.remarks) text += printable(remark) + "\n";
  return text;
}

}  // namespace weft::cli
