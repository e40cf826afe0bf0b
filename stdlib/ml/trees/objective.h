#pragma once

#include "trees/node.h"
#include "weft/ml/boosting.h"

namespace weft::ml::trees {

/// What both kinds of gradient boosting can do.
Traits boosting_traits(Task task);
/// The loss that is used unless the options name another.
inline BoostingLoss default_loss(Task task) {
  return task == Task::classification ? BoostingLoss::log_loss : BoostingLoss::squared_error;
}

/// A loss of gradient boosting, with the raw predictions that it has reached for the rows of `fit`. Weights
/// are over all rows, and those of weight 0 take no part.
class Objective {
 public:
  /// `y` has the targets, or the positions of the labels. There are `outputs` raw predictions for each row.
  Objective(BoostingLoss loss, double alpha, std::vector<double> y, int64_t outputs);

  /// Sets every prediction to the best constant, and returns that. `is_weighted` says whether the weights are
  /// the user's.
  std::vector<double> start(std::span<const double> weights, bool is_weighted);
  /// Computes the negative gradients of a stage.
  void begin_stage(std::span<const double> weights);
  /// What the stage's tree of an output is fitted to.
  std::span<const double> residuals(int64_t output) const {
    return std::span(residuals_).subspan(output * y_.size(), y_.size());
  }
  /// Gives each leaf the step that is best for its rows, and takes `rate` times that step. `leaves` has each
  /// row's.
  void step(Tree& tree, int64_t output, std::span<const int32_t> leaves, std::span<const double> weights,
            double rate);
  /// The weighted mean, on the scale of scikit-learn's `train_score_`.
  double loss(std::span<const double> weights) const;

 private:
  double loss_of(size_t row) const;
  double residual_of(size_t row) const;
  double log_sum_exp(size_t row) const;
  void newton_steps(Tree& tree, int64_t output, std::span<const int32_t> leaves,
                    std::span<const double> weights) const;
  void quantile_steps(Tree& tree, std::span<const int32_t> leaves, std::span<const double> weights) const;

  BoostingLoss loss_;
  double alpha_;
  std::vector<double> y_;
  int64_t outputs_;
  std::vector<double> raw_;        // [rows, outputs]
  std::vector<double> residuals_;  // [outputs, rows]
  double huber_delta_ = 0;
};

}  // namespace weft::ml::trees
