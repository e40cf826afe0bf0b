// The way from one layer's sums to the next one's codes, `cast(round(x / scale) + zero_point)`, in fewer
// instructions. In a layer of few channels it takes as long as the products.

#include <bit>

#include "graph/invariants.h"
#include "weft/ir/builder.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

// Below 2^22 in magnitude, a number plus this is rounded to an integer, which is then its lowest bits.
constexpr double rounder = 0x1.8p23;
// How far back from a rounding its operands are looked for.
constexpr int max_depth = 16;

bool is_view(mlir::Operation* op) { return llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp>(op); }

Expr again(mlir::Operation* view, Expr input) {
  Builder& b = input.builder();
  mlir::Operation* copy = b.clone(*view);
  copy->setOperand(0, input);
  copy->getResult(0).setType(b.type(input.dtype(), shape_of(view->getResult(0))));
  return b(copy->getResult(0));
}

/// The i32 that `x` is a cast of, if `x` holds it exactly.
Expr integer_behind(Expr x) {
  mlir::Operation* op = x.getDefiningOp();
  if (x.dtype() != f64 || !(is_view(op) || llvm::isa_and_nonnull<CastOp>(op))) return {};
  const Expr input = x.builder()(op->getOperand(0));
  if (!is_view(op)) return input.dtype() == i32 ? input : Expr();
  const Expr inner = integer_behind(input);
  return inner ? again(op, inner) : inner;
}

/// A quotient lies exactly between two integers when the divisor has few digits, as 6 has. Otherwise only
/// chance brings it near, and then any rounding before it decides as well.
bool has_many_digits(double scale) {
  return std::countr_zero(static_cast<uint32_t>(Scalar(scale).bits(f32))) < 12;
}

class Requantizer {
 public:
  explicit Requantizer(Function entry) : invariants_(entry) {}

  /// The same codes, or null.
  Expr simpler(Expr level, DType dtype) const {
    Builder& b = level.builder();
    double zero_point = 0;
    if (auto sum = level.getDefiningOp<AddOp>(); sum && splat_of(sum.getRhs())) {
      zero_point = splat_of(sum.getRhs()).value_or(0).as<double>();
      level = b(sum.getLhs());
    }
    auto rounding = level.getDefiningOp<RoundOp>();
    if (!rounding || level.dtype() != f32 || Scalar(zero_point).to(dtype).as<double>() != zero_point)
      return {};

    Expr steps = without_division(b(rounding.getInput()));
    const double least = (dtype == u8 ? 0 : -128) - zero_point;
    // A NaN gets the code 0, which for u8 is the least.
    if (dtype == i8) steps = select(is_nan(steps), steps.like(-zero_point), steps);
    // A little less rounds to the same. With a bound of 0, LLVM would not make it one instruction.
    const Expr floor = steps.like(least - 0.25);
    steps = select(less(floor, steps), steps, floor);
    steps = select(less(steps, steps.like(least + 255)), steps, steps.like(least + 255));
    // An odd zero point would send ties the other way.
    const double odd = std::fmod(zero_point, 2);
    const Expr bits = b.value<BitcastOp>(i32, steps.shape(), steps + (rounder + zero_point - odd));
    return cast(odd != 0 ? bits + odd : bits, dtype);
  }

 private:
  Expr without_division(Expr steps) const {
    mlir::Operation* op = steps.getDefiningOp();
    if (!llvm::isa_and_nonnull<DivOp>(op)) return steps;
    const double scale = splat_of(op->getOperand(1)).value_or(0).as<double>();
    const Expr x = steps.builder()(op->getOperand(0));
    const bool is_ordinary = scale > 1e-20 && scale < 1e20;
    return is_ordinary && has_many_digits(scale) && is_from_codes(x) ? times(x, 1 / scale) : steps;
  }

  /// Whether it is computed from dequantised values, and so has been rounded already.
  bool is_from_codes(mlir::Value x) const {
    bool found = false;
    int budget = 4 * max_depth;
    dependency_order(x, [&](mlir::Value value) {
      mlir::Operation* op = value.getDefiningOp();
      if (found || --budget < 0 || invariants_.contains(value) || !is_float(dtype_of(value))) return false;
      found = llvm::isa_and_nonnull<CastOp>(op) && value != x && is_integer(dtype_of(op->getOperand(0)));
      return has<trait::Pointwise>(op) || has<trait::Movement>(op) || llvm::isa_and_nonnull<ReduceOp>(op);
    });
    return found;
  }

  bool is_fixed(mlir::Value value) const { return splat_of(value) || invariants_.contains(value); }

  /// Whether a positive factor can go into the scales and biases that `x` is made with, at no cost.
  bool absorbs_factor(mlir::Value x, int depth = 0) const {
    mlir::Operation* op = x.getDefiningOp();
    const auto absorbs = [&](mlir::Value operand) { return absorbs_factor(operand, depth + 1); };
    if (is_fixed(x) || op == nullptr || depth == max_depth) return is_fixed(x);
    if (llvm::isa<MulOp>(op))
      return is_fixed(op->getOperand(1)) || (x.hasOneUse() && llvm::any_of(op->getOperands(), absorbs));
    return (is_view(op) || (x.hasOneUse() && llvm::isa<AddOp, SubOp, MaxOp, MinOp>(op))) &&
           llvm::all_of(op->getOperands(), absorbs);
  }

  Expr times(Expr x, double factor) const {
    Builder& b = x.builder();
    if (const auto splat = splat_of(x)) return x.like(splat->as<double>() * factor);
    if (is_fixed(x) || !absorbs_factor(x)) return x * factor;
    mlir::Operation* op = x.getDefiningOp();
    Values operands(op->getOperands());
    if (llvm::isa<MulOp>(op)) {
      mlir::Value& taker = operands[absorbs_factor(operands[1]) ? 1 : 0];
      taker = times(b(taker), factor);
    } else {
      for (mlir::Value& operand : operands) operand = times(b(operand), factor);
    }
    mlir::Operation* copy = b.clone(*op);
    copy->setOperands(operands);
    return b(copy->getResult(0));
  }

  const Invariants invariants_;
};

}  // namespace

void simplify_requantizing(Module& module) {
  for (Function entry : module.entries()) {
    const Requantizer requantizer(entry);
    for (mlir::Operation* op : ops_within(entry)) {
      if (!llvm::isa<CastOp>(op)) continue;
      Builder b(op);
      const Expr input = b(op->getOperand(0));
      const DType dtype = dtype_of(op->getResult(0));
      // It is left in place, since the invariants know ops by their addresses.
      if (const Expr simpler = is_byte(dtype) ? requantizer.simpler(input, dtype)
                               : dtype == i32 ? integer_behind(input)
                                              : Expr())
        op->getResult(0).replaceAllUsesWith(simpler);
    }
  }
}

}  // namespace weft::passes
