#pragma once

// Made-up data with scikit-learn's options and distributions, though not its random numbers. Inputs are
// [n_samples, n_features], class labels are i64[n_samples], and the examples come in a random order.

#include "weft/data/dataset.h"

namespace weft::data {

/// For `make_regression`.
struct RegressionOptions {
  int64_t n_samples = 100, n_features = 100;  ///< the shape of the inputs
  /// How many features have a coefficient, which is uniform in [0, 100).
  int64_t n_informative = 10;
  /// With more than one, the targets are a matrix.
  int64_t n_targets = 1;
  double bias = 0;  ///< added to every target
  /// The standard deviation of the noise in the targets.
  double noise = 0;
  uint64_t seed = 0;  ///< fixes all the numbers
  DType dtype = f32;  ///< of the inputs, the targets and the coefficients; a float
};
/// Standard normal inputs, and targets that are linear in them. `coefficients` receives [n_features] or
/// [n_features, n_targets].
Dataset make_regression(const RegressionOptions& options = {}, Tensor* coefficients = nullptr);

/// For `make_classification`.
struct ClassificationOptions {
  int64_t n_samples = 100, n_features = 20;  ///< the shape of the inputs
  /// The redundant features are linear in the informative ones. The rest are noise.
  int64_t n_informative = 2, n_redundant = 2;
  int64_t n_classes = 2, n_clusters_per_class = 2;  ///< their product is at most `2^n_informative`
  /// The share of labels that are drawn anew.
  double flip_y = 0.01;
  /// Half the side of the cube.
  double class_sep = 1;
  uint64_t seed = 0;  ///< fixes all the numbers
  DType dtype = f32;  ///< of the inputs; a float
};
/// Sheared normal clusters at the corners of a cube, with the features in a random order.
Dataset make_classification(const ClassificationOptions& options = {});

/// For `make_blobs`.
struct BlobsOptions {
  int64_t n_samples = 100, n_features = 2;  ///< the shape of the inputs
  int64_t centers = 3;                      ///< the number of clusters, each of which is a class
  double cluster_std = 1;                   ///< the standard deviation along each feature
  /// The centres are uniform in this range.
  double center_low = -10, center_high = 10;
  uint64_t seed = 0;  ///< fixes all the numbers
  DType dtype = f32;  ///< of the inputs and the centres; a float
};
/// Round normal clusters of equal size. `centers` receives [centers, n_features].
Dataset make_blobs(const BlobsOptions& options = {}, Tensor* centers = nullptr);

/// For `make_moons`.
struct MoonsOptions {
  int64_t n_samples = 100;  ///< of both halves together; each has two features
  double noise = 0;         ///< the standard deviation of the normal noise in each feature
  uint64_t seed = 0;        ///< fixes the noise and the order
  DType dtype = f32;        ///< of the inputs; a float
};
/// Two half circles that interlock.
Dataset make_moons(const MoonsOptions& options = {});

}  // namespace weft::data
