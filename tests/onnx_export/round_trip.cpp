#include "onnx_export/round_trip.h"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "weft/onnx.h"
#include "weft/onnx/export.h"

namespace weft::testing {
namespace {

Source source_of(const std::vector<Source>& sources, size_t operand) {
  return operand < sources.size() ? sources[operand] : Source::input;
}

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.to_vector<double>(), [](double x) { return std::isfinite(x); });
}

void save(const Case& each, const std::filesystem::path& path) {
  onnx::save(graph_of(each.function, each.operands, each.sources), path,
             {.exact_max_pools = !std::ranges::all_of(each.operands, is_finite)});
}

void leave_in(const std::filesystem::path& folder, const Case& each) {
  static int count = 0;
  const std::string stem = fmt::format("{}-{}", program_invocation_short_name, count++);
  save(each, folder / (stem + ".onnx"));
  TensorMap data;
  for (size_t i = 0; i < each.operands.size(); ++i)
    if (source_of(each.sources, i) == Source::input) data[fmt::format("operand{}", i)] = each.operands[i];
  for (size_t i = 0; i < each.expected.size(); ++i) data[fmt::format("result{}", i)] = each.expected[i];
  save_safetensors(folder / (stem + ".safetensors"), data, {.metadata = {{"case", each.name}}});
}

std::string fault_of(const Case& each) try {
  if (const char* folder = std::getenv("WEFT_TEST_ONNX")) {
    leave_in(folder, each);
    return "";
  }
  // A file in memory, since a save to a disk waits for it.
  static const int memory = memfd_create("case.onnx", MFD_CLOEXEC);
  REQUIRE(ftruncate(memory, 0) == 0);
  const std::string path = fmt::format("/proc/self/fd/{}", memory);
  save(each, path);
  Expectation expectation{each.name, {}, each.expected, each.tolerances};
  for (size_t i = 0; i < each.operands.size(); ++i)
    if (source_of(each.sources, i) == Source::input) expectation.inputs.push_back(each.operands[i]);
  return expectation.judge(interpret(onnx::Model::load(path).graph(), expectation.inputs));
} catch (const Error& error) {
  return error.what();
}

}  // namespace

Graph graph_of(const Function& function, const Tensors& operands, const std::vector<Source>& sources) {
  Graph graph;
  Values values;
  for (const Tensor& data : operands) {
    const std::string name = fmt::format("operand{}", values.size());
    switch (source_of(sources, values.size())) {
      case Source::input: values.push_back(graph.input(name, data.dtype(), data.shape())); break;
      case Source::constant: values.push_back(constant(data)); break;
      case Source::variable: values.emplace_back(Variable(name, data)); break;
    }
  }
  for (int position = 0; const Value& result : function(values))
    graph.output(fmt::format("result{}", position++), result);
  return graph;
}

void check_round_trip(const Case& each) {
  INFO(each.name);
  CHECK(fault_of(each) == "");
}

void check_refused(const Case& each, std::string_view reason) {
  const std::string fault = fault_of(each);
  INFO(each.name, ": ", fault);
  CHECK(fault.find(reason) != std::string::npos);
}

}  // namespace weft::testing
