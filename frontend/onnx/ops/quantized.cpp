// Each of these is an op on floats between a dequantising and a quantising, and is built as that. The
// compiler then finds the same integer kernels as for a model that spells the three out.

#include "ops/geometry.h"
#include "ops/quantization.h"

namespace weft::onnx {
namespace {

/// A parameter that is one for all, or one for each position of an axis.
Value per(const Value& parameter, int64_t axis, int64_t rank) {
  return parameter.size() == 1   ? reshape(parameter, {})
         : parameter.rank() == 1 ? along(parameter, axis, rank)
                                 : parameter;
}

Value codes_in(const Node& node, size_t input) {
  if (!is_integer(node[input].dtype())) fail("weft lacks this op for {}", name_of(node[input].dtype()));
  return node[input];
}

/// `x` less the zero point at this input.
Value centred(const Node& node, const Value& x, size_t zero_point, int64_t axis) {
  return has_zero_point(node, zero_point) ? x - per(cast(node[zero_point], x.dtype()), axis, x.rank()) : x;
}

/// Of the codes at `first`, which their scale and their zero point follow.
Value steps_at(const Node& node, size_t first, int64_t axis = 0) {
  codes_in(node, first);
  return centred(node, levels_of(node, first), first + 2, axis);
}
Value only(const Value& parameter) { return reshape(widened(parameter), {}); }
Value real(const Node& node, size_t first) { return steps_at(node, first) * only(node[first + 1]); }

/// With the zero point at this input, whose type they have. Without one they are of the type of `model`.
Value codes_of(const Node& node, const Value& steps, size_t zero_point, size_t model = 0) {
  const DType dtype = codes_in(node, node.has_input(zero_point) ? zero_point : model).dtype();
  return rounded(node, steps,
                 has_zero_point(node, zero_point) ? per(node[zero_point], -1, steps.rank()) : scalar(0),
                 dtype);
}
Value requantized(const Node& node, const Value& y, size_t scale, size_t model = 0) {
  return codes_of(node, y / only(node[scale]), scale + 1, model);
}

/// What the standard op of this name makes of `x`, with this node's attributes.
Value standard(const Node& node, const std::string& name, const Value& x) {
  const Invocation& own = Invocation::of(node);
  const Operation operation{own.operation.name, "", name, "", {"x"}, {"y"}, own.operation.attributes};
  const Invocation call{own.importer, own.frame, operation, {{x}}};
  return find_op(name)->lowering(call.node())[0];
}

/// `op` takes and gives images with the channels first.
Value in_layout(const Node& node, const Value& x, const std::function<Value(const Value&)>& op) {
  if (node.integer("channels_last", 0) == 0) return op(x);
  const int64_t last = of_rank(x, 3, true).rank() - 1;
  return permute(op(permute(x, Shape{0, last} + count_up(1, last))),
                 Shape{0} + count_up(2, last + 1) + Shape{1});
}

Lowering unary(std::string name) {
  return [name = std::move(name)](const Node& node) {
    return requantized(
        node, in_layout(node, real(node, 0), [&](const Value& x) { return standard(node, name, x); }), 3);
  };
}

/// Exact sums of the first two inputs less their zero points, along these axes. `op` works in `dtype`.
Value integer_product(const Node& node, DType dtype, int64_t left_axis, int64_t right_axis,
                      const std::function<Value(const Value&, const Value&)>& op) {
  const auto product = [&](const Value& a, const Value& b) {
    const Value left = centred(node, a, 2, left_axis);
    return op(left, centred(node, b, 3, right_axis));
  };
  const Invocation& invocation = Invocation::of(node);
  if (invocation.input(0).levels || invocation.input(1).levels) {
    const Value left = levels_of(node, 0);
    invocation.levels = product(left, levels_of(node, 1));
  }
  const Value left = cast(node[0], dtype);
  return as(product(left, cast(node[1], dtype)), i32);
}

Value matmul_integer(const Node& node) {
  return integer_product(node, i32, -2, -1, [](const Value& a, const Value& b) { return matmul(a, b); });
}

// No convolution takes integers, but f64 holds these sums exactly.
Value convolve_integer(const Node& node) {
  return integer_product(node, f64, 1, 0, [&](const Value& image, const Value& filter) {
    return convolve(node, image, filter, {});
  });
}

Value quantized_matmul(const Node& node) {
  const Value left = steps_at(node, 0, -2), sums = matmul(left, steps_at(node, 3, -1));
  const Value factor = per(widened(node[1]), -2, sums.rank()) * per(widened(node[4]), -1, sums.rank()) /
                       per(widened(node[6]), -1, sums.rank());
  return codes_of(node, sums * factor, 7);
}

Value quantized_convolution(const Node& node) {
  const auto steps = [&](const Value& image) {
    Value sums = convolve(node, image, steps_at(node, 3), {});
    if (node.has_input(8)) sums += along(widened(node[8]), 1, sums.rank());
    return sums * (only(node[1]) * per(node[4], 1, sums.rank()) / only(node[6]));
  };
  return codes_of(node, in_layout(node, steps_at(node, 0), steps), 7);
}

// The bias is in units of the sums. Without a scale for it, the result stays floats.
Value quantized_gemm(const Node& node) {
  const bool is_transposed = node.integer("transB", 0) != 0;
  const Value a = of_rank(steps_at(node, 0), 2), b = of_rank(steps_at(node, 3, is_transposed ? 0 : 1), 2);
  Value sums = matmul(node.integer("transA", 0) != 0 ? transpose(a) : a, is_transposed ? transpose(b) : b);
  if (node.has_input(6)) sums += expand_as(widened(node[6]), sums);
  const Value factor = node.number("alpha", 1) * only(node[1]) * per(node[4], 1, 2);
  return node.has_input(7) ? codes_of(node, sums * (factor / only(node[7])), 8) : sums * factor;
}

Value quantized_concat(const Node& node) {
  Values parts;
  for (size_t first = 2; first < node.input_count(); first += 3) parts.push_back(real(node, first));
  return requantized(node, concat(parts, node.integer("axis")), 0, 2);
}

// Before opset 13, a softmax takes all axes from its own on.
Value quantized_softmax(const Node& node) {
  const Value x = real(node, 0);
  const int64_t axis = axis_in(x.rank(), node.integer("axis", -1));
  if (node.integer("opset") >= 13) return requantized(node, softmax(x, axis), 3);
  return requantized(node, reshape(softmax(flatten(x, axis), axis), x.shape()), 3);
}

Value quantized_mean(const Node& node) {
  const Value x = real(node, 0);
  const Shape axes = node.integers("axes");
  return requantized(
      node, mean(x, axes.empty() ? count_up(0, x.rank()) : axes, node.integer("keepdims", 1) != 0), 3);
}

}  // namespace

Ops quantized_ops() {
  constexpr std::string_view of_convolution = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"MatMulInteger", "", matmul_integer},
      {"ConvInteger", of_convolution, convolve_integer},
      {"QLinearMatMul", "", quantized_matmul},
      {"QLinearConv", of_convolution, quantized_convolution},
      {"com.microsoft.QLinearConv", "auto_pad channels_last dilations group kernel_shape pads strides",
       quantized_convolution},
      {"com.microsoft.QGemm", "alpha transA transB", quantized_gemm},
      {"com.microsoft.QLinearAdd", "",
       [](const Node& node) { return requantized(node, real(node, 0) + real(node, 3), 6); }},
      {"com.microsoft.QLinearMul", "",
       [](const Node& node) { return requantized(node, real(node, 0) * real(node, 3), 6); }},
      {"com.microsoft.QLinearWhere", "",
       [](const Node& node) {
         return requantized(node, where(node[0], real(node, 1), real(node, 4)), 7, 1);
       }},
      {"com.microsoft.QLinearConcat", "axis", quantized_concat},
      {"com.microsoft.QLinearSoftmax", "axis opset", quantized_softmax},
      {"com.microsoft.QLinearReduceMean", "axes keepdims", quantized_mean},
      {"com.microsoft.QLinearSigmoid", "", unary("Sigmoid")},
      {"com.microsoft.QLinearLeakyRelu", "alpha", unary("LeakyRelu")},
      {"com.microsoft.QLinearGlobalAveragePool", "channels_last", unary("GlobalAveragePool")},
      {"com.microsoft.QLinearAveragePool",
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", unary("AveragePool")},
  };
}

}  // namespace weft::onnx
