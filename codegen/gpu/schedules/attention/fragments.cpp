#include "gpu/schedules/attention/fragments.h"

#include <numbers>

#include "gpu/intrinsics.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

/// An i32 as a float, or back, without loss.
Number reinterpreted(Number x, DType dtype) {
  return size_of(x.dtype()) == size_of(dtype) ? bitcast(x, dtype) : convert(x, dtype);
}

}  // namespace

FragmentProducts::FragmentProducts(const BlockContext& context)
    : BlockContext(context),
      kernel_(head.kernel),
      dtype_(dtype_of(operands.resident[0])),
      tile_(tiling.scores.columns()),
      rows_(tiling.scores.rows_each) {}

Numbers FragmentProducts::statistics(const Index& row) const {
  Numbers numbers;
  for (auto [i, dtype] : llvm::enumerate(statistic_types_))
    numbers.push_back(reinterpreted(
        kernel_.load(statistics_, pair_at(statistics_stage_, i / 2, row), 2).lane(i % 2), dtype));
  return numbers;
}

// The first two of neighbouring rows lie side by side, since most tiles need no others.
Index FragmentProducts::pair_at(const Index& stage, int pair, const Index& row) const {
  return ((stage * (statistic_lanes / 2) + pair) * tile_ + row) * 2 + Index::lane(2);
}

Number FragmentProducts::exp(Number x, double factor) const {
  return dtype_ == f64 ? Products::exp(x, factor) : quick_exp2(kernel_, x * (factor * std::numbers::log2e));
}

Number FragmentProducts::exp_plus(Number x, double factor, Number exponent) const {
  return dtype_ == f64 ? Products::exp_plus(x, factor, exponent)
                       : quick_exp2(kernel_, fma(x, factor * std::numbers::log2e, exponent));
}

Number FragmentProducts::exponent_of(Number y, double factor) const {
  return scaled(y, dtype_ == f64 ? factor : factor * std::numbers::log2e);
}

// A weight is then off by at most 128 * 2^-23, which is a thirtieth of its rounding to f16.
double FragmentProducts::cancellable() const { return dtype_ == f64 ? 0 : 128; }

Index FragmentProducts::first_of(Number step) const {
  return kernel_.bind(step, llvm::divideCeil(operands.streamed_rows(), tile_)) * tile_;
}

Buffer FragmentProducts::rounded(const Fragment& weights) const {
  const Buffer pairs = block.registers("pairs", u32, weights.sums.size / 2);
  round_into(pairs, weights);
  return pairs;
}

void FragmentProducts::round_into(const Buffer& pairs, const Fragment& weights) const {
  block.unrolled(pairs.size, [&](const Index& i) {
    kernel_.store(pairs, i, 1,
                  round_pair(kernel_, dtype_, kernel_.load(weights.sums, i * 2, 1),
                             kernel_.load(weights.sums, i * 2 + 1, 1)));
  });
}

void FragmentProducts::make_room_for_statistics(const Block& team, int stages) {
  team_ = &team;
  statistics_ = block.shared("statistics", head.dtype, int64_t{stages} * tile_ * statistic_lanes);
  next_statistics_ = block.registers("next_statistics", head.dtype,
                                     llvm::divideCeil(tile_, team.grid.threads) * statistic_lanes);
}

void FragmentProducts::for_statistics(llvm::function_ref<void(const Index&, const Index&)> body) const {
  block.unrolled(next_statistics_.size / statistic_lanes, [&](const Index& turn) {
    block.within(turn * team_->grid.threads + team_->thread, tile_,
                 [&](const Index& row) { body(turn * statistic_lanes, row); });
  });
}

void FragmentProducts::load_statistics(const Sweep& sweep, Number step) {
  for_statistics([&](const Index& slot, const Index& row) {
    const Numbers numbers = sweep.statistics(first_of(step) + row);
    statistic_types_ = llvm::map_to_vector(numbers, [](const Number& number) { return number.dtype(); });
    for (int i = 0; i < statistic_lanes; ++i)
      kernel_.store(next_statistics_, slot + i, 1,
                    i < std::ssize(numbers) ? reinterpreted(numbers[i], head.dtype) : head.constant(0));
  });
}

void FragmentProducts::publish_statistics(const Index& stage) const {
  for_statistics([&](const Index& slot, const Index& row) {
    for (int pair = 0; pair < statistic_lanes / 2; ++pair)
      kernel_.store(statistics_, pair_at(stage, pair, row), 2,
                    kernel_.load(next_statistics_, slot + 2 * pair + Index::lane(2), 2));
  });
}

}  // namespace weft::codegen::gpu
