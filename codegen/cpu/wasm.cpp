#include "cpu/wasm.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/TypeUtilities.h>

#include "emit/number.h"

namespace weft::codegen::cpu {
namespace {

/// Two numbers of 26 bits whose sum is `x`, so that products of such parts are exact.
std::pair<Number, Number> halves_of(Number x) {
  const Number high = bitcast((bitcast(x, u64) + (uint64_t{1} << 26)) & (~uint64_t{0} << 27), f64);
  return {high, x - high};
}

/// `a * b + c` for f64. Dekker's product and Knuth's sum give what each of the two roundings lost.
Number compensated_fma(Number a, Number b, Number c) {
  const auto [a_high, a_low] = halves_of(a);
  const auto [b_high, b_low] = halves_of(b);
  const Number product = a * b, sum = product + c, part = sum - product;
  const Number lost_by_product =
      ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low;
  const Number lost = ((product - (sum - part)) + (c - part)) + lost_by_product;
  // Adding 0 would drop the sign of a zero, and after an overflow nothing is known of what was lost.
  return select((abs(lost) > 0) & (abs(lost) < HUGE_VAL), sum + lost, sum);
}

/// The math functions rely on `fma` being exact where its result is a float. So is this, and otherwise it is
/// within a hair of half a unit in the last place.
Number emulated_fma(Number a, Number b, Number c) {
  if (a.dtype() == f32) return convert(convert(a, f64) * convert(b, f64) + convert(c, f64), f32);
  // Near the largest number the halves or the product would overflow, so the sum is taken at a quarter.
  const Number is_first = abs(a) > abs(b), larger = select(is_first, a, b), smaller = select(is_first, b, a);
  const Number is_huge = (greater(abs(larger), abs(a * b)) > 0x1p1020) & unequal(smaller, 0);
  const Number scale = select(is_huge, a.like(0.25), 1);
  return compensated_fma(larger * scale, smaller, c * scale) * select(is_huge, a.like(4), 1);
}

Number widened_half(Number half) {
  const Number bits = convert(bitcast(half, u16), u32), magnitude = (bits & 0x7fff) << 13;
  // The product moves the exponent to f32's bias, also for a subnormal number.
  const Number finite = bitcast(bitcast(magnitude, f32) * 0x1p112, u32);
  return bitcast(select(magnitude >= 0x7c00 << 13, magnitude | 0x7f800000, finite) | (bits & 0x8000) << 16,
                 f32);
}

/// Rounds to the nearest, and a tie to even.
Number narrowed_to_half(Number single) {
  const Number bits = bitcast(single, u32), magnitude = bits & 0x7fffffff;
  // The last place of 0.5 is that of f16's subnormal numbers, so the sum rounds to them.
  const Number subnormal = bitcast(abs(single) + 0.5, u32) - 0x3f000000;
  const Number normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  const Number number = select(abs(single) < 0x1p-14, subnormal, lesser(normal, 0x7c00));
  return bitcast(convert(select(is_nan(single), 0x7e00, number) | ((bits >> 16) & 0x8000), u16), f16);
}

/// The upper half of the product of 64-bit numbers, from their 32-bit digits.
Number upper_product(Number a, Number b) {
  constexpr uint64_t digit = 0xffffffff;
  const Number first = (a >> 32) * (b & digit) + (((a & digit) * (b & digit)) >> 32);
  const Number second = (a & digit) * (b >> 32) + (first & digit);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// What takes the place of the op's results, or nothing if it may stay.
Numbers expansion_of(mlir::Operation* op, mlir::ImplicitLocOpBuilder& builder) {
  const mlir::Type from = mlir::getElementTypeOrSelf(op->getOperand(0)),
                   to = mlir::getElementTypeOrSelf(op->getResult(0));
  const auto operand = [&](unsigned i, DType dtype) { return Number(builder, op->getOperand(i), dtype); };
  if (llvm::isa<mlir::math::FmaOp>(op)) {
    const DType dtype = to.isF32() ? f32 : f64;
    const Number a = operand(0, dtype), b = operand(1, dtype), c = operand(2, dtype);
    return {op->hasAttr(may_round_marker) ? a * b + c : emulated_fma(a, b, c)};
  }
  if (llvm::isa<mlir::arith::ExtFOp>(op) && from.isF16() && to.isF32())
    return {widened_half(operand(0, f16))};
  if (llvm::isa<mlir::arith::TruncFOp>(op) && from.isF32() && to.isF16())
    return {narrowed_to_half(operand(0, f32))};
  if (llvm::isa<mlir::arith::MulUIExtendedOp>(op) && from.isInteger(64))
    return {operand(0, u64) * operand(1, u64), upper_product(operand(0, u64), operand(1, u64))};
  return {};
}

}  // namespace

void expand_for_wasm(mlir::ModuleOp kernels) {
  kernels.walk([](mlir::Operation* op) {
    if (op->getNumOperands() == 0 || op->getNumResults() == 0) return;
    mlir::ImplicitLocOpBuilder builder(op->getLoc(), op);
    const Numbers results = expansion_of(op, builder);
    if (results.empty()) return;
    op->replaceAllUsesWith(llvm::map_to_vector(results, [](const Number& result) { return result.value(); }));
    op->erase();
  });
}

}  // namespace weft::codegen::cpu
