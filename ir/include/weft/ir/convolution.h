#pragma once

#include "weft/ir/builder.h"

namespace weft::ir {

/// What the three convolution ops share. Each computes one of these tensors from the other two, and along
/// each spatial axis tap `k` of the filter joins position `o` of the features to `o * stride + k * dilation -
/// padding` of the image, where that is inside it.
struct Convolution {
  Shape image;     ///< [batch, channels, ...]
  Shape filter;    ///< [feature channels, channels / groups, taps...]
  Shape features;  ///< [batch, feature channels, ...]
  Shape strides, padding, dilations;
  int64_t groups = 1;

  /// Of an op with the trait `Convolves`.
  static Convolution of(mlir::Operation* op);

  /// The number of spatial axes.
  int64_t rank() const { return std::ssize(strides); }
  /// Why the shapes and sizes do not make a convolution, or null.
  const char* fault() const;

  Expr features_from(Expr image_value, Expr filter_value) const;
  Expr image_from(Expr features_value, Expr filter_value) const;
  Expr filter_from(Expr image_value, Expr features_value) const;
};

}  // namespace weft::ir
