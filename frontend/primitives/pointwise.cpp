// The ops of arithmetic.h, math.h and activation.h that are one op of the dialect.

#include "call.h"
#include "formulas/formula.h"

namespace weft {

using detail::Bounded;
using detail::Call;
using detail::combined_spans;
using detail::float_type;
using detail::formula;
using detail::Span;
using detail::Spans;
using namespace ir;

namespace {

/// What an op does with operands that are not of its own kind.
enum class Takes : uint8_t { anything, numbers, floats, bits, integers };

DType operand_type(const Call& call, Takes takes, llvm::ArrayRef<const Operand*> operands) {
  const DType dtype = call.common_type(operands);
  if (takes == Takes::floats && !is_float(dtype)) return f32;
  if (takes == Takes::numbers && dtype == boolean)
    call.reject("it is not defined for bools; cast them, or use ~ and ^");
  if (takes == Takes::bits && is_float(dtype))
    call.reject("expected integers or bools, found {}", name_of(dtype));
  if (takes == Takes::integers && !is_integer(dtype))
    call.reject("expected integers, found {}", name_of(dtype));
  return dtype;
}

template <class Op>
Value unary(std::string_view name, Takes takes, const Operand& x) {
  const Call call(name, x);
  const auto [input, spans] = call.bounded(x, operand_type(call, takes, &x));
  return call.result({apply<Op>(input), spans});
}

/// For an op that leaves integers as they are.
template <class Op>
Value rounding(std::string_view name, const Operand& x) {
  const Call call(name, x);
  const auto [input, spans] = call.bounded(x);
  return call.result({is_float(input.dtype()) ? apply<Op>(input) : input, spans});
}

std::tuple<Expr, Expr, Spans> pair_of(const Call& call, const Operand& a, const Operand& b, DType dtype) {
  const std::vector<Bounded> both = call.elementwise({{&a, dtype}, {&b, dtype}});
  return {both[0].value, both[1].value, both[0].spans};
}

/// `BoolOp` is what the op means for bools.
template <class Op, class BoolOp = Op>
Value binary(std::string_view name, Takes takes, const Operand& a, const Operand& b) {
  const Call call(name, a);
  const DType dtype = operand_type(call, takes, {&a, &b});
  // A C++ number is not rounded to a narrow float first: an f16 times 65536 may well be finite.
  const auto [x, y, spans] =
      pair_of(call, a, b, a.number() != nullptr || b.number() != nullptr ? compute_type(dtype) : dtype);
  return call.result({cast(dtype == boolean ? apply<BoolOp>(x, y) : apply<Op>(x, y), dtype), spans});
}

Value comparison(std::string_view name, Comparison kind, const Operand& a, const Operand& b,
                 bool swap = false) {
  const Call call(name, a);
  const auto [x, y, spans] = pair_of(call, a, b, call.common_type({&a, &b}));
  return call.result({swap ? compare(kind, y, x) : compare(kind, x, y), spans});
}

template <class Op>
Value along_axis(std::string_view name, const Operand& x, int64_t axis) {
  const Call call(name, x);
  axis = call.axis(x.type(), axis);
  Bounded input = call.bounded(x, float_type(x));
  const Spans combined = combined_spans(input, axis);
  // Not every 8-bit float has an infinity.
  if (!combined.empty() && size_of(input.value.dtype()) == 1) input.value = widen(input.value);
  const Expr scores = masked(input, combined, -std::numeric_limits<double>::infinity());
  Builder& b = call.builder();
  const Expr y = b.value<Op>(scores.dtype(), scores.shape(), scores, b.integer("axis", axis));
  return call.result(stopping({cast(y, float_type(x)), input.spans}, combined));
}

}  // namespace

Value cast(const Operand& x, DType dtype) {
  const Call call("cast", x);
  if (x.number() != nullptr) return call.result(call.builder().constant(dtype, {}, *x.number()));
  return call.result(call.bounded(x, dtype));
}

Value bitcast(const Operand& x, DType dtype) {
  const Call call("bitcast", x);
  const auto [input, spans] = call.bounded(x);
  if (size_of(dtype) != size_of(input.dtype()) || dtype == boolean || input.dtype() == boolean)
    call.reject("cannot read {} as {}: both must be numbers of one width", name_of(input.dtype()),
                name_of(dtype));
  return call.result({call.builder().value<BitcastOp>(dtype, input.shape(), input), spans});
}

Value operator-(const Operand& x) { return unary<NegOp>("neg", Takes::numbers, x); }
Value operator~(const Operand& x) { return unary<NotOp>("bitwise_not", Takes::bits, x); }
Value abs(const Operand& x) { return unary<AbsOp>("abs", Takes::numbers, x); }
Value exp(const Operand& x) { return unary<ExpOp>("exp", Takes::floats, x); }
Value expm1(const Operand& x) { return unary<Expm1Op>("expm1", Takes::floats, x); }
Value log(const Operand& x) { return unary<LogOp>("log", Takes::floats, x); }
Value log1p(const Operand& x) { return unary<Log1pOp>("log1p", Takes::floats, x); }
Value sqrt(const Operand& x) { return unary<SqrtOp>("sqrt", Takes::floats, x); }
Value erf(const Operand& x) { return unary<ErfOp>("erf", Takes::floats, x); }
Value sin(const Operand& x) { return unary<SinOp>("sin", Takes::floats, x); }
Value cos(const Operand& x) { return unary<CosOp>("cos", Takes::floats, x); }
Value tanh(const Operand& x) { return unary<TanhOp>("tanh", Takes::floats, x); }
Value relu(const Operand& x) { return unary<ReluOp>("relu", Takes::numbers, x); }
Value sigmoid(const Operand& x) { return unary<SigmoidOp>("sigmoid", Takes::floats, x); }
Value gelu(const Operand& x, Gelu form) {
  return form == Gelu::erf ? unary<GeluOp>("gelu", Takes::floats, x)
                           : unary<GeluTanhOp>("gelu", Takes::floats, x);
}
Value floor(const Operand& x) { return rounding<FloorOp>("floor", x); }
Value ceil(const Operand& x) { return rounding<CeilOp>("ceil", x); }
Value round(const Operand& x) { return rounding<RoundOp>("round", x); }

Value operator+(const Operand& a, const Operand& b) {
  return binary<AddOp, OrOp>("add", Takes::anything, a, b);
}
Value operator-(const Operand& a, const Operand& b) { return binary<SubOp>("sub", Takes::numbers, a, b); }
Value operator*(const Operand& a, const Operand& b) {
  return binary<MulOp, AndOp>("mul", Takes::anything, a, b);
}
Value operator/(const Operand& a, const Operand& b) { return binary<DivOp>("div", Takes::floats, a, b); }
Value fmod(const Operand& a, const Operand& b) { return binary<RemOp>("fmod", Takes::numbers, a, b); }
Value atan2(const Operand& y, const Operand& x) { return binary<Atan2Op>("atan2", Takes::floats, y, x); }
Value maximum(const Operand& a, const Operand& b) { return binary<MaxOp>("maximum", Takes::anything, a, b); }
Value minimum(const Operand& a, const Operand& b) { return binary<MinOp>("minimum", Takes::anything, a, b); }
Value operator&(const Operand& a, const Operand& b) {
  return binary<AndOp>("bitwise_and", Takes::bits, a, b);
}
Value operator|(const Operand& a, const Operand& b) { return binary<OrOp>("bitwise_or", Takes::bits, a, b); }
Value operator^(const Operand& a, const Operand& b) {
  return binary<XorOp>("bitwise_xor", Takes::bits, a, b);
}
Value operator<<(const Operand& a, const Operand& count) {
  return binary<ShiftLeftOp>("shift_left", Takes::integers, a, count);
}
Value operator>>(const Operand& a, const Operand& count) {
  return binary<ShiftRightOp>("shift_right", Takes::integers, a, count);
}

Value trunc_divide(const Operand& a, const Operand& b) {
  const Call call("trunc_divide", a);
  return trunc(binary<DivOp>("trunc_divide", Takes::numbers, a, b));
}

// Integers square and multiply, bit by bit of the exponent.
Value pow(const Operand& base, const Operand& exponent) {
  const Call call("pow", base);
  const DType dtype = operand_type(call, Takes::numbers, {&base, &exponent});
  if (is_float(dtype)) return binary<PowOp>("pow", Takes::floats, base, exponent);
  const auto [x, n, spans] = pair_of(call, base, exponent, dtype);
  const int bits =
      exponent.number() != nullptr ? std::bit_width(exponent.number()->bits(dtype)) : 8 * size_of(dtype);
  Expr power = x.like(1), square = x;
  for (int bit = 0; bit < bits; ++bit, square = square * square)
    power = ir::select(equal(n & n.like(uint64_t{1} << bit), n.like(0)), power, power * square);
  const Expr is_unit = equal(x, x.like(1)) | equal(x, x.like(-1));
  return call.result({is_signed(dtype) ? keep(less_equal(n.like(0), n) | is_unit, power) : power, spans});
}

Value operator==(const Operand& a, const Operand& b) { return comparison("eq", Comparison::eq, a, b); }
Value operator!=(const Operand& a, const Operand& b) { return comparison("ne", Comparison::ne, a, b); }
Value operator<(const Operand& a, const Operand& b) { return comparison("lt", Comparison::lt, a, b); }
Value operator<=(const Operand& a, const Operand& b) { return comparison("le", Comparison::le, a, b); }
Value operator>(const Operand& a, const Operand& b) { return comparison("gt", Comparison::lt, a, b, true); }
Value operator>=(const Operand& a, const Operand& b) { return comparison("ge", Comparison::le, a, b, true); }

Value where(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  const Call call("where", condition);
  if (condition.type().dtype != boolean)
    call.reject("the condition must be bools, but is {}", to_string(condition.type()));
  const DType dtype = call.common_type({&if_true, &if_false});
  const std::vector<Bounded> all =
      call.elementwise({{&condition, boolean}, {&if_true, dtype}, {&if_false, dtype}});
  const Bounded chosen{ir::select(all[0].value, all[1].value, all[2].value), all[0].spans};
  // Later passes take a condition without padding for a mask, which ends the padding of the others.
  if (chosen.spans.empty() || call.bounded(condition).spans.size() == chosen.spans.size())
    return call.result(chosen);
  return call.result(starting(chosen));
}

Value softmax(const Operand& x, int64_t axis) { return along_axis<SoftmaxOp>("softmax", x, axis); }
Value log_softmax(const Operand& x, int64_t axis) { return along_axis<LogSoftmaxOp>("log_softmax", x, axis); }

Value standardize(const Operand& x, const Axes& axes, double eps) {
  const Call call("standardize", x);
  const Shape combined = axes.resolve(call, x.type());
  const auto [input, spans] = call.bounded(x, float_type(x));
  if (llvm::any_of(combined_spans({input, spans}, combined), std::mem_fn(&Span::is_bounded)))
    return formula("standardize", x, [&](const Value& v) {
      const Value centred = v - mean(v, combined, true);
      return centred * rsqrt(mean(square(centred), combined, true) + eps);
    });
  Builder& b = call.builder();
  return call.result(
      {b.value<NormalizeOp>(input.dtype(), input.shape(), input,
                            {b.integers("axes", combined), {"epsilon", b.getF64FloatAttr(eps)}}),
       spans});
}

}  // namespace weft
