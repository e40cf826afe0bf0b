#pragma once

#include "definition.h"

namespace weft::onnx {

/// Why a tensor of this type cannot be that input, if it cannot.
std::optional<std::string> misfit(const Declaration& input, const TensorType& type);

/// The ports of a model's graph, with a size for every symbol.
class Binding {
 public:
  /// Throws if the options name what the model lacks, or leave a size open.
  Binding(const Definition& definition, const GraphOptions& options);

  /// For each entry, the shape of each input.
  const std::vector<std::map<std::string, Shape>>& entries() const { return entries_; }
  const std::vector<Declaration>& outputs() const { return outputs_; }
  std::vector<std::string> output_names() const;
  /// The symbol of the batch axis, or empty.
  const std::string& batch() const { return batch_; }
  PortOptions port(const Declaration& declaration) const;

 private:
  using Sizes = std::map<std::string, int64_t>;

  void check_names() const;
  std::optional<Shape> given_shape(const Declaration& input) const;
  std::vector<Sizes> combinations() const;
  void add_entry(const Sizes& sizes);
  std::string find_batch() const;

  const Definition& definition_;
  const GraphOptions& options_;
  std::vector<std::string> symbols_;
  std::vector<Declaration> outputs_;
  std::vector<std::map<std::string, Shape>> entries_;
  std::string batch_;
};

}  // namespace weft::onnx
