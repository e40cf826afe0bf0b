#include <fmt/core.h>

#include <cmath>

#include "core/class_weight.h"
#include "core/host.h"
#include "numeric/blocks.h"
#include "numeric/geometry.h"
#include "numeric/lbfgs.h"
#include "numeric/statistics.h"
#include "supervised/priors.h"
#include "supervised/scores.h"
#include "weft/ml/linear.h"

namespace weft::ml {
namespace {

// About the second derivative of the losses near their minimum. It only weighs the penalty in the scaling.
constexpr double typical_curvature = 0.1;

/// From the scores and whether each is of the true class, both with a row for each output: the losses of each
/// sample, and their derivatives by the scores.
using Loss = std::pair<Value, Value> (*)(const Value& scores, const Value& is_true);

std::pair<Value, Value> log_loss(const Value& scores, const Value& is_true) {
  if (scores.shape(0) == 1) {
    const Value margin = where(is_true, scores, -scores), miss = sigmoid(-margin);
    return {-logsigmoid(margin), where(is_true, -miss, miss)};
  }
  const Value shifted = scores - max(scores, 0), odds = exp(shifted), total = sum(odds, 0, true);
  return {log(total) - sum(where(is_true, shifted, 0), 0, true),
          odds / total - cast(is_true, scores.dtype())};
}

std::pair<Value, Value> squared_hinge(const Value& scores, const Value& is_true) {
  const Value shortfall = relu(1 - where(is_true, scores, -scores));
  return {square(shortfall), 2 * where(is_true, -shortfall, shortfall)};
}

Vector factors_of(const Samples& samples, const Tensor& classes, const ClassWeight& class_weight) {
  return class_factors(class_weight, classes.to_vector<int64_t>(), samples.y.span<int64_t>(),
                       samples.is_weighted() ? to_doubles(samples.weights) : Vector());
}

Tensor weights_of(const Samples& samples, const Tensor& classes, const ClassWeight& class_weight) {
  if (is_uniform(class_weight)) return samples.weights;
  Vector weights = samples.is_weighted() ? to_doubles(samples.weights) : Vector(samples.rows(), 1);
  apply_factors(factors_of(samples, classes, class_weight), samples.y.span<int64_t>(), weights);
  return tensor_of(weights, f64);
}

struct Objective {
  Loss loss;
  double C, l1_ratio;
  bool fit_intercept;
  /// The intercept's share of the L2 penalty.
  double intercept_penalty;
  Tensor weights;
  /// Empty, or for each output a further factor for the samples of its own class.
  Vector own_class_factors;
};

/// The mean loss and the penalty as a function of standardised coefficients: for each output, those of the
/// features less their means and over their scales, and then the score at the mean. The minimum is the same,
/// but L-BFGS finds it in far fewer steps.
class LinearProblem {
 public:
  LinearProblem(const Samples& samples, int64_t classes, Objective objective, const JitOptions& options)
      : objective_(std::move(objective)),
        dtype_(samples.x.dtype()),
        width_(samples.features()),
        outputs_(classes == 2 ? 1 : classes),
        weight_(total_weight(objective_.weights, samples.rows())),
        strength_(1 / (objective_.C * weight_)),
        geometry_(objective_.fit_intercept ? Geometry(samples.x) : Geometry()),
        pass_(
            {samples.x, samples.y}, objective_.weights,
            BlockPass::rows_in_cache(width_ + 2 * outputs_, dtype_),
            [this](const BlockPass::Block& block) { return trace(block); }, options) {
    const Moments moments = column_moments(samples.x, objective_.weights, options);
    mean_ = objective_.fit_intercept ? moments.mean : Vector(width_);
    for (int64_t j = 0; j < width_; ++j) {
      const double spread = moments.variance[j] + std::pow(moments.mean[j] - mean_[j], 2);
      // A constant column matters only where it can take over some of a penalised intercept.
      const double relief = strength_ * objective_.intercept_penalty * mean_[j] * mean_[j];
      const double curvature = spread + (strength_ + (spread > 0 ? 0 : relief)) / typical_curvature;
      scales_.push_back(spread > 0 || relief > 0 ? 1 / std::sqrt(curvature) : 0);
    }
    offset_ = mean_;
    if (geometry_.center.size() > 0) add_scaled(offset_, -1, to_doubles(geometry_.center));
  }

  Minimum solve(double tolerance, int64_t max_iterations) {
    Matrix l1(outputs_, width_ + 1);
    for (int64_t i = 0; i < outputs_; ++i)
      add_scaled(l1.row(i).first(width_), strength_ * objective_.l1_ratio, scales_);
    const auto function = [this](const Vector& unknowns, Vector& gradient) {
      return evaluate(unknowns, gradient);
    };
    return minimize({function, l1.data, 32 * epsilon_of(dtype_)}, tolerance, max_iterations);
  }

  Matrix coefficients(const Vector& unknowns) const {
    Matrix coef(outputs_, width_);
    for (int64_t i = 0; i < outputs_; ++i)
      for (int64_t j = 0; j < width_; ++j) coef(i, j) = unknowns[i * (width_ + 1) + j] * scales_[j];
    return coef;
  }

  Vector intercepts(const Vector& unknowns) const {
    return scores_at(unknowns, coefficients(unknowns), mean_);
  }

 private:
  /// The scores at `mean - offset`.
  Vector scores_at(const Vector& unknowns, const Matrix& coef, const Vector& offset) const {
    Vector scores = coef * offset;
    for (int64_t i = 0; i < outputs_; ++i) scores[i] = unknowns[i * (width_ + 1) + width_] - scores[i];
    return scores;
  }

  BlockPass::Results<Value> trace(const BlockPass::Block& block) const {
    const Value x = geometry_.shift(block.data[0]);
    const Value scores = transpose(matmul(x, block.parameters[0]) + block.parameters[1]);
    const Value classes = unsqueeze(arange(outputs_) + (outputs_ == 1 ? 1 : 0), 1);
    const Value is_true = block.data[1] == classes;
    Value weights = block.weights;
    if (!objective_.own_class_factors.empty())
      weights *= where(is_true, unsqueeze(tensor_of(objective_.own_class_factors, dtype_), 1), 1);
    const auto [losses, slopes] = objective_.loss(scores, is_true);
    const Value weighted = slopes * weights;
    return {{sum(losses * weights), matmul(weighted, x), sum(weighted, 1)}};
  }

  double evaluate(const Vector& unknowns, Vector& gradient) {
    const Matrix coef = coefficients(unknowns);
    const Vector intercept = scores_at(unknowns, coef, mean_);
    const std::vector<Tensor> sums =
        pass_.run({coef.transposed().tensor(dtype_), tensor_of(scores_at(unknowns, coef, offset_), dtype_)})
            .sums;
    const Matrix by_coef(sums[1]);
    const double l2 = strength_ * (1 - objective_.l1_ratio), intercept_l2 = l2 * objective_.intercept_penalty;
    for (int64_t i = 0; i < outputs_; ++i) {
      const double by_score = sums[2].data<double>()[i] / weight_, by_intercept = intercept_l2 * intercept[i];
      double* row = &gradient[i * (width_ + 1)];
      for (int64_t j = 0; j < width_; ++j)
        row[j] = scales_[j] * (by_coef(i, j) / weight_ - offset_[j] * by_score + l2 * coef(i, j) -
                               mean_[j] * by_intercept);
      row[width_] = objective_.fit_intercept ? by_score + by_intercept : 0;
    }
    return sums[0].item<double>() / weight_ +
           (l2 * dot(coef.data, coef.data) + intercept_l2 * dot(intercept, intercept)) / 2;
  }

  Objective objective_;
  DType dtype_;
  int64_t width_, outputs_;
  double weight_, strength_;
  Geometry geometry_;
  BlockPass pass_;
  Vector mean_, scales_;
  Vector offset_;  // of the mean from the center that the graph subtracts
};

std::string shortfall(const Minimum& minimum, double tol, int64_t max_iter) {
  return fmt::format("after {} iterations the gradient is {:.3g}, above tol = {}; {}", minimum.iterations,
                     minimum.slope, tol,
                     minimum.iterations == max_iter ? "raise max_iter" : "rounding allows no further step");
}

}  // namespace

Value LinearModel::apply(Method method, const Value& x) const {
  if (coef_.rank() == 1) return matmul(x, coef_) + intercept_;
  Value scores = matmul(x, transpose(coef_)) + intercept_;
  if (traits().task == Task::regression) return scores;
  if (n_classes() == 2) scores = select(scores, 1, 0);
  return method == Method::predict         ? best_class(scores)
         : method == Method::predict_proba ? probabilities_of(scores)
                                           : scores;
}

void LinearModel::members(Archive& archive) {
  archive("coef", coef_)("intercept", intercept_)("n_iter", n_iter_);
}

Traits LogisticRegression::traits() const {
  return {.task = Task::classification,
          .methods = {Method::predict, Method::predict_proba, Method::decision_function},
          .takes_sample_weight = true,
          .min_classes = 2};
}

void LogisticRegression::learn(const Samples& samples) {
  const LogisticRegressionOptions& o = options_;
  require(o.C > 0 && o.max_iter > 0 && o.tol >= 0, "C and max_iter must be positive, and tol not negative");
  require(o.l1_ratio >= 0 && o.l1_ratio <= 1, "l1_ratio must be from 0 to 1");
  LinearProblem problem(
      samples, n_classes(),
      {log_loss, o.C, o.l1_ratio, o.fit_intercept, 0, weights_of(samples, classes(), o.class_weight)},
      jit_options());
  const Minimum minimum = problem.solve(o.tol, o.max_iter);
  if (!(minimum.slope <= o.tol)) report_no_convergence(shortfall(minimum, o.tol, o.max_iter));
  // A softmax ignores what all intercepts share.
  Vector intercepts = problem.intercepts(minimum.x);
  const double shared = n_classes() == 2 ? 0 : dot(intercepts, Vector(n_classes(), 1.0 / n_classes()));
  for (double& intercept : intercepts) intercept -= shared;
  coef_ = problem.coefficients(minimum.x).tensor(dtype());
  intercept_ = tensor_of(intercepts, dtype());
  n_iter_ = minimum.iterations;
}

void LogisticRegression::members(Archive& archive) {
  archive("C", options_.C)("l1_ratio", options_.l1_ratio)("tol", options_.tol)("fit_intercept",
                                                                               options_.fit_intercept);
  LinearModel::members(archive("class_weight", options_.class_weight)("max_iter", options_.max_iter));
}

Traits LinearSVC::traits() const {
  return {.task = Task::classification,
          .methods = {Method::predict, Method::decision_function},
          .takes_sample_weight = true,
          .min_classes = 2};
}

void LinearSVC::learn(const Samples& samples) {
  const LinearSVCOptions& o = options_;
  require(o.C > 0 && o.max_iter > 0 && o.intercept_scaling > 0 && o.tol >= 0,
          "C, max_iter and intercept_scaling must be positive, and tol not negative");
  Objective objective{squared_hinge,  o.C, 0, o.fit_intercept, std::pow(o.intercept_scaling, -2),
                      samples.weights};
  // Against the rest, only a class's own samples get its weight.
  if (n_classes() == 2)
    objective.weights = weights_of(samples, classes(), o.class_weight);
  else if (!is_uniform(o.class_weight))
    objective.own_class_factors = factors_of(samples, classes(), o.class_weight);
  LinearProblem problem(samples, n_classes(), std::move(objective), jit_options());
  const Minimum minimum = problem.solve(o.tol, o.max_iter);
  if (!(minimum.slope <= o.tol)) report_no_convergence(shortfall(minimum, o.tol, o.max_iter));
  coef_ = problem.coefficients(minimum.x).tensor(dtype());
  intercept_ = tensor_of(problem.intercepts(minimum.x), dtype());
  n_iter_ = minimum.iterations;
}

void LinearSVC::members(Archive& archive) {
  archive("tol", options_.tol)("C", options_.C)("fit_intercept", options_.fit_intercept);
  archive("intercept_scaling", options_.intercept_scaling)("class_weight", options_.class_weight);
  LinearModel::members(archive("max_iter", options_.max_iter));
}

}  // namespace weft::ml
