// The search for each block's scale and offset. A block is mapped to [0, 1], so that no square overflows.
// Several grids are laid over that range, and the line from each grid's levels to the weights is fitted by
// weighted least squares. The best line gives new levels, and is fitted once more.

#include "weft/ir/blocks.h"
#include "weft/ir/quantize.h"

namespace weft::ir {
namespace {

// The grids span the range with from one step fewer to one more than the levels have.
constexpr int grids = 5;

Expr nonzero(Expr x) { return select(equal(x, x.like(0)), x.like(1), x); }

Expr levels_near(Expr steps, int top) {
  return apply<RoundOp>(apply<MinOp>(apply<MaxOp>(steps, steps.like(0)), steps.like(top)));
}

/// Trained layers have small weights where their inputs are large. For SmolLM2 at four bits, this guess takes
/// the rise in perplexity from 18% to 10%. The floor keeps a faint input from outweighing all others, and
/// one without any weight, such as padding, does not count.
Expr estimated_importance(Expr matrix) {
  const Expr sizes = reduce(Reduction::sum, apply<AbsOp>(matrix) / matrix.shape()[0], 0);
  const Expr usual = nonzero(spread(Reduction::sum, sizes / matrix.shape()[1], 1));
  const Expr ratios = usual / apply<MaxOp>(sizes, usual / 8);
  return keep(less(sizes.like(0), sizes), ratios * ratios);
}

/// `levels * slope + intercept`, and how much of the weighted squares it accounts for.
struct Line {
  Expr slope, intercept, merit;
};

/// All operands have one shape, whose last axis is a block. The `shares` of a block add up to 1.
Line fit_line(Expr levels, Expr x, Expr shares) {
  const auto mean = [&](Expr each) { return reduce(Reduction::sum, shares * each, x.rank() - 1); };
  const Expr middle = mean(levels), centre = mean(x);
  const Expr apart = levels - broadcast(middle, x.shape());
  const Expr covariance = mean(apart * x), slope = covariance / nonzero(mean(apart * apart));
  return {slope, centre - slope * middle, slope * covariance};
}

/// Bytes with a scale for each channel.
Codes as_bytes(Expr numbers, int64_t channels) {
  return quantize(reshape(numbers, {channels, size_of(numbers) / channels}), {i8, 127});
}

}  // namespace

Blocks quantize_blocks(Expr x, int64_t bits, Expr importance) {
  Builder& b = x.builder();
  const int top = (1 << bits) - 1;
  const int64_t depth = x.shape().back(), channels = size_of(x) / depth, runs = depth / run_length;
  const Shape blocks{channels, runs, 1, run_length}, tries{channels, runs, grids, run_length};
  const auto each = [&](Expr numbers) { return broadcast(numbers, blocks); };

  if (!importance) importance = estimated_importance(reshape(x, {channels, depth}));
  // A number that counts for nothing must still be near its level.
  const Expr given = reshape(importance, {runs, 1, run_length});
  const Expr floored = apply<MaxOp>(given / nonzero(spread(Reduction::max, given, 2)), given.like(1e-4));
  const Expr shares = floored / spread(Reduction::sum, floored, 2);

  const Expr weights = reshape(x, blocks), least = reduce(Reduction::min, weights, 3);
  const Expr range = reduce(Reduction::max, weights, 3) - least;
  const Expr unit = (weights - each(least)) / each(nonzero(range));

  const Expr excess = broadcast(cast(b.iota({grids, 1}, 0), f32) * (2.0 / (grids - 1)) - 1, tries);
  const Expr tried = broadcast(unit, tries);
  const Line lines =
      fit_line(levels_near(tried * (excess + top) - excess / 2, top), tried, broadcast(shares, tries));
  const Expr is_best = equal(lines.merit, spread(Reduction::max, lines.merit, 2));
  const Expr numbers = b.iota(is_best.shape(), 2);
  const Expr is_first =
      equal(numbers, spread(Reduction::min, select(is_best, numbers, numbers.like(grids)), 2));
  const auto best = [&](Expr all) { return each(reduce(Reduction::sum, keep(is_first, all), 2)); };
  const Line line = fit_line(levels_near((unit - best(lines.intercept)) / nonzero(best(lines.slope)), top),
                             unit, each(shares));

  // Scales are mostly rounded up, since a smaller one cuts off the block's ends.
  const Expr exact = reshape(line.slope * range, {channels, runs});
  const Expr scale_steps = reduce(Reduction::max, exact, 1) / 127;
  const Expr scale_codes = apply<MinOp>(
      -apply<FloorOp>(0.25 - exact / broadcast(nonzero(scale_steps), exact.shape())), exact.like(127));
  const Expr rounded = scale_codes * broadcast(scale_steps, exact.shape());
  const Expr centred =
      reshape(least + line.intercept * range, exact.shape()) + (exact - rounded) * (top / 2.0);
  const auto [offset_codes, offset_steps] = as_bytes(centred, channels);

  const auto for_weights = [&](Expr by_block) { return each(reshape(by_block, least.shape())); };
  const Expr levels = levels_near(
      (weights - for_weights(define_dequantize(offset_codes, offset_steps))) / for_weights(nonzero(rounded)),
      top);
  const auto shaped = [&](Expr all) {
    return reshape(all, with_extent(x.shape(), x.rank() - 1, size_of(all) / channels));
  };
  return {shaped(cast(levels, u8)), dequantize(shaped(cast(scale_codes, i8)), shaped(scale_steps)),
          dequantize(shaped(offset_codes), shaped(offset_steps)), bits};
}

}  // namespace weft::ir
