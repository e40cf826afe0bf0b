#pragma once

#include "definition.h"
#include "obstacles.h"

namespace weft::onnx {

/// Why a tensor of this type cannot be that input, if it cannot.
std::optional<std::string> misfit(const Declaration& input, const TensorType& type);

/// Those of `names` that are values of the main graph, each once. The others are obstacles.
std::vector<std::string> existing_values(const Definition& definition, const std::vector<std::string>& names,
                                         Obstacles& obstacles);

/// The ports of a model's graph, with a size for every symbol.
class Binding {
 public:
  using Shapes = std::map<std::string, Shape>;

  /// Adds an obstacle for whatever the options name that the model lacks, or leave open.
  Binding(const Definition& definition, const GraphOptions& options, Obstacles& obstacles);

  /// For each entry, the shape of each input.
  const std::vector<Shapes>& entries() const { return entries_; }
  /// Those of the first entry, with a guess for each open size. An input is left out if that does not help.
  Shapes guessed_shapes(int64_t first_axis, int64_t other_axes) const;
  /// Those that the graph takes or that are fixed.
  const std::vector<Declaration>& inputs() const { return inputs_; }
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
  PortOptions output_port(const Declaration& output, const Datum& datum) const;

 private:
  using Sizes = std::map<std::string, int64_t>;

  void choose_ports();
  void name_first_axes();
  void check_options() const;
  std::optional<Shape> given_shape(const Declaration& input) const;
  std::vector<Sizes> combinations() const;
  std::vector<Sizes> with_variants(std::vector<Sizes> all) const;
  std::optional<int64_t> size_of(const std::string& symbol, const Sizes& sizes) const;
  std::string axis_name(const std::string& symbol) const;
  std::optional<Shape> shape_of(const Declaration& input, const Sizes& sizes) const;
  void add_entry(const Sizes& sizes);
  void report_open_sizes(const Sizes& sizes) const;
  std::string find_batch() const;

  const Definition& definition_;
  const GraphOptions& options_;
  Obstacles& obstacles_;
  std::vector<std::string> symbols_;
  std::vector<Declaration> inputs_, outputs_;
  Sizes first_sizes_;
  std::vector<Shapes> entries_;
  std::string batch_;
};

}  // namespace weft::onnx
