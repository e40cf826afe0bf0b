// Algebraic rules. They may change rounding and the sign of a sum that is zero, but never how an op treats
// NaN, infinity or integers: x * 0 and x - x stay as they are.

#include "graph/rewrites.h"

#include <cmath>
#include <map>

#include "weft/ir/interpreter.h"
#include "weft/ir/narrow.h"

namespace weft::passes {
namespace {

using namespace ir;
using mlir::Value;

bool is_splat(Value value, double number) {
  const auto splat = splat_of(value);
  return splat && splat->bits(f64) == Scalar(number).to(dtype_of(value)).bits(f64);
}

/// Only exact ops fold, so that a result never depends on whether its operands were known.
Value fold(mlir::Operation* op, Builder& b) {
  llvm::SmallVector<Scalar> operands;
  for (Value operand : op->getOperands()) {
    const auto splat = splat_of(operand);
    if (!splat || has<trait::Approximate>(op)) return {};
    operands.push_back(*splat);
  }
  const Scalar result = interpret_pointwise(op, operands);
  if (llvm::isa<BitcastOp>(op) && std::isnan(result.as<double>()))
    return {};  // a Scalar may not keep its payload
  return b(op->getResult(0)).like(result);
}

/// Computes a pointwise op on what its operands repeat, and repeats the result.
Value compute_before_broadcast(mlir::Operation* op, Builder& b) {
  const Value result = op->getResult(0);
  Shape shape(shape_of(result).size(), 1);
  for (Value operand : op->getOperands()) {
    if (splat_of(operand)) continue;
    auto repeated = operand.getDefiningOp<BroadcastOp>();
    if (!repeated) return {};
    for (auto [extent, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(shape_of(repeated.getInput()))))
      extent = std::max(extent, own);
  }
  if (element_count(shape) >= size_of(result)) return {};
  shape.erase(shape.begin(), llvm::find_if(shape, [](int64_t extent) { return extent > 1; }));
  mlir::IRMapping mapping;
  for (Value operand : op->getOperands()) {
    if (const auto splat = splat_of(operand)) {
      mapping.map(operand, b.constant(dtype_of(operand), shape, *splat));
    } else {
      const Expr source = b(operand.getDefiningOp()->getOperand(0));
      mapping.map(operand, broadcast(reshape(source, source.shape().take_back(shape.size())), shape));
    }
  }
  Value small = b.clone(*op, mapping)->getResult(0);
  small.setType(b.type(dtype_of(result), shape));
  return broadcast(b(small), shape_of(result));
}

Value rule(NegOp op, Builder& /*b*/) {
  auto inner = op.getInput().getDefiningOp<NegOp>();
  return inner ? inner.getInput() : Value();
}

/// `base + sparse`, where the latter is an update of zeros, as that update of `base`: the gradients of
/// gathers and windows then cost what they touch.
Value add_into(Expr base, Value sparse) {
  mlir::Operation* update = sparse.getDefiningOp();
  if (!has<trait::Update>(update) || !sparse.hasOneUse() || !is_splat(update->getOperand(0), 0)) return {};
  Builder& b = base.builder();
  if (auto op = llvm::dyn_cast<ScatterOp>(update))
    return op.getAdd() ? scatter(base, b(op.getIndices()), b(op.getUpdates()), op.getAxis(), true) : Value();
  auto op = llvm::cast<DynamicUpdateOp>(update);
  const Expr start = b(op.getStart()), updates = b(op.getUpdates());
  const Expr window = dynamic_slice(base, start, op.getAxis(), updates.shape()[op.getAxis()]);
  return dynamic_update(base, start, window + updates, op.getAxis());
}

/// The sum of two concats that have zeros wherever the other has not, as the gradients of a split do, as one.
Value merge_padded(ConcatOp first, ConcatOp second, Builder& b) {
  if (!first || !second || first.getAxis() != second.getAxis()) return {};
  const int64_t axis = first.getAxis();
  std::multimap<int64_t, Value> placed;
  for (ConcatOp padded : {first, second}) {
    int64_t start = 0;
    for (Value part : padded.getInputs()) {
      if (!is_splat(part, 0)) placed.emplace(start, part);
      start += shape_of(part)[axis];
    }
  }
  int64_t end = 0;
  for (const auto& [start, part] : placed)
    if (start < std::exchange(end, start + shape_of(part)[axis])) return {};

  llvm::SmallVector<Expr> parts;
  const auto zeros_up_to = [&](int64_t start) {
    if (start > end)
      parts.push_back(b.constant(dtype_of(first), with_extent(shape_of(first), axis, start - end), 0));
  };
  end = 0;
  for (const auto& [start, part] : placed) {
    zeros_up_to(start);
    parts.push_back(b(part));
    end = start + shape_of(part)[axis];
  }
  zeros_up_to(shape_of(first)[axis]);
  return concat(parts, axis);
}

Value rule(AddOp op, Builder& b) {
  for (auto [x, y] : {std::pair(op.getLhs(), op.getRhs()), std::pair(op.getRhs(), op.getLhs())}) {
    if (is_splat(y, -0.0)) return x;
    if (const Value merged = add_into(b(x), y)) return merged;
  }
  return merge_padded(op.getLhs().getDefiningOp<ConcatOp>(), op.getRhs().getDefiningOp<ConcatOp>(), b);
}

Value rule(SubOp op, Builder& /*b*/) { return is_splat(op.getRhs(), 0) ? op.getLhs() : Value(); }

Value rule(MulOp op, Builder& /*b*/) {
  return is_splat(op.getRhs(), 1) ? op.getLhs() : is_splat(op.getLhs(), 1) ? op.getRhs() : Value();
}

Value rule(DivOp op, Builder& b) {
  const auto splat = splat_of(op.getRhs());
  if (!splat || !is_float(dtype_of(op))) return {};
  // Only a power of two has an exact reciprocal.
  int exponent = 0;
  const double divisor = splat->as<double>(), reciprocal = 1 / divisor;
  if (std::abs(std::frexp(divisor, &exponent)) != 0.5 || !std::isnormal(reciprocal) ||
      Scalar(reciprocal).to(dtype_of(op)).as<double>() != reciprocal)
    return {};
  return b(op.getLhs()) * reciprocal;
}

Value rule(PowOp op, Builder& b) {
  const Expr x = b(op.getLhs());
  if (is_splat(op.getRhs(), 0)) return x.like(1);
  if (is_splat(op.getRhs(), 1)) return x;
  if (is_splat(op.getRhs(), 2)) return x * x;
  if (is_splat(op.getRhs(), 3)) return cast(widen(x) * widen(x) * widen(x), x.dtype());
  if (is_splat(op.getRhs(), -1)) return 1 / x;
  return {};
}

Value rule(AndOp op, Builder& /*b*/) {
  return is_splat(op.getRhs(), 0) ? op.getRhs() : is_splat(op.getLhs(), 0) ? op.getLhs() : Value();
}

Value rule(SelectOp op, Builder& /*b*/) {
  if (const auto condition = splat_of(op.getCondition()))
    return condition->as<bool>() ? op.getIfTrue() : op.getIfFalse();
  return op.getIfTrue() == op.getIfFalse() ? op.getIfTrue() : Value();
}

Value rule(CastOp op, Builder& /*b*/) {
  return op.getType() == op.getInput().getType() ? op.getInput() : Value();
}

Value rule(ReshapeOp op, Builder& b) {
  if (auto inner = op.getInput().getDefiningOp<ReshapeOp>())
    return reshape(b(inner.getInput()), shape_of(op));
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>(); inner && size_of(inner.getInput()) == 1)
    return broadcast(reshape(b(inner.getInput()), {}), shape_of(op));
  return op.getType() == op.getInput().getType() ? op.getInput() : Value();
}

Value rule(BroadcastOp op, Builder& b) {
  if (auto inner = op.getInput().getDefiningOp<BroadcastOp>())
    return broadcast(b(inner.getInput()), shape_of(op));
  return size_of(op) == size_of(op.getInput()) ? reshape(b(op.getInput()), shape_of(op)) : Value();
}

Value rule(TransposeOp op, Builder& b) {
  const Extents permutation = op.getPermutation(), from = shape_of(op.getInput());
  if (llvm::is_sorted(llvm::filter_to_vector(permutation, [&](int64_t axis) { return from[axis] > 1; })))
    return reshape(b(op.getInput()), shape_of(op));
  if (auto inner = op.getInput().getDefiningOp<TransposeOp>())
    return transpose(b(inner.getInput()), llvm::map_to_vector(permutation, [&](int64_t axis) {
                       return inner.getPermutation()[axis];
                     }));
  // A matmul reads transposed operands at no cost, and what follows can then be its epilogue.
  auto product = op.getInput().getDefiningOp<MatmulOp>();
  const int64_t rank = std::ssize(from);
  if (product && product->hasOneUse() && permutation[rank - 2] == rank - 1 &&
      permutation[rank - 1] == rank - 2 && llvm::is_sorted(permutation.drop_back(2))) {
    const Expr lhs = transpose(b(product.getRhs()));
    return matmul(lhs, transpose(b(product.getLhs())), dtype_of(product));
  }
  return {};
}

Value rule(SliceOp op, Builder& b) {
  const int64_t axis = op.getAxis(), count = shape_of(op)[axis];
  if (op.getType() == op.getInput().getType() && op.getStep() == 1) return op.getInput();
  if (auto inner = op.getInput().getDefiningOp<SliceOp>(); inner && inner.getAxis() == axis)
    return slice(b(inner.getInput()), axis, inner.getStart() + op.getStart() * inner.getStep(), count,
                 count > 1 ? op.getStep() * inner.getStep() : 1);
  if (auto joined = op.getInput().getDefiningOp<ConcatOp>(); joined && joined.getAxis() == axis) {
    int64_t first = op.getStart();
    for (Value part : joined.getInputs()) {
      const int64_t extent = shape_of(part)[axis], last = first + (count - 1) * op.getStep();
      if (std::min(first, last) >= 0 && std::max(first, last) < extent)
        return slice(b(part), axis, first, count, op.getStep());
      first -= extent;
    }
  }
  return {};
}

Value rule(ConcatOp op, Builder& /*b*/) { return op.getNumOperands() == 1 ? op.getOperand(0) : Value(); }

Value rule(DynamicSliceOp op, Builder& b) {
  const auto start = splat_of(op.getStart());
  if (!start) return {};
  const int64_t count = shape_of(op)[op.getAxis()], last = shape_of(op.getInput())[op.getAxis()] - count;
  return slice(b(op.getInput()), op.getAxis(), std::clamp<int64_t>(start->as<int64_t>(), 0, last), count);
}

// One update for each row of a constant, as in the gradient of picking a label, is a comparison, which fuses.
Value rule(ScatterOp op, Builder& b) {
  const Expr input = b(op.getInput()), indices = b(op.getIndices());
  if (!splat_of(input) || indices.shape()[op.getAxis()] != 1) return {};
  const Expr last = indices.like(input.shape()[op.getAxis()] - 1);
  const Expr target = broadcast(apply<MinOp>(apply<MaxOp>(indices, indices.like(0)), last), input.shape());
  const Expr updates = broadcast(b(op.getUpdates()), input.shape());
  const Expr hit = equal(b.iota(input.shape(), op.getAxis()), target);
  return select(hit, op.getAdd() ? input + updates : updates, input);
}

Value rule(DynamicUpdateOp op, Builder& /*b*/) {
  return op.getType() == op.getUpdates().getType() ? op.getUpdates() : Value();
}

Value rule(ReduceOp op, Builder& /*b*/) {
  return op.getType() == op.getInput().getType() ? op.getInput() : Value();
}

/// A product takes the widening of its factors into itself. Later passes and kernels then go by their types
/// alone.
Value absorb_widening(mlir::Operation* product, Builder& b) {
  Values factors(product->getOperands());
  for (Value& factor : factors)
    if (const std::optional<DType> narrow = narrow_type_of(factor);
        narrow && dtype_of(factor) == dtype_of(product->getResult(0)) &&
        (is_float(*narrow) || llvm::isa<MatmulOp>(product)))
      factor = unwidened(b(factor));
  if (llvm::equal(factors, product->getOperands())) return {};
  mlir::Operation* copy = b.clone(*product);
  copy->setOperands(factors);
  return copy->getResult(0);
}

template <class Op>
  requires Has<Op, trait::Convolves>
Value rule(Op op, Builder& b) {
  return absorb_widening(op, b);
}

Value rule(MatmulOp op, Builder& b) {
  if (shape_of(op.getLhs()).back() != 1) return absorb_widening(op, b);
  const auto spread = [&](Value factor) { return broadcast(cast(b(factor), dtype_of(op)), shape_of(op)); };
  const Expr column = spread(op.getLhs());
  return column * spread(op.getRhs());
}

}  // namespace

Value simpler_form(mlir::Operation* op, Builder& builder) {
  if (has<trait::Pointwise>(op)) {
    if (const Value folded = fold(op, builder)) return folded;
  } else if (has<trait::Movement>(op) && !llvm::isa<ConcatOp>(op)) {
    if (const auto splat = splat_of(op->getOperand(0))) return builder(op->getResult(0)).like(*splat);
  }
  Value result;
  visit(op, [&](auto typed) {
    if constexpr (requires { rule(typed, builder); }) result = rule(typed, builder);
  });
  return !result && has<trait::Pointwise>(op) ? compute_before_broadcast(op, builder) : result;
}

}  // namespace weft::passes
