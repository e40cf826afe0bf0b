#pragma once

#include "trees/histogram/grower.h"
#include "weft/ml/boosting.h"

namespace weft::ml::trees::histogram {

/// The rows of a fit, in the order of `BinnedRows`.
struct Outcomes {
  /// The targets, or the positions of the labels, and positive weights.
  std::vector<double> y, weights;
  int64_t training_rows;
  /// Whether the weights are the user's.
  bool is_weighted;
};

/// A loss, with the raw predictions that it has reached. Its sums are made in fixed blocks of rows, so they
/// do not depend on the team.
class Loss {
 public:
  /// Starts from the best constant. There are `outputs` raw predictions for each row.
  Loss(BoostingLoss kind, double quantile, int64_t outputs, const Outcomes& outcomes, const Team& team);

  const std::vector<double>& start() const { return start_; }
  /// At the predictions of the last `end_iteration`. They last until the next call. Throws if they overflow.
  const Gradients& gradients(int64_t output);
  /// Whether Newton's steps mean nothing for it, so that the leaves need `take_quantiles`.
  bool is_piecewise_linear() const;
  /// Sets the step of each leaf to the quantile of its rows' errors.
  void take_quantiles(Tree& tree, std::span<const Members> members) const;
  /// Adds `rate` times the step of its leaf to each row's prediction.
  void advance(const Tree& tree, std::span<const Members> members, int64_t output, double rate);
  /// Follows the trees of all outputs.
  void end_iteration();
  /// The weighted mean over these rows, on scikit-learn's scale.
  double mean(int64_t begin, int64_t end) const;

 private:
  std::vector<double> best_constant() const;
  double quantile_of_errors(std::span<const int32_t> rows) const;
  void differentiate(int64_t begin, int64_t end, int64_t output);
  double loss_of(int64_t row) const;

  BoostingLoss kind_;
  double quantile_;
  int64_t outputs_, rows_;
  const Outcomes& outcomes_;
  const Team& team_;
  std::vector<double> raw_;  // [outputs, rows]
  /// With several outputs, the logarithm of the sum of each row's exponentials.
  std::vector<double> normalizers_;
  std::vector<double> start_;
  std::vector<Derivatives> derivatives_;
  Gradients gradients_;
};

}  // namespace weft::ml::trees::histogram
