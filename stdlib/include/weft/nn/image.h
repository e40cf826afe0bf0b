#pragma once

// Layers on [batch, channels, spatial...]. Convolutions, pools, pads and shuffles also take an image without
// the batch. weft/ops/convolution.h and weft/ops/pooling.h explain the options.

#include <optional>

#include "weft/nn/module.h"

namespace weft::nn {

struct ConvLayerOptions {
  Sizes stride = 1;
  Sizes padding = 0;
  /// In place of `padding`: PyTorch's "same".
  bool same_padding = false;
  Sizes dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::constant;
  DType dtype = default_dtype();
};

///     nn::Conv2d stem(3, 64, 7, {.stride = 2, .padding = 3, .bias = false});
template <int axes>
class Conv : public Layer {
 public:
  Conv(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
       const ConvLayerOptions& options = {}, Location where = Location::current());
  Value forward(Value x) const override;

  /// [out_channels, in_channels / groups, taps...]
  Variable weight;
  /// [out_channels]
  std::optional<Variable> bias;

 private:
  ConvLayerOptions options_;
};
using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

struct ConvTransposeLayerOptions {
  Sizes stride = 1;
  Sizes padding = 0;
  Sizes output_padding = 0;
  Sizes dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  DType dtype = default_dtype();
};

template <int axes>
class ConvTranspose : public Layer {
 public:
  ConvTranspose(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
                const ConvTransposeLayerOptions& options = {}, Location where = Location::current());
  Value forward(Value x) const override;

  /// [in_channels, out_channels / groups, taps...]
  Variable weight;
  /// [out_channels]
  std::optional<Variable> bias;

 private:
  ConvTransposeLayerOptions options_;
};
using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

template <int axes>
struct MaxPool : Lambda {
  explicit MaxPool(const Sizes& kernel_size, const MaxPoolOptions& options = {});
};
using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;
using MaxPool3d = MaxPool<3>;

template <int axes>
struct AvgPool : Lambda {
  explicit AvgPool(const Sizes& kernel_size, const AvgPoolOptions& options = {});
};
using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;
using AvgPool3d = AvgPool<3>;

template <int axes>
struct AdaptiveMaxPool : Lambda {
  explicit AdaptiveMaxPool(const Sizes& output_size);
  AdaptiveMaxPool(std::initializer_list<int64_t> output_size) : AdaptiveMaxPool(Sizes(output_size)) {}
};
using AdaptiveMaxPool1d = AdaptiveMaxPool<1>;
using AdaptiveMaxPool2d = AdaptiveMaxPool<2>;
using AdaptiveMaxPool3d = AdaptiveMaxPool<3>;

template <int axes>
struct AdaptiveAvgPool : Lambda {
  explicit AdaptiveAvgPool(const Sizes& output_size);
  AdaptiveAvgPool(std::initializer_list<int64_t> output_size) : AdaptiveAvgPool(Sizes(output_size)) {}
};
using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;

// A padding is one width, or {left, right, top, bottom}.

struct ConstantPad2d : Lambda {
  ConstantPad2d(const Sizes& padding, Scalar value);
};
struct ZeroPad2d : Lambda {
  explicit ZeroPad2d(const Sizes& padding);
};
struct ReflectionPad2d : Lambda {
  explicit ReflectionPad2d(const Sizes& padding);
};
struct ReplicationPad2d : Lambda {
  explicit ReplicationPad2d(const Sizes& padding);
};

///     nn::Upsample twice({.scale_factor = {2}, .mode = Interpolation::linear});
struct Upsample : Lambda {
  explicit Upsample(const InterpolateOptions& options);
};

/// [..., channels * factor^2, rows, columns] to [..., channels, rows * factor, columns * factor].
Value pixel_shuffle(const Operand& x, int64_t factor);
/// Its inverse.
Value pixel_unshuffle(const Operand& x, int64_t factor);

struct PixelShuffle : Lambda {
  explicit PixelShuffle(int64_t upscale_factor);
};
struct PixelUnshuffle : Lambda {
  explicit PixelUnshuffle(int64_t downscale_factor);
};

}  // namespace weft::nn
