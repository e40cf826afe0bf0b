#include "generate/models/checkpoint.h"

#include <weft/io.h>
#include <weft/runtime/fail.h>
#include <weft/runtime/printable.h>

#include <numeric>

namespace example {
using namespace weft;

namespace {

constexpr const char* head_name = "lm_head.weight";

/// The f32 for each pattern of 16 bits.
Tensor widening_table(DType dtype) {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  return Tensor::borrow({dtype, {std::ssize(patterns)}}, patterns.data()).to(f32);
}

/// For f16 and bf16, a table is many times as fast as `Tensor::to`.
Tensor widened(const Tensor& tensor) {
  if (tensor.dtype() == f32) return tensor;
  if (tensor.dtype() == f64) return tensor.to(f32);
  static const Tensor from_f16 = widening_table(f16), from_bf16 = widening_table(bf16);
  const float* table = (tensor.dtype() == f16 ? from_f16 : from_bf16).data<float>();
  const auto* patterns = reinterpret_cast<const uint16_t*>(tensor.raw());
  Tensor result = Tensor::uninitialized({f32, tensor.shape()});
  std::transform(patterns, patterns + tensor.size(), result.data<float>(),
                 [&](uint16_t pattern) { return table[pattern]; });
  return result;
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& folder, const std::string& prefix)
    : path_(folder / "model.safetensors") {
  if (!exists(path_)) path_ += ".index.json";
  if (!exists(path_))
    fail("{}: found neither model.safetensors nor its index; pickled weights are not read", folder.string());
  for (const auto& [name, tensor] : load_safetensors(path_))
    if (!tensors_.emplace(name.starts_with(prefix) ? name.substr(prefix.size()) : name, tensor).second)
      fail("{}: '{}' is there with and without '{}'", path_.string(), printable(name), prefix);
}

Tensor Checkpoint::take(const std::string& name, const Shape& shape) {
  const auto found = tensors_.extract(name);
  if (!found) fail("{}: '{}' is missing", path_.string(), name);
  const Tensor& tensor = found.mapped();
  // FP8 and integers would need the scales of a quantised checkpoint.
  if (!is_float(tensor.dtype()) || size_of(tensor.dtype()) < 2 || tensor.shape() != shape)
    fail("{}: '{}' is {}, but config.json asks for {} of f32, f16 or bf16", path_.string(), name,
         to_string(tensor.type()), to_string(shape));
  return widened(tensor);
}

Tensor Checkpoint::take_rows(const std::vector<Part>& parts, const std::string& member, const Shape& row) {
  std::vector<Tensor> pieces;
  pieces.reserve(parts.size());
  Shape shape = row;
  shape.insert(shape.begin(), 0);
  int64_t total = 0;
  for (const auto& [name, rows] : parts) {
    total += shape[0] = rows;
    pieces.push_back(take(fmt::format("{}.{}", name, member), shape));
  }
  if (pieces.size() == 1) return pieces[0];
  shape[0] = total;
  Tensor joined = Tensor::uninitialized({f32, shape});
  std::byte* end = joined.raw();
  for (const Tensor& piece : pieces) end = std::ranges::copy(piece.raw_span(), end).out;
  return joined;
}

Variable Checkpoint::variable(const std::string& name, const Shape& shape) {
  return Variable::adopt(name, take(name, shape));
}

nn::Linear Checkpoint::linear(const std::vector<Part>& parts, int64_t inputs, bool has_bias) {
  nn::Linear layer(Variable::adopt(parts[0].first + ".weight", take_rows(parts, "weight", {inputs})),
                   has_bias);
  if (layer.bias) layer.bias->set(take_rows(parts, "bias", {}));
  return layer;
}

Variable Checkpoint::embedding(const std::string& name, const Shape& shape, bool is_tied) {
  const bool is_under_head = is_tied && !tensors_.contains(name) && tensors_.contains(head_name);
  return Variable::adopt(name, take(is_under_head ? head_name : name, shape));
}

nn::Linear Checkpoint::head(const Variable& embedding, bool is_tied) {
  if (is_tied && !tensors_.contains(head_name)) return nn::Linear(embedding);
  const Variable own = variable(head_name, embedding.shape());
  const bool is_copy =
      is_tied && std::ranges::equal(own.storage().raw_span(), embedding.storage().raw_span());
  return nn::Linear(is_copy ? embedding : own);
}

void Checkpoint::expect_all_taken(const std::vector<std::string>& endings) const {
  for (const auto& entry : tensors_)
    if (std::ranges::none_of(endings, [&](const std::string& end) { return entry.first.ends_with(end); }))
      fail("{}: '{}' has no place in the model that config.json describes", path_.string(),
           printable(entry.first));
}

}  // namespace example
