// Norms with the sum before them: of a residual, or of embeddings.

#include "ops/contrib/common.h"

namespace weft::onnx {
namespace {

double epsilon(const Node& node) { return node.number("epsilon", 1e-12F); }

Value inverse_rms(const Value& x, const Shape& axes, double epsilon) {
  return rsqrt(mean(square(x), axes, true) + epsilon);
}

Results simplified_norm(const Node& node) {
  const Value y = find_op("RMSNormalization")->lowering(node)[0];
  if (!node.has_output(1)) return y;
  const Shape axes = count_up(axis_in(y.rank(), node.integer("axis", -1)), y.rank());
  return {y, as(inverse_rms(widened(node[0]), axes, node.number("epsilon", 1e-5F)),
                dtype_attribute(node, "stash_type", f32))};
}

Results skip_norm(const Node& node) {
  const Value x = with_bias(widened(node[0]) + widened(node[1]), node, 4);
  const Value y = with_bias(layer_norm(x, epsilon(node)) * widened(node[2]), node, 3);
  return {as(y, node[0].dtype()), mean(x, -1, true),
          rsqrt(var(x, -1, {.correction = 0, .keepdim = true}) + epsilon(node)), as(x, node[0].dtype())};
}

Results simplified_skip_norm(const Node& node) {
  const Value x = with_bias(widened(node[0]) + widened(node[1]), node, 3),
              factor = inverse_rms(x, {-1}, epsilon(node));
  return {as(x * factor * widened(node[2]), node[0].dtype()), zeros_like(factor), factor,
          as(x, node[0].dtype())};
}

/// `decode` makes floats of what is taken from one of the inputs 2 to 6: the tables of words, positions and
/// segments, and the norm's weight and bias.
Results embed_and_normalize(const Node& node, const Value& places, DType dtype,
                            const std::function<Value(size_t, const Value&)>& decode) {
  const auto embedded = [&](size_t input, const Value& ids) {
    return decode(input, index_select(of_rank(node[input], 2), 0, ids));
  };
  Value x = embedded(2, of_rank(node[0], 2));
  x += embedded(3, places);
  if (node.has_input(1) != node.has_input(4)) fail("segments need both their ids and their embedding");
  if (node.has_input(1)) x += embedded(4, node[1]);
  const Value weight = decode(5, node[5]), y = layer_norm(x, weight, decode(6, node[6]), epsilon(node));
  const Value is_token = node.has_input(7) ? node[7] == 1 : expand_as(false, node[0]);
  return {as(y, dtype), cast(sum(cast(is_token, i32), 1), i32), as(x, dtype)};
}

Results embedding_norm(const Node& node) {
  return embed_and_normalize(node, node.has_input(8) ? node[8] : positions(node[0], 1), node[2].dtype(),
                             [](size_t, const Value& x) { return widened(x); });
}

// The scale of each table is 6 inputs after it, and its zero point 11.
Results quantized_embedding_norm(const Node& node) {
  return embed_and_normalize(node, positions(node[0], 1), f32, [&](size_t input, const Value& codes) {
    return (widened(codes) - reshape(widened(node[input + 11]), {})) * reshape(node[input + 6], {});
  });
}

}  // namespace

Ops contrib_normalization_ops() {
  return {
      // ONNX Runtime keeps this one in ONNX's domain, and exporters use either.
      {"SimplifiedLayerNormalization", "axis epsilon stash_type", simplified_norm},
      {"com.microsoft.SimplifiedLayerNormalization", "axis epsilon stash_type", simplified_norm},
      {"com.microsoft.SkipLayerNormalization", "epsilon", skip_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", "epsilon", simplified_skip_norm},
      {"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type", embedding_norm},
      {"com.microsoft.QEmbedLayerNormalization", "epsilon mask_index_type", quantized_embedding_norm},
  };
}

}  // namespace weft::onnx
