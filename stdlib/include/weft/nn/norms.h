#pragma once

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// A layer that ends in `* weight + bias`, where it has them. They start as ones and zeros.
class Affine : public Layer {
 public:
  /// One number for each channel, or for each element of `normalized_shape`.
  std::optional<Variable> weight, bias;

 protected:
  /// Adds the parameters that are asked for, each of `type`.
  Affine(std::string kind, const TensorType& type, bool has_weight, bool has_bias);
  /// Applies the parameters, which are reshaped to `shape` for broadcasting.
  Value affine(Value x, const Shape& shape) const;
};

/// A norm of each channel that may keep running statistics, which it then uses in eval mode.
class RunningNorm : public Affine {
 public:
  std::optional<Variable> running_mean, running_var;  ///< [num_features]
  std::optional<Variable> num_batches_tracked;        ///< An i64 of rank 0.

 protected:
  /// `type` is [num_features]. If it `tracks`, the running mean starts as zeros and the variance as ones.
  RunningNorm(std::string kind, const TensorType& type, bool is_affine, bool tracks);
  /// Throws unless `x` has one of these ranks, and this layer's channels along axis 1.
  void expect_channels(const Scope& scope, const Value& x, int64_t least_rank, int64_t most_rank) const;
  /// Moves the running statistics by a share of the way to these.
  void track(const Value& mean, const Value& variance, const Operand& share) const;

 private:
  int64_t channels_;
};

/// The options of `BatchNorm`.
struct BatchNormLayerOptions {
  double eps = 1e-5;  ///< Added to the variance.
  /// The share of each batch in the running statistics. Without one, all batches count the same.
  std::optional<double> momentum = 0.1;
  bool affine = true;               ///< Whether it has a weight and a bias.
  bool track_running_stats = true;  ///< Without them, eval mode uses the batch's statistics too.
  DType dtype = default_dtype();    ///< Of the parameters and the running statistics.
};

/// Standardises each channel of [batch, channels, spatial...] over the other axes. The running variance is
/// the unbiased one. `BatchNorm1d` also takes [batch, channels].
template <int axes>
class BatchNorm : public RunningNorm {
 public:
  /// `num_features` is the number of channels.
  explicit BatchNorm(int64_t num_features, const BatchNormLayerOptions& options = {});
  Value forward(Value x) const override;

 private:
  BatchNormLayerOptions options_;
};
/// On [batch, channels, length] or [batch, channels].
using BatchNorm1d = BatchNorm<1>;
/// On [batch, channels, rows, columns].
using BatchNorm2d = BatchNorm<2>;
/// On [batch, channels, depth, rows, columns].
using BatchNorm3d = BatchNorm<3>;

/// The options of `InstanceNorm`.
struct InstanceNormOptions {
  double eps = 1e-5;                 ///< Added to the variance.
  double momentum = 0.1;             ///< The share of each batch in the running statistics.
  bool affine = false;               ///< Whether it has a weight and a bias.
  bool track_running_stats = false;  ///< With them, eval mode uses those and not each example's own.
  DType dtype = default_dtype();     ///< Of the parameters and the running statistics.
};

/// Standardises each channel of each example of [batch, channels, spatial...], which may lack the batch.
template <int axes>
class InstanceNorm : public RunningNorm {
 public:
  /// `num_features` is the number of channels.
  explicit InstanceNorm(int64_t num_features, const InstanceNormOptions& options = {});
  Value forward(Value x) const override;

 private:
  InstanceNormOptions options_;
};
/// On [batch, channels, length].
using InstanceNorm1d = InstanceNorm<1>;
/// On [batch, channels, rows, columns].
using InstanceNorm2d = InstanceNorm<2>;
/// On [batch, channels, depth, rows, columns].
using InstanceNorm3d = InstanceNorm<3>;

/// The options of `GroupNorm`.
struct GroupNormOptions {
  double eps = 1e-5;              ///< Added to the variance.
  bool affine = true;             ///< Whether each channel has a weight and a bias.
  DType dtype = default_dtype();  ///< Of the parameters.
};

/// Standardises each group of neighbouring channels of each example of [batch, channels, ...].
class GroupNorm : public Affine {
 public:
  /// Throws unless `num_channels` is a multiple of `num_groups`.
  GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options = {});
  Value forward(Value x) const override;

 private:
  int64_t groups_, channels_;
  double eps_;
};

/// The options of `LayerNorm`.
struct LayerNormOptions {
  double eps = 1e-5;               ///< Added to the variance.
  bool elementwise_affine = true;  ///< Whether it has parameters.
  bool bias = true;                ///< Whether those include a bias.
  DType dtype = default_dtype();   ///< Of the parameters.
};

/// Standardises over the last axes, which have `normalized_shape`.
class LayerNorm : public Affine {
 public:
  /// Over the last axis alone.
  explicit LayerNorm(int64_t width, const LayerNormOptions& options = {})
      : LayerNorm(Shape{width}, options) {}
  /// Over as many axes as the shape has.
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
  LayerNorm(std::initializer_list<int64_t> normalized_shape) : LayerNorm(Shape(normalized_shape)) {}
  Value forward(Value x) const override;

 private:
  Shape shape_;
  double eps_;
};

/// The options of `RMSNorm`.
struct RMSNormOptions {
  std::optional<double> eps;       ///< By default the epsilon of f64 for f64, and else that of f32.
  bool elementwise_affine = true;  ///< Whether it has a weight. It never has a bias.
  DType dtype = default_dtype();   ///< Of the weight.
};

/// `x / sqrt(mean(x^2) + eps) * weight` over the last axes, which have `normalized_shape`.
class RMSNorm : public Affine {
 public:
  /// Over the last axis alone.
  explicit RMSNorm(int64_t width, const RMSNormOptions& options = {}) : RMSNorm(Shape{width}, options) {}
  /// Over as many axes as the shape has.
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});
  RMSNorm(std::initializer_list<int64_t> normalized_shape) : RMSNorm(Shape(normalized_shape)) {}
  Value forward(Value x) const override;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

}  // namespace weft::nn
