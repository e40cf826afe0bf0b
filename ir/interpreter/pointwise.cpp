// Each rule gets doubles, int64s or uint64s (for bools too), and its result is then cast to the op's type.

#include <cmath>

#include "interpreter/reference.h"
#include "weft/ir/interpreter.h"

namespace weft::ir {
namespace {

/// The type in which `T` wraps around instead of overflowing.
template <class T>
using Wrapping = std::conditional_t<std::integral<T>, uint64_t, T>;

// clang-format off
template <class T> T add(T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); }
template <class T> T multiply(T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); }
template <class T> T negate(T x) { return -Wrapping<T>(x); }
template <class T> T maximum(T a, T b) { return std::isnan(b) || b > a ? b : a; }
template <class T> T minimum(T a, T b) { return std::isnan(b) || b < a ? b : a; }

template <class T> T rule(NegOp, T x) { return negate(x); }
template <class T> T rule(AbsOp, T x) { return std::signbit(x) ? negate(x) : x; }
template <class T> T rule(AddOp, T a, T b) { return add(a, b); }
template <class T> T rule(SubOp, T a, T b) { return Wrapping<T>(a) - Wrapping<T>(b); }
template <class T> T rule(MulOp, T a, T b) { return multiply(a, b); }
template <class T> T rule(MaxOp, T a, T b) { return maximum(a, b); }
template <class T> T rule(MinOp, T a, T b) { return minimum(a, b); }
template <class T> T rule(CastOp, T x) { return x; }
template <class T> T rule(SelectOp, T condition, T a, T b) { return condition != 0 ? a : b; }

template <std::integral T> T rule(DivOp, T a, T b) { return b == 0 ? 0 : std::cmp_equal(b, -1) ? negate(a) : a / b; }
template <std::integral T> T rule(RemOp, T a, T b) { return b == 0 ? a : std::cmp_equal(b, -1) ? 0 : a % b; }
template <std::integral T> T rule(NotOp op, T x) { return dtype_of(op) == boolean ? x ^ 1 : ~x; }
template <std::integral T> T rule(AndOp, T a, T b) { return a & b; }
template <std::integral T> T rule(OrOp, T a, T b) { return a | b; }
template <std::integral T> T rule(XorOp, T a, T b) { return a ^ b; }
template <std::integral T> T rule(ShiftLeftOp, T a, T count) { return uint64_t(count) < 64 ? uint64_t(a) << count : 0; }
template <std::integral T> T rule(ShiftRightOp, T a, T count) { return uint64_t(count) < 64 ? a >> count : a >> 63 >> 1; }

double rule(DivOp, double a, double b) { return a / b; }
double rule(RemOp, double a, double b) { return std::fmod(a, b); }
double rule(PowOp, double a, double b) { return std::pow(a, b); }
double rule(Atan2Op, double a, double b) { return std::atan2(a, b); }
double rule(FloorOp, double x) { return std::floor(x); }
double rule(CeilOp, double x) { return std::ceil(x); }
double rule(RoundOp, double x) { return std::nearbyint(x); }
double rule(SqrtOp, double x) { return std::sqrt(x); }
double rule(ExpOp, double x) { return std::exp(x); }
double rule(Expm1Op, double x) { return std::expm1(x); }
double rule(LogOp, double x) { return std::log(x); }
double rule(Log1pOp, double x) { return std::log1p(x); }
double rule(SinOp, double x) { return std::sin(x); }
double rule(CosOp, double x) { return std::cos(x); }
double rule(TanhOp, double x) { return std::tanh(x); }
double rule(ErfOp, double x) { return std::erf(x); }
// clang-format on

template <class T>
bool rule(CompareOp op, T a, T b) {
  switch (op.getComparison()) {
    case Comparison::eq: return a == b;
    case Comparison::ne: return a != b;
    case Comparison::lt: return a < b;
    case Comparison::le: return a <= b;
  }
  internal_error("unknown comparison");
}

/// Calls `body` with a zero of the C++ type in which elements of `dtype` are computed.
template <class Body>
auto with_kind(DType dtype, Body body) {
  return is_float(dtype) ? body(0.0) : is_signed(dtype) ? body(int64_t{0}) : body(uint64_t{0});
}

template <class Op, class T, class... Ts>
concept HasRule = requires(Op op, T first, Ts... others) { rule(op, first, others...); };

template <class Op, class T>
void fill(Op op, const reference::Tensors& operands, const Tensor& result) {
  static_assert(HasRule<Op, double> || HasRule<Op, int64_t> || HasRule<Op, double, double> ||
                    HasRule<Op, int64_t, int64_t> || HasRule<Op, double, double, double>,
                "every pointwise op needs a reference");
  for (int64_t i = 0; i < result.size(); ++i) {
    const auto operand = [&](int which) { return operands[which].get(i).as<T>(); };
    if constexpr (HasRule<Op, T>) result.set(i, rule(op, operand(0)));
    if constexpr (HasRule<Op, T, T>) result.set(i, rule(op, operand(0), operand(1)));
    if constexpr (HasRule<Op, T, T, T>) result.set(i, rule(op, operand(0), operand(1), operand(2)));
  }
}

}  // namespace

Tensor reference::pointwise(mlir::Operation* op, const Tensors& operands) {
  Tensor result(dtype_of(op->getResult(0)), operands[0].shape());
  visit(op, [&]<class Op>(Op typed) {
    if constexpr (std::same_as<Op, BitcastOp>)
      std::copy_n(operands[0].raw(), result.bytes(), result.raw());
    else if constexpr (Has<Op, trait::Pointwise>)
      with_kind(operands.back().dtype(), [&]<class T>(T) { fill<Op, T>(typed, operands, result); });
  });
  return result;
}

Scalar reference::combine(Reduction kind, Scalar left, Scalar right) {
  return with_kind(left.kind(), [&]<class T>(T) -> Scalar {
    const T a = left.as<T>(), b = right.as<T>();
    switch (kind) {
      case Reduction::sum: return add(a, b);
      case Reduction::prod: return multiply(a, b);
      case Reduction::max: return maximum(a, b);
      case Reduction::min: return minimum(a, b);
    }
    internal_error("unknown reduction");
  });
}

Scalar interpret_pointwise(mlir::Operation* op, llvm::ArrayRef<Scalar> operands) {
  reference::Tensors tensors;
  for (auto [operand, scalar] : llvm::zip_equal(op->getOperands(), operands))
    tensors.push_back(Tensor::full({dtype_of(operand), {}}, scalar));
  return reference::pointwise(op, tensors).get(0);
}

}  // namespace weft::ir
