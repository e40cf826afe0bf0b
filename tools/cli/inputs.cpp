#include "inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "csv_input.h"
#include "file_kind.h"
#include "weft/io.h"
#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

// The widest range that every integer type holds.
constexpr uint64_t first_integer_bound = 128;

Tensor read_safetensors_input(const std::string& name, const std::filesystem::path& path) {
  // The others may have types that weft lacks. A pipe cannot be read again, so all of it is wanted.
  const bool is_pipe = !is_regular_file(path);
  size_t count = 0;
  TensorMap tensors = load_safetensors_if(path, [&](const std::string& each, bool) {
    ++count;
    return is_pipe || each == name;
  });
  if (count == 1 && tensors.empty()) tensors = load_safetensors(path);
  if (tensors.size() == 1) return tensors.begin()->second;
  if (tensors.contains(name)) return tensors.at(name);
  fail("{}: expected one tensor, or one named '{}'; found {} others", path.string(), name, count);
}

Tensor read_input(const RunOptions& options, const std::string& name, const std::filesystem::path& path,
                  std::string& remarks) {
  switch (input_kind(path)) {
    case InputKind::npy: return load_npy(path);
    case InputKind::safetensors: return read_safetensors_input(name, path);
    default: return read_csv_input(path, declared_input(options.model, name), options.csv, remarks);
  }
}

// The standard fixes the generator's bits but not what a distribution makes of them.
Tensor random_tensor(const Port& port, const std::map<std::string, int64_t>& sizes, uint64_t integer_bound,
                     std::mt19937_64& random) {
  TensorType type = port.type;
  for (size_t axis = 0; axis < port.axes.size(); ++axis)
    if (sizes.contains(port.axes[axis])) type.shape[axis] = sizes.at(port.axes[axis]);
  Tensor tensor = Tensor::uninitialized(type);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const size_t categories =
        port.columns.empty() ? 0 : port.columns[i % port.columns.size()].categories.size();
    if (categories > 0)
      tensor.set(i, random() % categories);
    else if (is_float(type.dtype))
      tensor.set(i, std::ldexp(static_cast<double>(random() >> 11), -52) - 1);
    else
      tensor.set(i, random() % (type.dtype == boolean ? 2 : integer_bound));
  }
  return tensor;
}

}  // namespace

TensorMap read_inputs(const RunOptions& options) {
  std::string unused;
  return read_inputs(options, unused);
}

TensorMap read_inputs(const RunOptions& options, std::string& remarks) {
  TensorMap tensors;
  for (const auto& [name, path] : options.inputs) tensors[name] = read_input(options, name, path, remarks);
  if (!options.table.empty()) tensors.merge(read_table_inputs(options, remarks));
  return tensors;
}

Tensor converted(const std::string& name, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = tensor.to(dtype);
  if (const std::optional<int64_t> position = first_misfit(tensor, result))
    fail("the input '{}' is {}, which cannot hold the {} at position {} of its file", name, name_of(dtype),
         to_string(tensor.get(*position)), *position);
  return result;
}

std::vector<Tensor> order_inputs(const Signature& entry, const TensorMap& given) {
  std::vector<Tensor> inputs;
  for (const Port& port : entry.inputs) {
    if (!given.contains(port.name))
      fail("{0} needs the input '{1}', {2}: pass --input {1}=FILE.npy", entry.name, port.name,
           to_string(port.type));
    inputs.push_back(converted(port.name, given.at(port.name), port.type.dtype));
  }
  return inputs;
}

std::vector<Tensor> complete_inputs(const Signature& entry, const TensorMap& given,
                                    const ModelOptions& options,
                                    const std::function<void(const std::vector<Tensor>&)>& run) {
  std::vector<Port> missing = entry.inputs;
  std::erase_if(missing, [&](const Port& port) { return given.contains(port.name); });
  const bool has_integers =
      std::ranges::any_of(missing, [](const Port& port) { return is_integer(port.type.dtype); });
  // Made-up inputs share their bounded sizes with the given ones.
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, values] : options.dims)
    if (values.size() == 1) sizes[name] = values[0];
  for (const Port& port : entry.inputs) {
    const Shape shape = given.contains(port.name)            ? given.at(port.name).shape()
                        : options.shapes.contains(port.name) ? options.shapes.at(port.name)
                                                             : Shape();
    for (size_t axis = 0; axis < std::min(port.axes.size(), shape.size()); ++axis)
      if (!port.axes[axis].empty()) sizes[port.axes[axis]] = shape[axis];
  }
  for (uint64_t bound = first_integer_bound;; bound /= 2) {
    std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): results must be repeatable
    TensorMap all = given;
    for (const Port& port : missing) all[port.name] = random_tensor(port, sizes, bound, random);
    std::vector<Tensor> inputs = order_inputs(entry, all);
    try {
      run(inputs);
      return inputs;
    } catch (const Error& error) {
      if (missing.empty()) throw;
      if (!has_integers || bound == 1)
        fail("{}\nThe run was on made-up inputs; pass real ones with --input.", error.what());
    }
  }
}

}  // namespace weft::cli
