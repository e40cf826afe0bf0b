#include "weft/data/synthetic.h"

#include <set>

#include "weft/data/random.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

/// An f64 matrix.
struct Matrix {
  Matrix(int64_t rows, int64_t columns) : tensor(f64, {rows, columns}) {}
  Matrix(int64_t rows, int64_t columns, const auto& draw) : Matrix(rows, columns) {
    std::ranges::generate(tensor.span<double>(), draw);
  }
  std::span<double> operator[](int64_t row) const {
    return tensor.span<double>().subspan(row * tensor.shape()[1], tensor.shape()[1]);
  }

  Tensor tensor;
};

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void expect(bool holds, std::string_view maker, std::string_view rule) {
  if (!holds) fail("{}: {}", maker, rule);
}

void expect_sizes(std::string_view maker, int64_t samples, int64_t features, DType dtype) {
  expect(samples >= 0 && features >= 1, maker, "n_samples must be 0 or more, and n_features 1 or more");
  expect(is_float(dtype), maker, "the type must be a float");
}

Dataset shuffled(const Matrix& inputs, const Tensor& labels, DType dtype, Random& random) {
  return Dataset{inputs.tensor.to(dtype), labels}.subset(random.permutation(labels.size()));
}

/// Different corners of the cube [-1, 1]^dimensions.
std::vector<std::vector<double>> corners(int64_t count, int64_t dimensions, Random& random) {
  std::vector<std::vector<double>> list;
  for (std::set<std::vector<double>> seen; std::ssize(list) < count;) {
    std::vector<double> corner(dimensions);
    for (double& side : corner) side = 2 * random.below(2) - 1;
    if (seen.insert(corner).second) list.push_back(corner);
  }
  return list;
}

}  // namespace

Dataset make_regression(const RegressionOptions& options, Tensor* coefficients) {
  const int64_t samples = options.n_samples, features = options.n_features, targets = options.n_targets;
  expect_sizes("make_regression", samples, features, options.dtype);
  expect(targets >= 1 && options.n_informative >= 0, "make_regression",
         "n_targets must be 1 or more, and n_informative 0 or more");
  Random random(options.seed);
  const Matrix x(samples, features, [&] { return random.normal(); }), weights(features, targets);
  const Matrix y(samples, targets, [&] { return options.bias + options.noise * random.normal(); });
  std::vector<int64_t> informative = random.permutation(features);
  informative.resize(std::min(options.n_informative, features));
  for (const int64_t feature : informative)
    for (int64_t target = 0; target < targets; ++target) {
      const double weight = weights[feature][target] = random.uniform(0, 100);
      for (int64_t row = 0; row < samples; ++row) y[row][target] += weight * x[row][feature];
    }
  const auto finished = [&](const Matrix& matrix) {
    return (targets > 1 ? matrix.tensor : matrix.tensor.reshape({matrix.tensor.size()})).to(options.dtype);
  };
  if (coefficients != nullptr) *coefficients = finished(weights);
  return {x.tensor.to(options.dtype), finished(y)};
}

Dataset make_classification(const ClassificationOptions& options) {
  constexpr std::string_view name = "make_classification";
  const int64_t samples = options.n_samples, informative = options.n_informative,
                clusters = options.n_classes * options.n_clusters_per_class;
  expect_sizes(name, samples, options.n_features, options.dtype);
  expect(
      informative >= 1 && options.n_redundant >= 0 && informative + options.n_redundant <= options.n_features,
      name, "n_informative must be 1 or more, and with n_redundant at most n_features");
  expect(options.n_classes >= 1 && options.n_clusters_per_class >= 1 && std::log2(clusters) <= informative,
         name, "n_classes * n_clusters_per_class must be in [1, 2^n_informative]");
  Random random(options.seed);
  const auto normal = [&] { return random.normal(); };
  const auto factor = [&] { return random.uniform(-1, 1); };
  const auto centres = corners(clusters, informative, random);
  const Matrix x(samples, options.n_features, normal), mixes(options.n_redundant, informative, factor),
      shears(clusters * informative, informative, factor);
  const std::vector<int64_t> column = random.permutation(options.n_features);
  const Tensor labels(i64, {samples});
  std::vector<double> round(informative), point(informative);
  for (int64_t row = 0; row < samples; ++row) {
    const int64_t cluster = row % clusters;
    std::ranges::generate(round, normal);
    for (int64_t i = 0; i < informative; ++i)
      x[row][column[i]] = point[i] =
          dot(round, shears[cluster * informative + i]) + options.class_sep * centres[cluster][i];
    for (int64_t i = 0; i < options.n_redundant; ++i) x[row][column[informative + i]] = dot(point, mixes[i]);
    labels.set(row, random.uniform() < options.flip_y ? random.below(options.n_classes)
                                                      : cluster % options.n_classes);
  }
  return shuffled(x, labels, options.dtype, random);
}

Dataset make_blobs(const BlobsOptions& options, Tensor* centers) {
  expect_sizes("make_blobs", options.n_samples, options.n_features, options.dtype);
  expect(options.centers >= 1, "make_blobs", "centers must be 1 or more");
  Random random(options.seed);
  const Matrix centres(options.centers, options.n_features,
                       [&] { return random.uniform(options.center_low, options.center_high); });
  const Matrix x(options.n_samples, options.n_features,
                 [&] { return options.cluster_std * random.normal(); });
  const Tensor labels(i64, {options.n_samples});
  for (int64_t row = 0; row < options.n_samples; ++row) {
    labels.set(row, row % options.centers);
    std::ranges::transform(x[row], centres[row % options.centers], x[row].begin(), std::plus());
  }
  if (centers != nullptr) *centers = centres.tensor.to(options.dtype);
  return shuffled(x, labels, options.dtype, random);
}

Dataset make_moons(const MoonsOptions& options) {
  expect_sizes("make_moons", options.n_samples, 2, options.dtype);
  Random random(options.seed);
  const Matrix x(options.n_samples, 2, [&] { return options.noise * random.normal(); });
  const Tensor labels(i64, {options.n_samples});
  for (int64_t row = 0, upper = options.n_samples / 2; row < options.n_samples; ++row) {
    const bool is_lower = row >= upper;
    const int64_t count = is_lower ? options.n_samples - upper : upper;
    const double angle = std::numbers::pi * (is_lower ? row - upper : row) / std::max<int64_t>(count - 1, 1);
    x[row][0] += is_lower ? 1 - std::cos(angle) : std::cos(angle);
    x[row][1] += is_lower ? 0.5 - std::sin(angle) : std::sin(angle);
    labels.set(row, is_lower);
  }
  return shuffled(x, labels, options.dtype, random);
}

}  // namespace weft::data
