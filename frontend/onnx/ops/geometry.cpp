#include "ops/geometry.h"

namespace weft::onnx {

int64_t Slide::count() const {
  const int64_t padded = extent + before + after;
  if (padded < span()) fail("a window spans {}, but the padded input has only {}", span(), padded);
  return (padded - span()) / stride + 1;
}

AutoPad auto_pad(const Node& node) {
  if (node.text("auto_pad", "").empty()) return AutoPad::none;
  return static_cast<AutoPad>(choice(node, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

Shape sizes(const Node& node, const std::string& attribute, size_t count, int64_t least, int64_t fallback) {
  Shape numbers = node.integers(attribute);
  if (numbers.empty()) numbers.assign(count, fallback);
  if (numbers.size() != count ||
      std::ranges::any_of(numbers, [&](int64_t n) { return n < least || n > INT32_MAX; }))
    fail("{} must be {} numbers from {} on, but is {}", attribute, count, least,
         weft::to_string(node.integers(attribute)));
  return numbers;
}

bool has_varying_margins(const Node& node, const Value& x, int64_t axis, const Slide& slide) {
  return auto_pad(node) >= AutoPad::same_upper && slide.stride > 1 && is_bounded(x, axis);
}

Value with_varying_margins(const Node& node, const Value& x, int64_t axis, const Slide& slide,
                           Scalar filler) {
  const auto reach = [&](const Size& length) {
    const Size count = greater(length - 1, 0) / slide.stride * slide.stride + slide.span(),
               total = greater(count - length, 0);
    return detail::Part{0 - (auto_pad(node) == AutoPad::same_upper ? total : total + 1) / 2, count};
  };
  return detail::part_of(x, axis, reach, 1, filler);
}

Slides slides_of(const Node& node, const Shape& extents, const Shape& taps) {
  const size_t axes = extents.size();
  if (taps.size() != axes || std::ranges::any_of(taps, [](int64_t n) { return n < 1 || n > INT32_MAX; }))
    fail("a window of {} does not suit the extents {}", weft::to_string(taps), weft::to_string(extents));
  const Shape strides = sizes(node, "strides", axes, 1, 1), dilations = sizes(node, "dilations", axes, 1, 1),
              pads = sizes(node, "pads", 2 * axes, 0, 0);
  const AutoPad mode = auto_pad(node);
  Slides slides;
  for (size_t i = 0; i < axes; ++i) {
    Slide& s =
        slides.emplace_back(Slide{extents[i], taps[i], strides[i], dilations[i], pads[i], pads[axes + i]});
    if (mode == AutoPad::none) continue;
    const int64_t total =
        mode == AutoPad::valid
            ? 0
            : std::max<int64_t>((s.extent - 1) / s.stride * s.stride + s.span() - s.extent, 0);
    s.before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
    s.after = total - s.before;
  }
  return slides;
}

}  // namespace weft::onnx
