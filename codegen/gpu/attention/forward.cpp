// Attention with an online softmax: each query keeps the largest score so far, and its sums are scaled down
// when that grows.

#include <numeric>

#include "emit/pointwise.h"
#include "gpu/attention/tiles.h"
#include "gpu/schedules.h"

namespace weft::codegen::gpu {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

class Forward : Tiles {
 public:
  Forward(const AttentionHead& head, const AttentionTiling& tiling)
      : Tiles(head, tiling, llvm::divideCeil(head.queries, tiling.scores.rows())),
        rows_(tiling.scores.rows_each),
        first_query_(place_ * tiling.scores.rows()),
        sums_(block_, "sums", dtype, tiling.sums, std::gcd(width, 4)),
        maxima_(block_.registers("maxima", dtype, rows_)),
        totals_(block_.registers("totals", dtype, rows_)),
        peaks_(block_.registers("peaks", dtype, rows_)) {}

  Grid emit() {
    const Number seen = seen_by_tile(first_query_);
    const int tile = tiling_.scores.columns();
    block_.repeat(llvm::divideCeil(width, tiling_.sums.columns()), [&](const Index& chunk) {
      sums_.clear();
      block_.unrolled(rows_, [&](const Index& i) {
        set(maxima_, i, constant(-infinity));
        set(totals_, i, constant(0));
      });
      for_range(0, (seen + (tile - 1)) / tile, [&](Number step) {
        const Index first_key = kernel.bind(step, llvm::divideCeil(keys, tile)) * tile;
        compute_scores(first_key);
        turn_into_weights(first_key);
        add_weighted(sums_, scores_, operands.value, first_key, chunk, seen);
      });
      combine_rows(totals_, [](Number a, Number b) { return a + b; });
      for_results(sums_, first_query_, queries, chunk, width,
                  [&](const Index& i, Number sums, const Index& query, const Index& column) {
                    finish(i, sums, query, column, false);
                  });
    });
    if (llvm::none_of(view.outputs, [&](mlir::Value output) { return view.is_per_row(output); }))
      return block_.grid;
    // What a row has one of is stored last, since it may overwrite what the rest reads.
    block_.barrier(Memory::all);
    for_results(sums_, first_query_, queries, 0, sums_.lanes,
                [&](const Index& i, Number sums, const Index& query, const Index&) {
                  finish(i, sums.lane(0), query, 0, true);
                });
    return block_.grid;
  }

 private:
  Number get(const Buffer& by_row, const Index& i) const { return kernel.load(by_row, i, 1); }
  void set(const Buffer& by_row, const Index& i, Number value) const { kernel.store(by_row, i, 1, value); }

  void combine_rows(const Buffer& by_row, Block::Combine combine) {
    Numbers values;
    for (int i = 0; i < rows_; ++i) values.push_back(get(by_row, i));
    for (auto [i, value] : llvm::enumerate(block_.all_reduce(values, tiling_.scores.row_teams(), combine)))
      set(by_row, i, value);
  }

  // The maximum passes over a NaN, which reaches the total all the same.
  void compute_scores(const Index& first_key) {
    dots(scores_, operands.query, first_query_, operands.key, first_key);
    block_.unrolled(rows_, [&](const Index& i) { set(peaks_, i, get(maxima_, i)); });
    scores_.for_each([&](const Index& i, const Index& j) {
      const Index query = first_query_ + scores_.row(i), key = first_key + scores_.vector(j);
      const Number product =
          biased(scores_.get(i, j), [&](mlir::Value operand) { return per_score(operand, query, key); });
      const Number score = select(kernel.evaluate(key) < seen_by(query), product, -infinity);
      scores_.set(i, j, score);
      set(peaks_, i, greater(score, get(peaks_, i)));
    });
    combine_rows(peaks_, [](Number a, Number b) { return greater(a, b); });
  }

  // Each thread keeps its own part of a row's total until the end.
  void turn_into_weights(const Index& first_key) {
    block_.unrolled(rows_, [&](const Index& i) {
      const Number shift = safe_maximum(get(peaks_, i)),
                   factor = call_library("exp", get(maxima_, i) - shift);
      set(maxima_, i, get(peaks_, i));
      set(totals_, i, get(totals_, i) * factor);
      block_.unrolled(sums_.vectors(), [&](const Index& j) { sums_.set(i, j, sums_.get(i, j) * factor); });
      block_.unrolled(scores_.vectors(), [&](const Index& j) {
        const Number weight = call_library("exp", scores_.get(i, j) - shift);
        set(totals_, i, get(totals_, i) + weight);
        scores_.set(i, j,
                    matters(operands.keep) ? weight * per_score(operands.keep, first_query_ + scores_.row(i),
                                                                first_key + scores_.vector(j))
                                           : weight);
      });
    });
  }

  void finish(const Index& i, Number sums, const Index& query, const Index& column, bool is_per_row) const {
    auto forward = llvm::cast<ir::AttentionOp>(op);
    const int lanes = is_per_row ? 1 : sums_.lanes;
    const Number total = safe_total(get(totals_, i));
    Elements elements(kernel, lanes);
    elements.provide(forward.getOutput(), sums * (1 / total));
    elements.provide(forward.getMaximum(), safe_maximum(get(maxima_, i)));
    elements.provide(forward.getLogTotal(), call_library("log", total));
    view.emit_outputs(kernel, elements, number * queries + query, column, lanes,
                      [&](mlir::Value value) { return view.is_per_row(value) == is_per_row; });
  }

  const int rows_;
  const Index first_query_;
  const Fragment sums_;
  const Buffer maxima_, totals_, peaks_;  // the peaks include the tile in hand
};

}  // namespace

Grid schedule_attention(const KernelView& view, KernelBuilder& kernel) {
  const AttentionHead head(view, kernel);
  return Forward(head, {head, head.queries, head.keys, head.width}).emit();
}

}  // namespace weft::codegen::gpu
