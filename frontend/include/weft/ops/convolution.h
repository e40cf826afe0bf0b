#pragma once

// An image is [batch, channels, spatial...], or without the batch. The compiler chooses its own order in
// memory.

#include <optional>

#include "weft/ops/sizes.h"

namespace weft {

/// For `conv1d`, `conv2d` and `conv3d`.
struct ConvOptions {
  /// [out_channels]
  std::optional<Operand> bias;
  Sizes stride = 1;  ///< the step from one window to the next
  /// Zeros on both sides.
  Sizes padding = 0;
  /// In place of `padding`: as many zeros as give `ceil(extent / stride)` results, with an odd one at the
  /// end.
  bool same_padding = false;
  Sizes dilation = 1;  ///< the step from one tap to the next
  int64_t groups = 1;  ///< the channels fall into so many parts, each with its own share of the filters
};

/// Cross-correlation with a `weight` of [out_channels, channels / groups, taps...].
///
///     Value y = conv2d(x, weight, {.bias = bias, .stride = 2, .padding = 1});
Value conv1d(const Operand& x, const Operand& weight, const ConvOptions& options = {});
/// The same over two spatial axes.
Value conv2d(const Operand& x, const Operand& weight, const ConvOptions& options = {});
/// The same over three.
Value conv3d(const Operand& x, const Operand& weight, const ConvOptions& options = {});

/// For `conv_transpose1d`, `conv_transpose2d` and `conv_transpose3d`.
struct ConvTransposeOptions {
  /// [out_channels]
  std::optional<Operand> bias;
  Sizes stride = 1;  ///< how far apart neighbouring inputs land in the result
  /// Results that are cut from both sides.
  Sizes padding = 0;
  /// Results that are added at the end; less than the stride or the dilation.
  Sizes output_padding = 0;
  Sizes dilation = 1;  ///< the step from one tap to the next
  int64_t groups = 1;  ///< as in `ConvOptions`
};

/// The adjoint of a convolution, with a `weight` of [channels, out_channels / groups, taps...].
Value conv_transpose1d(const Operand& x, const Operand& weight, const ConvTransposeOptions& options = {});
/// The same over two spatial axes.
Value conv_transpose2d(const Operand& x, const Operand& weight, const ConvTransposeOptions& options = {});
/// The same over three.
Value conv_transpose3d(const Operand& x, const Operand& weight, const ConvTransposeOptions& options = {});

/// The statistics and the parameters of `batch_norm`.
struct BatchNormOptions {
  /// Each is [channels]. In training they are variables, which it updates, or absent.
  std::optional<Operand> running_mean, running_var;
  /// Each is [channels].
  std::optional<Operand> weight, bias;
  /// Whether it uses the statistics of this batch, or the running ones.
  bool training = false;
  /// The share of this batch in the new running statistics. Its variance is the unbiased one there.
  double momentum = 0.1;
  double eps = 1e-5;  ///< added to the variance
  /// Whether in training the batch is that of all ranks of a job together.
  bool synchronize = false;
};

/// `(x - mean) / sqrt(variance + eps) * weight + bias` for each channel of [batch, channels, ...]. Outside
/// training it is folded into a convolution before it.
Value batch_norm(const Operand& x, const BatchNormOptions& options);

}  // namespace weft
