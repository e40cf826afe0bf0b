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
  /// Whether a call may be shorter along a symbol.
  bool is_bounded(const std::string& symbol) const;
  /// Whether a symbol is bounded because it is an expression of others that are.
  bool is_derived(const std::string& symbol) const;
  /// Of an input with this shape.
  PortOptions input_port(const Declaration& input, const Shape& shape) const;
  PortOptions output_port(const Declaration& output, const Value& value) const;

 private:
  using Sizes = std::map<std::string, int64_t>;

  void check_names() const;
  std::optional<Shape> given_shape(const Declaration& input) const;
  std::vector<Sizes> combinations() const;
  std::vector<Sizes> with_variants(std::vector<Sizes> all) const;
  std::optional<int64_t> size_of(const std::string& symbol, const Sizes& sizes) const;
  std::string axis_name(const std::string& symbol) const;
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
