// ONNX's layout for tests: a folder for each case, with model.onnx and test_data_set_N/{input,output}_K.pb.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands.h"
#include "weft/compile.h"
#include "weft/onnx.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

// Those of ONNX's own runner, which allows bf16 two units in the last place.
constexpr double absolute_tolerance = 1e-7;
double relative_tolerance(DType dtype) { return dtype == bf16 ? 0x1p-6 : 1e-3; }

std::vector<fs::path> folders_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error))
    if (entry.is_directory()) found.push_back(entry.path());
  if (error) fail("{}: {}", folder.string(), error.message());
  std::ranges::sort(found);
  return found;
}

std::optional<std::string> difference(const Tensor& found, const Tensor& expected) {
  if (found.type() != expected.type())
    return fmt::format("expected {}, found {}", to_string(expected.type()), to_string(found.type()));
  const DType dtype = expected.dtype();
  for (int64_t i = 0; i < expected.size(); ++i) {
    const auto x = found.get(i).as<double>(), y = expected.get(i).as<double>();
    const bool agrees = !is_float(dtype) ? found.get(i).bits(dtype) == expected.get(i).bits(dtype)
                        : std::isfinite(y)
                            ? std::abs(x - y) <= absolute_tolerance + relative_tolerance(dtype) * std::abs(y)
                            : x == y || (std::isnan(x) && std::isnan(y));
    if (!agrees)
      return fmt::format("at {}, expected {}, found {}", i, to_string(expected.get(i)),
                         to_string(found.get(i)));
  }
  return std::nullopt;
}

/// Fixes the inputs that turn out to decide a shape.
Graph graph_for(const onnx::Model& model, const TensorMap& inputs, std::optional<int64_t> max_size) {
  onnx::GraphOptions options{.max_size = max_size};
  for (const auto& [name, tensor] : inputs) options.shapes[name] = tensor.shape();
  while (true) {
    try {
      return model.graph(options);
    } catch (const onnx::ImportError& error) {
      const size_t before = options.constants.size();
      for (const std::string& name : error.shape_inputs()) options.constants[name] = inputs.at(name);
      if (options.constants.size() == before) throw;
    }
  }
}

/// How an output differs, if one does. Throws if the case is refused.
std::optional<std::string> run_case(const fs::path& folder, const RunOptions& options) {
  const auto model = onnx::Model::load(folder / "model.onnx");
  const std::vector<fs::path> sets = folders_in(folder);
  if (sets.empty()) fail("it has no data");
  for (const fs::path& set : sets) {
    TensorMap inputs;
    for (int i = 0; const onnx::Declaration& input : model.inputs()) {
      if (!input.dtype) fail("the input '{}' is not a tensor of a type that weft has", input.name);
      inputs[input.name] = onnx::load_tensor(set / fmt::format("input_{}.pb", i++));
    }
    const Executable executable =
        compile(graph_for(model, inputs, options.model.max_size), options.model.compile);
    std::vector<Tensor> arguments;
    for (const Port& port : executable.entries()[0].inputs) arguments.push_back(inputs.at(port.name));
    const std::vector<Tensor> found = Context(executable, options.context).run(arguments);
    for (size_t i = 0; i < found.size(); ++i)
      if (const auto how = difference(found[i], onnx::load_tensor(set / fmt::format("output_{}.pb", i))))
        return fmt::format("output '{}': {}", model.outputs()[i].name, *how);
  }
  return std::nullopt;
}

}  // namespace

void onnx_cases_command(const RunOptions& options, const fs::path& folder) {
  const auto is_case = [](const fs::path& each) { return exists(each / "model.onnx"); };
  std::vector<fs::path> cases = is_case(folder) ? std::vector{folder} : folders_in(folder);
  std::erase_if(cases, std::not_fn(is_case));
  if (cases.empty()) fail("{}: no folder in it has a model.onnx", folder.string());

  size_t failed = 0;
  for (const fs::path& each : cases) {
    std::string verdict;
    try {
      if (const auto how = run_case(each, options))
        verdict = fmt::format("differs {}: {}", each.filename().string(), *how);
    } catch (const Error& error) {
      verdict = fmt::format("refused {}: {}", each.filename().string(), error.what());
    }
    if (verdict.empty()) continue;
    ++failed;
    fmt::print("{}\n", verdict);
    std::fflush(stdout);
  }
  fmt::print("{} passed, {} failed\n", cases.size() - failed, failed);
  if (failed > 0) throw Failed();
}

}  // namespace weft::cli
