#include "report/diagram.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/words.h"

namespace weft::cli {
namespace {

using Space = Report::Operand::Space;

constexpr size_t max_lines = 7;

/// Joins two nodes, or the frames around them that lie side by side.
void connect(Diagram& diagram, size_t from, size_t to) {
  for (std::optional<size_t> reader = to; reader; reader = diagram.nodes[*reader].parent) {
    Diagram::Node& node = diagram.nodes[*reader];
    for (std::optional<size_t> source = from; source; source = diagram.nodes[*source].parent) {
      const Diagram::Node& other = diagram.nodes[*source];
      if (other.parent != node.parent || other.is_else != node.is_else) continue;
      if (*source < *reader && std::ranges::count(node.sources, *source) == 0)
        node.sources.push_back(*source);
      return;
    }
  }
}

std::string short_place(const Origin& origin) { return origin.name.empty() ? place_of(origin) : origin.name; }

Diagram::Node port_node(const std::string& kind, const Port& port) {
  return {.kind = kind, .title = {port.name, kind}, .footer = {to_string(port.type)}};
}

/// An op's module, or its line. The last part of an ONNX node's path would only repeat the op.
std::string scope_of(const Origin& origin) {
  const size_t slash = origin.name.rfind('/');
  return slash != std::string::npos && slash > 0 ? origin.name.substr(0, slash) : short_place(origin);
}

/// The ops, in a wrapped list for each scope.
std::vector<Diagram::Line> op_lines(const Report::Step& step) {
  constexpr size_t letters_beside_scope = 16, letters_alone = 36;
  std::vector<Diagram::Line> lines;
  std::string scope;
  for (const Report::Op* op : main_ops(step)) {
    const std::string title = title_of(*op);
    if (const std::string last = std::exchange(scope, scope_of(op->origin)); lines.empty() || scope != last) {
      lines.push_back({title, scope});
      continue;
    }
    Diagram::Line& line = lines.back();
    line.text += ",";
    if (line.text.size() + title.size() < (line.remark.empty() ? letters_alone : letters_beside_scope))
      line.text += " " + title;
    else
      lines.push_back({title});
  }
  return lines;
}

Diagram::Node step_node(const Report& report, const Report::Program& program, size_t number) {
  const Report::Step& step = program.steps[number];
  Diagram::Node node{.kind = kind_of(report, step),
                     .title = {title_of(step), fmt::format("#{}", number)},
                     .lines = op_lines(step),
                     .is_else = step.is_else,
                     .has_sides = step.action == Report::Step::Action::branch,
                     .step = number};
  if (step.seconds > 0) node.title.remark.insert(0, time_text(step.seconds) + "  ");
  if (node.lines.empty() && step.is_kernel() && !step.source.empty()) node.lines.push_back({"", step.source});
  for (const Report::Operand& operand : step.operands)
    if (operand.space == Space::variable && operand.access == Report::Operand::Access::write)
      node.lines.push_back({"assigns", name_of(report, program, operand)});
  if (node.lines.size() > max_lines) {
    node.lines.resize(max_lines);
    node.lines.back() = {"and more"};
  }
  if (step.bytes > 0)
    node.footer = {result_text(step),
                   step.flops > 0 ? count_text(step.flops, "FLOP") : bytes_text(step.bytes)};
  return node;
}

}  // namespace

std::vector<size_t> Diagram::members(std::optional<size_t> parent, bool is_else) const {
  std::vector<size_t> found;
  for (size_t i = 0; i < nodes.size(); ++i)
    if (nodes[i].parent == parent && nodes[i].is_else == is_else) found.push_back(i);
  return found;
}

bool Diagram::is_frame(size_t node) const {
  return node + 1 < nodes.size() && nodes[node + 1].parent == node;
}

Diagram diagram_of(const Report& report, const Report::Program& program) {
  Diagram diagram{to_string(program.signature)};
  if (report.has_graph)
    for (const Port& port : program.signature.inputs) diagram.nodes.push_back(port_node("input", port));
  const size_t first_step = diagram.nodes.size();
  for (size_t number = 0; number < program.steps.size(); ++number) {
    const Report::Step& step = program.steps[number];
    const size_t node = diagram.nodes.size();
    diagram.nodes.push_back(step_node(report, program, number));
    if (step.parent) diagram.nodes[node].parent = first_step + *step.parent;
    if (!report.has_graph) {
      if (node > 0) connect(diagram, node - 1, node);
      continue;
    }
    for (const Report::Operand& operand : step.operands) {
      if (operand.source) connect(diagram, first_step + *operand.source, node);
      if (operand.space == Space::input) connect(diagram, operand.index, node);
    }
  }
  for (size_t i = 0; report.has_graph && i < program.signature.outputs.size(); ++i) {
    diagram.nodes.push_back(port_node("output", program.signature.outputs[i]));
    if (const std::optional<size_t> source = program.output_sources[i])
      connect(diagram, first_step + *source, diagram.nodes.size() - 1);
  }
  return diagram;
}

Diagram diagram_of(const Outline& outline) {
  static const std::map<std::string_view, std::string_view> kinds{{"matmul", "contraction"},
                                                                  {"convolution", "contraction"},
                                                                  {"transposed_convolution", "contraction"},
                                                                  {"reduce", "reduction"},
                                                                  {"softmax", "reduction"},
                                                                  {"normalize", "reduction"},
                                                                  {"attention", "attention"},
                                                                  {"scatter", "update"},
                                                                  {"assign", "update"},
                                                                  {"reshape", "copy"},
                                                                  {"broadcast", "copy"},
                                                                  {"transpose", "copy"},
                                                                  {"scan", "loop"},
                                                                  {"while", "loop"},
                                                                  {"cond", "branch"}};
  Diagram diagram{to_string(outline.signature)};
  for (const Outline::Node& op : outline.nodes) {
    const Origin& origin = op.origin;
    Diagram::Node node{
        .kind = origin.op, .parent = op.parent, .is_else = op.is_else, .has_sides = origin.op == "cond"};
    if (origin.op == "input" || origin.op == "output" || origin.op == "variable") {
      node.title = {origin.name, origin.op};
    } else {
      const auto kind = kinds.find(origin.op.substr(0, origin.op.find(' ')));
      node.kind = kind == kinds.end() ? "map" : kind->second;
      node.title = {origin.op + (op.is_backward ? "'" : ""), origin.value};
      node.footer.remark = short_place(origin);
    }
    if (!op.types.empty()) node.footer.text = to_string(op.types.front());
    diagram.nodes.push_back(std::move(node));
    for (const size_t operand : op.operands) connect(diagram, operand, diagram.nodes.size() - 1);
  }
  return diagram;
}

std::string_view colour_of(std::string_view kind) {
  static const std::map<std::string_view, std::string_view> colours{
      {"contraction", "#2563c9"}, {"library call", "#0e7490"},
      {"attention", "#8438c9"},   {"attention_gradient", "#b0309e"},
      {"reduction", "#c2620a"},   {"map", "#1b8550"},
      {"update", "#cc2f4f"},      {"recurrence", "#0d857b"},
      {"sort", "#8a6a12"},        {"trees", "#4d7c0f"},
      {"custom", "#9d174d"},      {"input", "#273244"},
      {"output", "#273244"}};
  const auto found = colours.find(kind);
  return found == colours.end() ? "#64748b" : found->second;
}

}  // namespace weft::cli
