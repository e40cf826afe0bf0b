#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// For k components and d features, the covariances are [k,d,d], [d,d], [k,d] or [k].
enum class CovarianceType : uint8_t { full, tied, diag, spherical };
/// What the components start from: the clusters of `KMeans`, or one row each, chosen by k-means++ or at
/// random.
enum class MixtureInit : uint8_t { kmeans, k_means_plus_plus, random_from_data };

/// For `GaussianMixture`.
struct GaussianMixtureOptions {
  int64_t n_components = 1;                               ///< at most the number of rows
  CovarianceType covariance_type = CovarianceType::full;  ///< `tied` is one matrix for all components
  /// It stops when the mean log-likelihood changes by less.
  double tol = 1e-3;
  /// What is added to each variance.
  double reg_covar = 1e-6;
  /// The most steps of a run, and the number of runs, of which that with the highest `lower_bound` is kept.
  int64_t max_iter = 100, n_init = 1;
  MixtureInit init_params = MixtureInit::kmeans;  ///< applied afresh in each run
  /// Those that are given take the place of what `init_params` finds.
  Tensor weights_init, means_init, precisions_init;
  uint64_t random_state = 0;  ///< seeds `init_params`
};

/// A mixture of normal distributions, by expectation-maximisation. `score_samples` is the log of the density.
class GaussianMixture : public Model<GaussianMixture> {
 public:
  static constexpr std::string_view type_name = "GaussianMixture";
  explicit GaussianMixture(GaussianMixtureOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override;

  /// The share of each component; they add up to 1.
  const Tensor& weights() const { return fitted(weights_); }
  /// [components, features].
  const Tensor& means() const { return fitted(means_); }
  /// In the shape that `CovarianceType` gives, with `reg_covar` added.
  const Tensor& covariances() const { return fitted(covariances_); }
  /// The steps of the run that was kept.
  int64_t n_iter() const { return fitted(n_iter_); }
  /// The mean log-likelihood before the last step.
  double lower_bound() const { return fitted(lower_bound_); }

  /// The mean log-likelihood.
  double score(const Table& x, const Table& y = {}) const override;
  /// The Bayesian information criterion, -2 log-likelihood + parameters * log(rows); lower is better.
  double bic(const Table& x) const;
  /// Akaike's information criterion, -2 log-likelihood + 2 * parameters; lower is better.
  double aic(const Table& x) const;

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t block_rows() const override { return 512; }
  int64_t parameter_count() const;

  GaussianMixtureOptions options_;
  Tensor weights_, means_, covariances_, whitenings_, offsets_;
  int64_t n_iter_ = 0;
  double lower_bound_ = 0;
};

}  // namespace weft::ml
