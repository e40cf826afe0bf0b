#include "obstacles.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace weft::onnx {

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-+=.,:/@%").find(letter) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

Obstacles::Fault& Obstacles::fault(const std::string& node, const std::string& what) {
  const auto [place, is_new] = positions_.emplace(what, faults_.size());
  if (is_new) faults_.push_back({node, what});
  return faults_[place->second];
}

void Obstacles::add(const std::string& message) { fault("", message); }

void Obstacles::add(const Operation& operation, const Opsets& opsets, std::string message) {
  for (size_t end = 0; (end = message.find('\n', end)) != std::string::npos;) message.insert(++end, "  ");
  const auto opset = opsets.find(operation.domain);
  ++fault(fmt::format("node '{}'", operation.name),
          fmt::format(" ({}{}): {}", operation.op,
                      opset != opsets.end() ? fmt::format(", opset {}", opset->second) : "", message))
        .nodes;
}

void Obstacles::add(const Operation& operation, const Opsets& opsets, const Error& error) {
  add(operation, opsets, std::string(error.what()));
  if (const auto* known = dynamic_cast<const ImportError*>(&error))
    shape_inputs.insert(known->shape_inputs().begin(), known->shape_inputs().end());
}

void Obstacles::add_common(const Obstacles& first, const Obstacles& second) {
  for (const Fault& each : first.faults_)
    if (second.positions_.contains(each.what)) fault(each.node, each.what).nodes = each.nodes;
  std::ranges::set_intersection(first.shape_inputs, second.shape_inputs,
                                std::inserter(shape_inputs, shape_inputs.end()));
  if (first.cut == second.cut) cut = first.cut;
}

std::string Obstacles::list() const {
  std::string lines = "cannot import:";
  for (const auto& [node, what, nodes] : faults_)
    lines += fmt::format("\n  {}{}{}", node, nodes > 1 ? fmt::format(" and {} more", nodes - 1) : "", what);
  return lines;
}

ImportError Obstacles::nested_error() const { return {list(), {shape_inputs.begin(), shape_inputs.end()}}; }

ImportError Obstacles::error(const std::string& file) const {
  std::string message = fmt::format("{}: {}{}", file, list(), open_sizes);
  std::string flags;
  for (const std::string& name : shape_inputs) flags += " --constant " + shell_word(name + "=FILE");
  if (!flags.empty())
    message +=
        fmt::format("\nIf the data of '{}' are always the same, fix them with{}, or GraphOptions::constants.",
                    fmt::join(shape_inputs, "', '"), flags);
  if (!cut.empty())
    message += fmt::format(
        "\nTo import only what comes before, cut the model with --output {}, or GraphOptions::outputs.",
        shell_word(cut));
  return {message, {shape_inputs.begin(), shape_inputs.end()}};
}

}  // namespace weft::onnx
