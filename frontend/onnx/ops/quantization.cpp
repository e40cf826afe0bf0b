#include "ops/quantization.h"

#include "ops/blocked_weight.h"
#include "straight_through.h"
#include "weft/grad.h"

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

/// What QuantizeLinear rounds: its input in units of the scale.
Value steps_of(const Node& node) {
  const Value x = node[0], scale = node[1];
  const DType precision = dtype_attribute(node, "precision", is_float(scale.dtype()) ? scale.dtype() : f32);
  return widened(as(x, precision) / spread(node, as(scale, precision), x));
}

Value zero_point_of(const Node& node) {
  return has_zero_point(node, 2) ? spread(node, widened(node[2]), node[0]) : scalar(0);
}

Value quantize(const Node& node) {
  ElementType type = element_type(node.integer("output_dtype", 0));
  if (node.has_input(2)) type = {"", node[2].dtype(), Invocation::of(node).input(2).packed_bits};
  if (!type.dtype && type.name != "undefined") fail("weft has no element type {}", type.name);
  const DType dtype = type.dtype.value_or(u8);
  const Value steps = steps_of(node), zero_point = zero_point_of(node);
  if (!is_float(dtype)) return rounded(node, steps, zero_point, dtype, type.packed_bits);
  const Value level = node.has_input(2) ? steps + zero_point : steps;
  return node.integer("saturate", 1) != 0 ? saturate_cast(level, dtype) : cast(level, dtype);
}

Results quantize_dynamically(const Node& node) {
  const Value x = node[0], least = minimum(min(x), 0), range = maximum(max(x), 0) - least;
  const Value scale = stop_gradient(where(range == 0, 1, range / 255)),
              zero_point = cast(round(-least / scale), u8);
  return {rounded(node, x / scale, zero_point, u8), scale, zero_point};
}

Value dequantize(const Node& node) {
  if (const std::optional<Value> weight = dequantize_packed(node)) return *weight;
  const Value levels = levels_of(node, 0),
              steps = has_zero_point(node, 2) ? levels - zero_point_of(node) : levels;
  return as(steps * spread(node, widened(node[1]), levels),
            dtype_attribute(node, "output_dtype", node[1].dtype()));
}

}  // namespace

Value rounded(const Node& node, const Value& steps, const Value& zero_point, DType dtype, int packed_bits) {
  const Value level = round(steps) + as(zero_point, steps.dtype());
  const int least = is_signed(dtype) && packed_bits > 0 ? -(1 << (packed_bits - 1)) : 0;
  Value codes = cast(packed_bits == 0 ? level : clip(level, least, least + (1 << packed_bits) - 1), dtype);
  Invocation::of(node).levels = where(cast(codes, level.dtype()) == level, steps, 0);
  return codes;
}

bool has_zero_point(const Node& node, size_t input) {
  if (!node.has_input(input)) return false;
  const Tensor* known = Invocation::of(node).input(input).known();
  return known == nullptr || std::ranges::any_of(known->to(f64).to_vector<double>(), std::identity());
}

Value levels_of(const Node& node, size_t input) { return as_levels(Invocation::of(node).input(input)); }

Ops quantization_ops() {
  Ops ops = quantized_ops();
  ops.insert(ops.end(), {
                            {"QuantizeLinear", "axis block_size output_dtype precision saturate", quantize},
                            {"DequantizeLinear", "axis block_size output_dtype", dequantize},
                            {"DynamicQuantizeLinear", "", quantize_dynamically},
                            {"com.microsoft.QuantizeLinear", "axis", quantize},
                            {"com.microsoft.DequantizeLinear", "axis", dequantize},
                        });
  return ops;
}

}  // namespace weft::onnx
