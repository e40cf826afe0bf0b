// Products of bytes whose results are floats, as ONNX Runtime's dynamic quantisation leaves them.

#include "ops/contrib/common.h"
#include "ops/recurrent.h"

namespace weft::onnx {
namespace {

/// A factor, whose scale and zero point are one for all, or one for each column.
struct Factor {
  Datum codes, scale, zero_point;
  /// What was quantised, if that is known. The gradient passes straight through to it.
  std::optional<Value> source;
};

Value scale_of(const Factor& factor) {
  const Value scale = widened(factor.scale.value());
  return scale.size() == 1 ? reshape(scale, {}) : scale;
}

Factor factor_of(const Node& node, size_t codes, size_t scale, size_t zero_point) {
  const Invocation& invocation = Invocation::of(node);
  Factor factor{invocation.input(codes), invocation.input(scale),
                node.has_input(zero_point) ? invocation.input(zero_point) : Datum()};
  if (factor.codes.levels) factor.source = *factor.codes.levels * scale_of(factor);
  return factor;
}

Factor quantized_now(const Node& node, const Value& x) {
  const Results made = apply_op(node, "DynamicQuantizeLinear", {{widened(x)}});
  return {{made[0]}, {made[1]}, {made[2]}, x};
}

Value decoded(const Factor& factor) {
  const Value levels = widened(factor.codes.value());
  const Value result =
      (factor.zero_point.is_absent() ? levels : levels - widened(factor.zero_point.value())) *
      scale_of(factor);
  return factor.source ? with_gradient_of(result, widened(*factor.source)) : result;
}

Value product_of(const Node& node, const Factor& left, const Factor& right) {
  const Value sums =
      apply_op(node, "MatMulInteger", {left.codes, right.codes, left.zero_point, right.zero_point})[0];
  const Value left_scale = scale_of(left);
  if (left_scale.rank() > 0 && left_scale.shape(-1) > 1)
    fail("weft lacks a scale for each column of its first factor");
  Value product = cast(sums, f32) * (left_scale * scale_of(right));
  if (!left.source && !right.source) return product;
  const Value rows = decoded(left);
  return with_gradient_of(product, matmul(rows, decoded(right)));
}

Value dynamic_matmul(const Node& node) {
  const Factor left = quantized_now(node, node[0]);
  return as(with_bias(product_of(node, left, factor_of(node, 1, 2, 3)), node, 4), node[0].dtype());
}

Value matmul_to_float(const Node& node) {
  return as(with_bias(product_of(node, factor_of(node, 0, 2, 4), factor_of(node, 1, 3, 5)), node, 6),
            node[2].dtype());
}

Results quantized_attention(const Node& node) {
  const Value projection =
      with_bias(product_of(node, factor_of(node, 0, 3, 6), factor_of(node, 1, 4, 7)), node, 2);
  return attend_to_projection(node, as(projection, node[2].dtype()), 5, 8, {});
}

// The whole sequence of inputs has one scale, and the state has one in each step.
Value gate_product(const Node& node, size_t input, int64_t direction, const Value& x) {
  const auto own = [&](size_t position) { return Datum{select(node[position], 0, direction)}; };
  const Factor left = quantized_now(node, x);
  return product_of(node, left, {own(input), own(6 + 2 * input), own(7 + 2 * input)});
}

}  // namespace

Ops contrib_integer_ops() {
  return {
      {"com.microsoft.DynamicQuantizeMatMul", "", dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", "", matmul_to_float},
      {"com.microsoft.QAttention",
       "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
       quantized_attention},
      {"com.microsoft.DynamicQuantizeLSTM",
       "activation_alpha activation_beta activations clip direction hidden_size input_forget",
       [](const Node& node) { return lstm(node, gate_product); }},
  };
}

}  // namespace weft::onnx
