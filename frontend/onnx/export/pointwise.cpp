// Each rule gets the compact wires of its operands, narrow floats as f32, and its result is cast to the op's
// type.

#include "functions.h"
#include "translator.h"
#include "weft/ir/interpreter.h"

namespace weft::onnx::exporter {
namespace {

using namespace ir;
using X = const Wire&;

// clang-format off
Wire rule(NegOp, X x) { return -x; }
Wire rule(AbsOp, X x) { return is_unsigned(x.dtype) ? x : elementwise("Abs", {x}); }
Wire rule(NotOp, X x) { return ~x; }
Wire rule(FloorOp, X x) { return elementwise("Floor", {x}); }
Wire rule(CeilOp, X x) { return elementwise("Ceil", {x}); }
Wire rule(RoundOp, X x) { return elementwise("Round", {x}); }
Wire rule(SqrtOp, X x) { return elementwise("Sqrt", {x}); }
Wire rule(ExpOp, X x) { return elementwise("Exp", {x}); }
Wire rule(Expm1Op, X x) { return expm1(x); }
Wire rule(LogOp, X x) { return elementwise("Log", {x}); }
Wire rule(Log1pOp, X x) { return log1p(x); }
Wire rule(SinOp, X x) { return elementwise("Sin", {x}); }
Wire rule(CosOp, X x) { return elementwise("Cos", {x}); }
Wire rule(TanhOp, X x) { return elementwise("Tanh", {x}); }
Wire rule(ErfOp, X x) { return erf(x); }
Wire rule(CastOp op, X x) { return is_float(x.dtype) && is_integer(dtype_of(op)) ? to_integer(x, dtype_of(op)) : x; }

Wire rule(AddOp, X a, X b) { return a + b; }
Wire rule(SubOp, X a, X b) { return a - b; }
Wire rule(MulOp, X a, X b) { return a * b; }
Wire rule(DivOp, X a, X b) { return is_float(a.dtype) ? a / b : quotient(a, b); }
Wire rule(RemOp, X a, X b) { return is_float(a.dtype) ? elementwise("Mod", {a, b}, {{"fmod", 1}}) : a - quotient(a, b) * b; }
Wire rule(PowOp, X a, X b) { return elementwise("Pow", {a, b}); }
Wire rule(Atan2Op, X a, X b) { return atan2(a, b); }
Wire rule(MaxOp, X a, X b) { return maximum(a, b); }
Wire rule(MinOp, X a, X b) { return minimum(a, b); }
Wire rule(AndOp, X a, X b) { return a & b; }
Wire rule(OrOp, X a, X b) { return a | b; }
Wire rule(XorOp, X a, X b) { return a ^ b; }
Wire rule(ShiftLeftOp, X a, X b) { return shift_left(a, b); }
Wire rule(ShiftRightOp, X a, X b) { return shift_right(a, b); }
Wire rule(SelectOp, X condition, X a, X b) { return where(condition, a, b); }
// clang-format on

Wire rule(CompareOp op, X a, X b) {
  switch (op.getComparison()) {
    case Comparison::eq: return equal(a, b);
    case Comparison::ne: return is_float(a.dtype) && a.name == b.name ? is_nan(a) : ~equal(a, b);
    case Comparison::lt: return less(a, b);
    case Comparison::le: return less_equal(a, b);
  }
  internal_error("unknown comparison");
}

Wire bitcast(X x, DType dtype) {
  if (x.dtype == dtype || (is_integer(x.dtype) && is_integer(dtype))) return cast(x, dtype);
  x.writer->require_opset(26);
  return x.writer->node("BitCast", {x}, {dtype, x.shape}, {{"to", number_of(dtype)}});
}

/// `clip` between two numbers is `select(high <= raised, high, raised)` of `raised = select(x <= low, low,
/// x)`.
std::optional<Wire> as_clip(const Translator& t, SelectOp op) {
  const auto tests = [&](SelectOp select, mlir::Value lesser, mlir::Value greater) {
    auto test = select.getCondition().getDefiningOp<CompareOp>();
    return test && test.getComparison() == Comparison::le &&
           t.compact(test.getLhs()).name == t.compact(lesser).name &&
           t.compact(test.getRhs()).name == t.compact(greater).name;
  };
  auto raised = op.getIfFalse().getDefiningOp<SelectOp>();
  if (dtype_of(op) != f32 || !raised || !tests(op, op.getIfTrue(), raised) ||
      !tests(raised, raised.getIfFalse(), raised.getIfTrue()))
    return std::nullopt;
  const Wire low = t.compact(raised.getIfTrue()), high = t.compact(op.getIfTrue());
  if (!low.number || !high.number || !(low.number->as<double>() < high.number->as<double>()))
    return std::nullopt;
  return elementwise("Clip", {t.compact(raised.getIfFalse()), low, high});
}

std::optional<Wire> as_larger_node(Translator& t, mlir::Operation* op) {
  if (auto sum = llvm::dyn_cast<AddOp>(op)) {
    const std::optional<Wire> convolution = as_biased_convolution(t, sum);
    return convolution ? convolution : as_layer_norm(t, sum);
  }
  if (auto ratio = llvm::dyn_cast<DivOp>(op)) return as_mean(t, ratio);
  if (auto select = llvm::dyn_cast<SelectOp>(op)) return as_clip(t, select);
  return std::nullopt;
}

}  // namespace

Wire translate_pointwise(Translator& t, mlir::Operation* op) {
  const DType dtype = dtype_of(op->getResult(0));
  if (llvm::isa<BitcastOp>(op)) return bitcast(t.compact(op->getOperand(0)), dtype);
  if (const std::optional<Wire> larger = as_larger_node(t, op)) return *larger;

  Wires in;
  llvm::SmallVector<Scalar> numbers;
  for (const mlir::Value operand : op->getOperands()) {
    const Wire wire = widen(t.compact(operand));
    if (wire.number) numbers.push_back(*wire.number);
    in.push_back(wire);
  }
  if (numbers.size() == in.size()) return t.writer().number(dtype, interpret_pointwise(op, numbers));

  Wire result;
  visit(op, [&]<class Op>(Op typed) {
    if constexpr (!Has<Op, trait::Pointwise> || std::same_as<Op, BitcastOp>)
      return;
    else if constexpr (Has<Op, mlir::OpTrait::OneOperand>)
      result = rule(typed, in[0]);
    else if constexpr (std::same_as<Op, SelectOp>)
      result = rule(typed, in[0], in[1], in[2]);
    else
      result = rule(typed, in[0], in[1]);
  });
  return cast(result, dtype);
}

}  // namespace weft::onnx::exporter
