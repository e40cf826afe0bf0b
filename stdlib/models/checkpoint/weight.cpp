// GGUF's blocks as formulas of their bytes. Each function takes [rows, blocks, bytes].

#include "weight.h"

#include "weft/quantize.h"

namespace weft::models {
namespace {

Value part(const Value& blocks, int64_t start, int64_t count) {
  return slice(blocks, -1, start, start + count);
}

/// The f16 at a place in each block, as [rows, blocks].
Value half_at(const Value& blocks, int64_t start) {
  return bitcast(cast(select(blocks, -1, start), u16) | cast(select(blocks, -1, start + 1), u16) << 8, f16);
}

/// Each `group` of bytes holds several groups of fields, the first in its lowest bits. Returns [rows,
/// fields].
Value fields(const Value& bytes, int64_t group, int bits) {
  const Value shifts = unsqueeze(cast(arange(8 / bits) * bits, u8), -1);
  return flatten(reshape(bytes, {bytes.shape(0), -1, 1, group}) >> shifts & ((1 << bits) - 1), 1);
}

/// A scale, an offset if it `has_offset`, the fifth bits if there are any, and 16 bytes of nibbles.
QuantizedBlocks plain(const Value& blocks, int bits, bool has_offset) {
  Value levels = fields(part(blocks, blocks.shape(-1) - 16, 16), 16, 4);
  if (bits == 5) levels = levels | fields(part(blocks, has_offset ? 4 : 2, 4), 1, 1) << 4;
  return {levels, bits, half_at(blocks, 0), has_offset ? std::optional(half_at(blocks, 2)) : std::nullopt};
}

/// Eight blocks of 32, whose scales and negated offsets have six bits and an f16 factor each. Those of the
/// first four lie in the low bits of a byte each. The others have a nibble of the last four bytes, below the
/// bits that are left.
QuantizedBlocks with_minima(const Value& blocks, int bits) {
  const Value last = part(blocks, 12, 4);
  const auto numbers = [&](int which) {
    const Value first = part(blocks, 4 + 4 * which, 4);
    const Value codes = concat({first & 63, (last >> (4 * which) & 15) | (first >> 6 << 4)}, -1);
    return dequantize(flatten(cast(codes, i8) * (which == 0 ? 1 : -1), 1), half_at(blocks, 2 * which));
  };
  Value levels = fields(part(blocks, blocks.shape(-1) - 128, 128), 32, 4);
  if (bits == 5) levels = levels | fields(part(blocks, 16, 32), 32, 1) << 4;
  return {levels, bits, numbers(0), numbers(1)};
}

/// Nibbles, pairs of higher bits, a byte of scale for each 16, and the factor of those.
QuantizedBlocks six_bits(const Value& blocks) {
  return {fields(part(blocks, 0, 128), 64, 4) | fields(part(blocks, 128, 64), 32, 2) << 4, 6,
          dequantize(flatten(bitcast(part(blocks, 192, 16), i8), 1), half_at(blocks, 208))};
}

QuantizedBlocks unpacked(const Value& blocks, std::string_view type) {
  const int bits = type[1] - '0';
  if (type == "Q8_0") return {flatten(part(blocks, 2, 32), 1) ^ 128, bits, half_at(blocks, 0)};
  if (type == "Q6_K") return six_bits(blocks);
  return type.ends_with("_K") ? with_minima(blocks, bits) : plain(blocks, bits, type.ends_with("_1"));
}

}  // namespace

Value Weight::decode_blocks(const Value& bytes, std::string_view type) {
  return dequantize(unpacked(bytes, type));
}

Tensor Converter::operator()(const Weight& weight) {
  const Function convert = [dtype = dtype_, type = weight.blocks](Value x) {
    return cast(type.empty() ? x : Weight::decode_blocks(x, type), dtype);
  };
  return by_type_.try_emplace(weight.blocks, jit(convert)).first->second(weight.data().storage());
}

}  // namespace weft::models
