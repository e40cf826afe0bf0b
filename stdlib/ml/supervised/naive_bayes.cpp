#include "weft/ml/naive_bayes.h"

#include "core/host.h"
#include "numeric/blocks.h"
#include "numeric/statistics.h"
#include "supervised/priors.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

Traits bayes_traits() {
  return {.task = Task::classification,
          .methods = {Method::predict, Method::predict_proba},
          .takes_sample_weight = true};
}

// Without any smoothing, a feature that a class never had would give 0 times infinity.
constexpr double min_alpha = 1e-10;

}  // namespace

Traits GaussianNB::traits() const { return bayes_traits(); }

void GaussianNB::learn(const Samples& samples) {
  require(options_.var_smoothing >= 0, "var_smoothing must not be negative");
  const double smoothing =
      options_.var_smoothing * std::ranges::max(column_moments(samples.x, {}, jit_options()).variance);
  Matrix means(n_classes(), samples.features()), variances = means;
  const auto rows = rows_by_class(samples.y, n_classes());
  const Vector totals = class_totals(samples, n_classes());
  for (int64_t c = 0; c < n_classes(); ++c) {
    const Tensor weights =
        samples.is_weighted() && totals[c] > 0 ? take_rows(samples.weights, rows[c]) : Tensor();
    const Moments moments = column_moments(take_rows(samples.x, rows[c]), weights, jit_options());
    std::ranges::copy(moments.mean, means.row(c).begin());
    std::ranges::transform(moments.variance, variances.row(c).begin(),
                           [&](double variance) { return variance + smoothing; });
  }
  require(std::ranges::min(variances.data) > 0,
          "a variance is 0: every feature is constant, or var_smoothing is 0");
  theta_ = means.tensor(dtype());
  var_ = variances.tensor(dtype());
  class_prior_ = tensor_of(class_priors(*this, samples, options_.priors), dtype());
}

Value GaussianNB::apply(Method method, const Value& x) const {
  const Value offsets = log(class_prior_) - sum(log(var_), 1) / 2;
  const Value scores = offsets - sum(square(unsqueeze(x, 1) - theta_) * (0.5 / var_), 2);
  return method == Method::predict ? best_class(scores) : softmax(scores, 1);
}

void GaussianNB::members(Archive& archive) {
  archive("priors", options_.priors)("var_smoothing", options_.var_smoothing);
  archive("theta", theta_)("var", var_)("class_prior", class_prior_);
}

Traits CountingNB::traits() const { return bayes_traits(); }

Value CountingNB::counts_in(const Value& x) const {
  return options_.binarize ? cast(x > *options_.binarize, x.dtype()) : x;
}

void CountingNB::learn(const Samples& samples) {
  require(options_.alpha >= 0, "alpha must not be negative");
  const auto is_count = [&](double element) { return element >= 0 && (!is_binary_ || element <= 1); };
  require(options_.binarize ||
              with_floats(samples.x, [&](auto all) { return std::ranges::all_of(all, is_count); }),
          is_binary_ ? "without binarize, x must be from 0 to 1" : "x has a negative count");
  const auto count = [&](const BlockPass::Block& block) -> BlockPass::Results<Value> {
    const Value members = where(block.data[1] == unsqueeze(arange(n_classes()), 1), block.weights, 0);
    return {{matmul(members, counts_in(block.data[0]))}};
  };
  const int64_t width = samples.features();
  BlockPass pass({samples.x, samples.y}, samples.weights, BlockPass::rows_in_cache(width, dtype()), count,
                 jit_options());
  const Matrix counts(pass.run().sums[0]);

  const bool is_uniform = options_.class_prior.empty() && !options_.fit_prior;
  Vector priors = class_priors(*this, samples,
                               is_uniform ? Vector(n_classes(), 1.0 / n_classes()) : options_.class_prior);
  for (double& prior : priors) prior = std::log(prior);
  const Vector totals = class_totals(samples, n_classes());
  const double alpha = options_.alpha > 0 ? options_.alpha : min_alpha;
  Matrix log_prob = counts, coef = counts;
  Vector intercept = priors;
  for (int64_t c = 0; c < n_classes(); ++c) {
    const double total = is_binary_ ? totals[c] + 2 * alpha
                                    : std::reduce(counts.row(c).begin(), counts.row(c).end()) + width * alpha;
    for (int64_t j = 0; j < width; ++j) {
      const double if_absent =
          is_binary_ ? std::log((std::max(totals[c] - counts(c, j), 0.0) + alpha) / total) : 0;
      log_prob(c, j) = std::log((counts(c, j) + alpha) / total);
      coef(c, j) = log_prob(c, j) - if_absent;
      intercept[c] += if_absent;
    }
  }
  feature_log_prob_ = log_prob.tensor(dtype());
  class_log_prior_ = tensor_of(priors, dtype());
  coef_ = coef.tensor(dtype());
  intercept_ = tensor_of(intercept, dtype());
}

Value CountingNB::apply(Method method, const Value& x) const {
  const Value scores = matmul(counts_in(x), transpose(coef_)) + intercept_;
  return method == Method::predict ? best_class(scores) : softmax(scores, 1);
}

void CountingNB::members(Archive& archive) {
  archive("alpha", options_.alpha)("binarize", options_.binarize)("fit_prior", options_.fit_prior);
  archive("class_prior", options_.class_prior)("feature_log_prob", feature_log_prob_);
  archive("class_log_prior", class_log_prior_)("coef", coef_)("intercept", intercept_);
}

}  // namespace weft::ml
