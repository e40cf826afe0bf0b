#include "weft/ml/mixture.h"

#include "cluster/centers.h"
#include "core/host.h"
#include "numeric/blocks.h"
#include "weft/ml/cluster.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

// A smaller responsibility changes no sum, and its products would be subnormal, which is slow.
constexpr double min_responsibility = 1e-20;

bool has_matrices(CovarianceType type) {
  return type == CovarianceType::full || type == CovarianceType::tied;
}

Shape covariance_shape(CovarianceType type, int64_t components, int64_t width) {
  if (type == CovarianceType::full) return {components, width, width};
  if (type == CovarianceType::tied) return {width, width};
  return type == CovarianceType::diag ? Shape{components, width} : Shape{components};
}

Matrix square_matrix(std::span<const double> elements, int64_t order) {
  Matrix result(order, order);
  std::ranges::copy(elements, result.data.begin());
  return result;
}

/// The log of each weighted density, with a row for each component. `deviations` is [components, rows,
/// width], and `whitenings` has matrices, or rows of factors.
Value log_joint(const Value& deviations, const Value& whitenings, const Value& offsets, CovarianceType type) {
  const Value whitened =
      has_matrices(type) ? matmul(deviations, whitenings) : deviations * unsqueeze(whitenings, 1);
  return unsqueeze(offsets, 1) - sum(square(whitened), 2) / 2;
}

/// `covariances` and `whitenings` have a row for each component, or one if they are tied. A row is a whole
/// matrix, or a number for each feature.
struct Mixture {
  Vector weights;
  Matrix means, covariances, whitenings;
  Vector offsets;
  double lower_bound = -std::numeric_limits<double>::infinity();
  int64_t iterations = 0;
  bool has_converged = false;

  Tensor whitening_tensor(CovarianceType type, DType dtype) const {
    const Tensor rows = whitenings.tensor(dtype);
    return has_matrices(type) ? rows.reshape({whitenings.rows, means.columns, means.columns}) : rows;
  }
};

class ExpectationMaximization {
 public:
  ExpectationMaximization(const Tensor& x, const GaussianMixtureOptions& options,
                          const JitOptions& jit_options)
      : x_(x),
        o_(options),
        jit_options_(jit_options),
        width_(x.shape()[1]),
        pitch_(has_matrices(o_.covariance_type) ? width_ * width_ : width_),
        labels_(i64, {x.shape()[0]}),
        pass_(
            {x, labels_}, {}, block_rows(), [this](const BlockPass::Block& block) { return trace(block); },
            jit_options) {}

  Mixture run(data::Random& random) {
    Mixture mixture = start(random);
    while (mixture.iterations < o_.max_iter && !mixture.has_converged) {
      const double bound = step(mixture, /*from_labels=*/false);
      factorize(mixture);
      mixture.has_converged = std::abs(bound - std::exchange(mixture.lower_bound, bound)) < o_.tol;
      ++mixture.iterations;
    }
    return mixture;
  }

 private:
  // A block that gives matrices must be deep enough to outweigh adding those up.
  int64_t block_rows() const {
    if (!has_matrices(o_.covariance_type))
      return BlockPass::rows_in_cache(width_ + 2 * o_.n_components, x_.dtype());
    return std::max(
        {BlockPass::rows_in_cache(o_.n_components * width_, x_.dtype()), 2 * width_, int64_t{256}});
  }

  /// The moments are taken about the present means, which are close to the next, so nothing cancels.
  BlockPass::Results<Value> trace(const BlockPass::Block& block) const {
    const Value deviations = block.data[0] - unsqueeze(block.parameters[0], 1);
    const Value joint = log_joint(deviations, block.parameters[1], block.parameters[2], o_.covariance_type);
    const Value peak = max(joint, 0), odds = exp(joint - peak), total = sum(odds, 0);
    const Value labelled = cast(block.data[1] == unsqueeze(arange(o_.n_components), 1), x_.dtype());
    const Value shares =
        where(block.parameters[3], labelled, where(odds < min_responsibility, 0, odds / total)) *
        block.weights;
    const Value weighted = deviations * unsqueeze(shares, 2);
    return {{sum((peak + log(total)) * block.weights), sum(shares, 1), sum(weighted, 1),
             has_matrices(o_.covariance_type) ? matmul(transpose(deviations), weighted)
                                              : sum(weighted * deviations, 1)}};
  }

  /// Returns the mean log-likelihood of the mixture as it was.
  double step(Mixture& mixture, bool from_labels) {
    const DType dtype = x_.dtype();
    const Tensor centers = mixture.means.tensor(dtype);
    const std::vector<Tensor> sums =
        pass_
            .run({centers, mixture.whitening_tensor(o_.covariance_type, dtype),
                  tensor_of(mixture.offsets, dtype), Tensor::scalar(from_labels)})
            .sums;
    mixture.weights = to_doubles(sums[1]);
    for (double& weight : mixture.weights) weight += 10 * epsilon_of(f64);
    const double total = std::reduce(mixture.weights.begin(), mixture.weights.end());
    Matrix moves(sums[2]), scatters(sums[3]);
    const bool is_tied = o_.covariance_type == CovarianceType::tied;
    mixture.covariances = Matrix(is_tied ? 1 : o_.n_components, pitch_);
    for (int64_t c = 0; c < o_.n_components; ++c) {
      const double weight = mixture.weights[c];
      const std::span<double> move = moves.row(c), scatter = scatters.row(c);
      scale(move, 1 / weight);
      for (int64_t j = 0; j < width_; ++j) {
        if (has_matrices(o_.covariance_type))
          add_scaled(scatter.subspan(j * width_, width_), -weight * move[j], move);
        else
          scatter[j] -= weight * move[j] * move[j];
      }
      if (o_.covariance_type == CovarianceType::spherical)
        std::ranges::fill(scatter, std::reduce(scatter.begin(), scatter.end()) / width_);
      add_scaled(mixture.covariances.row(is_tied ? 0 : c), 1 / (is_tied ? total : weight), scatter);
    }
    for (int64_t c = 0; c < mixture.covariances.rows; ++c)
      for (int64_t j = 0; j < width_; ++j) mixture.covariances(c, diagonal(j)) += o_.reg_covar;
    mixture.means = Matrix(centers);
    add_scaled(mixture.means.data, 1, moves.data);
    scale(mixture.weights, 1 / total);
    return sums[0].item<double>() / x_.shape()[0];
  }

  int64_t diagonal(int64_t j) const { return has_matrices(o_.covariance_type) ? j * (width_ + 1) : j; }

  /// Sets the whitenings from the covariances, or from precisions that are given in their place.
  void factorize(Mixture& mixture, bool are_precisions = false) const {
    mixture.whitenings = mixture.covariances;
    const auto refuse = [&] {
      fail("GaussianMixture: {}", are_precisions
                                      ? "precisions_init is not positive definite"
                                      : "a covariance is singular, as when a component has collapsed; raise "
                                        "reg_covar, use fewer components, scale the data or fit in f64");
    };
    run_in_parallel(
        mixture.whitenings.rows, jit_options_.threads, jit_options_.parallel_for, [&](int64_t c, int) {
          const std::span<double> row = mixture.whitenings.row(c);
          if (has_matrices(o_.covariance_type)) {
            const std::optional<Matrix> lower = cholesky(square_matrix(row, width_));
            if (!lower) return refuse();
            std::ranges::copy((are_precisions ? *lower : inverse_of_lower(*lower).transposed()).data,
                              row.begin());
          } else {
            if (!(std::ranges::min(row) > 0)) return refuse();
            for (double& element : row) element = std::pow(element, are_precisions ? 0.5 : -0.5);
          }
        });
    for (int64_t c = 0; c < o_.n_components; ++c) {
      mixture.offsets[c] = std::log(mixture.weights[c]) - width_ * std::log(2 * std::numbers::pi) / 2;
      for (int64_t j = 0; j < width_; ++j)
        mixture.offsets[c] += std::log(mixture.whitenings(c % mixture.whitenings.rows, diagonal(j)));
    }
  }

  /// Returns the centers of the labelled rows. A row with the label -1 belongs to none.
  Matrix choose_labels(data::Random& random) {
    const std::span<int64_t> labels = labels_.span<int64_t>();
    if (o_.init_params == MixtureInit::kmeans) {
      KMeans k_means({.n_clusters = o_.n_components, .random_state = random.bits()});
      k_means.set_jit_options(jit_options_);
      std::ranges::copy(k_means.fit(x_).labels().span<int64_t>(), labels.begin());
      return Matrix(k_means.cluster_centers());
    }
    std::vector<int64_t> picks = o_.init_params == MixtureInit::k_means_plus_plus
                                     ? k_means_plus_plus(x_, {}, o_.n_components, random, jit_options_)
                                     : random.permutation(std::ssize(labels));
    picks.resize(o_.n_components);
    std::ranges::fill(labels, -1);
    for (int64_t c = 0; c < o_.n_components; ++c) labels[picks[c]] = c;
    return Matrix(take_rows(x_, picks));
  }

  Mixture start(data::Random& random) {
    Mixture mixture{
        .whitenings = Matrix(o_.covariance_type == CovarianceType::tied ? 1 : o_.n_components, pitch_),
        .offsets = Vector(o_.n_components)};
    const bool has_precisions = o_.precisions_init.size() > 0;
    if (o_.weights_init.size() == 0 || o_.means_init.size() == 0 || !has_precisions) {
      mixture.means = choose_labels(random);
      pass_.touch(1);
      step(mixture, /*from_labels=*/true);
    }
    if (o_.weights_init.size() > 0) mixture.weights = to_doubles(o_.weights_init);
    if (o_.means_init.size() > 0) mixture.means = Matrix(o_.means_init);
    if (has_precisions) {
      const Vector given = to_doubles(o_.precisions_init);
      mixture.covariances = mixture.whitenings;
      for (size_t i = 0; i < mixture.covariances.data.size(); ++i)
        mixture.covariances.data[i] = given[o_.covariance_type == CovarianceType::spherical ? i / width_ : i];
    }
    factorize(mixture, has_precisions);
    return mixture;
  }

  Tensor x_;
  const GaussianMixtureOptions& o_;
  const JitOptions& jit_options_;
  int64_t width_, pitch_;
  Tensor labels_;
  BlockPass pass_;
};

}  // namespace

Traits GaussianMixture::traits() const {
  return {.methods = {Method::predict, Method::predict_proba, Method::score_samples}, .min_samples = 2};
}

void GaussianMixture::learn(const Samples& samples) {
  const GaussianMixtureOptions& o = options_;
  require(o.n_components >= 1 && o.max_iter >= 1 && o.n_init >= 1 && o.tol >= 0 && o.reg_covar >= 0,
          "n_components, max_iter and n_init must be positive, and tol and reg_covar not negative");
  require(o.n_components <= samples.rows(),
          fmt::format("n_components is {}, but x has only {} rows", o.n_components, samples.rows()));
  const Shape shape = covariance_shape(o.covariance_type, o.n_components, samples.features());
  const auto expect_shape = [&](std::string_view option, const Tensor& given, const Shape& expected) {
    require(given.size() == 0 || given.shape() == expected,
            fmt::format("{} must be {}, found {}", option, to_string(expected), to_string(given.type())));
  };
  expect_shape("weights_init", o.weights_init, {o.n_components});
  expect_shape("means_init", o.means_init, {o.n_components, samples.features()});
  expect_shape("precisions_init", o.precisions_init, shape);
  const Vector shares = to_doubles(o.weights_init);
  require(shares.empty() || (std::ranges::min(shares) >= 0 &&
                             std::abs(std::reduce(shares.begin(), shares.end()) - 1) < 1e-5),
          "weights_init must not be negative, and must add up to 1");

  ExpectationMaximization search(samples.x, o, jit_options());
  data::Random random(o.random_state);
  Mixture best;
  for (int64_t run = 0; run < o.n_init; ++run)
    if (Mixture next = search.run(random); run == 0 || next.lower_bound > best.lower_bound)
      best = std::move(next);
  if (!best.has_converged)
    report_no_convergence(
        fmt::format("the likelihood still changes after {} iterations; raise max_iter or tol", o.max_iter));

  if (o.covariance_type == CovarianceType::spherical) best.covariances = best.covariances.column_range(0, 1);
  weights_ = tensor_of(best.weights, dtype());
  means_ = best.means.tensor(dtype());
  covariances_ = best.covariances.tensor(dtype()).reshape(shape);
  whitenings_ = best.whitening_tensor(o.covariance_type, dtype());
  offsets_ = tensor_of(best.offsets, dtype());
  n_iter_ = best.iterations;
  lower_bound_ = best.lower_bound;
}

Value GaussianMixture::apply(Method method, const Value& x) const {
  const Value joint = log_joint(x - unsqueeze(means_, 1), constant(whitenings_), constant(offsets_),
                                options_.covariance_type);
  if (method == Method::predict) return argmax(joint, 0);
  return method == Method::predict_proba ? softmax(transpose(joint), 1) : logsumexp(joint, 0);
}

double GaussianMixture::score(const Table& x, const Table&) const {
  const Vector densities = to_doubles(score_samples(x));
  require(!densities.empty(), "x has no rows");
  return std::reduce(densities.begin(), densities.end()) / densities.size();
}

int64_t GaussianMixture::parameter_count() const {
  const int64_t width = n_features_in(), numbers = covariances_.size();
  return means_.size() + weights_.size() - 1 +
         (has_matrices(options_.covariance_type) ? numbers / width * (width + 1) / 2 : numbers);
}

double GaussianMixture::bic(const Table& x) const {
  return -2 * score(x) * x.rows() + parameter_count() * std::log(x.rows());
}

double GaussianMixture::aic(const Table& x) const {
  return -2 * score(x) * x.rows() + 2.0 * parameter_count();
}

void GaussianMixture::members(Archive& archive) {
  GaussianMixtureOptions& o = options_;
  archive("n_components", o.n_components)("covariance_type", o.covariance_type)("tol", o.tol)("reg_covar",
                                                                                              o.reg_covar);
  archive("max_iter", o.max_iter)("n_init", o.n_init)("init_params", o.init_params)("random_state",
                                                                                    o.random_state);
  archive("weights_init", o.weights_init)("means_init", o.means_init)("precisions_init", o.precisions_init);
  archive("weights", weights_)("means", means_)("covariances", covariances_)("whitenings", whitenings_);
  archive("offsets", offsets_)("n_iter", n_iter_)("lower_bound", lower_bound_);
}

}  // namespace weft::ml
