#include "weft/nn/image.h"

#include "common.h"

namespace weft::nn {
namespace {

/// The one of a 1-d, a 2-d and a 3-d function that is for `axes`.
template <int axes, class Function>
Function of_rank(Function one, Function two, Function three) {
  return axes == 1 ? one : axes == 2 ? two : three;
}

std::string kind_of(std::string_view family, int axes) { return fmt::format("{}{}d", family, axes); }

struct Filter {
  int64_t in_channels, out_channels, groups;
  bool is_transposed;

  Shape shape(const std::string& kind, const Sizes& kernel_size, int axes, Location where) const {
    const Scope scope(kind, where);
    expect_multiple(kind, "in_channels", at_least(1, in_channels, kind, "in_channels"), "groups", groups);
    expect_multiple(kind, "out_channels", at_least(1, out_channels, kind, "out_channels"), "groups", groups);
    Shape shape =
        is_transposed ? Shape{in_channels, out_channels / groups} : Shape{out_channels, in_channels / groups};
    for (const int64_t taps : kernel_size.resolve(scope, "kernel_size", axes, 1)) shape.push_back(taps);
    return shape;
  }
};

int64_t fan_of(const Variable& weight) { return weight.type().size() / weight.shape()[0]; }

/// The padding of a convolution, in the order that `pad` takes.
std::vector<int64_t> padding_widths(const Scope& scope, const ConvLayerOptions& options, const Value& x,
                                    const Shape& filter) {
  const int64_t axes = std::ssize(filter) - 2;
  const auto padding = options.padding.resolve(scope, "padding", axes, 0),
             stride = options.stride.resolve(scope, "stride", axes, 1),
             dilation = options.dilation.resolve(scope, "dilation", axes, 1);
  std::vector<int64_t> widths;
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    if (options.same_padding && stride[axis] > 1 && is_bounded(x, axis - axes))
      scope.fail("along a bounded axis, same_padding with a stride needs the padding mode of zeros");
    const int64_t last_start = (x.shape(axis - axes) - 1) % stride[axis];
    const int64_t total = options.same_padding
                              ? std::max<int64_t>(dilation[axis] * (filter[2 + axis] - 1) - last_start, 0)
                              : 2 * padding[axis];
    widths.insert(widths.end(), {total / 2, total - total / 2});
  }
  return widths;
}

Lambda::Function padder(const Sizes& padding, const PadOptions& options) {
  return [=](Value x) {
    const Scope scope("pad", x);
    return pad(x, padding.resolve(scope, "padding", 4, INT64_MIN), options);
  };
}

/// Splits the last three axes into `parts`, puts those in an `order`, and merges them into `image`.
Value rearranged(const Value& x, const Shape& parts, const std::vector<int64_t>& order, const Shape& image) {
  Shape result(x.shape().begin(), x.shape().end() - 3), split{element_count(result)};
  split.insert(split.end(), parts.begin(), parts.end());
  result.insert(result.end(), image.begin(), image.end());
  return reshape(permute(reshape(x, split), order), result);
}

}  // namespace

template <int axes>
Conv<axes>::Conv(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
                 const ConvLayerOptions& options, Location where)
    : Layer(kind_of("Conv", axes)),
      weight(parameter("weight",
                       Tensor(options.dtype, Filter{in_channels, out_channels, options.groups, false}.shape(
                                                 kind(), kernel_size, axes, where)))),
      options_(options) {
  within_fan(weight, fan_of(weight));
  if (options.bias)
    bias = within_fan(parameter("bias", Tensor(options.dtype, {out_channels})), fan_of(weight));
}

template <int axes>
Value Conv<axes>::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  ConvOptions options{operand(bias),         options_.stride,   options_.padding,
                      options_.same_padding, options_.dilation, options_.groups};
  if (options_.padding_mode != PadMode::constant) {
    x = pad(x, padding_widths(scope, options_, x, weight.shape()), {options_.padding_mode});
    options.padding = 0;
    options.same_padding = false;
  }
  return of_rank<axes>(conv1d, conv2d, conv3d)(x, weight, options);
}

template <int axes>
ConvTranspose<axes>::ConvTranspose(int64_t in_channels, int64_t out_channels, const Sizes& kernel_size,
                                   const ConvTransposeLayerOptions& options, Location where)
    : Layer(kind_of("ConvTranspose", axes)),
      weight(parameter("weight",
                       Tensor(options.dtype, Filter{in_channels, out_channels, options.groups, true}.shape(
                                                 kind(), kernel_size, axes, where)))),
      options_(options) {
  within_fan(weight, fan_of(weight));
  if (options.bias)
    bias = within_fan(parameter("bias", Tensor(options.dtype, {out_channels})), fan_of(weight));
}

template <int axes>
Value ConvTranspose<axes>::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  return of_rank<axes>(conv_transpose1d, conv_transpose2d, conv_transpose3d)(
      x, weight,
      {operand(bias), options_.stride, options_.padding, options_.output_padding, options_.dilation,
       options_.groups});
}

template <int axes>
MaxPool<axes>::MaxPool(const Sizes& kernel_size, const MaxPoolOptions& options)
    : Lambda(kind_of("MaxPool", axes), [=](Value x) {
        return of_rank<axes>(max_pool1d, max_pool2d, max_pool3d)(x, kernel_size, options);
      }) {}

template <int axes>
AvgPool<axes>::AvgPool(const Sizes& kernel_size, const AvgPoolOptions& options)
    : Lambda(kind_of("AvgPool", axes), [=](Value x) {
        return of_rank<axes>(avg_pool1d, avg_pool2d, avg_pool3d)(x, kernel_size, options);
      }) {}

template <int axes>
AdaptiveMaxPool<axes>::AdaptiveMaxPool(const Sizes& output_size)
    : Lambda(kind_of("AdaptiveMaxPool", axes), [=](Value x) {
        return of_rank<axes>(adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d)(x, output_size);
      }) {}

template <int axes>
AdaptiveAvgPool<axes>::AdaptiveAvgPool(const Sizes& output_size)
    : Lambda(kind_of("AdaptiveAvgPool", axes), [=](Value x) {
        return of_rank<axes>(adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)(x, output_size);
      }) {}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;
template class ConvTranspose<3>;
template struct MaxPool<1>;
template struct MaxPool<2>;
template struct MaxPool<3>;
template struct AvgPool<1>;
template struct AvgPool<2>;
template struct AvgPool<3>;
template struct AdaptiveMaxPool<1>;
template struct AdaptiveMaxPool<2>;
template struct AdaptiveMaxPool<3>;
template struct AdaptiveAvgPool<1>;
template struct AdaptiveAvgPool<2>;
template struct AdaptiveAvgPool<3>;

ConstantPad2d::ConstantPad2d(const Sizes& padding, Scalar value)
    : Lambda("ConstantPad2d", padder(padding, {.value = value})) {}
ZeroPad2d::ZeroPad2d(const Sizes& padding) : Lambda("ZeroPad2d", padder(padding, {})) {}
ReflectionPad2d::ReflectionPad2d(const Sizes& padding)
    : Lambda("ReflectionPad2d", padder(padding, {PadMode::reflect})) {}
ReplicationPad2d::ReplicationPad2d(const Sizes& padding)
    : Lambda("ReplicationPad2d", padder(padding, {PadMode::replicate})) {}

Upsample::Upsample(const InterpolateOptions& options)
    : Lambda("Upsample", [=](Value x) { return interpolate(x, options); }) {}

Value pixel_shuffle(const Operand& x, int64_t factor) {
  const Scope scope("pixel_shuffle", x);
  const Value image = x.value();
  if (factor < 1 || image.rank() < 3 || image.shape(-3) % (factor * factor) != 0)
    scope.fail(fmt::format(
        "expected [..., channels, rows, columns] with a multiple of {0} * {0} channels, found {1}", factor,
        to_string(x.type())));
  const int64_t channels = image.shape(-3) / (factor * factor), rows = image.shape(-2),
                columns = image.shape(-1);
  return rearranged(image, {channels, factor, factor, rows, columns}, {0, 1, 4, 2, 5, 3},
                    {channels, rows * factor, columns * factor});
}

Value pixel_unshuffle(const Operand& x, int64_t factor) {
  const Scope scope("pixel_unshuffle", x);
  const Value image = x.value();
  if (factor < 1 || image.rank() < 3 || image.shape(-2) % factor != 0 || image.shape(-1) % factor != 0)
    scope.fail(fmt::format(
        "expected [..., channels, rows, columns] with a multiple of {} rows and columns, found {}", factor,
        to_string(x.type())));
  const int64_t channels = image.shape(-3), rows = image.shape(-2) / factor,
                columns = image.shape(-1) / factor;
  return rearranged(image, {channels, rows, factor, columns, factor}, {0, 1, 3, 5, 2, 4},
                    {channels * factor * factor, rows, columns});
}

PixelShuffle::PixelShuffle(int64_t upscale_factor)
    : Lambda("PixelShuffle", [=](Value x) { return pixel_shuffle(x, upscale_factor); }) {}
PixelUnshuffle::PixelUnshuffle(int64_t downscale_factor)
    : Lambda("PixelUnshuffle", [=](Value x) { return pixel_unshuffle(x, downscale_factor); }) {}

}  // namespace weft::nn
