// Positions here may lie past the end of an operand, which does a prefetch no harm.

#include "cpu/look_ahead.h"

#include <bit>

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Smaller values are likely to be in the level 2 cache, or to cost little if they are not.
constexpr size_t min_bytes = 256 << 10;

/// In the type that it is computed in.
bool is_large(mlir::Value value) {
  return size_of(value) * size_of(compute_type(dtype_of(value))) > min_bytes;
}

}  // namespace

LookAhead::LookAhead(const KernelView& view, KernelBuilder& kernel, const Tiling& tiling,
                     const Cursor& cursor)
    : view_(view),
      kernel_(kernel),
      t_(tiling),
      at_(cursor),
      lhs_(view.dominant[0]->getOperand(0)),
      rhs_(view.dominant[0]->getOperand(1)),
      product_(view.dominant[0]->getResult(0)),
      line_(cache_line / size_of(dtype_of(product_))) {
  const bool has_whole_chunks = t_.slab % line_ == 0 && (t_.run == t_.depth || t_.run % line_ == 0);
  chunk_ = t_.prefetches && has_whole_chunks && t_.strips() > 1 && (is_large(lhs_) || has_next_right())
               ? line_
               : 0;
}

bool LookAhead::has_next_right() const { return is_large(rhs_) && (t_.slabs() > 1 || t_.column_blocks > 2); }

void LookAhead::operands(Number strip, Number tile, Number k) const {
  // The processor follows the windows of an image, and a transposed operand with short rows, by itself.
  const bool is_sequential =
      t_.is_left_along_depth ? t_.lhs != Feed::direct && t_.run < t_.depth : t_.rows <= 16 * line_;
  if (is_large(lhs_) && !is_sequential) when(equal(tile, at_.first_tile), [&] { left(strip, k); });
  if (has_next_right()) right(strip, tile, k);
}

void LookAhead::left(Number strip, Number k) const {
  const Number ahead = strip + t_.group_strips(), wraps = ahead >= at_.end_strip;
  const Number next = select(
      wraps, at_.first_strip + (t_.lhs == Feed::direct ? strip.like(0) : strip - at_.group_start), ahead);
  const Index first_row = kernel_.bind(next, t_.strips()) * t_.tile_rows;
  const Index first_k = kernel_.bind(select(wraps, k + t_.slab, k), t_.depth);
  const auto fetch = [&](const Index& row, const Index& step) {
    const Index term = kernel_.bind(kernel_.evaluate(step), t_.depth) * t_.dot.group();
    for (int i = 0; i < (t_.is_left_along_depth ? 1 : t_.dot.group()); ++i)
      prefetch(
          kernel_,
          Access{lhs_, t_.left_position(at_.batch, kernel_.bind(kernel_.evaluate(row), t_.rows), term + i)},
          Cache::level2);
  };
  for_range(0, kernel_.integer(t_.is_left_along_depth ? t_.tile_rows : line_), [&](Number number) {
    const Index i = kernel_.bind(number, std::max(t_.tile_rows, line_));
    t_.is_left_along_depth ? fetch(first_row + i, first_k) : fetch(first_row, first_k + i);
  });
}

// A chunk of a tile is as many lines as the tile has columns. The last strips of the block share them out, so
// that they come neither all at once nor so early that they push the present slab out of the cache.
void LookAhead::right(Number strip, Number tile, Number k) const {
  const int per_row = llvm::divideCeil(t_.tile_columns(), line_);
  const Number strips = at_.end_strip - at_.first_strip;
  const Term rows_each =
      view_.limits.unneeded.empty()
          ? Term(llvm::divideCeilSigned(line_, std::max<int64_t>(t_.strips() / t_.row_blocks, 1)))
          : Term((strips + (line_ - 1)) / strips);
  const Number first = (at_.end_strip - 1 - strip) * rows_each;
  // After the last slab, this thread is likely to take the next block of columns.
  const Number is_last = equal(at_.end_k, t_.depth);
  tile = select(is_last, tile + (at_.end_tile - at_.first_tile), tile);
  k = select(is_last, k - at_.first_k, k + t_.slab);
  when((first < line_) & (tile < t_.tiles()), [&] {
    for_range(first, lesser(first + rows_each, line_), [&](Number i) {
      const bool is_along = t_.rhs == Feed::along_depth;
      const Index step = kernel_.bind(is_along ? k : k + i, t_.depth);
      for (int j = 0; j < per_row; ++j) {
        const Index column = kernel_.bind(tile, t_.tiles()) * t_.tile_columns() + j * line_ +
                             (is_along ? kernel_.bind(i, line_) : 0);
        for (int term = 0; term < (is_along || t_.has_quads ? 1 : t_.dot.group()); ++term)
          prefetch(kernel_, Access{rhs_, t_.right_position(at_.batch, step * t_.dot.group() + term, column)},
                   Cache::level2);
      }
    });
  });
}

// All at once, the misses would fill the processor's queue, and the products would wait for it.
void LookAhead::epilogue(const Index& strip, int rows, const Index& tile, int columns, Number k) const {
  const int64_t last_slab = t_.depth - (t_.slabs() - 1) * t_.slab;
  const bool spreads = chunk_ > 0 && last_slab >= int64_t{rows} * chunk_;
  if (!t_.prefetches || !is_large(product_) || spreads != static_cast<bool>(k)) return;
  const auto fetch = [&](Number i) {
    const Index row = at_.batch * t_.rows + strip * t_.tile_rows + kernel_.bind(i, rows);
    for (int column = 0; column < columns; column += line_) {
      const Index position = row * t_.columns + tile * t_.tile_columns() + column;
      std::vector<Access> elements;
      elements.reserve(view_.outputs.size());
      for (mlir::Value output : view_.outputs) elements.push_back({output, position});
      prefetch(kernel_, elements, Cache::level2);
      for (unsigned result = 0; result < view_.op->getNumResults(); ++result)
        kernel_.prefetch(kernel_.result(result), position, Cache::level2);
    }
  };
  const Number is_last = equal(at_.end_k, t_.depth);
  if (!spreads) return when(is_last, [&] { for_range(0, kernel_.integer(rows), fetch); });
  const uint64_t gap = chunk_ * std::bit_floor<uint64_t>(last_slab / chunk_ / rows);
  const Number done = bitcast(k - at_.first_k, u64);
  when(is_last & equal(done % gap, 0) & (done < gap * rows), [&] { fetch(bitcast(done / gap, i64)); });
}

}  // namespace weft::codegen::cpu
