// Attention with an online softmax: each query keeps the largest score so far, and its sums are scaled down
// when that grows. A task is one group of one head.

#include <limits>

#include "cpu/attention/tiles.h"
#include "cpu/schedules.h"
#include "emit/live_rows.h"
#include "math/functions.h"

namespace weft::codegen::cpu {
namespace {

constexpr int64_t wanted_tasks = 16;

class Forward : Tiles {
 public:
  Forward(const Head& head, const TileSchedule& schedule)
      : Tiles(head, schedule),
        padded_width_(llvm::alignTo(width, lanes)),
        sums_(allocate(group_ * padded_width_, tile_)),
        maxima_(allocate(group_, tile_)),
        totals_(allocate(group_, tile_)),
        factors_(allocate(1, tile_)) {}

  int64_t emit() {
    number = kernel.bind(kernel.task() / groups(), heads);
    if (const LiveRows live(kernel, view.limits.unneeded, heads * queries, queries, 1); live.skips()) {
      const Number first = kernel.evaluate(number) * queries;
      live_queries_ = live.end_of(first, first + queries) - first;
    }
    begin_group(kernel.task() % groups());
    for_tiles([&](const Index& tile) {
      store(maxima_, tile, 0, tile_, constant(-std::numeric_limits<double>::infinity()));
      store(totals_, tile, 0, tile_, constant(0));
      for_range(0, kernel.integer(padded_width_), [&](Number row) {
        store(sums_of(tile), kernel.bind(row, padded_width_), 0, tile_, constant(0));
      });
    });
    for_blocks([&](const Index& tile, Number count) { attend(tile, count); });
    for_tiles([&](const Index& tile) {
      transpose(sums_of(tile), width, tile_, rows_);
      for_queries(tile, [&](const Index& query, const Index& place) {
        finish_row(query, rows_, place, load(maxima_, tile, place, 1), load(totals_, tile, place, 1));
      });
    });
    return heads * groups();
  }

 private:
  Matrix sums_of(const Index& tile) const { return sums_.from(tile * padded_width_); }

  // The maximum passes over a NaN, which reaches the total all the same.
  void attend(const Index& tile, Number count) {
    compute_scores(tile, count);
    const Number before = load(maxima_, tile, 0, tile_);
    const Number maximum = fold_range(0, count, {before}, [&](Number key, const Numbers& now) {
      return Numbers{greater(load(scores_, kernel.bind(key, block_), 0, tile_), now[0])};
    })[0];
    store(maxima_, tile, 0, tile_, maximum);

    const Number shift = safe_maximum(maximum);
    store(factors_, 0, 0, tile_, math::exp_nonpositive(before - shift));
    const Number total = fold_range(0, count, {constant(0).splat(tile_)}, [&](Number i, const Numbers& now) {
      const Index key = kernel.bind(i, block_);
      const Number weights = math::exp_nonpositive(load(scores_, key, 0, tile_) - shift);
      store(scores_, key, 0, tile_,
            matters(operands.keep) ? weights * per_score(operands.keep, tile, key) : weights);
      return Numbers{now[0] + weights};
    })[0];
    store(totals_, tile, 0, tile_,
          multiply_add(load(totals_, tile, 0, tile_), load(factors_, 0, 0, tile_), total));

    multiply(values_.transposed(), scores_, sums_of(tile), width, kernel.integer(width), tile_, count, block_,
             [&](Number old, Number sum, const Index& column) {
               return multiply_add(old, load(factors_, 0, column, lanes), sum);
             });
  }

  int64_t padded_width_;
  Matrix sums_;  // [width, tile] for each tile
  Matrix maxima_, totals_, factors_;
};

TileSchedule choose(const KernelView& view, const Target& target) {
  const AttentionSizes head(view);
  return TileSchedule::choose(head, target, llvm::divideCeil(wanted_tasks, head.heads));
}

int64_t emit(const KernelView& view, KernelBuilder& kernel, const TileSchedule& schedule) {
  return Forward(Head(view, kernel), schedule).emit();
}

}  // namespace

const Algorithm tiled_attention = Algorithm::of<TileSchedule, choose, emit>("tiled_attention");

}  // namespace weft::codegen::cpu
