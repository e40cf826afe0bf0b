#pragma once

// Quantising a float graph by what its activations are on sample inputs.

#include <string>
#include <vector>

#include "weft/graph.h"

namespace weft {

/// What `calibrate` may change.
struct CalibrationOptions {
  /// Layers that stay f32, by their names in `QuantizedGraph::layers`.
  std::vector<std::string> keep_float;
  /// The entry that takes the samples, if the graph's entries have several names.
  std::string entry;
};

/// What quantising costs at one place. Errors are the root mean square of the difference from the float
/// graph over that of the float graph's value, on the samples.
struct QuantizationError {
  std::string name;    ///< a layer's weight, or an output
  std::string source;  ///< the line or the node that made it
  double own = 0;      ///< if only this layer were quantised; 0 for an output
  double total = 0;    ///< with all that comes before it
};

/// The result of `calibrate`.
struct QuantizedGraph {
  Graph graph;  ///< with the same inputs and outputs; it cannot be added to
  /// Each convolution, matmul and embedding that was quantised, in order.
  std::vector<QuantizationError> layers;
  std::vector<QuantizationError> outputs;  ///< those of floats
};

/// Gives each convolution and matmul with an f32 weight int8 weights, with a scale for each channel, and u8
/// inputs, whose codes span the range that the samples reach. Embeddings get int8 rows. The graph's variables
/// do not change, and later changes to those weights do not reach the result.
///
/// A sample is the inputs of one call. Along a `batch_axis` it may have any size.
///
///     const QuantizedGraph quantized = calibrate(graph, {{images}});
///     std::cout << to_string(quantized);
///     compile(quantized.graph).save("model.weft");
QuantizedGraph calibrate(const Graph& graph, const std::vector<std::vector<Tensor>>& samples,
                         const CalibrationOptions& options = {});

/// How large each input of each weight's matmul is on the samples, for `CompileOptions::importance`. The
/// samples are calls of one entry in turn, which assign the graph's variables as any run does.
///
///     compile(graph, {.weights = WeightType::int4, .importance = measure_importance(graph, {{ids}})});
TensorMap measure_importance(const Graph& graph, const std::vector<std::vector<Tensor>>& samples,
                             std::string_view entry = {});

/// A table of the errors.
std::string to_string(const QuantizedGraph& quantized);

}  // namespace weft
