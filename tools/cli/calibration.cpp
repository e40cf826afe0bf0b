#include "calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "inputs.h"
#include "progress.h"
#include "weft/calibrate.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/suggest.h"

namespace weft::cli {
namespace {

/// `count` positions of the first axis.
Tensor rows_of(const Tensor& x, int64_t first, int64_t count) {
  Shape shape = x.shape();
  shape[0] = count;
  Tensor rows = Tensor::uninitialized({x.dtype(), shape});
  std::memcpy(rows.raw(), x.raw() + first * (x.bytes() / x.shape()[0]), rows.bytes());
  return rows;
}

/// The inputs that a file holds for a port: one after another along the first axis, or along a new one.
std::vector<Tensor> samples_in(const Tensor& file, const Port& port, const Signature& entry) {
  const Shape &shape = file.shape(), &wanted = port.type.shape;
  std::vector<Tensor> samples;
  if (shape.size() == wanted.size() + 1) {
    for (int64_t i = 0; i < shape[0]; ++i)
      samples.push_back(rows_of(file, i, 1).reshape({shape.begin() + 1, shape.end()}));
    return samples;
  }
  const std::string axis = port.axes.empty() ? "" : port.axes[0];
  if (shape.size() != wanted.size() || shape.empty() || axis == batch_axis || shape[0] <= wanted[0] ||
      wanted[0] == 0)
    return {file};
  if (shape[0] % wanted[0] != 0 && artifact::find_bound(entry, axis) == nullptr)
    fail("--calibrate: the input '{}' is {}, so the {} rows of its file are no whole number of samples",
         port.name, to_string(port.type), shape[0]);
  for (int64_t first = 0; first < shape[0]; first += wanted[0])
    samples.push_back(rows_of(file, first, std::min(wanted[0], shape[0] - first)));
  return samples;
}

std::vector<std::vector<Tensor>> samples_for(const Signature& entry, const TensorMap& files) {
  std::vector<std::string> names;
  names.reserve(entry.inputs.size());
  for (const Port& port : entry.inputs) names.push_back(port.name);
  for (const auto& [name, file] : files)
    if (std::ranges::count(names, name) == 0)
      fail("--calibrate: there is no input named '{}'{}", name, did_you_mean(name, names));

  std::vector<std::vector<Tensor>> samples;
  for (const Port& port : entry.inputs) {
    if (!files.contains(port.name))
      fail("the input '{0}', {1}, needs samples too: pass --calibrate {0}=FILE.npy", port.name,
           to_string(port.type));
    const std::vector<Tensor> own =
        samples_in(converted(port.name, files.at(port.name), port.type.dtype), port, entry);
    if (&port == entry.inputs.data()) samples.resize(own.size());
    if (own.size() != samples.size())
      fail("--calibrate: '{}' has {} samples, but '{}' has {}", names[0], samples.size(), port.name,
           own.size());
    for (size_t i = 0; i < own.size(); ++i) samples[i].push_back(own[i]);
  }
  return samples;
}

}  // namespace

Graph calibrated(const Model& model, const RunOptions& files, const std::vector<std::string>& keep_float) {
  const Graph& graph = model.graph("--calibrate");
  const Signature& entry = model.entries().front();
  for (const Signature& other : model.entries())
    if (other.name != entry.name) fail("--calibrate: choose an entry with --entry, such as '{}'", entry.name);
  const std::vector<std::vector<Tensor>> samples = samples_for(entry, read_inputs(files));
  const QuantizedGraph quantized =
      during("calibrating", [&] { return calibrate(graph, samples, {keep_float, entry.name}); });
  fmt::print("{}", to_string(quantized));
  return quantized.graph;
}

}  // namespace weft::cli
