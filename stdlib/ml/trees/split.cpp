// A feature with few values for the node's rows is summed into a bin for each. Otherwise the rows are sorted
// by their codes. Either way, one sweep then moves them from the right side to the left.

#include "trees/split.h"

#include <cmath>
#include <numeric>
#include <queue>

namespace weft::ml::trees {
namespace {

using Layout = Node::Layout;

/// A bin is the number of its rows, their weight, and then their sums.
constexpr int64_t bin_header = 2;

/// The left side of a cut, as a bin. With a single sum, it stays in registers.
template <Layout layout>
using Side =
    std::conditional_t<layout == Layout::scalar, std::array<double, bin_header + 1>, std::span<double>>;

template <Layout layout>
void add_row(const Node& node, size_t i, double* bin) {
  const double weight = node.weights[i];
  if constexpr (layout == Layout::scalar) {
    bin[bin_header] += node.amounts[i];
  } else if constexpr (layout == Layout::classes) {
    bin[bin_header + node.labels[i]] += weight;
  } else {
    const size_t width = node.totals.size();
    for (size_t k = 0; k < width; ++k) bin[bin_header + k] += node.amounts[i * width + k];
  }
  bin[0] += 1;
  bin[1] += weight;
}

/// Sorted rows are read in no order, and the branches of a sweep keep the processor from looking far ahead.
constexpr size_t prefetch_distance = 48;

template <Layout layout>
void prefetch_row(const Node& node, size_t i) {
  __builtin_prefetch(&node.weights[i]);
  if constexpr (layout == Layout::classes)
    __builtin_prefetch(&node.labels[i]);
  else
    __builtin_prefetch(&node.amounts[layout == Layout::scalar ? i : i * node.totals.size()]);
}

bool has_logarithms(const Node& node) {
  return node.criterion == Criterion::entropy || node.criterion == Criterion::poisson;
}

double log_term(double sum, double weight) { return sum > 0 ? sum * std::log(sum / weight) : 0; }

/// The score of a node that is not split, in the unit of its sums.
double whole_score(const Node& node) {
  double score = 0;
  for (const double total : node.totals)
    score += has_logarithms(node) ? log_term(total, node.weight) : total * total / node.weight;
  return score;
}

double log_score(const Node& node, const double* sums, double left_weight, double right_weight) {
  double score = 0;
  for (size_t k = 0; k < node.totals.size(); ++k) {
    const double left = sums[k], right = node.totals[k] - left;
    // Poisson's mean must be positive. What is left of a subtraction may be only its rounding.
    if (node.criterion == Criterion::poisson && std::min(left, right) <= 1e-13 * node.totals[k])
      return -HUGE_VAL;
    score += log_term(left, left_weight) + log_term(right, right_weight);
  }
  return score;
}

/// Keeps the best of the cuts that it is offered.
class Contest {
 public:
  Contest(const Node& node, const LeafLimits& limits)
      : rows_(node.rows.size()),
        weight_(node.weight),
        least_rows_(limits.rows),
        least_weight_(std::max(limits.weight, std::numeric_limits<double>::min())),
        margin_(tie_margin(node) / node.scale) {}

  bool allows(double left_rows, double left_weight) const {
    return std::min(left_rows, rows_ - left_rows) >= least_rows_ &&
           std::min(left_weight, weight_ - left_weight) >= least_weight_;
  }
  /// Without `missing_goes_left`, the node has no missing value, and any later one takes the larger side.
  void offer(double score, double left_rows, uint32_t below, uint32_t above,
             std::optional<bool> missing_goes_left) {
    if (!(score > to_beat_)) return;
    to_beat_ = score + margin_;
    best_ = {score, below, above, missing_goes_left.value_or(2 * left_rows > rows_)};
  }
  /// `baseline` is the score without a split, and codes were counted from `lowest`.
  Split winner(double baseline, double scale, uint32_t lowest) const {
    return {(best_.gain - baseline) * scale, best_.below + lowest, best_.above + lowest,
            best_.missing_goes_left};
  }

 private:
  double rows_, weight_, least_rows_, least_weight_, margin_, to_beat_ = -HUGE_VAL;
  Split best_;
};

/// Offers the cuts between `count` entries, rows or bins, in the order of their codes. Those from `present`
/// on are missing. `add(i, side)` adds one to a side.
template <Layout layout>
void sweep(const Node& node, Contest& result, Side<layout> left, size_t count, size_t present,
           const auto& code, const auto& add) {
  Contest contest = result;
  const bool is_logarithmic = has_logarithms(node);
  const double weight = node.weight;
  const double* const totals = node.totals.data();
  const auto score = [&] {
    const double right_weight = weight - left[1];
    if (is_logarithmic) {
      const Side<layout> copy = left;  // so that the address of the side itself is never taken
      return log_score(node, &copy[bin_header], left[1], right_weight);
    }
    double left_squares = 0, right_squares = 0;
    for (size_t k = 0; k + bin_header < left.size(); ++k) {
      const double sum = left[bin_header + k], rest = totals[k] - sum;
      left_squares += sum * sum;
      right_squares += rest * rest;
    }
    return left_squares / left[1] + right_squares / right_weight;
  };
  for (int pass = 0; pass < (present < count ? 2 : 1); ++pass) {
    const bool takes_missing = pass == 1;
    std::ranges::fill(left, 0);
    for (size_t i = present; takes_missing && i < count; ++i) add(i, left);
    const size_t end = takes_missing ? present - 1 : std::min(present, count - 1);
    for (size_t i = 0; i < end; ++i) {
      add(i, left);
      if (code(i) != code(i + 1) && contest.allows(left[0], left[1]))
        contest.offer(score(), left[0], code(i), code(i + 1),
                      present < count ? std::optional(takes_missing) : std::nullopt);
    }
  }
  result = contest;
}

/// The weighted absolute deviation from their median of a growing set of numbers, in a heap on either side of
/// it.
class Deviation {
 public:
  double add(double value, double weight) {
    if (low_.heap.empty() || value <= low_.heap.top().first)
      low_.push(value, weight);
    else
      high_.push(-value, weight);
    while (low_.weight < high_.weight && !high_.heap.empty()) high_.move_top_to(low_);
    while (low_.heap.size() > 1 && low_.weight - 2 * low_.heap.top().second >= high_.weight)
      low_.move_top_to(high_);
    return low_.heap.top().first * (low_.weight - high_.weight) - low_.sum - high_.sum;
  }

 private:
  /// The upper half holds its numbers negated.
  struct Half {
    void push(double value, double share) {
      heap.emplace(value, share);
      weight += share;
      sum += value * share;
    }
    void move_top_to(Half& other) {
      const auto [value, share] = heap.top();
      heap.pop();
      weight -= share;
      sum -= value * share;
      other.push(-value, share);
    }

    std::priority_queue<std::pair<double, double>> heap;
    double weight = 0, sum = 0;
  };
  Half low_, high_;
};

/// The least and the greatest. The signed comparison is the one that every processor has for vectors.
std::pair<uint32_t, uint32_t> range_of(std::span<const uint32_t> codes) {
  int32_t lowest = INT32_MAX, highest = 0;
  for (const uint32_t code : codes) {
    lowest = std::min<int32_t>(lowest, code);
    highest = std::max<int32_t>(highest, code);
  }
  return {lowest, highest};
}

size_t count_present(std::span<const Keyed> items, uint32_t missing) {
  size_t present = items.size();
  while (key_of(items[present - 1]) == missing) --present;
  return present;
}

}  // namespace

std::span<const Keyed> SplitFinder::sorted(uint32_t lowest, uint32_t highest) {
  const size_t count = codes_.size();
  if (items_.size() < 2 * count) items_.resize(2 * count);
  for (size_t i = 0; i < count; ++i) items_[i] = keyed(codes_[i] - lowest, i);
  return sort_by_key({items_.data(), count}, {items_.data() + count, count}, highest - lowest);
}

template <Layout layout>
Split SplitFinder::search_sums(const Node& node, uint32_t lowest, uint32_t highest, uint32_t missing) {
  const size_t rows = codes_.size(), bins = highest - lowest + 1;
  Side<layout> left{};
  if constexpr (layout != Layout::scalar) {
    sums_.resize(bin_header + node.totals.size());
    left = sums_;
  }
  const size_t stride = left.size();
  Contest contest(node, limits_);
  // To sort a row costs about as much as to clear this many numbers of a bin.
  constexpr size_t sorting_cost = 24;
  // Bins beyond the level 2 cache miss it when they are cleared, filled and read, which pays only if each
  // gets many rows.
  constexpr size_t cached_bytes = 1 << 20;
  const size_t most_bins = bins * stride * sizeof(double) <= cached_bytes ? 2 * rows : rows / 8;
  if (bins <= most_bins && bins * stride <= sorting_cost * rows) {
    bins_.assign(bins * stride, 0);
    double* const first = bins_.data();
    for (size_t i = 0; i < rows; ++i) add_row<layout>(node, i, first + (codes_[i] - lowest) * stride);
    if (filled_.size() < bins) filled_.resize(bins);
    size_t count = 0;
    for (size_t bin = 0; bin < bins; ++bin) {
      filled_[count] = bin;
      count += first[bin * stride] > 0 ? 1 : 0;
    }
    sweep<layout>(
        node, contest, left, count, highest == missing ? count - 1 : count,
        [&](size_t i) { return filled_[i]; },
        [&](size_t i, Side<layout>& side) {
          for (size_t k = 0; k < side.size(); ++k) side[k] += first[filled_[i] * side.size() + k];
        });
  } else {
    const std::span<const Keyed> items = sorted(lowest, highest);
    sweep<layout>(
        node, contest, left, rows, count_present(items, missing - lowest),
        [&](size_t i) { return key_of(items[i]); },
        [&](size_t i, Side<layout>& side) {
          if (i + prefetch_distance < rows)
            prefetch_row<layout>(node, position_of(items[i + prefetch_distance]));
          add_row<layout>(node, position_of(items[i]), side.data());
        });
  }
  return contest.winner(whole_score(node), node.scale, lowest);
}

Split SplitFinder::search_medians(const Node& node, uint32_t lowest, uint32_t highest, uint32_t missing) {
  const std::span<const Keyed> items = sorted(lowest, highest);
  const size_t count = items.size(), present = count_present(items, missing - lowest),
               width = node.totals.size();
  std::vector<Keyed> order(items.begin(), items.end());
  Contest contest(node, limits_);
  for (int pass = 0; pass < (present < count ? 2 : 1); ++pass) {
    const bool takes_missing = pass == 1;
    if (takes_missing) std::rotate(order.begin(), order.begin() + present, order.end());
    // The loss of both sides of the cut after each row.
    sums_.assign(count, 0);
    for (size_t k = 0; k < width; ++k) {
      const auto add = [&](Deviation& side, size_t i) {
        return side.add(node.amounts[position_of(order[i]) * width + k], node.weights[position_of(order[i])]);
      };
      Deviation left, right;
      for (size_t i = 0; i + 1 < count; ++i) {
        sums_[i] += add(left, i);
        sums_[count - 2 - i] += add(right, count - 1 - i);
      }
    }
    double weight = 0;
    for (size_t i = 0; i + 1 < count; ++i) {
      weight += node.weights[position_of(order[i])];
      const uint32_t below = key_of(order[i]), above = key_of(order[i + 1]);
      if (below < above && contest.allows(i + 1, weight))
        contest.offer(-sums_[i], i + 1, below, above,
                      present < count ? std::optional(takes_missing) : std::nullopt);
    }
  }
  return contest.winner(-node.impurity * node.weight / node.scale, node.scale, lowest);
}

Split SplitFinder::search(const Node& node, uint32_t lowest, uint32_t highest, uint32_t missing) {
  if (node.criterion == Criterion::absolute_error) return search_medians(node, lowest, highest, missing);
  if (node.layout == Layout::scalar) return search_sums<Layout::scalar>(node, lowest, highest, missing);
  if (node.layout == Layout::classes) return search_sums<Layout::classes>(node, lowest, highest, missing);
  return search_sums<Layout::vector>(node, lowest, highest, missing);
}

Split SplitFinder::best(const Node& node, const Feature& feature) {
  codes_.resize(node.rows.size());
  feature.gather(node.rows, codes_.data());
  const auto [lowest, highest] = range_of(codes_);
  if (lowest == highest) return {.is_constant = true};
  Split split = search(node, lowest, highest, feature.missing());
  if (split)
    split.threshold = split.above == feature.missing()
                          ? HUGE_VAL
                          : feature.levels[split.below] / 2.0 + feature.levels[split.above] / 2.0;
  return split;
}

Split SplitFinder::at(const Node& node, const Feature& feature, double position, bool missing_goes_left) {
  codes_.resize(node.rows.size());
  feature.gather(node.rows, codes_.data());
  auto [lowest, highest] = range_of(codes_);
  if (lowest == highest) return {.is_constant = true};
  const uint32_t missing = feature.missing();
  const bool has_missing = highest == missing;
  if (has_missing) {
    highest = lowest;
    for (const uint32_t code : codes_) highest = std::max(highest, code == missing ? lowest : code);
    missing_goes_left &= lowest < highest;  // or nothing would go right
  }
  const double least = feature.levels[lowest], greatest = feature.levels[highest];
  double threshold = least + position * (greatest - least);
  if (threshold >= greatest) threshold = least;
  const auto levels = feature.levels.begin();
  const uint32_t below = std::upper_bound(levels + lowest, levels + highest + 1, threshold) - levels - 1;

  // With a code for each side, there is one cut to find.
  const uint32_t stays_left = missing_goes_left ? missing : UINT32_MAX;
  for (uint32_t& code : codes_) code = code > below && code != stays_left ? 1 : 0;
  Split split = search(node, 0, 1, 2);
  split.below = below;
  split.threshold = threshold;
  if (has_missing) split.missing_goes_left = missing_goes_left;
  return split;
}

}  // namespace weft::ml::trees
