#pragma once

// Pooling and resizing of [batch, channels, spatial...]. A pool also takes an image without the batch.

#include <optional>
#include <vector>

#include "weft/ops/sizes.h"

namespace weft {

struct MaxPoolOptions {
  /// By default, the size of the window.
  std::optional<Sizes> stride;
  /// On both sides; at most half a window.
  Sizes padding = 0;
  Sizes dilation = 1;
  /// Whether a last window may reach past the end.
  bool ceil_mode = false;
};

/// The largest element of each window, or NaN if it has one. The first of a tie gets the gradient.
Value max_pool1d(const Operand& x, const Sizes& size, const MaxPoolOptions& options = {});
Value max_pool2d(const Operand& x, const Sizes& size, const MaxPoolOptions& options = {});
Value max_pool3d(const Operand& x, const Sizes& size, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// As in `MaxPoolOptions`.
  std::optional<Sizes> stride;
  Sizes padding = 0;
  bool ceil_mode = false;
  /// Whether the padding counts among a window's elements.
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override;
};

Value avg_pool1d(const Operand& x, const Sizes& size, const AvgPoolOptions& options = {});
Value avg_pool2d(const Operand& x, const Sizes& size, const AvgPoolOptions& options = {});
Value avg_pool3d(const Operand& x, const Sizes& size, const AvgPoolOptions& options = {});

// Of `n` results along an axis of `extent`, result `i` pools from `floor(i * extent / n)` up to `ceil((i + 1)
// * extent / n)`.
Value adaptive_max_pool1d(const Operand& x, const Sizes& output_size);
Value adaptive_max_pool2d(const Operand& x, const Sizes& output_size);
Value adaptive_max_pool3d(const Operand& x, const Sizes& output_size);
Value adaptive_avg_pool1d(const Operand& x, const Sizes& output_size);
Value adaptive_avg_pool2d(const Operand& x, const Sizes& output_size);
Value adaptive_avg_pool3d(const Operand& x, const Sizes& output_size);

enum class Interpolation : uint8_t {
  nearest,        ///< rounds the position of each result's corner down
  nearest_exact,  ///< takes the element under each result's centre
  linear,         ///< along each axis: PyTorch's linear, bilinear and trilinear
  cubic,          ///< along each axis: its bicubic
  area,           ///< `adaptive_avg_pool`
};

struct InterpolateOptions {
  /// Give the result's spatial extents, or a factor for all axes or for each.
  std::optional<Sizes> size;
  std::vector<double> scale_factor;
  Interpolation mode = Interpolation::nearest;
  /// For linear and cubic: whether the centres of the first and last elements stay where they are.
  bool align_corners = false;
};

/// Resizes the axes after the first two.
///
///     Value y = interpolate(x, {.scale_factor = {2}, .mode = Interpolation::linear});
Value interpolate(const Operand& x, const InterpolateOptions& options);

}  // namespace weft
