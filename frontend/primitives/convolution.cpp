#include "weft/ir/convolution.h"

#include "bounded/movement.h"
#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::Bounded;
using detail::Call;
using detail::Part;
using detail::Size;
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
    input = reshape(*this, bounded(x, dtype), shape);
    if (input.is_bounded(1)) refuse("the number of channels must be fixed");
    for (int64_t axis = 2; axis < input.rank(); ++axis) input = compact(*this, input, axis);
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

  /// The op that `make` adds, with its bias. Narrow floats are rounded once, after both. `length_of` gives
  /// the result's length along a spatial axis from the input's.
  Value finish(Expr (Convolution::*make)(Expr, Expr) const, const std::optional<Operand>& bias,
               llvm::function_ref<Size(int64_t axis, const Size& length)> length_of) const {
    if (const char* fault = c.fault()) refuse(fault);
    const Expr x = masked(stopping(input, input.on(0)), input.besides(0), 0);
    Expr y = bias ? (c.*make)(widen(x), widen(filter)) : (c.*make)(x, filter);
    if (bias) {
      if (bias->type().shape != Shape{y.shape()[1]})
        reject("the bias is {}, but there are {} output channels", to_string(bias->type()), y.shape()[1]);
      y = y +
          broadcast(ir::reshape(as(*bias, y.dtype()), with_extent(Shape(y.rank() - 1, 1), 0, y.shape()[1])),
                    y.shape());
    }
    Bounded output{ir::cast(y, x.dtype()), input.on(0)};
    for (int64_t axis = 2; axis < y.rank(); ++axis) {
      if (!input.is_bounded(axis)) continue;
      const Size each = length_of(axis - 2, input.each(axis));
      expect_at_most(*this, input, 1, each,
                     fmt::format("the input is too short along axis {}", axis - !is_batched_));
      output = with_span(*this, output, axis, y.shape()[axis],
                         greater(length_of(axis - 2, input.length(axis)), 0), greater(each, 0));
    }
    output = input.besides(0).empty() ? stopping(output) : starting(output);
    return result(reshape(*this, output, output.shape().drop_front(is_batched_ ? 0 : 1)));
  }

  Convolution c;
  Bounded input;
  Expr filter;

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
  Shape all_margins;
  for (int64_t i = 0; i < axes; ++i) {
    int64_t margins = 2 * c.padding[i];
    if (options.same_padding && margins > 0) call.reject("give padding or same_padding, not both");
    // With a stride, the margins depend on the length.
    const bool pads_first = options.same_padding && c.strides[i] > 1 && call.input.is_bounded(i + 2);
    if (pads_first) {
      const auto with_margins = [&](const Size& length) {
        const Size reach = ((length + (c.strides[i] - 1)) / c.strides[i] - 1) * c.strides[i] + call.span(i);
        return Part{0 - greater(reach - length, 0) / 2, reach};
      };
      call.input = part_of(call, call.input, i + 2, with_margins, 1, 0);
      c.image[i + 2] = call.input.shape()[i + 2];
    }
    const int64_t extent = c.image[i + 2];
    if (options.same_padding && !pads_first) {
      margins = std::max<int64_t>(
          (llvm::divideCeilSigned(extent, c.strides[i]) - 1) * c.strides[i] + call.span(i) - extent, 0);
      c.padding[i] = margins / 2;
    }
    if (extent + margins < call.span(i))
      call.refuse(
          fmt::format("the taps span {}, but the padded input has only {}", call.span(i), extent + margins));
    c.features[i + 2] = (extent + margins - call.span(i)) / c.strides[i] + 1;
    all_margins.push_back(margins);
  }
  return call.finish(&Convolution::features_from, options.bias, [&](int64_t i, const Size& length) {
    return (length + (all_margins[i] - call.span(i) + c.strides[i])) / c.strides[i];
  });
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
  return call.finish(&Convolution::image_from, options.bias, [&](int64_t i, const Size& length) {
    return (length - 1) * c.strides[i] + (call.span(i) + extra[i] - 2 * c.padding[i]);
  });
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
