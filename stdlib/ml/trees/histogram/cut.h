#pragma once

// The search of a node's histogram for its best split. All numbers are in the units of `FixedPoint`.

#include <bitset>
#include <cmath>

#include "trees/histogram/sums.h"

namespace weft::ml::trees::histogram {

/// The range that monotonic constraints leave to the steps of a node's leaves.
struct Bounds {
  double lower = -HUGE_VAL, upper = HUGE_VAL;
};

/// What all nodes of a tree are judged by.
struct Rules {
  /// Newton's step for some rows.
  double step(Sums sums, Bounds bounds) const {
    return std::clamp(-sums.gradient() / (format.hessian(sums) + l2), bounds.lower, bounds.upper);
  }
  /// Twice what that step takes off their loss.
  double score(Sums sums, Bounds bounds) const { return -sums.gradient() * step(sums, bounds); }

  FixedPoint format;
  double l2;
  /// What each side of a split must have.
  int64_t least_rows;
  double least_hessian;
  /// Of categories: the rows that one needs to be placed, and the hessian that damps its step.
  double least_support, smoothing;
};

/// A split of a node.
struct Cut {
  explicit operator bool() const { return feature >= 0; }

  /// Of both sides together. Without a cut, it is what one must exceed.
  double score = 0;
  int32_t feature = -1;
  /// Of a number, the last bin that goes left, and where missing values go.
  int last_bin = 0;
  bool missing_goes_left = false;
  /// Of categories, the bins that go left.
  std::bitset<most_bins + 1> categories;
  Sums left{};
};

/// Keeps the best cut of the features that it is shown, and of equal ones the first.
class CutFinder {
 public:
  /// For a node with these sums.
  CutFinder(const Rules& rules, Sums total, Bounds bounds);

  /// With a `trend` of 1 or -1, the step must not fall, or not rise, from the left side to the right.
  void search(int32_t feature, const Bins& bins, const Sums* histogram, int trend);
  const Cut& best() const { return best_; }

 private:
  template <bool missing_goes_left>
  void search_numbers(const Sums* histogram, int count);
  void search_categories(const Sums* histogram, int count);
  /// Makes this the best cut if it is allowed and better, and says whether it did.
  bool offer(Sums left);

  const Rules& rules_;
  Sums total_;
  Bounds bounds_;
  Cut best_;
  int32_t feature_ = 0;
  int trend_ = 0;
};

}  // namespace weft::ml::trees::histogram
