#include "trees/histogram/sums.h"

#include <cmath>
#include <cstring>

namespace weft::ml::trees::histogram {
namespace {

// The bins of this many features stay in the level 1 cache, and a block of rows in that of level 2.
constexpr int64_t group_features = 8, block_rows = 2048;
// How many rows ahead of its use a row is fetched from memory.
constexpr int64_t prefetch_distance = 24;

/// The least power of two in which `magnitude` takes no more than so many bits.
double unit_for(double magnitude, int bits) {
  int exponent = 0;
  std::frexp(magnitude, &exponent);
  return std::ldexp(1, std::max(exponent - bits, std::numeric_limits<double>::min_exponent));
}

template <int features>
void add_group(const uint8_t* codes, int64_t stride, std::span<const Sums> gradients, Sums* bins) {
  for (const Sums gradient : gradients) {
#pragma GCC unroll 8
    for (int k = 0; k < features; ++k) (bins + k * feature_stride)[codes[k]] += gradient;
    codes += stride;
  }
}

void add_block(const uint8_t* codes, int64_t stride, int64_t features, std::span<const Sums> gradients,
               Sums* bins) {
  constexpr std::array by_width{add_group<1>, add_group<2>, add_group<3>, add_group<4>,
                                add_group<5>, add_group<6>, add_group<7>, add_group<group_features>};
  const int64_t groups = (features + group_features - 1) / group_features;
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = features * group / groups, end = features * (group + 1) / groups;
    by_width[end - first - 1](codes + first, stride, gradients, bins + first * feature_stride);
  }
}

}  // namespace

void Gradients::assign(std::span<const Derivatives> derivatives, Derivatives magnitude, const Team& team) {
  const int row_bits = std::bit_width(derivatives.size());
  // One bit is the sign, and one is left for rounding up.
  constexpr int bits = 62;
  format = {row_bits, unit_for(magnitude.gradient, bits), unit_for(magnitude.hessian, bits - row_bits)};
  of_rows.resize(derivatives.size());
  std::vector<Sums> totals(team.threads);
  team.run_blocks(std::ssize(derivatives), [&](int64_t begin, int64_t end, int thread) {
    const double per_gradient = 1 / format.gradient_unit, per_hessian = 1 / format.hessian_unit;
    Sums* const out = of_rows.data();
    Sums sum{};
    for (int64_t row = begin; row < end; ++row) {
      // No hessian becomes 0, so every step is finite.
      const int64_t hessian =
          std::max<int64_t>(1, static_cast<int64_t>(2 * derivatives[row].hessian * per_hessian + 1) / 2);
      out[row] = {Sums::Lanes{static_cast<int64_t>(derivatives[row].gradient * per_gradient),
                              hessian << row_bits | 1}};
      sum += out[row];
    }
    totals[thread] += sum;
  });
  total = Sums{};
  for (const Sums sum : totals) total += sum;
}

void Summer::sum(const BinnedRows& data, const Panel& panel, std::span<const int32_t> rows,
                 const Sums* gradients, Sums* bins) {
  for (int64_t k = 0; k < panel.count; ++k)
    std::fill_n(bins + k * feature_stride, data.features[panel.first + k].count() + 1, Sums{});
  codes_.resize(block_rows * most_panel_features);
  gradients_.resize(block_rows);
  const uint8_t* const codes = panel.codes.data<uint8_t>() + panel.offset;
  const int64_t stride = panel.codes.shape()[1], total = std::ssize(rows);
  for (int64_t begin = 0; begin < total; begin += block_rows) {
    const size_t count = std::min(block_rows, total - begin);
    const int64_t first = rows[begin];
    if (rows[begin + count - 1] - first + 1 == static_cast<int64_t>(count)) {
      add_block(codes + first * stride, stride, panel.count, {gradients + first, count}, bins);
      continue;
    }
    uint8_t* const near_codes = codes_.data();
    Sums* const near_gradients = gradients_.data();
    for (size_t i = 0; i < count; ++i) {
      const int64_t row = rows[begin + i],
                    later = rows[std::min<int64_t>(begin + i + prefetch_distance, total - 1)];
      __builtin_prefetch(codes + later * stride);
      __builtin_prefetch(gradients + later);
      std::memcpy(near_codes + i * most_panel_features, codes + row * stride, most_panel_features);
      near_gradients[i] = gradients[row];
    }
    add_block(near_codes, most_panel_features, panel.count, {near_gradients, count}, bins);
  }
}

}  // namespace weft::ml::trees::histogram
