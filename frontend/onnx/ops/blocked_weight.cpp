#include "ops/blocked_weight.h"

#include "weft/quantize.h"

namespace weft::onnx {
namespace {

// The kernels that decode four bits take this many at a time, or else half as many.
constexpr int64_t nibble_group = 32;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

Value padded_rows(const Value& matrix, int64_t multiple) {
  return pad_axis(matrix, 1, 0, divide_up(matrix.shape(1), multiple) * multiple - matrix.shape(1));
}

Value unscaled(const Value& codes, int64_t groups) {
  return dequantize(codes, ones({codes.shape(0), groups}));
}

// These take the two's complement of each level in the low bits of a u8.

Value from_nibbles(const Value& fields) {
  const Value whole = padded_rows(fields, nibble_group / 2);
  const int64_t group = std::gcd(whole.shape(1), nibble_group), groups = whole.shape(1) / group;
  const Value halves = reshape(whole, {whole.shape(0), groups, 2, group / 2});
  return unscaled(flatten((select(halves, 2, 0) & 15) | select(halves, 2, 1) << 4, 1), groups);
}

Value from_bit_pairs(const Value& fields) {
  const Value whole = padded_rows(fields & 3, 4),
              quarters = reshape(whole, {whole.shape(0), whole.shape(1) / 4, 4});
  Value bytes = select(quarters, 2, 0);
  for (int i = 1; i < 4; ++i) bytes = bytes | select(quarters, 2, i) << (2 * i);
  // A shift to the top and back extends the sign.
  const Value words = unsqueeze(cast(unscaled(bitcast(bytes, i8), 1), i32), 2);
  return flatten(cast(words << arange(30, 22, -2, i32) >> 30, f32), 1);
}

}  // namespace

Value bit_fields(const Value& bytes, int bits) {
  if (bytes.dtype() != u8) fail("expected packed bytes, found {}", weft::to_string(bytes.type()));
  if (bits == 8) return bytes;
  const Value shifts = cast(arange(8 / bits) * bits, u8);
  return flatten((unsqueeze(of_rank(bytes, 1, true), -1) >> shifts) & ((1 << bits) - 1), -2);
}

Value centred_levels(const Value& codes, int bits) {
  const Value fields = codes.dtype() == u8 ? codes ^ (1 << (bits - 1)) : bitcast(codes, u8);
  if (bits == 8) return unscaled(codes.dtype() == u8 ? bitcast(fields, i8) : codes, 1);
  return slice(bits == 4 ? from_nibbles(fields) : from_bit_pairs(fields), 1, 0, codes.shape(1));
}

Value over_blocks(const Value& parameters, int64_t block, const Value& x) {
  const Value repeated = expand(widened(unsqueeze(parameters, 2)), {-1, -1, std::min(block, x.shape(1))});
  return slice(flatten(repeated, 1), 1, 0, x.shape(1));
}

Value BlockedWeight::decoded() const {
  if (codes.dtype() != i8 && codes.dtype() != u8)
    fail("weft lacks this op for codes of {}", name_of(codes.dtype()));
  expect_fixed(codes, {}, "a quantised weight");
  Shape by_block = codes.shape();
  by_block[axis] = divide_up(by_block[axis], block);
  for (const Value& each : {scales, zero_points.value_or(scales)})
    if (each.shape() != by_block)
      fail("expected {} scales and zero points for blocks of {} in {}, found {}", weft::to_string(by_block),
           block, weft::to_string(codes.type()), weft::to_string(each.shape()));

  const Shape turned = transpose(codes, axis, -1).shape();
  const auto as_matrix = [&](const Value& x) {
    return reshape(transpose(x, axis, -1), {element_count(part(turned, 0, x.rank() - 1)), x.shape(axis)});
  };
  Value levels = centred_levels(as_matrix(codes), bits);
  const int centre = codes.dtype() == u8 ? 1 << (bits - 1) : 0;
  if (zero_points) {
    const Value given = as_matrix(*zero_points);
    levels -=
        over_blocks(is_float(given.dtype()) ? widened(given) - centre : cast(cast(given, i32) - centre, i8),
                    block, levels);
  } else if (usual_zero_point != centre) {
    levels -= usual_zero_point - centre;
  }
  return transpose(reshape(levels * over_blocks(as_matrix(scales), block, levels), turned), axis, -1);
}

std::optional<Value> dequantize_packed(const Node& node) {
  const Datum& input = Invocation::of(node).input(0);
  const TensorType type = input.type();
  const bool has_blocks = node.integer("block_size", 0) != 0;
  if (std::holds_alternative<Value>(input.content) || (type.dtype != i8 && type.dtype != u8) ||
      type.size() == 0 || type.shape.size() < 2 ||
      (!has_blocks && (input.packed_bits == 0 || type.shape.size() > 2)))
    return std::nullopt;

  const Value codes = node[0], scales = node[1];
  int64_t axis = scales.size() == 1 ? 1 : axis_in(codes.rank(), node.integer("axis", 1));
  if (!has_blocks) axis = 1 - axis;  // each channel is one block
  Shape by_channel = codes.shape();
  by_channel[axis] = 1;
  const auto shaped = [&](const Value& x) {
    if (scales.size() == 1) return expand(reshape(x, {}), by_channel);
    return has_blocks ? x : unsqueeze(of_rank(x, 1), axis);
  };
  BlockedWeight weight{codes, input.packed_bits > 0 ? input.packed_bits : 8, axis,
                       has_blocks && scales.size() > 1 ? positive(node, "block_size") : codes.shape(axis),
                       shaped(scales)};
  if (node.has_input(2)) weight.zero_points = shaped(node[2]);
  return as(weight.decoded(), dtype_attribute(node, "output_dtype", scales.dtype()));
}

}  // namespace weft::onnx
