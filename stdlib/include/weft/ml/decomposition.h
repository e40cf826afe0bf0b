#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// For `PCA`. Give at most one of `n_components` and `variance_share`.
struct PCAOptions {
  /// By default as many as `x` has rows or columns, whichever are fewer.
  std::optional<int64_t> n_components;
  /// In its place: the fewest components that explain more than this share of the variance.
  std::optional<double> variance_share;
  /// Whether `transform` gives columns of unit variance.
  bool whiten = false;
};

/// Principal component analysis, from the covariance matrix, or from the Gram matrix of wide data.
class PCA : public Model<PCA> {
 public:
  static constexpr std::string_view type_name = "PCA";
  explicit PCA(PCAOptions options = {}) : options_(options) {}
  Traits traits() const override;

  /// One in each row. Its element of the largest magnitude is positive.
  const Tensor& components() const { return fitted(components_); }
  /// How many were kept.
  int64_t n_components() const { return components().shape().at(0); }
  /// Of each feature; `transform` subtracts it.
  const Tensor& mean() const { return fitted(mean_); }
  /// The variance along each component, with the divisor rows - 1, largest first.
  const Tensor& explained_variance() const { return fitted(explained_variance_); }
  /// Each component's share of the total variance of `x`.
  const Tensor& explained_variance_ratio() const { return fitted(explained_variance_ratio_); }
  /// Those of `x` less its mean, one for each component.
  const Tensor& singular_values() const { return fitted(singular_values_); }
  /// The mean variance along the other axes.
  double noise_variance() const { return fitted(noise_variance_); }
  /// The mean of `score_samples`, which is the log-likelihood in probabilistic PCA.
  double score(const Table& x, const Table& y = {}) const override;

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t n_features_out() const override { return n_components(); }

  PCAOptions options_;
  Tensor components_, mean_, explained_variance_, explained_variance_ratio_, singular_values_;
  double noise_variance_ = 0;
};

/// The similarity of two rows a and b; `cosine` is ab / (|a| |b|).
enum class Kernel : uint8_t {
  linear,   ///< ab
  poly,     ///< (gamma ab + coef0)^degree
  rbf,      ///< exp(-gamma |a - b|²)
  sigmoid,  ///< tanh(gamma ab + coef0)
  cosine
};

/// For `KernelPCA`.
struct KernelPCAOptions {
  /// By default all whose eigenvalue is not zero.
  std::optional<int64_t> n_components;
  Kernel kernel = Kernel::linear;  ///< `fit` throws if a component's eigenvalue is clearly negative
  /// By default 1 over the number of features.
  std::optional<double> gamma;
  double degree = 3, coef0 = 1;  ///< as in the formulas of `Kernel`
  bool remove_zero_eig = false;  ///< whether components of eigenvalue 0 go even with `n_components`
};

/// PCA in the feature space of a kernel. `fit` holds the kernel of all pairs of rows, and keeps the rows.
class KernelPCA : public Model<KernelPCA> {
 public:
  static constexpr std::string_view type_name = "KernelPCA";
  explicit KernelPCA(KernelPCAOptions options = {}) : options_(options) {}
  Traits traits() const override { return {.methods = {Method::transform}}; }

  /// Those of the centred kernel matrix, largest first.
  const Tensor& eigenvalues() const { return fitted(eigenvalues_); }
  /// One in each column.
  const Tensor& eigenvectors() const { return fitted(eigenvectors_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t block_rows() const override { return 256; }
  Value kernel(const Value& a, const Tensor& rows) const;

  KernelPCAOptions options_;
  Tensor rows_, kernel_means_, eigenvalues_, eigenvectors_;
};

/// The function whose mean measures how far a source is from normal.
enum class Contrast : uint8_t { logcosh, exp, cube };
/// The scale of the sources over the rows of `fit`: variance 1, or norm 1. `none` takes `x` as white already.
enum class Whiten : uint8_t { unit_variance, arbitrary_variance, none };

/// For `FastICA`.
struct FastICAOptions {
  /// By default as many as `x` has rows or columns, whichever are fewer. `Whiten::none` ignores it.
  std::optional<int64_t> n_components;
  Whiten whiten = Whiten::unit_variance;  ///< unless `none`, `x` is centred and decorrelated first
  Contrast fun = Contrast::logcosh;       ///< log cosh u, -exp(-u² / 2) or u⁴ / 4
  int64_t max_iter = 200;                 ///< stopping here makes `converged` false
  double tol = 1e-4;                      ///< it stops when 1 - |cos| of each component's turn is less
  /// If given, the square unmixing matrix that it starts from.
  Tensor w_init;
  uint64_t random_state = 0;  ///< seeds the first unmixing matrix
};

/// Independent component analysis by the parallel fixed-point algorithm.
class FastICA : public Model<FastICA> {
 public:
  static constexpr std::string_view type_name = "FastICA";
  explicit FastICA(FastICAOptions options = {}) : options_(std::move(options)) {}
  Traits traits() const override {
    return {.methods = {Method::transform, Method::inverse_transform}, .min_samples = 2};
  }

  /// A row for each source.
  const Tensor& components() const { return fitted(components_); }
  /// Their pseudo-inverse.
  const Tensor& mixing() const { return fitted(mixing_); }
  /// What `transform` subtracts from each feature; zeros for `Whiten::none`.
  const Tensor& mean() const { return fitted(mean_); }
  /// The fixed-point iterations that `fit` took.
  int64_t n_iter() const { return fitted(n_iter_); }

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t n_features_out() const override { return components_.shape().at(0); }

  FastICAOptions options_;
  Tensor components_, mixing_, mean_;
  int64_t n_iter_ = 0;
};

/// The first embedding: principal components or normal noise, scaled to a spread of 1e-4.
enum class TSNEInit : uint8_t { pca, random };

/// For `TSNE`.
struct TSNEOptions {
  int64_t n_components = 2;  ///< the columns of the embedding
  /// A row's effective number of neighbours, which must be below the number of rows, and the factor on the
  /// attraction in the first 250 iterations.
  double perplexity = 30, early_exaggeration = 12;
  /// By default rows / early_exaggeration / 4, and at least 50.
  std::optional<double> learning_rate;
  /// The most iterations, at least 250, and the most after those 250 without a lower divergence.
  int64_t max_iter = 1000, n_iter_without_progress = 300;
  double min_grad_norm = 1e-7;    ///< a phase ends at this gradient; checked every 50 iterations
  TSNEInit init = TSNEInit::pca;  ///< `pca` draws no random numbers
  uint64_t random_state = 0;      ///< seeds `TSNEInit::random`
};

/// t-distributed stochastic neighbour embedding. Each row attracts its 3 * perplexity + 1 nearest neighbours,
/// and repels all rows exactly. It embeds only the rows of `fit`.
class TSNE : public Model<TSNE> {
 public:
  static constexpr std::string_view type_name = "TSNE";
  explicit TSNE(TSNEOptions options = {}) : options_(options) {}
  Traits traits() const override { return {.min_samples = 2}; }

  /// [rows, n_components], which `fit_transform` gives too.
  const Tensor& embedding() const { return fitted(embedding_); }
  /// The loss of the final embedding, in nats.
  double kl_divergence() const { return fitted(kl_divergence_); }
  /// The iterations that `fit` took, the exaggerated ones included.
  int64_t n_iter() const { return fitted(n_iter_); }

 private:
  void learn(const Samples& samples) override;
  void members(Archive& archive) override;
  std::optional<Tensor> own_result(Method method) const override {
    return method == Method::transform ? std::optional(embedding_) : std::nullopt;
  }

  TSNEOptions options_;
  Tensor embedding_;
  double kl_divergence_ = 0;
  int64_t n_iter_ = 0;
};

}  // namespace weft::ml
