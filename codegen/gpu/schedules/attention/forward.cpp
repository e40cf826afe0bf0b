// Attention by tiles. A block owns queries, and goes through the keys that they see.

#include "emit/live_rows.h"
#include "gpu/schedules/attention/softmax.h"
#include "gpu/schedules/attention/tiles.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

AttentionOperands operands_of(const ir::Attention& a) {
  return {{a.query}, {a.key, a.value}, {1}, {a.scales[0], 1}, {a.scales[1], a.scales[2]}};
}

class Forward : Tiles {
 public:
  Forward(const AttentionHead& head, const AttentionTiling& tiling)
      : Tiles(head, operands_of(head.operands), tiling,
              /*owns_keys=*/false),
        rows_(tiling_.scores.rows_each),
        is_plain_(!matters(operands.mask) && !matters(operands.bias) && operands_.dots_factor(0) > 0),
        unit_(is_plain_ ? operands_.dots_factor(0) : 1),
        sums_(sums_for("sums", 1)),
        limits_(block_.registers("limits", i32, rows_)),
        maxima_(block_.registers("maxima", dtype, rows_)),
        totals_(block_.registers("totals", dtype, rows_)),
        peaks_(block_.registers("peaks", dtype, rows_)),
        factors_(block_.registers("factors", dtype, rows_)),
        shifts_(block_.registers("shifts", dtype, rows_)) {}

  Grid emit() {
    products_->work(
        block_, [&](Block& team) { return survey(team); }, [&](const Sweep& sweep) { attend(sweep); });
    return whole_.grid;
  }

 private:
  Sweep survey(Block& team) const {
    Number seen = most_seen(team);
    const LiveRows live(kernel, view.limits.unneeded, heads * queries, queries, tiling_.scores.rows());
    if (const Number is_live = live.reaches(number * queries + first_row_)) seen = select(is_live, seen, 0);
    return {team.word(0), seen, seen};
  }

  void attend(const Sweep& sweep) {
    const Number seen_by_all = find_limits(limits_);
    block_.repeat(operands_.chunks(tiling_.sums), [&](const Index& chunk) {
      sums_.clear();
      block_.unrolled(rows_, [&](const Index& i) {
        set(maxima_, i, constant(-infinity));
        set(totals_, i, constant(0));
      });
      products_->for_tiles(sweep, [&](const Index& first_key) {
        compute_scores(first_key, seen_by_all);
        turn_into_weights(first_key);
        products_->add_weighted(sums_, scores_, 1, chunk);
      });
      combine_rows(totals_, [](Number a, Number b) { return a + b; });
      for_results(sums_, chunk, width,
                  [&](const Index& i, Number sums, const Index& query, const Index& column) {
                    finish_row(*this, row(i, sums), query, column, sums_.lanes, false);
                  });
    });
    if (!has_outputs_per_row(view)) return;
    // What a row has one of is stored last, since it may overwrite what the rest reads.
    products_->row_barrier(block_);
    for_results(sums_, 0, sums_.lanes, [&](const Index& i, Number sums, const Index& query, const Index&) {
      finish_row(*this, row(i, sums.lane(0)), query, 0, 1, true);
    });
  }

  Number get(const Buffer& by_row, const Index& i) const { return kernel.load(by_row, i, 1); }
  void set(const Buffer& by_row, const Index& i, Number value) const { kernel.store(by_row, i, 1, value); }

  SoftmaxRow row(const Index& i, Number sums) const {
    return {scaled(sums, operands_.sums_factor(1)), scaled(get(maxima_, i), unit_), get(totals_, i)};
  }

  void combine_rows(const Buffer& by_row, Block::Combine combine) {
    Numbers values;
    for (int i = 0; i < rows_; ++i) values.push_back(get(by_row, i));
    for (auto [i, value] : llvm::enumerate(block_.all_reduce(values, tiling_.scores.row_teams(), combine)))
      set(by_row, i, value);
  }

  void compute_scores(const Index& first_key, Number seen_by_all) {
    products_->dots(scores_, 0);
    if (!is_plain_)
      scores_.for_each([&](const Index& i, const Index& j) {
        scores_.set(i, j,
                    biased(scaled(scores_.get(i, j), operands_.dots_factor(0)), [&](mlir::Value operand) {
                      return per_score(operand, first_row_ + scores_.row(i), first_key + scores_.vector(j));
                    }));
      });
    when(kernel.evaluate(first_key + tiling_.scores.columns()) > seen_by_all, [&] {
      scores_.for_each([&](const Index& i, const Index& j) {
        const Number is_seen = kernel.evaluate(first_key + scores_.vector(j)) < get(limits_, i);
        scores_.set(i, j, select(is_seen, scores_.get(i, j), -infinity));
      });
    });
    block_.unrolled(rows_, [&](const Index& i) { set(peaks_, i, get(maxima_, i)); });
    scores_.for_each([&](const Index& i, const Index& j) {
      set(peaks_, i, larger_score(scores_.get(i, j), get(peaks_, i)));
    });
    combine_rows(peaks_, larger_score);
  }

  // Each thread keeps its own part of a row's total until the end.
  void turn_into_weights(const Index& first_key) {
    block_.unrolled(rows_, [&](const Index& i) {
      const Number shift = safe_maximum(get(peaks_, i)),
                   factor = products_->exp(get(maxima_, i) - shift, unit_);
      set(maxima_, i, get(peaks_, i));
      set(totals_, i, get(totals_, i) * factor);
      set(factors_, i, factor);
      set(shifts_, i, shift);
    });
    const bool fuses_shifts = products_->cancellable() > 0;
    if (fuses_shifts) shift_large_scores();
    scores_.for_each([&](const Index& i, const Index& j) {
      const Number score = scores_.get(i, j), shift = get(shifts_, i);
      const Number weight = fuses_shifts
                                ? products_->exp_plus(score, unit_, products_->exponent_of(shift, -unit_))
                                : products_->exp(score - shift, unit_);
      set(totals_, i, get(totals_, i) + weight);
      scores_.set(i, j,
                  matters(operands.keep) ? weight * per_score(operands.keep, first_row_ + scores_.row(i),
                                                              first_key + scores_.vector(j))
                                         : weight);
    });
    products_->await_sums();
    sums_.for_each(
        [&](const Index& i, const Index& j) { sums_.set(i, j, sums_.get(i, j) * get(factors_, i)); });
  }

  void shift_large_scores() {
    Number largest = abs(get(shifts_, 0));
    for (int i = 1; i < rows_; ++i) largest = larger_score(abs(get(shifts_, i)), largest);
    when(largest * unit_ > products_->cancellable(), [&] {
      scores_.for_each(
          [&](const Index& i, const Index& j) { scores_.set(i, j, scores_.get(i, j) - get(shifts_, i)); });
      block_.unrolled(rows_, [&](const Index& i) { set(shifts_, i, constant(0)); });
    });
  }

  const int rows_;
  // Where scores are only a positive multiple of the products, they stay in that unit until `exp`.
  const bool is_plain_;
  const double unit_;
  const Fragment sums_;
  const Buffer limits_, maxima_, totals_, peaks_;  // the peaks include the tile in hand
  const Buffer factors_;                           // by which those make the sums so far smaller
  const Buffer shifts_;                            // what is still to be taken from the scores
};

AttentionTiling choose(const KernelView& view, const Target& target) {
  const AttentionSizes head(view);
  return AttentionTiling::choose(head, operands_of(head.operands), target);
}

std::vector<AttentionTiling> vary(const KernelView& view, const Target& target, const AttentionTiling&) {
  const AttentionSizes head(view);
  return AttentionTiling::vary(head, operands_of(head.operands), target);
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const AttentionTiling& schedule) {
  return Forward(AttentionHead(view, kernel), schedule).emit();
}

}  // namespace

const Algorithm tiled_attention = Algorithm::of<AttentionTiling, choose, emit, vary>("tiled_attention");

}  // namespace weft::codegen::gpu
