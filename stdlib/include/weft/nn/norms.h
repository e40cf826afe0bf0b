#pragma once

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// A layer that ends in `* weight + bias`, where it has them. They start as ones and zeros.
class Affine : public Layer {
 public:
  std::optional<Variable> weight, bias;

 protected:
  Affine(std::string kind, const TensorType& type, bool has_weight, bool has_bias);
  /// Applies the parameters, which are reshaped to `shape` for broadcasting.
  Value affine(Value x, const Shape& shape) const;
};

/// A norm of each channel that may keep running statistics, which it then uses in eval mode.
class RunningNorm : public Affine {
 public:
  /// [num_features]
  std::optional<Variable> running_mean, running_var;
  /// An i64 of rank 0.
  std::optional<Variable> num_batches_tracked;

 protected:
  RunningNorm(std::string kind, const TensorType& type, bool is_affine, bool tracks);
  /// Throws unless `x` has one of these ranks, and this layer's channels along axis 1.
  void expect_channels(const Scope& scope, const Value& x, int64_t least_rank, int64_t most_rank) const;
  /// Moves the running statistics by a share of the way to these.
  void track(const Value& mean, const Value& variance, const Operand& share) const;

 private:
  int64_t channels_;
};

struct BatchNormLayerOptions {
  double eps = 1e-5;
  /// The share of each batch in the running statistics. Without one, all batches count the same.
  std::optional<double> momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
  DType dtype = default_dtype();
};

/// Standardises each channel of [batch, channels, spatial...] over the other axes. The running variance is
/// the unbiased one. `BatchNorm1d` also takes [batch, channels].
template <int axes>
class BatchNorm : public RunningNorm {
 public:
  explicit BatchNorm(int64_t num_features, const BatchNormLayerOptions& options = {});
  Value forward(Value x) const override;

 private:
  BatchNormLayerOptions options_;
};
using BatchNorm1d = BatchNorm<1>;
using BatchNorm2d = BatchNorm<2>;
using BatchNorm3d = BatchNorm<3>;

struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
  DType dtype = default_dtype();
};

/// Standardises each channel of each example of [batch, channels, spatial...], which may lack the batch.
template <int axes>
class InstanceNorm : public RunningNorm {
 public:
  explicit InstanceNorm(int64_t num_features, const InstanceNormOptions& options = {});
  Value forward(Value x) const override;

 private:
  InstanceNormOptions options_;
};
using InstanceNorm1d = InstanceNorm<1>;
using InstanceNorm2d = InstanceNorm<2>;
using InstanceNorm3d = InstanceNorm<3>;

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  DType dtype = default_dtype();
};

/// Standardises each group of neighbouring channels of each example of [batch, channels, ...].
class GroupNorm : public Affine {
 public:
  GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options = {});
  Value forward(Value x) const override;

 private:
  int64_t groups_, channels_;
  double eps_;
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  DType dtype = default_dtype();
};

/// Standardises over the last axes, which have `normalized_shape`.
class LayerNorm : public Affine {
 public:
  explicit LayerNorm(int64_t width, const LayerNormOptions& options = {})
      : LayerNorm(Shape{width}, options) {}
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
  LayerNorm(std::initializer_list<int64_t> normalized_shape) : LayerNorm(Shape(normalized_shape)) {}
  Value forward(Value x) const override;

 private:
  Shape shape_;
  double eps_;
};

struct RMSNormOptions {
  /// By default the epsilon of f64 for f64, and else that of f32.
  std::optional<double> eps;
  bool elementwise_affine = true;
  DType dtype = default_dtype();
};

/// `x / sqrt(mean(x^2) + eps) * weight` over the last axes, which have `normalized_shape`.
class RMSNorm : public Affine {
 public:
  explicit RMSNorm(int64_t width, const RMSNormOptions& options = {}) : RMSNorm(Shape{width}, options) {}
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});
  RMSNorm(std::initializer_list<int64_t> normalized_shape) : RMSNorm(Shape(normalized_shape)) {}
  Value forward(Value x) const override;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

}  // namespace weft::nn
