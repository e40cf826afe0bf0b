#include "weft/ir/blocks.h"

#include "weft/ir/quantize.h"

namespace weft::ir {
namespace {

/// The same leading axes, and then these.
Shape with_last(Extents shape, Extents last) {
  Shape all = shape.drop_back().vec();
  llvm::append_range(all, last);
  return all;
}

Expr in_blocks(Expr x, int64_t block) {
  return reshape(x, with_last(x.shape(), {x.shape().back() / block, block}));
}

/// A number for each block, repeated for its elements.
Expr over_blocks(Expr numbers, Extents shape) {
  const int64_t blocks = numbers.shape().back();
  return reshape(broadcast(widen(in_blocks(numbers, 1)), with_last(shape, {blocks, shape.back() / blocks})),
                 shape);
}

/// `levels` are `below` less than those of the blocks.
Expr scaled(Expr levels, int below, int64_t bits, Expr scales, Expr offsets) {
  const int shift = below - (offsets ? 0 : 1 << (bits - 1));
  const Expr products = (shift == 0 ? levels : levels + shift) * over_blocks(scales, levels.shape());
  return offsets ? products + over_blocks(offsets, levels.shape()) : products;
}

/// How far each field of a high plane lies from the bottom of its byte, for [..., words, fields, 4].
Expr field_shifts(Builder& b, Extents fields, DType dtype) {
  const int64_t count = fields.end()[-2];
  return broadcast(cast(b.iota({count, 1}, 0) * (8 / count), dtype), fields);
}

}  // namespace

std::string blocks_problem(const TensorType& levels, const TensorType& scales,
                           const std::optional<TensorType>& offsets, int64_t bits) {
  if (bits != 4 && bits != 5 && bits != 6 && bits != 8)
    return fmt::format("expected levels of 4, 5, 6 or 8 bits, found {}", bits);
  if (levels.dtype != u8 || levels.shape.empty() || levels.shape.back() % run_length != 0)
    return fmt::format("expected levels of u8 whose last axis is a multiple of {}, found {}", run_length,
                       to_string(levels));
  for (const TensorType& each : {scales, offsets.value_or(scales)})
    if (std::string problem = dequantize_problem({i8, levels.shape}, each); !problem.empty()) return problem;
  if (offsets && offsets->shape != scales.shape)
    return fmt::format("expected an offset for each of the scales {}, found {}", to_string(scales),
                       to_string(*offsets));
  const int64_t block = levels.shape.back() / scales.shape.back();
  if (block != run_length / 2 && block % run_length != 0)
    return fmt::format("expected blocks of {} or a multiple of {}, found {}", run_length / 2, run_length,
                       block);
  return "";
}

Expr dequantize(const Blocks& blocks) {
  Builder& b = blocks.levels.builder();
  Values operands{blocks.levels, blocks.scales};
  if (blocks.offsets) operands.push_back(blocks.offsets);
  return b.value<DequantizeBlocksOp>(f32, blocks.levels.shape(), operands, b.integer("bits", blocks.bits));
}

Expr define_dequantize(DequantizeBlocksOp op, Builder& b) {
  const Expr levels = b(op.getLevels());
  if (size_of(levels) == 0) return b.constant(f32, levels.shape(), 0);
  return scaled(cast(levels & levels.like((1 << op.getBits()) - 1), f32), 0, op.getBits(), b(op.getScales()),
                b(op.getOffsets()));
}

BitPlanes BitPlanes::of(Expr levels, int64_t bits) {
  const Extents shape = levels.shape();
  const int64_t runs = size_of(levels) / run_length, half = run_length / 2, extra = bits - 4;
  const Expr all = reshape(levels, {runs, run_length});
  const Expr lower = slice(all, 1, 0, half), upper = slice(all, 1, half, half);
  const Expr pairs = (lower & lower.like(15)) | apply<ShiftLeftOp>(upper, upper.like(4));
  BitPlanes planes{reshape(apply<XorOp>(pairs, pairs.like(0x88)), with_last(shape, shape.back() / 2)), {}};
  if (extra == 0) return planes;

  const Expr tops = apply<ShiftRightOp>(all, all.like(4)) & all.like((1 << extra) - 1);
  const Expr fields = reshape(tops, {runs * extra, 8 / extra, 4});
  Expr bytes = slice(fields, 1, 0, 1);
  for (int64_t i = 1; i < 8 / extra; ++i)
    bytes = bytes | apply<ShiftLeftOp>(slice(fields, 1, i, 1), bytes.like(i * extra));
  const Expr high = reshape(bytes, with_last(shape, shape.back() * extra / 8));
  planes.high = levels.builder().value<BitcastOp>(i8, high.shape(), {high});
  return planes;
}

Expr BitPlanes::weights(Expr scales, Expr offsets, Expr (*decode)(Expr, Expr)) const {
  Builder& b = low.builder();
  const auto ones = [&](int64_t blocks) { return b.constant(f32, with_last(low.shape(), blocks), 1); };
  if (!high && !offsets && scales.shape().back() * run_length == depth()) return decode(low, scales);
  Expr levels = decode(low, ones(depth() / run_length));
  if (high) {
    const int64_t extra = bits() - 4, words = high.shape().back() / 4;
    const Shape fields = with_last(low.shape(), {words, 8 / extra, 4});
    const Expr bytes =
        broadcast(reshape(cast(decode(high, ones(1)), i32), with_last(low.shape(), {words, 1, 4})), fields);
    const Expr tops = apply<ShiftRightOp>(bytes, field_shifts(b, fields, i32)) & bytes.like((1 << extra) - 1);
    levels = levels + reshape(cast(tops, f32) * 16, levels.shape());
  }
  return scaled(levels, 8, bits(), scales, offsets);
}

ByteRows ByteRows::of(Expr x, int64_t block) {
  const Expr runs = in_blocks(x, run_length);
  const Shape by_run = with_last(x.shape(), x.shape().back() / run_length);
  const Expr steps = reduce(Reduction::max, apply<AbsOp>(runs), x.rank()) / 127;
  const Expr divisors = select(equal(steps, steps.like(0)), steps.like(1), steps);
  const Expr levels = apply<RoundOp>(runs / broadcast(divisors, runs.shape()));
  const Expr parts = in_blocks(reshape(levels, x.shape()), std::min(block, run_length));
  const Expr totals = reduce(Reduction::sum, parts, x.rank());
  const Expr sums = reshape(totals, totals.shape().drop_back());
  return {materialize(reshape(cast(levels, i8), x.shape())), materialize(reshape(steps, by_run)),
          materialize(sums * over_blocks(reshape(steps, by_run), sums.shape()))};
}

Expr define_block_matmul(BlockMatmulOp op, Builder& b) {
  const Expr x = define_dequantize(b(op.getCodes()), b(op.getSteps()));
  const BitPlanes planes{b(op.getLow()), b(op.getHigh())};
  const Expr weights = planes.weights(b(op.getScales()), b(op.getOffsets()), define_dequantize);
  const Expr rows = reshape(x, {size_of(x) / planes.depth(), planes.depth()});
  return reshape(matmul(rows, transpose(slice(weights, 0, 0, shape_of(op).back()))), shape_of(op));
}

}  // namespace weft::ir
