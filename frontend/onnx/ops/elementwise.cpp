#include "ops/common.h"

namespace weft::onnx {
namespace {

using Unary = Value (*)(const Operand&);
using Binary = Value (*)(const Operand&, const Operand&);

Op unary(std::string_view name, Unary function) {
  return {name, "consumed_inputs", [=](const Node& node) { return as(function(node[0]), node[0].dtype()); }};
}

/// Before opset 7, `axis` says where the second operand's axes start.
Op binary(std::string_view name, Binary function) {
  return {name, "axis broadcast consumed_inputs", [=](const Node& node) {
            const Value a = node[0], b = node[1];
            if (!node.has("axis")) return function(a, b);
            const int64_t rest = a.rank() - axis_in(a.rank(), node.integer("axis")) - b.rank();
            return function(a, reshape(b, b.shape() + Shape(std::max<int64_t>(rest, 0), 1)));
          }};
}

Value combined(const Node& node, Binary function) {
  Value result = node[0];
  for (size_t i = 1; i < node.input_count(); ++i) result = function(result, node[i]);
  return result;
}

Op variadic(std::string_view name, Binary function) {
  return {name, "consumed_inputs", [=](const Node& node) { return combined(node, function); }};
}

/// A function that is computed in at least f32.
Op formula(std::string_view name, std::string_view attributes, Value (*body)(const Node&, const Value&)) {
  return {name, attributes,
          [=](const Node& node) { return as(body(node, widened(node[0])), node[0].dtype()); }};
}

Value divide(const Operand& a, const Operand& b) {
  return is_float(a.type().dtype) ? a / b : trunc_divide(a, b);
}

Value power(const Operand& base, const Operand& exponent) {
  const DType dtype = base.type().dtype;
  const DType wide = is_float(dtype)                   ? dtype == f64 ? f64 : f32
                     : is_float(exponent.type().dtype) ? f64
                                                       : dtype;
  return as(pow(as(base, wide), as(exponent, wide)), dtype);
}

Value raised(const Node& node) {
  const double exponent =
      node.is_constant(1) && node[1].size() == 1 ? constant_number(node, 1).as<double>() : 0;
  if (exponent > 0 && exponent < 1 && is_float(node[0].dtype()))
    return root_of(node[0], [&](const Value& x) { return power(x, node[1]); });
  return binary("Pow", power).lowering(node)[0];
}

// ONNX has no atan2, so exporters divide first. The gradient of that is NaN wherever the divisor is 0.
Value arctangent(const Node& node) {
  Value angle = as(atan(node[0]), node[0].dtype());
  const std::optional<Invocation> quotient = Invocation::of(node).producer(0);
  if (node.is_constant(0) || !is_float(angle.dtype()) || !quotient || quotient->operation.op != "Div" ||
      quotient->node().has("axis"))
    return angle;
  const Value y = quotient->node()[0], x = quotient->node()[1];
  return with_gradient_of(angle, atan2(y, x));
}

// The builder's `sign`, like PyTorch's, makes NaN 0.
Value signum(const Node& node) {
  const Value x = node[0];
  return is_float(x.dtype()) ? where(isnan(x), stop_gradient(x), sign(x)) : sign(x);
}

Value convert(const Node& node, DType dtype) {
  const bool saturates = is_float(dtype) && size_of(dtype) == 1 && node.integer("saturate", 1) != 0;
  return saturates ? saturate_cast(node[0], dtype) : cast(node[0], dtype);
}

Value cast_like(const Node& node) {
  const Datum& model = Invocation::of(node).input(1);
  if (model.packed_bits > 0) fail("weft has no integers of {} bits", model.packed_bits);
  return convert(node, model.type().dtype);
}

Value reinterpret(const Node& node) {
  const DType dtype = dtype_attribute(node, "to");
  return as(bitcast(node[0].dtype() == boolean ? cast(node[0], u8) : node[0], dtype == boolean ? u8 : dtype),
            dtype);
}

// Bounds that are known are numbers, so that the gradient at a bound is 0, as that of `relu6` is.
Value clipped(const Node& node) {
  Value x = node[0];
  const auto bound = [&](const std::string& name, size_t input) -> std::optional<Operand> {
    if (node.has(name)) return Scalar(node.number(name)).to(x.dtype());
    if (!node.has_input(input)) return std::nullopt;
    if (node.is_constant(input) && node[input].size() == 1) return constant_number(node, input);
    return node[input];
  };
  const auto is_number = [](const Operand& each) {
    return each.number() != nullptr && !std::isnan(each.number()->as<double>());
  };
  if (const auto low = bound("min", 1)) x = is_number(*low) ? where(x <= *low, *low, x) : maximum(x, *low);
  if (const auto high = bound("max", 2))
    x = is_number(*high) ? where(x >= *high, *high, x) : minimum(x, *high);
  return x;
}

Value is_infinite(const Node& node) {
  const Value x = widened(node[0]);
  return isinf(x) &
         where(x < 0, node.integer("detect_negative", 1) != 0, node.integer("detect_positive", 1) != 0);
}

Value shrink(const Node& node) {
  const Value x = is_float(node[0].dtype()) ? widened(node[0]) : cast(node[0], f64);
  const double bias = node.number("bias", 0), limit = node.number("lambd", 0.5);
  return as(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), node[0].dtype());
}

// Before opset 7, a slope is one for each channel.
Value parametric_relu(const Node& node) {
  const Value x = node[0], slope = node.opset() < 7 && x.rank() > 1 && node[1].rank() == 1
                                       ? along(node[1], 1, x.rank())
                                       : node[1];
  return where(x > 0, x, slope * x);
}

}  // namespace

Ops elementwise_ops() {
  using N = const Node&;
  using V = const Value&;
  return {
      unary("Abs", abs),
      unary("Acos", acos),
      unary("Acosh", acosh),
      unary("Asin", asin),
      unary("Asinh", asinh),
      unary("Atanh", atanh),
      unary("Ceil", ceil),
      unary("Cos", cos),
      unary("Cosh", cosh),
      unary("Erf", erf),
      unary("Exp", exp),
      unary("Expm1", expm1),
      unary("Floor", floor),
      unary("Log", log),
      unary("Log1p", log1p),
      unary("Mish", mish),
      unary("Neg", neg),
      unary("Reciprocal", reciprocal),
      unary("Relu", relu),
      unary("Round", round),
      unary("Sigmoid", sigmoid),
      unary("Sin", sin),
      unary("Sinh", sinh),
      unary("Softsign", softsign),
      unary("Tan", tan),
      unary("Tanh", tanh),
      unary("BitwiseNot", weft::operator~),
      unary("HardSwish", hardswish),
      unary("Not", logical_not),
      binary("Add", weft::operator+),
      binary("Sub", weft::operator-),
      binary("Mul", weft::operator*),
      binary("Div", divide),
      binary("And", logical_and),
      binary("Or", logical_or),
      binary("Xor", logical_xor),
      binary("BitwiseAnd", weft::operator&),
      binary("BitwiseOr", weft::operator|),
      binary("BitwiseXor", weft::operator^),
      binary("Equal", weft::operator==),
      binary("Less", weft::operator<),
      binary("LessOrEqual", weft::operator<=),
      binary("Greater", weft::operator>),
      binary("GreaterOrEqual", weft::operator>=),
      variadic("Max", maximum),
      variadic("Min", minimum),
      variadic("Sum", weft::operator+),
      {"Atan", "", arctangent},
      {"Pow", "axis broadcast", raised},
      {"Sign", "", signum},
      // Exporters spell norms and standard deviations with it.
      {"Sqrt", "consumed_inputs", [](N n) { return as(root_of(n[0]), n[0].dtype()); }},
      {"Mean", "consumed_inputs", [](N n) { return combined(n, weft::operator+) / n.input_count(); }},
      {"Mod", "fmod",
       [](N n) { return n.integer("fmod", 0) != 0 ? fmod(n[0], n[1]) : remainder(n[0], n[1]); }},
      {"BitShift", "direction",
       [](N n) { return choice(n, "direction", {"LEFT", "RIGHT"}) == 0 ? n[0] << n[1] : n[0] >> n[1]; }},
      {"Where", "", [](N n) { return where(n[0], n[1], n[2]); }},
      {"IsNaN", "", [](N n) { return isnan(n[0]); }},
      {"IsInf", "detect_negative detect_positive", is_infinite},
      {"Cast", "round_mode saturate to", [](N n) { return convert(n, dtype_attribute(n, "to")); }},
      {"CastLike", "round_mode saturate", cast_like},
      {"BitCast", "to", reinterpret},
      {"Clip", "consumed_inputs max min", clipped},
      {"PRelu", "consumed_inputs", parametric_relu},
      {"Shrink", "bias lambd", shrink},
      {"Gelu", "approximate",
       [](N n) {
         return gelu(n[0], choice(n, "approximate", {"none", "tanh"}) == 0 ? Gelu::erf : Gelu::tanh);
       }},
      formula("Celu", "alpha", [](N n, V x) { return celu(x, n.number("alpha", 1)); }),
      formula("Elu", "alpha consumed_inputs", [](N n, V x) { return elu(x, n.number("alpha", 1)); }),
      formula("HardSigmoid", "alpha beta consumed_inputs",
              [](N n, V x) { return clip(x * n.number("alpha", 0.2F) + n.number("beta", 0.5), 0, 1); }),
      formula("LeakyRelu", "alpha consumed_inputs",
              [](N n, V x) { return leaky_relu(x, n.number("alpha", 0.01F)); }),
      formula("Selu", "alpha consumed_inputs gamma",
              [](N n, V x) { return elu(x, n.number("alpha", 1.6732632F)) * n.number("gamma", 1.050701F); }),
      // Past 40, even an f64 is its own softplus.
      formula("Softplus", "", [](N, V x) { return softplus(x, 1, 40); }),
      formula("GeGLU", "approximate",
              [](N n, V x) {
                return gelu(x, choice(n, "approximate", {"none", "tanh"}) == 0 ? Gelu::erf : Gelu::tanh) *
                       widened(n[1]);
              }),
      formula("SwiGLU", "alpha",
              [](N n, V x) { return x * sigmoid(x * n.number("alpha", 1)) * widened(n[1]); }),
      formula("Swish", "alpha", [](N n, V x) { return x * sigmoid(x * n.number("alpha", 1)); }),
      formula("ThresholdedRelu", "alpha", [](N n, V x) { return where(x > n.number("alpha", 1), x, 0); }),
  };
}

}  // namespace weft::onnx
