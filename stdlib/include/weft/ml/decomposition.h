#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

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
  int64_t n_components() const { return components().shape().at(0); }
  const Tensor& mean() const { return fitted(mean_); }
  const Tensor& explained_variance() const { return fitted(explained_variance_); }
  const Tensor& explained_variance_ratio() const { return fitted(explained_variance_ratio_); }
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

enum class Kernel : uint8_t {
  linear,   ///< ab
  poly,     ///< (gamma ab + coef0)^degree
  rbf,      ///< exp(-gamma |a - b|²)
  sigmoid,  ///< tanh(gamma ab + coef0)
  cosine
};

struct KernelPCAOptions {
  /// By default all whose eigenvalue is not zero.
  std::optional<int64_t> n_components;
  Kernel kernel = Kernel::linear;
  /// By default 1 over the number of features.
  std::optional<double> gamma;
  double degree = 3, coef0 = 1;
  bool remove_zero_eig = false;
};

/// PCA in the feature space of a kernel. `fit` holds the kernel of all pairs of rows, and keeps the rows.
class KernelPCA : public Model<KernelPCA> {
 public:
  static constexpr std::string_view type_name = "KernelPCA";
  explicit KernelPCA(KernelPCAOptions options = {}) : options_(options) {}
  Traits traits() const override { return {.methods = {Method::transform}}; }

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
enum class Whiten : uint8_t { unit_variance, arbitrary_variance, none };

struct FastICAOptions {
  std::optional<int64_t> n_components;
  Whiten whiten = Whiten::unit_variance;
  Contrast fun = Contrast::logcosh;
  int64_t max_iter = 200;
  double tol = 1e-4;
  /// If given, the square unmixing matrix that it starts from.
  Tensor w_init;
  uint64_t random_state = 0;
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
  const Tensor& mean() const { return fitted(mean_); }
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

enum class TSNEInit : uint8_t { pca, random };

struct TSNEOptions {
  int64_t n_components = 2;
  double perplexity = 30, early_exaggeration = 12;
  /// By default rows / early_exaggeration / 4, and at least 50.
  std::optional<double> learning_rate;
  int64_t max_iter = 1000, n_iter_without_progress = 300;
  double min_grad_norm = 1e-7;
  TSNEInit init = TSNEInit::pca;
  uint64_t random_state = 0;
};

/// t-distributed stochastic neighbour embedding. Each row attracts its 3 * perplexity nearest neighbours, and
/// repels all rows exactly. It embeds only the rows of `fit`.
class TSNE : public Model<TSNE> {
 public:
  static constexpr std::string_view type_name = "TSNE";
  explicit TSNE(TSNEOptions options = {}) : options_(options) {}
  Traits traits() const override { return {.min_samples = 2}; }

  const Tensor& embedding() const { return fitted(embedding_); }
  double kl_divergence() const { return fitted(kl_divergence_); }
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
