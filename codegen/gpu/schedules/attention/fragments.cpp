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
  const Number all = kernel_.load(
      statistics_, (statistics_half_ * tile_ + row) * statistic_lanes + Index::lane(statistic_lanes),
      statistic_lanes);
  Numbers numbers;
  for (auto [i, dtype] : llvm::enumerate(statistic_types_))
    numbers.push_back(reinterpreted(all.lane(i), dtype));
  return numbers;
}

Number FragmentProducts::exp(Number x, double factor) const {
  return dtype_ == f64 ? Products::exp(x, factor) : quick_exp2(kernel_, x * (factor * std::numbers::log2e));
}

Number FragmentProducts::exp_less(Number x, Number offset) const {
  if (dtype_ == f64) return Products::exp_less(x, offset);
  return quick_exp2(kernel_, fma(x, std::numbers::log2e, offset * -std::numbers::log2e));
}

Index FragmentProducts::first_of(Number step) const {
  return kernel_.bind(step, llvm::divideCeil(operands.streamed_rows(), tile_)) * tile_;
}

Buffer FragmentProducts::rounded(const Fragment& weights) const {
  const Buffer pairs = block.registers("pairs", u32, weights.sums.size / 2);
  block.unrolled(pairs.size, [&](const Index& i) {
    kernel_.store(pairs, i, 1,
                  round_pair(kernel_, dtype_, kernel_.load(weights.sums, i * 2, 1),
                             kernel_.load(weights.sums, i * 2 + 1, 1)));
  });
  return pairs;
}

void FragmentProducts::make_room_for_statistics() {
  statistics_ = block.shared("statistics", head.dtype, int64_t{2} * tile_ * statistic_lanes);
  next_statistics_ = block.registers("next_statistics", head.dtype,
                                     llvm::divideCeil(tile_, block.grid.threads) * statistic_lanes);
}

void FragmentProducts::for_statistics(llvm::function_ref<void(const Index&, const Index&)> body) const {
  block.unrolled(next_statistics_.size / statistic_lanes, [&](const Index& turn) {
    block.within(turn * block.grid.threads + block.thread, tile_,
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

void FragmentProducts::publish_statistics(Number step) const {
  for_statistics([&](const Index& slot, const Index& row) {
    const Index lanes = Index::lane(statistic_lanes);
    kernel_.store(statistics_, (half_of(step) * tile_ + row) * statistic_lanes + lanes, statistic_lanes,
                  kernel_.load(next_statistics_, slot + lanes, statistic_lanes));
  });
}

}  // namespace weft::codegen::gpu
