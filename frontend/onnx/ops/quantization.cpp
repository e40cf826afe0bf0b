#include "ops/geometry.h"

namespace weft::onnx {
namespace {

/// A scale or a zero point as it broadcasts against `x`: one for all, one for each position of an axis, or
/// one for each block of them.
Value spread(const Node& node, const Value& parameter, const Value& x) {
  if (parameter.size() == 1) return reshape(parameter, {});
  const int64_t axis = axis_in(x.rank(), node.integer("axis", 1));
  if (node.integer("block_size", 0) == 0) return along(of_rank(parameter, 1), axis, x.rank());
  Shape shape = of_rank(parameter, x.rank()).shape();
  shape.insert(shape.begin() + axis + 1, positive(node, "block_size"));
  return slice(flatten(expand(unsqueeze(parameter, axis + 1), shape), axis, axis + 1), axis, 0,
               x.shape(axis));
}

Value rounded(const Value& steps, const Value& zero_point, DType dtype, int packed_bits = 0) {
  const Value level = round(steps) + as(zero_point, steps.dtype());
  if (packed_bits == 0) return cast(level, dtype);
  const int least = is_signed(dtype) ? -(1 << (packed_bits - 1)) : 0;
  return cast(clip(level, least, least + (1 << packed_bits) - 1), dtype);
}

/// What QuantizeLinear rounds: its input in units of the scale.
Value steps_of(const Node& node) {
  const Value x = node[0], scale = node[1];
  const DType precision = dtype_attribute(node, "precision", is_float(scale.dtype()) ? scale.dtype() : f32);
  return widened(as(x, precision) / spread(node, as(scale, precision), x));
}

Value zero_point_of(const Node& node) {
  return node.has_input(2) ? spread(node, widened(node[2]), node[0]) : scalar(0);
}

Value quantize(const Node& node) {
  ElementType type = element_type(node.integer("output_dtype", 0));
  if (node.has_input(2)) type = {"", node[2].dtype(), Invocation::of(node).input(2).packed_bits};
  if (!type.dtype && type.name != "undefined") fail("weft has no element type {}", type.name);
  const DType dtype = type.dtype.value_or(u8);
  const Value steps = steps_of(node), zero_point = zero_point_of(node);
  if (!is_float(dtype)) return rounded(steps, zero_point, dtype, type.packed_bits);
  const Value level = node.has_input(2) ? steps + zero_point : steps;
  return node.integer("saturate", 1) != 0 ? saturate_cast(level, dtype) : cast(level, dtype);
}

Results quantize_dynamically(const Node& node) {
  const Value x = node[0], least = minimum(min(x), 0), range = maximum(max(x), 0) - least;
  const Value scale = where(range == 0, 1, range / 255), zero_point = cast(round(-least / scale), u8);
  return {rounded(x / scale, zero_point, u8), scale, zero_point};
}

/// Exporters narrow the range of codes with a Clip, and change their type with a Cast.
std::optional<Invocation> maker_of_codes(const Invocation& user) {
  std::optional<Invocation> maker = user.producer(0);
  while (maker && std::set<std::string_view>{"Cast", "Clip", "Identity"}.contains(maker->operation.op)) {
    const std::optional<Invocation> next = maker->producer(0);
    if (!next) return std::nullopt;
    maker.emplace(*next);
  }
  return maker;
}

/// The codes as floats. If a node made them, the gradient passes straight through its rounding wherever it
/// did not saturate, as in quantisation-aware training.
Value levels_of(const Node& node) {
  Value levels = widened(node[0]);
  if (node.is_constant(0) || is_float(node[0].dtype())) return levels;
  const std::optional<Invocation> maker = maker_of_codes(Invocation::of(node));
  const auto passing = [&](const Value& steps, const Value& zero_point) -> Value {
    if (steps.shape() != levels.shape()) return levels;
    return with_gradient_of(levels, as(where(round(steps) + zero_point == levels, steps, 0), levels.dtype()));
  };
  if (!maker) return levels;
  const Node earlier = maker->node();
  if (maker->operation.op == "QuantizeLinear") {
    const Value steps = steps_of(earlier);
    return passing(steps, zero_point_of(earlier));
  }
  if (maker->operation.op != "DynamicQuantizeLinear") return levels;
  const Results made = quantize_dynamically(earlier);
  return passing(earlier[0] / made[1], made[2]);
}

Value dequantize(const Node& node) {
  const Value levels = levels_of(node), steps = node.has_input(2) ? levels - zero_point_of(node) : levels;
  return as(steps * spread(node, widened(node[1]), levels),
            dtype_attribute(node, "output_dtype", node[1].dtype()));
}

/// A parameter that is one for all, or one for each position of an axis.
Value per(const Value& parameter, int64_t axis, int64_t rank) {
  return parameter.size() == 1   ? reshape(parameter, {})
         : parameter.rank() == 1 ? along(parameter, axis, rank)
                                 : parameter;
}

Value centred(const Node& node, size_t input, size_t zero_point, int64_t axis, DType dtype) {
  const Value x = cast(node[input], dtype);
  return node.has_input(zero_point) ? x - per(cast(node[zero_point], dtype), axis, x.rank()) : x;
}

// Floats hold these sums exactly, and have the fast kernels. The f32 ones do up to 2^24.
DType exact_type(int64_t terms) { return terms * 255 * 255 <= 1 << 24 ? f32 : f64; }

// Operands that are widened from 16 bits or less get the processor's dot products.
Value integer_product(const Node& node, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  const auto operand = [&](size_t input, size_t zero_point, int64_t axis) {
    return cast(node.has_input(zero_point) ? centred(node, input, zero_point, axis, i16) : node[input], i32);
  };
  const Value left = operand(a, a_zero, -2);
  return matmul(left, operand(b, b_zero, -1));
}

Value integer_convolution(const Node& node, size_t x, size_t x_zero, size_t w, size_t w_zero) {
  const DType dtype = exact_type(element_count(part(node[w].shape(), 1)));
  return cast(convolve(node, centred(node, x, x_zero, 1, dtype), centred(node, w, w_zero, 0, dtype), {}),
              i32);
}

Value quantized_product(const Node& node) {
  for (const size_t input : {0, 3, 7})
    if (!is_integer(node[input].dtype())) fail("weft lacks this op for {}", name_of(node[input].dtype()));
  const Value sums = integer_product(node, 0, 2, 3, 5);
  const Value factor = per(widened(node[1]), -2, sums.rank()) * per(widened(node[4]), -1, sums.rank()) /
                       per(widened(node[6]), -1, sums.rank());
  return rounded(sums * factor, per(node[7], -1, sums.rank()), node[7].dtype());
}

Value quantized_convolution(const Node& node) {
  Value sums = integer_convolution(node, 0, 2, 3, 5);
  if (node.has_input(8)) sums += along(node[8], 1, sums.rank());
  return rounded(sums * (reshape(node[1], {}) * per(node[4], 1, sums.rank()) / reshape(node[6], {})),
                 reshape(node[7], {}), node[7].dtype());
}

}  // namespace

Ops quantization_ops() {
  constexpr std::string_view of_convolution = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"QuantizeLinear", "axis block_size output_dtype precision saturate", quantize},
      {"DequantizeLinear", "axis block_size output_dtype", dequantize},
      {"DynamicQuantizeLinear", "", quantize_dynamically},
      {"MatMulInteger", "", [](const Node& node) { return integer_product(node, 0, 2, 1, 3); }},
      {"ConvInteger", of_convolution, [](const Node& node) { return integer_convolution(node, 0, 2, 1, 3); }},
      {"QLinearMatMul", "", quantized_product},
      {"QLinearConv", of_convolution, quantized_convolution},
  };
}

}  // namespace weft::onnx
