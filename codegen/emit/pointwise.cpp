// The rule of each pointwise op, for every back end.

#include "emit/pointwise.h"

#include "emit/conversion.h"
#include "math/functions.h"
#include "weft/ir/decompose.h"
#include "weft/ir/narrow.h"

namespace weft::codegen {
namespace {

using namespace ir;

/// `x`, or NaN where `other` is: setting all bits takes one instruction, and folds away for a constant.
Number spread_nan(Number x, Number other) {
  if (!is_float(x.dtype())) return x;
  const DType bits = x.dtype() == f32 ? u32 : u64;
  return bitcast(bitcast(x, bits) | -convert(is_nan(other), bits), x.dtype());
}

Number maximum(Number a, Number b) { return spread_nan(greater(b, a), b); }
Number minimum(Number a, Number b) { return spread_nan(lesser(b, a), b); }

/// A divisor on which the machine does not trap. The results for the two that it replaces follow by a select.
Number safe_divisor(Number b) {
  return select(is_signed(b.dtype()) ? equal(b, 0) | equal(b, -1) : equal(b, 0), 1, b);
}

int64_t last_bit(Number x) { return 8 * static_cast<int64_t>(size_of(x.dtype())) - 1; }
Number is_valid_shift(Number count) { return equal(count & ~last_bit(count), 0); }

Number rule(NegOp, Number x) { return -x; }
Number rule(AbsOp, Number x) { return abs(x); }
Number rule(NotOp, Number x) { return ~x; }
Number rule(FloorOp, Number x) { return floor(x); }
Number rule(CeilOp, Number x) { return ceil(x); }
Number rule(RoundOp, Number x) { return round_even(x); }
Number rule(SqrtOp, Number x) { return sqrt(x); }
Number rule(ExpOp op, Number x) {
  return op->hasAttr(nonpositive_marker) ? math::exp_nonpositive(x) : math::exp(x);
}
Number rule(Expm1Op, Number x) { return math::expm1(x); }
Number rule(LogOp, Number x) { return math::log(x); }
Number rule(Log1pOp, Number x) { return math::log1p(x); }
Number rule(SinOp, Number x) { return math::sin(x); }
Number rule(CosOp, Number x) { return math::cos(x); }
Number rule(TanhOp, Number x) { return math::tanh(x); }
Number rule(ErfOp, Number x) { return math::erf(x); }
Number rule(CastOp op, Number x) { return cast(x, dtype_of(op)); }
Number rule(BitcastOp op, Number x) {
  return decode(bitcast(encode(x, dtype_of(op.getInput())), storage_type(dtype_of(op))), dtype_of(op));
}

Number rule(AddOp, Number a, Number b) { return a + b; }
Number rule(SubOp, Number a, Number b) { return a - b; }
Number rule(MulOp, Number a, Number b) { return a * b; }
Number rule(MaxOp, Number a, Number b) { return maximum(a, b); }
Number rule(MinOp, Number a, Number b) { return minimum(a, b); }
Number rule(AndOp, Number a, Number b) { return a & b; }
Number rule(OrOp, Number a, Number b) { return a | b; }
Number rule(XorOp, Number a, Number b) { return a ^ b; }
Number rule(PowOp, Number a, Number b) { return math::pow(a.splat(b.lanes()), b.splat(a.lanes())); }
Number rule(Atan2Op, Number a, Number b) { return math::atan2(a.splat(b.lanes()), b.splat(a.lanes())); }

Number rule(DivOp, Number a, Number b) {
  if (is_float(a.dtype())) return a / b;
  const Number quotient = select(equal(b, 0), 0, a / safe_divisor(b));
  return is_signed(a.dtype()) ? select(equal(b, -1), -a, quotient) : quotient;
}

Number rule(RemOp, Number a, Number b) {
  if (is_float(a.dtype())) return math::fmod(a.splat(b.lanes()), b.splat(a.lanes()));
  return select(equal(b, 0), a, a % safe_divisor(b));
}

Number rule(ShiftLeftOp, Number a, Number count) {
  return select(is_valid_shift(count), a << (count & last_bit(a)), 0);
}

Number rule(ShiftRightOp, Number a, Number count) {
  const Number shifted = a >> select(is_valid_shift(count), count, last_bit(a));
  return is_signed(a.dtype()) ? shifted : select(is_valid_shift(count), shifted, 0);
}

Number rule(CompareOp op, Number a, Number b) {
  switch (op.getComparison()) {
    case Comparison::eq: return equal(a, b);
    case Comparison::ne: return unequal(a, b);
    case Comparison::lt: return a < b;
    case Comparison::le: return a <= b;
  }
  internal_error("unknown comparison");
}

Number rule(SelectOp, Number condition, Number a, Number b) { return select(condition, a, b); }

Number add_op(llvm::StringRef name, llvm::ArrayRef<Number> operands) {
  const Number model = operands.front().splat(operands.back().lanes());
  mlir::OperationState state(model.builder().getLoc(), name);
  for (const Number& operand : operands) state.addOperands(operand.splat(model.lanes()).value());
  state.addTypes(model.value().getType());
  return model.with(model.builder().mlir::OpBuilder::create(state)->getResult(0));
}

/// The result of an op that is one call where there is a library.
Number library_rule(mlir::Operation* op, llvm::ArrayRef<Number> x) {
  if (!is_float(x[0].dtype())) return {};
  if (llvm::isa<MaxOp, MinOp>(op))
    return combine(llvm::isa<MaxOp>(op) ? Reduction::max : Reduction::min, x[0], x[1], Math::library);
  if (llvm::isa<RemOp>(op)) return x[0] % x[1];
  return has<trait::Approximate>(op) ? call_library(mnemonic(op), x) : Number();
}

}  // namespace

Number call_library(std::string_view function, llvm::ArrayRef<Number> operands) {
  return add_op(fmt::format("math.{}", function == "pow" ? "powf" : function), operands);
}

Number round_to(Number x, DType dtype, Math math) {
  if (math == Math::inlined || dtype != bf16 || x.dtype() != f32) return cast(x, dtype);
  auto& b = x.builder();
  const mlir::Type wide = x.value().getType();
  const mlir::Type narrow =
      x.lanes() > 0 ? mlir::Type(mlir::VectorType::get(x.lanes(), b.getBF16Type())) : b.getBF16Type();
  return x.with(
      mlir::arith::ExtFOp::create(b, wide, mlir::arith::TruncFOp::create(b, narrow, x.value()).getResult()));
}

Number order_key(Number x) {
  if (!is_float(x.dtype())) return x.dtype() == u64 ? bitcast(x, i64) ^ INT64_MIN : convert(x, i64);
  const Number magnitude = convert(bitcast(abs(x), x.dtype() == f32 ? i32 : i64), i64);
  return select(is_nan(x), INT64_MAX, select(x < 0, -magnitude, magnitude));
}

Number emit_pointwise(mlir::Operation* op, llvm::ArrayRef<Number> operands, Math math) {
  const DType dtype = dtype_of(op->getResult(0));
  if (llvm::isa<CastOp>(op)) return round_to(operands[0], dtype, math);
  Number result = math == Math::library ? library_rule(op, operands) : Number();
  if (!result)
    visit(op, [&]<class Op>(Op typed) {
      if constexpr (!Has<Op, trait::Pointwise>)
        internal_error(fmt::format("{} is not pointwise", mnemonic(op)));
      else if constexpr (requires { rule(typed, operands[0]); })
        result = rule(typed, operands[0]);
      else if constexpr (requires { rule(typed, operands[0], operands[1]); })
        result = rule(typed, operands[0], operands[1]);
      else
        result = rule(typed, operands[0], operands[1], operands[2]);
    });
  if (math == Math::library && op->hasAttr(quick_marker))
    result.value().getDefiningOp()->setAttr(quick_marker, result.builder().getUnitAttr());
  // A narrow float is rounded after every op, so no result depends on what was fused or stored.
  const bool is_exact = llvm::isa<BitcastOp, SelectOp, NegOp, AbsOp, MaxOp, MinOp>(op);
  return is_narrow_float(dtype) && !is_exact ? round_to(result, dtype, math) : result;
}

Number combine(Reduction kind, Number total, Number next, Math math) {
  if (math == Math::library && is_float(total.dtype()) && (kind == Reduction::max || kind == Reduction::min))
    return add_op(kind == Reduction::max ? "arith.maximumf" : "arith.minimumf", {total, next});
  switch (kind) {
    case Reduction::sum: return total + next;
    case Reduction::prod: return total * next;
    case Reduction::max: return maximum(total, next);
    case Reduction::min: return minimum(total, next);
  }
  internal_error("unknown reduction");
}

// Words stay in 64-bit lanes, where x86 multiplies 32 by 32 bits in one instruction.
Number random_bits(Number key, Number stream, Number position) {
  constexpr uint64_t word = 0xFFFFFFFF;
  const Number block = position >> 2;
  Numbers words{block, block >> 32, stream, stream >> 32};
  for (uint64_t round = 0; round < 10; ++round) {
    const Number first = (words[0] & word) * 0xD2511F53U, second = (words[2] & word) * 0xCD9E8D57U;
    words = {(second >> 32) ^ words[1] ^ (key + round * 0x9E3779B9), second,
             (first >> 32) ^ words[3] ^ ((key >> 32) + round * 0xBB67AE85), first};
  }
  const Number odd = unequal(position & 1, 0);
  return convert(
      select(equal(position & 2, 0), select(odd, words[1], words[0]), select(odd, words[3], words[2])), u32);
}

}  // namespace weft::codegen
