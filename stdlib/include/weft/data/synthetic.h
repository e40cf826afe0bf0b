#pragma once

// Made-up data with scikit-learn's options and distributions, though not its random numbers. Inputs are
// [n_samples, n_features], class labels are i64[n_samples], and the examples come in a random order.

#include "weft/data/dataset.h"

namespace weft::data {

struct RegressionOptions {
  int64_t n_samples = 100, n_features = 100;
  /// How many features have a coefficient, which is uniform in [0, 100).
  int64_t n_informative = 10;
  /// With more than one, the targets are a matrix.
  int64_t n_targets = 1;
  double bias = 0;
  /// The standard deviation of the noise in the targets.
  double noise = 0;
  uint64_t seed = 0;
  DType dtype = f32;
};
/// Standard normal inputs, and targets that are linear in them. `coefficients` receives [n_features] or
/// [n_features, n_targets].
Dataset make_regression(const RegressionOptions& options = {}, Tensor* coefficients = nullptr);

struct ClassificationOptions {
  int64_t n_samples = 100, n_features = 20;
  /// The redundant features are linear in the informative ones. The rest are noise.
  int64_t n_informative = 2, n_redundant = 2;
  int64_t n_classes = 2, n_clusters_per_class = 2;
  /// The share of labels that are drawn anew.
  double flip_y = 0.01;
  /// Half the side of the cube.
  double class_sep = 1;
  uint64_t seed = 0;
  DType dtype = f32;
};
/// Sheared normal clusters at the corners of a cube, with the features in a random order.
Dataset make_classification(const ClassificationOptions& options = {});

struct BlobsOptions {
  int64_t n_samples = 100, n_features = 2;
  int64_t centers = 3;
  double cluster_std = 1;
  /// The centres are uniform in this range.
  double center_low = -10, center_high = 10;
  uint64_t seed = 0;
  DType dtype = f32;
};
/// Round normal clusters of equal size. `centers` receives [centers, n_features].
Dataset make_blobs(const BlobsOptions& options = {}, Tensor* centers = nullptr);

struct MoonsOptions {
  int64_t n_samples = 100;
  double noise = 0;
  uint64_t seed = 0;
  DType dtype = f32;
};
/// Two half circles that interlock.
Dataset make_moons(const MoonsOptions& options = {});

}  // namespace weft::data
