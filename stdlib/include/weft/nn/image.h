#pragma once

// Layers on [batch, channels, spatial...]. Convolutions, pools, pads and shuffles also take an image without
// the batch. weft/ops/convolution.h and weft/ops/pooling.h explain the options.

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

/// The options of `Conv`. A size is one number for all spatial axes, or one for each.
struct ConvLayerOptions {
  Sizes stride = 1;           ///< The step between windows.
  Sizes padding = 0;          ///< On both sides.
  bool same_padding = false;  ///< In place of `padding`: PyTorch's "same".
  Sizes dilation = 1;         ///< The step between taps.
  int64_t groups = 1;  ///< Blocks of channels that are convolved apart. It divides both numbers of channels.
  bool bias = true;    ///< Whether each output channel adds one.
  PadMode padding_mode = PadMode::constant;  ///< What fills the padding; `constant` is zeros.
  DType dtype = default_dtype();             ///< Of the parameters.
};

/// A cross-correlation over `axes` spatial axes, with a learnt filter.
///
///     nn::Conv2d stem(3, 64, 7, {.stride = 2, .padding = 3, .bias = false});
template <int axes>
class Conv : public Layer {
 public:
  /// The parameters start uniform within `1 / sqrt(in_channels / groups * taps)`, counting the taps of all
  /// axes.
  Conv(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
       const ConvLayerOptions& options = {}, Location where = Location::current());
  Value forward(Value x) const override;

  Variable weight;               ///< [out_channels, in_channels / groups, taps...]
  std::optional<Variable> bias;  ///< [out_channels]

 private:
  ConvLayerOptions options_;
};
/// On [batch, channels, length].
using Conv1d = Conv<1>;
/// On [batch, channels, rows, columns].
using Conv2d = Conv<2>;
/// On [batch, channels, depth, rows, columns].
using Conv3d = Conv<3>;

/// The options of `ConvTranspose`. A size is one number for all spatial axes, or one for each.
struct ConvTransposeLayerOptions {
  Sizes stride = 1;          ///< The step in the result from one input element to the next.
  Sizes padding = 0;         ///< Results that are cut from both sides.
  Sizes output_padding = 0;  ///< Results that are added at the end; less than the stride or the dilation.
  Sizes dilation = 1;        ///< The step between taps.
  int64_t groups = 1;  ///< Blocks of channels that are convolved apart. It divides both numbers of channels.
  bool bias = true;    ///< Whether each output channel adds one.
  DType dtype = default_dtype();  ///< Of the parameters.
};

/// The adjoint of a convolution over `axes` spatial axes, with a learnt filter. A stride enlarges the image.
template <int axes>
class ConvTranspose : public Layer {
 public:
  /// The parameters start uniform within `1 / sqrt(out_channels / groups * taps)`, counting the taps of all
  /// axes.
  ConvTranspose(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
                const ConvTransposeLayerOptions& options = {}, Location where = Location::current());
  Value forward(Value x) const override;

  Variable weight;               ///< [in_channels, out_channels / groups, taps...]
  std::optional<Variable> bias;  ///< [out_channels]

 private:
  ConvTransposeLayerOptions options_;
};
/// On [batch, channels, length].
using ConvTranspose1d = ConvTranspose<1>;
/// On [batch, channels, rows, columns].
using ConvTranspose2d = ConvTranspose<2>;
/// On [batch, channels, depth, rows, columns].
using ConvTranspose3d = ConvTranspose<3>;

/// The largest element of each window over `axes` spatial axes.
template <int axes>
struct MaxPool : Lambda {
  /// The stride is by default `kernel_size`.
  explicit MaxPool(const Sizes& kernel_size, const MaxPoolOptions& options = {});
};
/// On [batch, channels, length].
using MaxPool1d = MaxPool<1>;
/// On [batch, channels, rows, columns].
using MaxPool2d = MaxPool<2>;
/// On [batch, channels, depth, rows, columns].
using MaxPool3d = MaxPool<3>;

/// The mean of each window over `axes` spatial axes.
template <int axes>
struct AvgPool : Lambda {
  /// The stride is by default `kernel_size`.
  explicit AvgPool(const Sizes& kernel_size, const AvgPoolOptions& options = {});
};
/// On [batch, channels, length].
using AvgPool1d = AvgPool<1>;
/// On [batch, channels, rows, columns].
using AvgPool2d = AvgPool<2>;
/// On [batch, channels, depth, rows, columns].
using AvgPool3d = AvgPool<3>;

/// A max pool whose windows are chosen to give a result of a fixed size.
template <int axes>
struct AdaptiveMaxPool : Lambda {
  /// One extent for all spatial axes, or one for each.
  explicit AdaptiveMaxPool(const Sizes& output_size);
  AdaptiveMaxPool(std::initializer_list<int64_t> output_size) : AdaptiveMaxPool(Sizes(output_size)) {}
};
/// On [batch, channels, length].
using AdaptiveMaxPool1d = AdaptiveMaxPool<1>;
/// On [batch, channels, rows, columns].
using AdaptiveMaxPool2d = AdaptiveMaxPool<2>;
/// On [batch, channels, depth, rows, columns].
using AdaptiveMaxPool3d = AdaptiveMaxPool<3>;

/// An average pool whose windows are chosen to give a result of a fixed size.
template <int axes>
struct AdaptiveAvgPool : Lambda {
  /// One extent for all spatial axes, or one for each.
  explicit AdaptiveAvgPool(const Sizes& output_size);
  AdaptiveAvgPool(std::initializer_list<int64_t> output_size) : AdaptiveAvgPool(Sizes(output_size)) {}
};
/// On [batch, channels, length].
using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
/// On [batch, channels, rows, columns].
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
/// On [batch, channels, depth, rows, columns].
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;

/// Pads the last two axes with a number.
struct ConstantPad2d : Lambda {
  /// `padding` is one width, or {left, right, top, bottom}. A negative width cuts.
  ConstantPad2d(const Sizes& padding, Scalar value);
};
/// Pads the last two axes with zeros.
struct ZeroPad2d : Lambda {
  /// `padding` is as in `ConstantPad2d`.
  explicit ZeroPad2d(const Sizes& padding);
};
/// Pads the last two axes with their mirror image, which does not repeat the edge.
struct ReflectionPad2d : Lambda {
  /// `padding` is as in `ConstantPad2d`.
  explicit ReflectionPad2d(const Sizes& padding);
};
/// Pads the last two axes by repeating the edge.
struct ReplicationPad2d : Lambda {
  /// `padding` is as in `ConstantPad2d`.
  explicit ReplicationPad2d(const Sizes& padding);
};

/// `interpolate` as a layer.
///
///     nn::Upsample twice({.scale_factor = {2}, .mode = Interpolation::linear});
struct Upsample : Lambda {
  explicit Upsample(const InterpolateOptions& options);
};

/// [..., channels * factor^2, rows, columns] to [..., channels, rows * factor, columns * factor].
Value pixel_shuffle(const Operand& x, int64_t factor);
/// The inverse of `pixel_shuffle`.
Value pixel_unshuffle(const Operand& x, int64_t factor);

/// `pixel_shuffle` as a layer.
struct PixelShuffle : Lambda {
  /// The channels must be a multiple of `upscale_factor^2`.
  explicit PixelShuffle(int64_t upscale_factor);
};
/// `pixel_unshuffle` as a layer.
struct PixelUnshuffle : Lambda {
  /// The rows and the columns must be multiples of `downscale_factor`.
  explicit PixelUnshuffle(int64_t downscale_factor);
};

}  // namespace weft::nn
