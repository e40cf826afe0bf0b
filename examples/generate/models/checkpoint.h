#pragma once

#include <fmt/core.h>
#include <weft/nn/layers.h>

#include <filesystem>
#include <string>
#include <vector>

namespace example {

/// The tensors of a Hugging Face folder, which a model takes one by one as f32. Matrices become variables as
/// they are read, so none is first filled with random numbers.
class Checkpoint {
 public:
  /// Opens model.safetensors, or the shards of its index. `prefix` is dropped from the names that have it,
  /// since a base model is saved without.
  Checkpoint(const std::filesystem::path& folder, const std::string& prefix);

  /// Throws unless there is a tensor of floats with this name and shape.
  weft::Variable variable(const std::string& name, const weft::Shape& shape);

  /// `module`, with the values that lie under `name`.
  template <class Module>
  Module loaded(const std::string& name, Module module) {
    for (const auto& [member, variable] : module.named_parameters())
      variable.set(take(fmt::format("{}.{}", name, member), variable.shape()));
    return module;
  }

  /// The name of a linear layer and the width of its result.
  using Part = std::pair<std::string, int64_t>;
  /// One layer that gives the results of several side by side, in one pass over their input.
  weft::nn::Linear linear(const std::vector<Part>& parts, int64_t inputs, bool has_bias);

  /// As `variable`, except that a file may keep an embedding that `is_tied` under the name of the head.
  weft::Variable embedding(const std::string& name, const weft::Shape& shape, bool is_tied);
  /// The layer that gives the logits. If it `is_tied` and the file has no other weight for it, it shares that
  /// of the embedding.
  weft::nn::Linear head(const weft::Variable& embedding, bool is_tied);

  /// Throws if a tensor is left whose name has none of these endings: the model would not be the file's.
  void expect_all_taken(const std::vector<std::string>& endings) const;

 private:
  weft::Tensor take(const std::string& name, const weft::Shape& shape);
  weft::Tensor take_rows(const std::vector<Part>& parts, const std::string& member, const weft::Shape& row);

  std::filesystem::path path_;
  weft::TensorMap tensors_;
};

}  // namespace example
