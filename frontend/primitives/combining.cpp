// The ops that combine many elements: reductions, recurrences, sorting and the matrix product.

#include "bounded/movement.h"
#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::Bounded;
using detail::Call;
using detail::Span;
using detail::Spans;
using detail::stopping;
using namespace ir;

namespace {

/// The operand in the type in which it is added up.
Bounded accumulable(const Call& call, const Operand& x) {
  const DType dtype = x.type().dtype;
  return call.bounded(x, is_float(dtype) || dtype == u64 ? dtype : i64);
}

/// The spans of a result. Without the batch it has one length for all.
Spans left_by(Spans spans) {
  if (llvm::none_of(spans, std::mem_fn(&Span::is_batch)))
    for (Span& span : spans)
      if (span.is_ragged()) span.each.reset();
  std::erase_if(spans, [](const Span& span) { return !span.is_bounded() && !span.is_batch; });
  return spans;
}

/// For an op that goes along an axis in order, from its first position.
Bounded in_order(const Call& call, const Bounded& x, int64_t axis) {
  const Bounded y = compact(call, x, axis);
  expect_batch(call, y.besides(axis));
  return stopping(y, y.on(axis));
}

Value finish_along(const Call& call, const Bounded& y, int64_t axis) {
  return call.result(y.is_bounded(axis) ? starting(y) : y);
}

bool is_zero(mlir::Value value) {
  while (llvm::isa_and_nonnull<ReshapeOp, BroadcastOp, CastOp>(value.getDefiningOp()) ||
         is_padding_mark(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(is_padding_mark(value.getDefiningOp()) ? 1 : 0);
  return splat_of(value).value_or(1).as<double>() == 0;
}

/// Whether the padding along the last axis is zeros already, as a softmax leaves it in a row that has an
/// element.
bool has_zero_padding(const Bounded& x) {
  const int64_t last = x.rank() - 1;
  mlir::Value source = x.value;
  for (mlir::Operation* op = nullptr; (op = source.getDefiningOp()) != nullptr;) {
    if (is_padding_mark(op) && op->getAttrOfType<mlir::StringAttr>(padding_marker) == "stops")
      source = op->getOperand(1);
    else if (llvm::isa<SelectOp>(op) && !is_padding_mark(op) && is_zero(op->getOperand(1)))
      source = op->getOperand(2);
    else if (llvm::isa<ReshapeOp, CastOp>(op) &&
             shape_of(op->getOperand(0)).take_back(1) == x.shape().take_back(1))
      source = op->getOperand(0);
    else
      break;
  }
  auto softmax = source.getDefiningOp<SoftmaxOp>();
  if (!softmax || softmax.getAxis() != std::ssize(shape_of(softmax)) - 1 || x.on(last).size() != 1)
    return false;
  return is_at_most(1, x.each(last)) || (last > 0 && is_at_most(x.each(last - 1), x.each(last)));
}

/// [batch..., m, k] times [batch..., k, n], for factors with padding. They have one rank.
Bounded product_of(const Call& call, Bounded lhs, Bounded rhs, Extents batch, bool is_lhs_clean) {
  const int64_t rows = lhs.rank() - 2, columns = rows + 1;
  const auto moved = [](Spans spans, int64_t axis) {
    for (Span& span : spans) span.axis = axis;
    return spans;
  };
  const Spans leading = joined(call, {lhs.besides({rows, columns}), rhs.besides({rows, columns})});
  const Spans depth = joined(call, {lhs.on(columns), moved(rhs.on(rows), columns)});
  // One matrix on the right serves all rows of the batch in one product.
  const bool is_shared =
      element_count(rhs.shape().drop_back(2)) == 1 && llvm::none_of(depth, std::mem_fn(&Span::is_ragged));
  const auto factor = [&](const Bounded& x, int64_t axis, bool is_spread, bool is_clean) {
    Shape shape = is_spread ? batch.vec() : x.shape().drop_back(2).vec();
    llvm::append_range(shape, x.shape().take_back(2));
    const Bounded whole =
        stopping({broadcast(x.value, shape),
                  joined(call, {is_spread ? leading : Spans(), x.spans, moved(depth, axis)})});
    return is_clean ? whole.value : masked(whole, combined_spans(whole, axis), 0);
  };
  const Expr left = factor(lhs, columns, true, is_lhs_clean), right = factor(rhs, rows, !is_shared, false);
  const Shape shape = with_extent(left.shape(), columns, right.shape().back());
  const Expr product =
      !is_shared
          ? ir::matmul(left, right)
          : ir::matmul(ir::reshape(left, {element_count(left.shape().drop_back()), left.shape().back()}),
                       ir::reshape(right, right.shape().take_back(2)));
  return stopping(
      {ir::reshape(product, shape), left_by(joined(call, {leading, lhs.on(rows), rhs.on(columns)}))});
}

/// `input` is `x` in the type that it is reduced in.
Value reduction(const Call& call, Reduction kind, const Operand& x, const Bounded& input, const Axes& axes,
                bool keepdim) {
  const Shape reduced = axes.resolve(call, x.type());
  const Spans combined = combined_spans(input, reduced);
  const Expr result = reduce(kind, masked(input, combined, identity_of(kind, input.value.dtype())), reduced);
  Shape shape = result.shape().vec();
  for (int64_t axis : llvm::reverse(reduced))
    if (!keepdim) shape.erase(shape.begin() + axis);
  const Bounded y = reshape(call, {result, left_by(input.besides(reduced))}, shape);
  return call.result(combined.empty() ? y : starting(y));
}

Value extreme(std::string_view name, Reduction kind, const Operand& x, const Axes& axes, bool keepdim) {
  const Call call(name, x);
  if (reduced_size(x.type().shape, axes.resolve(call, x.type())) == 0)
    call.reject("{} has no element to choose", to_string(x.type()));
  return reduction(call, kind, x, call.bounded(x), axes, keepdim);
}

}  // namespace

Value sum(const Operand& x, const Axes& axes, bool keepdim) {
  const Call call("sum", x);
  return reduction(call, Reduction::sum, x, accumulable(call, x), axes, keepdim);
}

Value prod(const Operand& x, const Axes& axes, bool keepdim) {
  const Call call("prod", x);
  return reduction(call, Reduction::prod, x, accumulable(call, x), axes, keepdim);
}

Value max(const Operand& x, const Axes& axes, bool keepdim) {
  return extreme("max", Reduction::max, x, axes, keepdim);
}
Value min(const Operand& x, const Axes& axes, bool keepdim) {
  return extreme("min", Reduction::min, x, axes, keepdim);
}

Value any(const Operand& x, const Axes& axes, bool keepdim) {
  const Call call("any", x);
  return reduction(call, Reduction::max, x, call.bounded(x, boolean), axes, keepdim);
}

Value all(const Operand& x, const Axes& axes, bool keepdim) {
  const Call call("all", x);
  return reduction(call, Reduction::min, x, call.bounded(x, boolean), axes, keepdim);
}

Value linear_recurrence(const Operand& factors, const Operand& terms, int64_t axis) {
  const Call call("linear_recurrence", factors);
  const DType dtype = call.common_type({&factors, &terms});
  if (dtype == boolean) call.reject("it is not defined for bools");
  const std::vector<Bounded> both = call.elementwise({{&factors, dtype}, {&terms, dtype}});
  axis = call.axis(type_of(both[0].value), axis);
  const Bounded first = in_order(call, both[0], axis);
  return finish_along(call, {recurrence(first.value, in_order(call, both[1], axis).value, axis), first.spans},
                      axis);
}

Value cumsum(const Operand& x, int64_t axis) {
  const Call call("cumsum", x);
  axis = call.axis(x.type(), axis);
  const auto [terms, spans] = in_order(call, accumulable(call, x), axis);
  return finish_along(call, {recurrence(terms.like(1), terms, axis), spans}, axis);
}

Value cumprod(const Operand& x, int64_t axis) {
  const Call call("cumprod", x);
  axis = call.axis(x.type(), axis);
  const auto [factors, spans] = in_order(call, accumulable(call, x), axis);
  return finish_along(call, {cumulative_product(factors, axis), spans}, axis);
}

// The order is stable, so padding that equals the last of all numbers stays behind it.
Value argsort(const Operand& x, int64_t axis, bool descending) {
  const Call call("argsort", x);
  axis = call.axis(x.type(), axis);
  Bounded input = in_order(call, call.bounded(x), axis);
  if (input.is_bounded(axis)) input.value = widen(input.value);
  const DType dtype = input.value.dtype();
  const Scalar last = descending        ? identity_of(Reduction::max, dtype)
                      : is_float(dtype) ? std::numeric_limits<double>::quiet_NaN()
                                        : identity_of(Reduction::min, dtype);
  const Expr keys = masked(input, input.on(axis), last);
  Builder& b = call.builder();
  auto op = b.add<ArgsortOp>(b.type(i64, keys.shape()), keys, b.integer("axis", axis));
  op.setDescending(descending);
  return finish_along(call, {b(op), input.spans}, axis);
}

Ranked sort(const Operand& x, int64_t axis, bool descending) {
  const Call call("sort", x);
  axis = call.axis(x.type(), axis);
  const Value indices = argsort(x, axis, descending);
  const auto [input, spans] = compact(call, call.bounded(x), axis);
  return {finish_along(call, {ir::gather(input, call.bounded(indices).value, axis), spans}, axis), indices};
}

Value matmul(const Operand& a, const Operand& b) {
  const Call call("matmul", a);
  const auto refuse = [&](std::string_view reason) {
    call.reject("cannot contract {} with {}: {}", to_string(a.type()), to_string(b.type()), reason);
  };
  Shape left = a.type().shape, right = b.type().shape;
  if (left.empty() || right.empty()) refuse("each needs at least one axis");
  const DType dtype = call.common_type({&a, &b});
  if (dtype == boolean) refuse("cast the bools to numbers");
  const bool is_row = left.size() == 1, is_column = right.size() == 1;
  if (is_row) left.insert(left.begin(), 1);
  if (is_column) right.push_back(1);
  std::vector<Bounded> factors{reshape(call, call.bounded(a, dtype), left),
                               reshape(call, call.bounded(b, dtype), right)};
  const bool has_padding = !factors[0].spans.empty() || !factors[1].spans.empty();
  const Spans keys = factors[0].on(std::ssize(left) - 1);
  bool is_lhs_clean = has_padding && has_zero_padding(factors[0]);
  if (has_padding) {
    const int64_t last = std::max(std::ssize(left), std::ssize(right)) - 1;
    align_for_broadcast(call, factors, 2);
    align(call, {{factors[0], last}, {factors[1], last - 1}});
    is_lhs_clean &= llvm::all_of(factors[1].on(last - 1),
                                 [&](const Span& span) { return !span.each || span.each == keys[0].each; });
    left = factors[0].shape().vec();
    right = factors[1].shape().vec();
  }
  const int64_t rows = left.end()[-2], depth = left.back(), columns = right.back();
  if (right.end()[-2] != depth) refuse(fmt::format("{} != {}", depth, right.end()[-2]));
  const auto batch = Call::broadcast_shapes(Extents(left).drop_back(2), Extents(right).drop_back(2));
  if (!batch) refuse("the leading axes do not broadcast");

  const auto batched = [&](std::initializer_list<int64_t> extents) {
    Shape shape = batch.value_or(Shape());
    shape.insert(shape.end(), extents);
    call.expect_valid(shape);
    return shape;
  };
  Shape shape = batched({rows, columns});
  if (is_row) shape.erase(shape.end() - 2);
  if (is_column) shape.pop_back();
  if (has_padding)
    return call.result(
        reshape(call, product_of(call, factors[0], factors[1], batched({}), is_lhs_clean), shape));
  Expr lhs = factors[0].value, rhs = factors[1].value;
  if (const int64_t batches = element_count(batched({})); element_count(Extents(right).drop_back(2)) == 1) {
    // One matrix on the right serves all rows of the batch in one product.
    lhs = ir::reshape(lhs, {batches * rows, depth});
    rhs = ir::reshape(rhs, {depth, columns});
  } else {
    lhs = broadcast(lhs, batched({rows, depth}));
    rhs = broadcast(rhs, batched({depth, columns}));
  }
  return call.result(ir::reshape(ir::matmul(lhs, rhs), shape));
}

}  // namespace weft
