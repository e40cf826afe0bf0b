#include "support/cases.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "frontend/expect.h"
#include "support/code_listing.h"
#include "support/other_systems.h"
#include "support/shell.h"
#include "support/temporary.h"
#include "weft/tune.h"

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

Expectation expectation_of(const Case& each, const Device& device = {}) {
  Expectation expectation{each.name, {}, each.expected, each.tolerances};
  if (device.has_tensor_cores())
    for (Tolerance& tolerance : expectation.tolerances)
      tolerance.epsilons += each.tensor_core_rounding / limits_of(f32).epsilon;
  for (size_t i = 0; i < each.operands.size(); ++i)
    if (source_of(each, i) == Source::input) expectation.inputs.push_back(each.operands[i]);
  return expectation;
}

std::string entry_name(size_t position) { return fmt::format("case{}", position); }

Graph graph_of(std::span<const Case> cases) {
  Graph graph(entry_name(0));
  for (size_t i = 0; i < cases.size(); ++i) {
    if (i > 0) graph.add_entry(entry_name(i));
    trace(graph, cases[i]);
  }
  return graph;
}

std::vector<Expectation> expectations_of(std::span<const Case> cases, const Device& device) {
  std::vector<Expectation> expectations(cases.size());
  std::ranges::transform(cases, expectations.begin(),
                         [&](const Case& each) { return expectation_of(each, device); });
  return expectations;
}

void check_elsewhere(std::span<const Case> cases, const Executable& executable, const Device& device) {
  const TemporaryFolder folder;
  save_pack(folder / "cases.weft", executable, expectations_of(cases, device));
  INFO("on ", device.name);
  CHECK(output_of(folder, device.checker + " cases.weft") ==
        fmt::format("{} passed, 0 failed\n", cases.size()));
}

void check_together(std::span<const Case> cases, const Device& device) {
  std::optional<Context> context;
  try {
    INFO("compiling ", cases.front().name, " to ", cases.back().name, " for ", device.name);
    if (is_other_system(device)) return check_object(graph_of(cases), expectations_of(cases, device), device);
    const Executable executable = compile(graph_of(cases), device.options);
    if (!device.checker.empty()) return check_elsewhere(cases, executable, device);
    context.emplace(executable);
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
    CHECK(expectation_of(cases[i], device).check(*context, entry_name(i)) == "");
  }
}

/// One case with the operands and the results of all, whose kernels are then compiled together.
Case side_by_side(std::span<const Case> cases, const Device& device) {
  Case joined{.function = [cases](const Values& operands) {
    Values results;
    for (auto next = operands.begin(); const Case& each : cases) {
      const auto first = std::exchange(next, next + std::ssize(each.operands));
      std::ranges::copy(each.function({first, next}), std::back_inserter(results));
    }
    return results;
  }};
  for (const Case& each : cases) {
    REQUIRE(each.tolerances.size() == each.expected.size());
    joined.name += fmt::format("{} (from result {} on); ", each.name, joined.expected.size());
    std::ranges::copy(each.operands, std::back_inserter(joined.operands));
    std::ranges::copy(each.expected, std::back_inserter(joined.expected));
    std::ranges::copy(expectation_of(each, device).tolerances, std::back_inserter(joined.tolerances));
  }
  return joined;
}

}  // namespace

Tensors interpreted(const Function& function, const Tensors& operands) {
  Graph graph;
  trace(graph, {.function = function, .operands = operands});
  return interpret(graph, operands);
}

Case noisy_case(const std::string& name, const Function& function, const std::vector<Shape>& shapes,
                DType dtype) {
  Case each{name, function};
  for (const Shape& shape : shapes) each.operands.push_back(noise(shape, each.operands.size(), dtype));
  each.expected = interpreted(function, each.operands);
  for (const Tensor& result : each.expected) each.tolerances.push_back({32, largest_magnitude(result)});
  return each;
}

void check_interpreted(const Case& each) {
  INFO(each.name, " in the interpreter");
  std::string fault;
  try {
    fault = expectation_of(each).judge(interpreted(each.function, each.operands));
  } catch (const Error& error) {
    fault = error.what();
  }
  CHECK(fault == "");
}

void check_compiled(std::span<const Case> cases, const Device& device) {
  for (size_t first = 0; first < cases.size(); first += cases_per_graph) {
    const std::span some = cases.subspan(first, std::min(cases_per_graph, cases.size() - first));
    lists_code() ? list_code(program_invocation_short_name, graph_of(some)) : check_together(some, device);
  }
}

std::set<std::string> check_candidates(std::span<const Case> cases, const Device& device) {
  const TemporaryFolder folder;
  Device tuned = device;
  tuned.options.tuning = folder / "cases.tuning";
  const Case joined = side_by_side(cases, device);
  const TuningReport report = tune(graph_of({&joined, 1}), joined.operands, tuned.options);
  std::set<std::string> all;
  for (size_t rank = 0;; ++rank) {
    std::vector<std::string> lines;
    for (const TuningReport::Work& work : report.work)
      if (rank < work.candidates.size()) {
        lines.push_back(fmt::format(R"("{}": "{}")", work.key, work.candidates[rank].choice));
        all.insert(work.candidates[rank].choice);
      }
    if (lines.empty()) return all;
    const std::string text =
        fmt::format(R"({{"weft_tuning": 1, "choices": {{{}}}}})", fmt::join(lines, ",\n"));
    INFO(text);
    folder.write("cases.tuning", text);
    check_together({&joined, 1}, tuned);
  }
}

void check_dealt(std::span<const Case> cases) {
  const size_t count = dealt_devices().size();
  std::vector<std::vector<Case>> hands(count);
  for (size_t i = 0; i < cases.size(); ++i)
    for (size_t hand = 0, dealt = deal(dealt_devices(), i); hand < count; ++hand)
      if (hand == dealt || (cases[i].tensor_core_rounding > 0 && dealt_devices()[hand].has_tensor_cores()))
        hands[hand].push_back(cases[i]);
  for (size_t i = 0; i < count; ++i) check_compiled(hands[i], dealt_devices()[i]);
}

}  // namespace weft::testing
