#include <bit>

#include "ops/common.h"

namespace weft::onnx {
namespace {

/// A node with a seed has a stream of its own. The numbers are weft's, not another runtime's.
Generator generator_of(const Node& node, bool has_integer_seed = false) {
  if (!node.has("seed")) return Generator::global();
  return Generator(has_integer_seed ? node.integer("seed") : std::bit_cast<uint64_t>(node.number("seed")));
}

Value normal(const Node& node, const TensorType& like) {
  const DType dtype = dtype_attribute(node, "dtype", like.dtype);
  return randn(like.shape, {dtype, generator_of(node)}) * node.number("scale", 1) + node.number("mean", 0);
}

Value flat(const Node& node, const TensorType& like) {
  return uniform(like.shape, node.number("low", 0), node.number("high", 1),
                 {dtype_attribute(node, "dtype", like.dtype), generator_of(node)});
}

// With Gumbel's noise, the largest logit is a sample.
Value multinomial(const Node& node) {
  const Value logits = widened(of_rank(node[0], 2));
  const Value chances = uniform({logits.shape(0), positive(node, "sample_size", 1), logits.shape(1)}, 0, 1,
                                {logits.dtype(), generator_of(node)});
  return cast(argmax(unsqueeze(logits, 1) - log(-log(chances)), 2), dtype_attribute(node, "dtype", i32));
}

Results dropout(const Node& node) {
  const Value x = node[0];
  if (!node.has_input(2) || (node.is_constant(2) && !constant_number(node, 2).as<bool>()))
    return {x, expand_as(ones(x.shape(), node.opset() < 10 ? x.dtype() : boolean), x)};
  const Value ratio =
      where(reshape(node[2], {}), node.has_input(1) ? as(reshape(node[1], {}), f32) : scalar(0.5), 0);
  const Value is_kept = uniform(x.shape(), 0, 1, {f32, generator_of(node, true)}) >= ratio;
  return {as(where(is_kept, widened(x) / (1 - ratio), 0), x.dtype()), expand_as(is_kept, x)};
}

}  // namespace

Ops random_ops() {
  using N = const Node&;
  return {
      {"RandomNormal", "dtype mean scale seed shape",
       [](N n) { return normal(n, {f32, n.integers("shape")}); }},
      {"RandomNormalLike", "dtype mean scale seed",
       [](N n) { return expand_as(normal(n, n[0].type()), n[0]); }},
      {"RandomUniform", "dtype high low seed shape", [](N n) { return flat(n, {f32, n.integers("shape")}); }},
      {"RandomUniformLike", "dtype high low seed", [](N n) { return expand_as(flat(n, n[0].type()), n[0]); }},
      {"Bernoulli", "dtype seed",
       [](N n) { return bernoulli(n[0], {dtype_attribute(n, "dtype", n[0].dtype()), generator_of(n)}); }},
      {"Multinomial", "dtype sample_size seed", multinomial},
      {"Dropout", "consumed_inputs is_test ratio seed", dropout},
  };
}

}  // namespace weft::onnx
