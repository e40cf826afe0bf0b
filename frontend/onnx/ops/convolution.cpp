#include "ops/geometry.h"

namespace weft::onnx {
namespace {

int64_t spatial_axes(const Value& x) {
  if (x.rank() < 3 || x.rank() > 5)
    fail("weft convolves along 1 to 3 axes, but the input is {}", weft::to_string(x.type()));
  return x.rank() - 2;
}

Value convolve_transposed(const Node& node) {
  const Value x = node[0], weight = node[1];
  const int64_t axes = spatial_axes(x);
  Slides slides = slides_of(node, part(x.shape(), 2), part(weight.shape(), 2));
  const Shape extra = sizes(node, "output_padding", axes, 0, 0), given = node.integers("output_shape");
  const Shape wanted = part(given, std::ssize(given) - axes);
  if (!given.empty() && (std::ssize(wanted) != axes || element_count(wanted) == 0))
    fail("output_shape is {}, but there are {} spatial axes", weft::to_string(given), axes);
  if (!given.empty()) expect_fixed(x, count_up(2, x.rank()), "output_shape");
  const AutoPad mode = auto_pad(node);
  for (int64_t i = 0; Slide& s : slides) {
    if (!given.empty() || mode >= AutoPad::same_upper) {
      const int64_t total =
          (s.extent - 1) * s.stride + extra[i] + s.span() - (given.empty() ? s.extent * s.stride : wanted[i]);
      // A result that is longer than the taps reach grows at its end.
      s.before = total < 0 ? 0 : mode == AutoPad::same_upper ? total / 2 : total - total / 2;
      s.after = total - s.before;
    }
    s.after -= extra[i++];
  }
  // What weft's own options cannot say is cut or padded afterwards.
  const bool fits = std::ranges::all_of(
      slides, [](const Slide& s) { return s.after <= s.before && s.before - s.after < s.stride; });
  const auto function = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[axes - 1];
  Value y =
      function(x, weight,
               {.stride = each(slides, &Slide::stride),
                .padding = each(slides, [&](const Slide& s) { return fits ? s.before : 0; }),
                .output_padding = each(slides, [&](const Slide& s) { return fits ? s.before - s.after : 0; }),
                .dilation = each(slides, &Slide::dilation),
                .groups = positive(node, "group", 1)});
  for (int64_t i = 0; i < axes && !fits; ++i) y = pad_axis(y, i + 2, -slides[i].before, -slides[i].after);
  return node.has_input(2) ? y + along(node[2], 1, y.rank()) : y;
}

Results causal_convolution(const Node& node) {
  const Value x = of_rank(node[0], 3), weight = of_rank(node[1], 3);
  const Value whole = node.has_input(3) ? concat({node[3], x}, 2) : pad_axis(x, 2, weight.shape(2) - 1, 0);
  Value y = conv1d(widened(whole), widened(weight), {.groups = x.shape(1)});
  if (node.has_input(2)) y += along(node[2], 1, 3);
  if (choice(node, "activation", {"none", "silu", "swish"}) > 0) y = silu(y);
  return {as(y, x.dtype()),
          slice(whole, 2, is_bounded(x, 2) && weight.shape(2) > 1 ? 1 - weight.shape(2) : x.shape(2))};
}

Value columns_to_image(const Node& node) {
  const Value columns = of_rank(node[0], 3);
  const Shape image = node.constant(1).to_vector<int64_t>(), block = node.constant(2).to_vector<int64_t>();
  const int64_t size = element_count(image), axes = std::ssize(image);
  const Slides slides = slides_of(node, image, block);
  // The place of each element of [taps..., windows...]. Those in the padding go to one more, which is
  // dropped.
  Value place = scalar(0), is_inside = scalar(true);
  for (int64_t i = 0; const Slide& s : slides) {
    const Value source = along(arange(s.taps) * s.dilation, i, 2 * axes) +
                         along(arange(s.count()) * s.stride - s.before, axes + i, 2 * axes);
    place = place * s.extent + source;
    is_inside = is_inside & (source >= 0) & (source < s.extent);
    ++i;
  }
  const Shape leading{columns.shape(0), columns.shape(1) / element_count(block)};
  const Value updates = reshape(columns, leading + Shape{place.size()});
  const Value sums = scatter_add(zeros(leading + Shape{size + 1}, columns.dtype()), 2,
                                 expand(flatten(where(is_inside, place, size)), updates.shape()), updates);
  return reshape(slice(sums, 2, 0, size), leading + image);
}

}  // namespace

Value convolve(const Node& node, Value x, const Value& weight, const std::optional<Value>& bias) {
  const int64_t axes = spatial_axes(x);
  Slides slides = slides_of(node, part(x.shape(), 2), part(weight.shape(), 2));
  for (int64_t i = 0; i < axes && auto_pad(node) == AutoPad::same_lower; ++i) {
    if (!has_varying_margins(node, x, i + 2, slides[i])) continue;
    x = with_varying_margins(node, x, i + 2, slides[i], 0);
    slides[i].before = slides[i].after = 0;
  }
  ConvOptions options{.stride = each(slides, &Slide::stride),
                      .dilation = each(slides, &Slide::dilation),
                      .groups = positive(node, "group", 1)};
  if (bias) options.bias = *bias;
  if (auto_pad(node) == AutoPad::same_upper)
    options.same_padding = true;
  else if (each(slides, &Slide::before) == each(slides, &Slide::after))
    options.padding = each(slides, &Slide::before);
  else
    for (int64_t i = 0; i < axes; ++i) x = pad_axis(x, i + 2, slides[i].before, slides[i].after);
  return std::array{conv1d, conv2d, conv3d}[axes - 1](x, weight, options);
}

Ops convolution_ops() {
  return {
      {"Conv", "auto_pad dilations group kernel_shape pads strides",
       [](const Node& node) { return convolve(node, node[0], node[1], node.optional(2)); }},
      {"ConvTranspose", "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       convolve_transposed},
      {"CausalConvWithState", "activation", causal_convolution},
      {"Col2Im", "dilations pads strides", columns_to_image},
  };
}

}  // namespace weft::onnx
