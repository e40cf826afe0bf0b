#include "weft/ir/convolution.h"

#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::Call;
using namespace ir;

namespace {

/// One call of a convolution or of its transpose.
class Convolver : public Call {
 public:
  template <class Options>
  Convolver(std::string_view name, int64_t axes, const Operand& x, const Operand& weight,
            const Options& options)
      : Call(name, x),
        is_batched_(std::ssize(x.type().shape) == axes + 2),
        types_(fmt::format("the input {} and the weight {}", to_string(x.type()), to_string(weight.type()))) {
    const DType dtype = common_type({&x, &weight});
    if (!is_float(dtype)) refuse("they must be floats");
    if (!is_batched_ && std::ssize(x.type().shape) != axes + 1)
      refuse(fmt::format("the input needs {} axes, or {} without a batch", axes + 2, axes + 1));
    if (std::ssize(weight.type().shape) != axes + 2)
      refuse(fmt::format("the weight needs {} axes", axes + 2));
    if (options.groups < 1) reject("groups is {}, but must be positive", options.groups);
    Shape shape = x.type().shape;
    if (!is_batched_) shape.insert(shape.begin(), 1);
    input = ir::reshape(as(x, dtype), shape);
    filter = as(weight, dtype);
    if (element_count(filter.shape().drop_front(2)) == 0) refuse("the weight has no taps");
    if (filter.shape()[0] % options.groups != 0)
      refuse(fmt::format("{} groups do not divide the weight's first axis", options.groups));
    c = {shape,
         weight.type().shape,
         shape,
         options.stride.resolve(*this, "stride", axes, 1),
         options.padding.resolve(*this, "padding", axes, 0),
         options.dilation.resolve(*this, "dilation", axes, 1),
         options.groups};
    if (c.groups > max_size || llvm::any_of(llvm::concat<const int64_t>(input.shape(), filter.shape()),
                                            [](int64_t extent) { return extent > max_size; }))
      refuse("they are too large");
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    reject("cannot convolve {}: {}", types_, reason);
  }
  int64_t span(int64_t axis) const { return (c.filter[axis + 2] - 1) * c.dilations[axis] + 1; }

  void expect_channels(int64_t expected) const {
    if (input.shape()[1] != expected)
      refuse(fmt::format("the weight is for {} channels in {} group{}, but the input has {}", expected,
                         c.groups, c.groups == 1 ? "" : "s", input.shape()[1]));
  }

  /// The op that `make` adds, with its bias. Narrow floats are rounded once, after both.
  Value finish(Expr (Convolution::*make)(Expr, Expr) const, const std::optional<Operand>& bias) const {
    if (const char* fault = c.fault()) refuse(fault);
    Expr y = bias ? (c.*make)(widen(input), widen(filter)) : (c.*make)(input, filter);
    if (bias) {
      if (bias->type().shape != Shape{y.shape()[1]})
        reject("the bias is {}, but there are {} output channels", to_string(bias->type()), y.shape()[1]);
      y = y +
          broadcast(ir::reshape(as(*bias, y.dtype()), with_extent(Shape(y.rank() - 1, 1), 0, y.shape()[1])),
                    y.shape());
    }
    return result(ir::reshape(ir::cast(y, input.dtype()), y.shape().drop_front(is_batched_ ? 0 : 1)));
  }

  Convolution c;
  Expr input, filter;

 private:
  // The product of two sizes cannot overflow.
  static constexpr int64_t max_size = INT32_MAX;

  bool is_batched_;
  std::string types_;
};

Value convolve(std::string_view name, int64_t axes, const Operand& x, const Operand& weight,
               const ConvOptions& options) {
  Convolver call(name, axes, x, weight, options);
  Convolution& c = call.c;
  call.expect_channels(c.filter[1] * c.groups);
  c.features[1] = c.filter[0];
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t extent = c.image[i + 2];
    int64_t margins = 2 * c.padding[i];
    if (options.same_padding) {
      if (margins > 0) call.reject("give padding or same_padding, not both");
      margins = std::max<int64_t>(
          (llvm::divideCeilSigned(extent, c.strides[i]) - 1) * c.strides[i] + call.span(i) - extent, 0);
      c.padding[i] = margins / 2;
    }
    if (extent + margins < call.span(i))
      call.refuse(
          fmt::format("the taps span {}, but the padded input has only {}", call.span(i), extent + margins));
    c.features[i + 2] = (extent + margins - call.span(i)) / c.strides[i] + 1;
  }
  return call.finish(&Convolution::features_from, options.bias);
}

Value convolve_transposed(std::string_view name, int64_t axes, const Operand& x, const Operand& weight,
                          const ConvTransposeOptions& options) {
  Convolver call(name, axes, x, weight, options);
  Convolution& c = call.c;
  call.expect_channels(c.filter[0]);
  c.image[1] = c.filter[1] * c.groups;
  const Shape extra = options.output_padding.resolve(call, "output_padding", axes, 0);
  for (int64_t i = 0; i < axes; ++i) {
    if (extra[i] >= std::max(c.strides[i], c.dilations[i]))
      call.reject("output_padding is {}, but must be less than the stride or the dilation", extra[i]);
    c.image[i + 2] = (c.features[i + 2] - 1) * c.strides[i] + call.span(i) + extra[i] - 2 * c.padding[i];
    if (c.image[i + 2] < 1) call.refuse(fmt::format("a padding of {} leaves no result", c.padding[i]));
  }
  return call.finish(&Convolution::image_from, options.bias);
}

}  // namespace

Value conv1d(const Operand& x, const Operand& weight, const ConvOptions& options) {
  return convolve("conv1d", 1, x, weight, options);
}
Value conv2d(const Operand& x, const Operand& weight, const ConvOptions& options) {
  return convolve("conv2d", 2, x, weight, options);
}
Value conv3d(const Operand& x, const Operand& weight, const ConvOptions& options) {
  return convolve("conv3d", 3, x, weight, options);
}

Value conv_transpose1d(const Operand& x, const Operand& weight, const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose1d", 1, x, weight, options);
}
Value conv_transpose2d(const Operand& x, const Operand& weight, const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose2d", 2, x, weight, options);
}
Value conv_transpose3d(const Operand& x, const Operand& weight, const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose3d", 3, x, weight, options);
}

}  // namespace weft
