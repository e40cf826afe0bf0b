// ONNX's layout for tests: a folder for each case, with model.onnx and test_data_set_N/{input,output}_K.pb.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands.h"
#include "escape.h"
#include "model.h"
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

/// The text that an element of an output stands for, if it is one of text.
std::optional<std::string> text_at(const Port& port, const Tensor& positions, int64_t i) {
  if (port.columns.empty()) return std::nullopt;
  const std::vector<std::string>& categories = port.columns[i % port.columns.size()].categories;
  const auto position = positions.get(i).as<int64_t>();
  return position >= 0 && position < std::ssize(categories) ? std::optional(categories[position])
                                                            : std::nullopt;
}

/// Where numbers are expected of text, they are its positions among the port's categories.
std::optional<std::string> difference(const Port& port, const Tensor& found,
                                      const onnx::StoredTensor& expected) {
  if (!expected.categories || found.shape() != expected.data.shape()) return difference(found, expected.data);
  for (int64_t i = 0; i < found.size(); ++i) {
    const std::string& wanted = expected.categories->at(expected.data.get(i).as<size_t>());
    if (const std::optional<std::string> text = text_at(port, found, i); text != wanted)
      return fmt::format("at {}, expected '{}', found {}", i, wanted,
                         text ? "'" + *text + "'" : to_string(found.get(i)));
  }
  return std::nullopt;
}

/// The tensor for an input: of strings, their positions among the categories of their columns.
Tensor argument_for(const onnx::Declaration& input, const onnx::StoredTensor& stored) {
  if (!stored.categories) return stored.data;
  if (input.columns.empty()) fail("the input {} is given strings", to_string(input));
  Tensor positions(f32, stored.data.shape());
  for (int64_t i = 0; i < positions.size(); ++i) {
    const std::vector<std::string>& known = input.columns[i % input.columns.size()].categories;
    const auto found = std::ranges::find(known, stored.categories->at(stored.data.get(i).as<size_t>()));
    positions.set(i, found != known.end() ? found - known.begin() : unseen_category);
  }
  return positions;
}

/// The files are in the order of the inputs, but may leave out any that have a default.
TensorMap inputs_in(const fs::path& set, const onnx::Model& model) {
  std::vector<onnx::Declaration> left = model.inputs();
  left.insert(left.end(), model.optional_inputs().begin(), model.optional_inputs().end());
  const auto is_optional = [&](const std::string& name) {
    return std::ranges::count(model.optional_inputs(), name, &onnx::Declaration::name) > 0;
  };
  TensorMap inputs;
  while (!left.empty()) {
    const fs::path file = set / fmt::format("input_{}.pb", inputs.size());
    if (is_optional(left[0].name) && !exists(file)) break;
    if (!left[0].dtype && left[0].columns.empty())
      fail("the input '{}' is not a tensor of a type that weft has", left[0].name);
    const onnx::StoredTensor stored = onnx::load_stored_tensor(file);
    const auto named = std::ranges::find(left, stored.name, &onnx::Declaration::name);
    const auto input = named != left.end() && is_optional(stored.name) ? named : left.begin();
    inputs[input->name] = argument_for(*input, stored);
    left.erase(input);
  }
  return inputs;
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
  const auto model = onnx::Model::load(folder / "model.onnx", import_options(options.model));
  const std::vector<fs::path> sets = folders_in(folder);
  if (sets.empty()) fail("it has no data");
  for (const fs::path& set : sets) {
    const TensorMap inputs = inputs_in(set, model);
    const Executable executable =
        compile(graph_for(model, inputs, options.model.max_size), options.model.compile);
    std::vector<Tensor> arguments;
    for (const Port& port : executable.entries()[0].inputs) arguments.push_back(inputs.at(port.name));
    const std::vector<Tensor> found = Context(executable, options.context).run(arguments);
    for (size_t i = 0; i < found.size(); ++i)
      if (const auto how = difference(executable.entries()[0].outputs[i], found[i],
                                      onnx::load_stored_tensor(set / fmt::format("output_{}.pb", i))))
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
    fmt::print("{}\n", printable_lines(verdict));
    std::fflush(stdout);
  }
  fmt::print("{} passed, {} failed\n", cases.size() - failed, failed);
  if (failed > 0) throw Failed();
}

}  // namespace weft::cli
