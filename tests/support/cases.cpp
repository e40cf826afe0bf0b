#include "support/cases.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support/guarded.h"

namespace weft::testing {
namespace {

/// Enough entries in one graph to hide the cost of starting the compiler and the linker.
constexpr size_t cases_per_graph = 64;

Source source_of(const Case& each, size_t operand) {
  return operand < each.sources.size() ? each.sources[operand] : Source::input;
}

void trace(Graph& graph, const Case& each) {
  Values operands;
  for (const Tensor& data : each.operands) {
    const std::string name = fmt::format("operand{}", operands.size());
    switch (source_of(each, operands.size())) {
      case Source::input: operands.push_back(graph.input(name, data.dtype(), data.shape())); break;
      case Source::constant: operands.push_back(constant(data)); break;
      case Source::variable: operands.emplace_back(Variable(name, data)); break;
    }
  }
  for (int position = 0; const Value& result : each.function(operands))
    graph.output(fmt::format("result{}", position++), result);
}

/// What is wrong with the results, or an empty string.
std::string judge(const Case& each, const Tensors& results) {
  if (results.size() != each.expected.size())
    return fmt::format("found {} results, expected {}", results.size(), each.expected.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Tolerance tolerance = i < each.tolerances.size() ? each.tolerances[i] : Tolerance{};
    std::string fault = mismatch(results[i], each.expected[i], tolerance);
    if (fault.empty()) continue;
    if (results[i].type() == each.expected[i].type()) {
      const int64_t position = first_mismatch(results[i], each.expected[i], tolerance);
      for (const Tensor& operand : each.operands)
        if (operand.shape() == results[i].shape()) fault += "; operand " + to_string(operand.get(position));
    }
    return fmt::format("result {}: {}", i, fault);
  }
  return "";
}

Tensor inverted(const Tensor& tensor) {
  Tensor copy = tensor.clone();
  for (std::byte& each : copy.raw_span()) each = ~each;
  return copy;
}

std::string run_guarded(Context& context, const std::string& entry, const Case& each, Guarded::Side side) {
  std::vector<Guarded> buffers;
  Tensors originals, inputs, outputs;
  for (size_t i = 0; i < each.operands.size(); ++i) {
    if (source_of(each, i) != Source::input) continue;
    originals.push_back(each.operands[i]);
    inputs.push_back(buffers.emplace_back(each.operands[i], side).tensor());
  }
  for (const Tensor& expected : each.expected)
    outputs.push_back(buffers.emplace_back(inverted(expected), side).tensor());
  try {
    context.run_into(entry, inputs, outputs);
  } catch (const Error& error) {
    return error.what();
  }
  if (!std::ranges::all_of(buffers, &Guarded::is_intact)) return "it wrote outside a buffer";
  for (size_t i = 0; i < inputs.size(); ++i)
    if (!std::ranges::equal(inputs[i].raw_span(), originals[i].raw_span())) return "it changed an input";
  return judge(each, outputs);
}

std::string entry_name(size_t position) { return fmt::format("case{}", position); }

Executable compile_together(std::span<const Case> cases, const Device& device) {
  Graph graph(entry_name(0));
  for (size_t i = 0; i < cases.size(); ++i) {
    if (i > 0) graph.add_entry(entry_name(i));
    trace(graph, cases[i]);
  }
  return compile(graph, device.options);
}

void check_together(std::span<const Case> cases, const Device& device) {
  std::optional<Context> context;
  try {
    INFO("compiling ", cases.front().name, " to ", cases.back().name, " for ", device.name);
    context.emplace(compile_together(cases, device));
  } catch (const Error& error) {
    FAIL_CHECK(
        fmt::format("{} to {} on {}: {}", cases.front().name, cases.back().name, device.name, error.what()));
    // Halves narrow down the case at fault, and let the others run.
    if (cases.size() == 1) return;
    check_together(cases.first(cases.size() / 2), device);
    check_together(cases.subspan(cases.size() / 2), device);
    return;
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    INFO(cases[i].name, " on ", device.name);
    std::string fault = run_guarded(*context, entry_name(i), cases[i], Guarded::Side::back);
    if (fault.empty()) fault = run_guarded(*context, entry_name(i), cases[i], Guarded::Side::front);
    CHECK(fault == "");
  }
}

}  // namespace

Tensors interpreted(const Function& function, const Tensors& operands) {
  Graph graph;
  trace(graph, {.function = function, .operands = operands});
  return interpret(graph, operands);
}

void check_interpreted(const Case& each) {
  INFO(each.name, " in the interpreter");
  std::string fault;
  try {
    fault = judge(each, interpreted(each.function, each.operands));
  } catch (const Error& error) {
    fault = error.what();
  }
  CHECK(fault == "");
}

void check_compiled(std::span<const Case> cases, const Device& device) {
  for (size_t first = 0; first < cases.size(); first += cases_per_graph)
    check_together(cases.subspan(first, std::min(cases_per_graph, cases.size() - first)), device);
}

// The first device moves on with each round, so that no period in a table keeps a type away from a device.
void check_dealt(std::span<const Case> cases) {
  const size_t count = devices().size();
  std::vector<std::vector<Case>> hands(count);
  for (size_t i = 0; i < cases.size(); ++i) hands[(i + i / count) % count].push_back(cases[i]);
  for (size_t i = 0; i < count; ++i) check_compiled(hands[i], devices()[i]);
}

}  // namespace weft::testing
