#pragma once

#include "ops/common.h"

namespace weft::onnx {

/// How a window slides along one spatial axis.
struct Slide {
  int64_t extent, taps, stride, dilation;
  int64_t before, after;  ///< the padding

  int64_t span() const { return (taps - 1) * dilation + 1; }
  /// The number of windows that fit. Throws if none does.
  int64_t count() const;
  /// The position of a tap, which may lie in the padding.
  int64_t source(int64_t window, int64_t tap) const { return window * stride + tap * dilation - before; }
};
using Slides = std::vector<Slide>;

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };
AutoPad auto_pad(const Node& node);

/// An attribute with `count` numbers from `least` on, or else `fallback` so many times.
Shape sizes(const Node& node, const std::string& attribute, size_t count, int64_t least, int64_t fallback);

/// By the node's strides, dilations, pads and auto_pad.
Slides slides_of(const Node& node, const Shape& extents, const Shape& taps);

/// Whether `auto_pad` gives an axis margins that depend on its length in the run.
bool has_varying_margins(const Node& node, const Value& x, int64_t axis, const Slide& slide);
/// `x` with those margins.
Value with_varying_margins(const Node& node, const Value& x, int64_t axis, const Slide& slide, Scalar filler);

inline Shape each(const Slides& slides, const auto& member) {
  Shape numbers;
  for (const Slide& slide : slides) numbers.push_back(std::invoke(member, slide));
  return numbers;
}

/// As the node Conv.
Value convolve(const Node& node, Value x, const Value& weight, const std::optional<Value>& bias);

}  // namespace weft::onnx
