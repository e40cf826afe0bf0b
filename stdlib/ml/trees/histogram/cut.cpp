#include "trees/histogram/cut.h"

namespace weft::ml::trees::histogram {
namespace {

// More than the relative rounding error of a score.
constexpr double rounding = 1e-14;

}  // namespace

CutFinder::CutFinder(const Rules& rules, Sums total, Bounds bounds)
    : rules_(rules), total_(total), bounds_(bounds) {
  const double whole = rules.score(total, bounds);
  best_.score = whole + rounding * std::abs(whole);
}

bool CutFinder::offer(Sums left) {
  const Sums right = total_ - left;
  const FixedPoint& format = rules_.format;
  if (std::min(format.rows(left), format.rows(right)) < rules_.least_rows ||
      std::min(format.hessian(left), format.hessian(right)) < rules_.least_hessian)
    return false;
  const double left_step = rules_.step(left, bounds_), right_step = rules_.step(right, bounds_);
  const double score = -left.gradient() * left_step - right.gradient() * right_step;
  if (score <= best_.score || trend_ * (right_step - left_step) < 0) return false;
  best_.score = score;
  best_.feature = feature_;
  best_.left = left;
  return true;
}

/// Moves one bin after another to the side that the missing values are not on.
template <bool missing_goes_left>
void CutFinder::search_numbers(const Sums* histogram, int count) {
  const FixedPoint format = rules_.format;
  const double l2 = rules_.l2;
  // Most cuts are turned down by a test without a division. It holds only for steps without bounds, and it
  // passes all that rounding leaves in doubt, so the order of the search does not change the result.
  const bool is_bounded = bounds_.lower > -HUGE_VAL || bounds_.upper < HUGE_VAL;
  const auto bar = [&] { return is_bounded ? -1 : best_.score * (1 - rounding); };
  double to_beat = bar();
  int64_t gradient = 0, packed = 0;
  const int64_t all_gradient = total_.lanes[0], all_packed = total_.lanes[1];
  for (int moved = 1; moved <= (missing_goes_left ? count - 1 : count); ++moved) {
    const Sums& bin = histogram[missing_goes_left ? count - moved : moved - 1];
    gradient += bin.lanes[0];
    packed += bin.lanes[1];
    const auto near = static_cast<double>(gradient), far = static_cast<double>(all_gradient - gradient);
    const double near_hessian = static_cast<double>(packed >> format.row_bits) + l2,
                 far_hessian = static_cast<double>((all_packed - packed) >> format.row_bits) + l2;
    if (near * near * far_hessian + far * far * near_hessian <= to_beat * near_hessian * far_hessian)
        [[likely]]
      continue;
    const Sums side{Sums::Lanes{gradient, packed}};
    if (!offer(missing_goes_left ? total_ - side : side)) continue;
    best_.last_bin = missing_goes_left ? count - 1 - moved : moved - 1;
    best_.missing_goes_left = missing_goes_left;
    to_beat = bar();
  }
}

/// Orders the categories by their steps, which puts the best subset at one end (Fisher, 1958). Missing values
/// are one more category, and rare ones stay on the right, with the half or more that is not taken.
void CutFinder::search_categories(const Sums* histogram, int count) {
  const FixedPoint& format = rules_.format;
  const double least_hessian = rules_.least_support * format.hessian(total_) / format.rows(total_);
  std::array<std::pair<double, int>, most_bins + 1> order;
  int used = 0;
  for (int bin = 0; bin <= count; ++bin) {
    const double hessian = format.hessian(histogram[bin]);
    if (hessian >= least_hessian)
      order[used++] = {histogram[bin].gradient() / (hessian + rules_.smoothing), bin};
  }
  if (used < 2) return;
  std::sort(order.begin(), order.begin() + used);
  for (const bool is_reversed : {false, true}) {
    Sums left{};
    std::bitset<most_bins + 1> taken;
    for (int i = 0; i < (used + 1) / 2 - (is_reversed ? 1 : 0); ++i) {
      const int bin = order[is_reversed ? used - 1 - i : i].second;
      left += histogram[bin];
      taken[bin] = true;
      if (!offer(left)) continue;
      best_.categories = taken;
      best_.missing_goes_left = taken[count];
    }
  }
}

void CutFinder::search(int32_t feature, const Bins& bins, const Sums* histogram, int trend) {
  feature_ = feature;
  trend_ = trend;
  if (bins.is_categorical) return search_categories(histogram, bins.count());
  search_numbers<false>(histogram, bins.count());
  if (rules_.format.rows(histogram[bins.count()]) > 0) search_numbers<true>(histogram, bins.count());
}

}  // namespace weft::ml::trees::histogram
