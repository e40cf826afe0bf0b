#pragma once

// Pooling and resizing of [batch, channels, spatial...]. A pool also takes an image without the batch.

#include <optional>
#include <vector>

#include "weft/ops/sizes.h"

namespace weft {

/// Where the windows of a max pool lie.
struct MaxPoolOptions {
  /// By default, the size of the window.
  std::optional<Sizes> stride;
  /// On both sides; at most half a window.
  Sizes padding = 0;
  Sizes dilation = 1;  ///< the step from one element of a window to the next
  /// Whether a last window may reach past the end.
  bool ceil_mode = false;
};

/// The largest element of each window, or NaN if it has one. The first of a tie gets the gradient.
Value max_pool1d(const Operand& x, const Sizes& size, const MaxPoolOptions& options = {});
/// The same over two spatial axes.
Value max_pool2d(const Operand& x, const Sizes& size, const MaxPoolOptions& options = {});
/// The same over three.
Value max_pool3d(const Operand& x, const Sizes& size, const MaxPoolOptions& options = {});

/// Where the windows of an average pool lie, and what their sums are divided by.
struct AvgPoolOptions {
  /// As in `MaxPoolOptions`.
  std::optional<Sizes> stride;
  Sizes padding = 0;       ///< zeros on both sides; at most half a window
  bool ceil_mode = false;  ///< whether a last window may reach past the end
  /// Whether the padding counts among a window's elements.
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override;  ///< in place of the number of elements; not 0
};

/// The mean of each window. Integers give an f32.
Value avg_pool1d(const Operand& x, const Sizes& size, const AvgPoolOptions& options = {});
/// The same over two spatial axes.
Value avg_pool2d(const Operand& x, const Sizes& size, const AvgPoolOptions& options = {});
/// The same over three.
Value avg_pool3d(const Operand& x, const Sizes& size, const AvgPoolOptions& options = {});

// Of `n` results along an axis of `extent`, result `i` pools
// from `floor(i * extent / n)` up to `ceil((i + 1) * extent / n)`.

/// The largest element of each such range. The first of a tie gets the gradient.
Value adaptive_max_pool1d(const Operand& x, const Sizes& output_size);
/// The same over two spatial axes.
Value adaptive_max_pool2d(const Operand& x, const Sizes& output_size);
/// The same over three.
Value adaptive_max_pool3d(const Operand& x, const Sizes& output_size);
/// The mean of each such range.
Value adaptive_avg_pool1d(const Operand& x, const Sizes& output_size);
/// The same over two spatial axes.
Value adaptive_avg_pool2d(const Operand& x, const Sizes& output_size);
/// The same over three.
Value adaptive_avg_pool3d(const Operand& x, const Sizes& output_size);

/// How `interpolate` makes a result from the elements near it.
enum class Interpolation : uint8_t {
  nearest,        ///< rounds the position of each result's corner down
  nearest_exact,  ///< takes the element under each result's centre
  linear,         ///< along each axis: PyTorch's linear, bilinear and trilinear
  cubic,          ///< along each axis: its bicubic
  area,           ///< `adaptive_avg_pool`
};

/// The new size, by exactly one of `size` and `scale_factor`, and the method.
struct InterpolateOptions {
  /// The result's spatial extents.
  std::optional<Sizes> size;
  std::vector<double> scale_factor;             ///< for all axes or for each; the extents are rounded down
  Interpolation mode = Interpolation::nearest;  ///< all but the two nearest give floats
  /// For linear and cubic: whether the centres of the first and last elements stay where they are.
  bool align_corners = false;
};

/// Resizes the axes after the first two.
///
///     Value y = interpolate(x, {.scale_factor = {2}, .mode = Interpolation::linear});
Value interpolate(const Operand& x, const InterpolateOptions& options);

}  // namespace weft
