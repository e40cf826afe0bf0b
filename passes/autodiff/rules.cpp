// The derivative of each op with one result. In every rule `g` is the result's cotangent. Where a derivative
// does not exist, the choice is PyTorch's.

#include <numbers>
#include <numeric>

#include "autodiff/reverse.h"
#include "weft/ir/convolution.h"
#include "weft/ir/trees.h"

namespace weft::passes {
namespace {

using namespace ir;

Expr exp(Expr x) { return apply<ExpOp>(x); }
/// Along an axis, in every element. The cotangent of picked labels is mostly zeros, which need no pass.
Expr sum(Expr x, int64_t axis) {
  auto picked = x.getDefiningOp<ScatterOp>();
  // A scatter of the user's may be what a later gradient is taken with respect to.
  if (!picked || !is_backward(picked.getLoc()) || !picked.getAdd() || picked.getAxis() != axis ||
      splat_of(picked.getInput()).value_or(1).as<double>() != 0)
    return spread(Reduction::sum, x, axis);
  return broadcast(reduce(Reduction::sum, x.builder()(picked.getUpdates()), axis), x.shape());
}
Expr is_zero(Expr x) { return equal(x, x.like(0)); }

// y = op(x): the cotangent of x.

Expr unary(NegOp, Expr g, Expr /*x*/, Expr /*y*/) { return -g; }
Expr unary(AbsOp, Expr g, Expr x, Expr /*y*/) {
  return select(less(x.like(0), x), g, keep(less(x, x.like(0)), -g));
}
Expr unary(FloorOp, Expr g, Expr /*x*/, Expr /*y*/) { return g.like(0); }
Expr unary(CeilOp, Expr g, Expr /*x*/, Expr /*y*/) { return g.like(0); }
Expr unary(RoundOp, Expr g, Expr /*x*/, Expr /*y*/) { return g.like(0); }
Expr unary(CastOp, Expr g, Expr /*x*/, Expr /*y*/) { return g; }
Expr unary(BitcastOp, Expr g, Expr /*x*/, Expr /*y*/) { return g.like(0); }
Expr unary(SqrtOp, Expr g, Expr /*x*/, Expr y) { return g / (y * 2); }
Expr unary(ExpOp, Expr g, Expr /*x*/, Expr y) { return g * y; }
Expr unary(Expm1Op, Expr g, Expr x, Expr /*y*/) { return g * exp(x); }
Expr unary(LogOp, Expr g, Expr x, Expr /*y*/) { return g / x; }
Expr unary(Log1pOp, Expr g, Expr x, Expr /*y*/) { return g / (x + 1); }
Expr unary(SinOp, Expr g, Expr x, Expr /*y*/) { return g * apply<CosOp>(x); }
Expr unary(CosOp, Expr g, Expr x, Expr /*y*/) { return -g * apply<SinOp>(x); }
Expr unary(TanhOp, Expr g, Expr /*x*/, Expr y) { return g * (1 - y * y); }
Expr unary(ErfOp, Expr g, Expr x, Expr /*y*/) { return g * exp(-x * x) * (2 * std::numbers::inv_sqrtpi); }

// These read the result where they can, so that the input need not be kept.
Expr unary(ReluOp, Expr g, Expr /*x*/, Expr y) { return select(less_equal(y, y.like(0)), g.like(0), g); }
Expr unary(SigmoidOp, Expr g, Expr /*x*/, Expr y) { return g * y * (1 - y); }
Expr unary(SoftmaxOp op, Expr g, Expr /*x*/, Expr y) { return y * (g - sum(g * y, op.getAxis())); }
Expr unary(LogSoftmaxOp op, Expr g, Expr /*x*/, Expr y) { return g - exp(y) * sum(g, op.getAxis()); }

// The definition's own derivative divides infinity by infinity in the left tail.
Expr unary(GeluTanhOp, Expr g, Expr x, Expr /*y*/) {
  const double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi, cubic = scale * 0.044715;
  const Expr square = x * x, gate = apply<SigmoidOp>(x * (square * cubic + scale));
  return g * (gate + gate * (1 - gate) * x * (square * (3 * cubic) + scale));
}

Expr unary(ReshapeOp, Expr g, Expr x, Expr /*y*/) { return reshape(g, x.shape()); }

Expr unary(BroadcastOp, Expr g, Expr x, Expr /*y*/) {
  Shape repeated;
  for (int64_t axis = 0, added = g.rank() - x.rank(); axis < g.rank(); ++axis)
    if (axis < added || x.shape()[axis - added] != g.shape()[axis]) repeated.push_back(axis);
  return reshape(reduce(Reduction::sum, g, repeated), x.shape());
}

Expr unary(TransposeOp op, Expr g, Expr /*x*/, Expr /*y*/) {
  return transpose(g, inverse_of(op.getPermutation()));
}

Expr unary(SliceOp op, Expr g, Expr x, Expr /*y*/) {
  const int64_t axis = op.getAxis(), count = g.shape()[axis], stride = std::abs(op.getStep());
  if (count == 0) return x.like(0);
  const int64_t span = (count - 1) * stride + 1,
                first = op.getStep() > 0 ? op.getStart() : op.getStart() - span + 1;
  if (op.getStep() < 0) g = flip(g, axis);
  return pad(dilate(g, axis, stride), axis, first, x.shape()[axis] - first - span);
}

// With the taps of each window cut into J rows of `stride`, row q of the input gets the sum over j of g[q -
// j, j]. Once the axes i and j of g are one, these diagonals are windows again.
Expr unary(WindowOp op, Expr g, Expr x, Expr /*y*/) {
  const int64_t axis = op.getAxis(), stride = op.getStride(), count = g.shape()[axis];
  g = dilate(g, axis + 1, op.getDilation());
  const int64_t rows = llvm::divideCeil(g.shape()[axis + 1], stride), total = count + rows - 1;
  g = reframe(g, axis + 1, 0, rows * stride);
  if (rows > 1) {
    Shape flat = with_extent(with_extent(g.shape(), axis, (total + rows - 1) * rows), axis + 1, stride);
    g = slice(reshape(pad(g, axis, rows - 1, rows - 1), flat), axis, rows - 1, flat[axis] - (rows - 1));
    g = reduce(Reduction::sum, window(g, axis, total, rows, rows, rows - 1), axis + 1);
  }
  return reframe(reshape(g, with_extent(x.shape(), axis, total * stride)), axis, 0, x.shape()[axis]);
}

/// For each element, the product of the others along the axes: no division, so zeros are no exception.
Expr product_of_others(Expr x, Extents axes) {
  if (axes.empty()) return x.like(1);
  const int64_t axis = axes.back();
  const auto before = [&](Expr row) { return shift(cumulative_product(row, axis), axis, 1, 1); };
  const Expr within = before(x) * flip(before(flip(x, axis)), axis);
  return within * broadcast(product_of_others(reduce(Reduction::prod, x, axis), axes.drop_back()), x.shape());
}

Expr unary(ReduceOp op, Expr g, Expr x, Expr y) {
  if (op.getKind() == Reduction::sum) return broadcast(g, x.shape());
  if (op.getKind() == Reduction::prod) return broadcast(g, x.shape()) * product_of_others(x, op.getAxes());
  const Expr chosen = equal(x, broadcast(y, x.shape())) | is_nan(x);  // ties share the cotangent
  return keep(chosen,
              broadcast(g / reduce(Reduction::sum, cast(chosen, g.dtype()), op.getAxes()), x.shape()));
}

// y = op(a, b): the cotangents of a and of b.

Expr left(AddOp, Expr g, Expr /*a*/, Expr /*b*/, Expr /*y*/) { return g; }
Expr right(AddOp, Expr g, Expr /*a*/, Expr /*b*/, Expr /*y*/) { return g; }
Expr left(SubOp, Expr g, Expr /*a*/, Expr /*b*/, Expr /*y*/) { return g; }
Expr right(SubOp, Expr g, Expr /*a*/, Expr /*b*/, Expr /*y*/) { return -g; }
Expr left(MulOp, Expr g, Expr /*a*/, Expr b, Expr /*y*/) { return g * b; }
Expr right(MulOp, Expr g, Expr a, Expr /*b*/, Expr /*y*/) { return g * a; }
Expr left(DivOp, Expr g, Expr /*a*/, Expr b, Expr /*y*/) { return g / b; }
Expr right(DivOp, Expr g, Expr /*a*/, Expr b, Expr y) { return -(g / b) * y; }
Expr left(RemOp, Expr g, Expr /*a*/, Expr /*b*/, Expr /*y*/) { return g; }
Expr right(RemOp, Expr g, Expr a, Expr b, Expr y) { return -g * apply<RoundOp>((a - y) / b); }
Expr left(MatmulOp, Expr g, Expr /*a*/, Expr b, Expr /*y*/) { return matmul(g, transpose(b)); }
Expr right(MatmulOp, Expr g, Expr a, Expr /*b*/, Expr /*y*/) { return matmul(transpose(a), g); }

Expr left(ConvolutionOp op, Expr g, Expr /*image*/, Expr filter, Expr /*y*/) {
  return Convolution::of(op).image_from(g, filter);
}
Expr right(ConvolutionOp op, Expr g, Expr image, Expr /*filter*/, Expr /*y*/) {
  return Convolution::of(op).filter_from(image, g);
}
Expr left(TransposedConvolutionOp op, Expr g, Expr /*features*/, Expr filter, Expr /*y*/) {
  return Convolution::of(op).features_from(g, filter);
}
Expr right(TransposedConvolutionOp op, Expr g, Expr features, Expr /*filter*/, Expr /*y*/) {
  return Convolution::of(op).filter_from(g, features);
}
Expr left(FilterGradientOp op, Expr g, Expr /*image*/, Expr features, Expr /*y*/) {
  return Convolution::of(op).image_from(features, g);
}
Expr right(FilterGradientOp op, Expr g, Expr image, Expr /*features*/, Expr /*y*/) {
  return Convolution::of(op).features_from(image, g);
}

/// `a * a + b * b`, but 1 at the origin, where the gradient of an angle is then 0.
Expr squared_radius(Expr a, Expr b) {
  const Expr squares = a * a + b * b;
  return select(is_zero(squares), squares.like(1), squares);
}
Expr left(Atan2Op, Expr g, Expr a, Expr b, Expr /*y*/) { return g * b / squared_radius(a, b); }
Expr right(Atan2Op, Expr g, Expr a, Expr b, Expr /*y*/) { return -g * a / squared_radius(a, b); }

// Both avoid the singular point before they reach it, so that their own derivatives stay finite.
Expr left(PowOp, Expr g, Expr a, Expr b, Expr /*y*/) {
  return g * b * apply<PowOp>(a, select(is_zero(a) & is_zero(b), b, b - 1));
}
Expr right(PowOp, Expr g, Expr a, Expr b, Expr y) {
  return g * y * apply<LogOp>(select(is_zero(a) & less_equal(b.like(0), b), a.like(1), a));
}

/// The share of an operand in a maximum or a minimum: none if it lost, half in a tie.
Expr share(Expr g, Expr lost, Expr a, Expr b) {
  return select(lost, g.like(0), select(equal(a, b), g * 0.5, g));
}
Expr left(MaxOp, Expr g, Expr a, Expr b, Expr /*y*/) { return share(g, less(a, b), a, b); }
Expr right(MaxOp, Expr g, Expr a, Expr b, Expr /*y*/) { return share(g, less(b, a), a, b); }
Expr left(MinOp, Expr g, Expr a, Expr b, Expr /*y*/) { return share(g, less(b, a), a, b); }
Expr right(MinOp, Expr g, Expr a, Expr b, Expr /*y*/) { return share(g, less(a, b), a, b); }

// The cotangent of the terms is the same recurrence, run backwards.
Expr right(RecurrenceOp op, Expr g, Expr factors, Expr /*terms*/, Expr /*y*/) {
  const int64_t axis = op.getAxis();
  return flip(recurrence(flip(shift(factors, axis, -1, 0), axis), flip(g, axis), axis), axis);
}
Expr left(RecurrenceOp op, Expr g, Expr factors, Expr terms, Expr y) {
  return shift(y * shift(right(op, g, factors, terms, y), op.getAxis(), -1, 0), op.getAxis(), 1, 0);
}

// Other ops send their cotangents themselves.

void general(SelectOp op, Expr g, Reverse& sweep) {
  const Expr condition = g.builder()(op.getCondition());
  sweep.send(op.getIfTrue(), [&] { return keep(condition, g); });
  sweep.send(op.getIfFalse(), [&] { return select(condition, g.like(0), g); });
}

void general(ConcatOp op, Expr g, Reverse& sweep) {
  int64_t start = 0;
  for (mlir::Value input : op.getInputs()) {
    const int64_t count = shape_of(input)[op.getAxis()];
    sweep.send(input, [&] { return slice(g, op.getAxis(), start, count); });
    start += count;
  }
}

void general(GatherOp op, Expr g, Reverse& sweep) {
  Builder& b = g.builder();
  sweep.send(op.getInput(),
             scatter(b.zeros_like(op.getInput()), b(op.getIndices()), g, op.getAxis(), /*add=*/true));
}

void general(DynamicSliceOp op, Expr g, Reverse& sweep) {
  Builder& b = g.builder();
  sweep.send(op.getInput(), dynamic_update(b.zeros_like(op.getInput()), b(op.getStart()), g, op.getAxis()));
}

void general(ScatterOp op, Expr g, Reverse& sweep) {
  Builder& b = g.builder();
  const Expr indices = b(op.getIndices());
  const int64_t axis = op.getAxis();
  sweep.send(op.getInput(), [&] {
    return op.getAdd() ? g : scatter(g, indices, b.zeros_like(op.getUpdates()), axis, false);
  });
  sweep.send(op.getUpdates(), [&] {
    if (op.getAdd()) return gather(g, indices, axis);
    // Of the updates with one index, only the last reaches the result.
    const Expr order = b.iota(indices.shape(), axis);
    const Expr last =
        gather(scatter(b.constant(i64, g.shape(), 0), indices, order, axis, false), indices, axis);
    return keep(equal(order, last), gather(g, indices, axis));
  });
}

void general(DynamicUpdateOp op, Expr g, Reverse& sweep) {
  Builder& b = g.builder();
  const Expr start = b(op.getStart()), updates = b(op.getUpdates());
  sweep.send(op.getInput(), [&] { return dynamic_update(g, start, updates.like(0), op.getAxis()); });
  sweep.send(updates, [&] { return dynamic_slice(g, start, op.getAxis(), updates.shape()[op.getAxis()]); });
}

// The result is constant between thresholds, so only the votes have a gradient.
void general(TreeEnsembleOp op, Expr g, Reverse& sweep) {
  sweep.send(op.getVotes(), [&] { return TreeEnsemble(op).define_gradient(g); });
}

template <class Op>
concept UnaryRule = requires(Op op, Expr e) { unary(op, e, e, e); };
template <class Op>
concept BinaryRule = requires(Op op, Expr e) { left(op, e, e, e, e); };
template <class Op>
concept GeneralRule = requires(Op op, Expr e, Reverse& sweep) { general(op, e, sweep); };
template <class Op>
concept RegionRule = requires(Op op, Reverse& sweep) { passes::reverse(op, sweep); };

}  // namespace

bool has_reverse_rule(mlir::Operation* op) {
  bool found = false;
  visit(op,
        [&]<class Op>(Op) { found = UnaryRule<Op> || BinaryRule<Op> || GeneralRule<Op> || RegionRule<Op>; });
  return found;
}

void apply_reverse_rule(mlir::Operation* op, Reverse& sweep) {
  if (!has_reverse_rule(op)) fail_at(op->getLoc(), "grad: {} has no derivative", mnemonic(op));
  Builder& b = sweep.builder();
  // A formula on narrow floats is computed in f32, and rounded once when it is sent.
  const auto get = [&](mlir::Value value) {
    return has<trait::Movement>(op) || has<trait::Convolves>(op) || llvm::isa<MatmulOp>(op) ? b(value)
                                                                                            : widen(b(value));
  };
  const auto in = [&](int position) { return get(op->getOperand(position)); };
  const auto y = [&] { return get(op->getResult(0)); };
  const auto g = [&] { return get(sweep.cotangent(op->getResult(0))); };
  visit(op, [&]<class Op>(Op typed) {
    if constexpr (UnaryRule<Op>) {
      sweep.send(op->getOperand(0), [&] {
        const Expr cotangent = g(), x = in(0);
        return unary(typed, cotangent, x, y());
      });
    } else if constexpr (BinaryRule<Op>) {
      const Expr cotangent = g(), lhs = in(0), rhs = in(1), result = y();
      sweep.send(op->getOperand(0), [&] { return left(typed, cotangent, lhs, rhs, result); });
      sweep.send(op->getOperand(1), [&] { return right(typed, cotangent, lhs, rhs, result); });
    } else if constexpr (GeneralRule<Op>) {
      general(typed, b(sweep.cotangent(op->getResult(0))), sweep);
    } else if constexpr (RegionRule<Op>) {
      passes::reverse(typed, sweep);
    }
  });
}

}  // namespace weft::passes
