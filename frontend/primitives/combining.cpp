// The ops that combine many elements: reductions, recurrences, sorting and the matrix product.

#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::Call;
using namespace ir;

namespace {

/// The operand in the type in which it is added up.
Expr accumulable(const Call& call, const Operand& x) {
  const DType dtype = x.type().dtype;
  return call.as(x, is_float(dtype) || dtype == u64 ? dtype : i64);
}

/// `input` is `x` in the type that it is reduced in.
Value reduction(const Call& call, Reduction kind, const Operand& x, Expr input, const Axes& axes,
                bool keepdim) {
  const Shape reduced = axes.resolve(call, x.type());
  const Expr result = reduce(kind, input, reduced);
  Shape shape = result.shape().vec();
  for (int64_t axis : llvm::reverse(reduced))
    if (!keepdim) shape.erase(shape.begin() + axis);
  return call.result(ir::reshape(result, shape));
}

Value extreme(std::string_view name, Reduction kind, const Operand& x, const Axes& axes, bool keepdim) {
  const Call call(name, x);
  if (reduced_size(x.type().shape, axes.resolve(call, x.type())) == 0)
    call.reject("{} has no element to choose", to_string(x.type()));
  return reduction(call, kind, x, call(x), axes, keepdim);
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
  return reduction(call, Reduction::max, x, call.as(x, boolean), axes, keepdim);
}

Value all(const Operand& x, const Axes& axes, bool keepdim) {
  const Call call("all", x);
  return reduction(call, Reduction::min, x, call.as(x, boolean), axes, keepdim);
}

Value linear_recurrence(const Operand& factors, const Operand& terms, int64_t axis) {
  const Call call("linear_recurrence", factors);
  const TensorType type{call.common_type({&factors, &terms}), call.common_shape({&factors, &terms})};
  if (type.dtype == boolean) call.reject("it is not defined for bools");
  const Expr first = broadcast(call.as(factors, type.dtype), type.shape);
  return call.result(
      recurrence(first, broadcast(call.as(terms, type.dtype), type.shape), call.axis(type, axis)));
}

Value cumsum(const Operand& x, int64_t axis) {
  const Call call("cumsum", x);
  const Expr terms = accumulable(call, x);
  return call.result(recurrence(terms.like(1), terms, call.axis(x.type(), axis)));
}

Value cumprod(const Operand& x, int64_t axis) {
  const Call call("cumprod", x);
  return call.result(cumulative_product(accumulable(call, x), call.axis(x.type(), axis)));
}

Value argsort(const Operand& x, int64_t axis, bool descending) {
  const Call call("argsort", x);
  const Expr input = call(x);
  Builder& b = call.builder();
  auto op = b.add<ArgsortOp>(b.type(i64, input.shape()), input, b.integer("axis", call.axis(x.type(), axis)));
  op.setDescending(descending);
  return call.result(b(op));
}

Ranked sort(const Operand& x, int64_t axis, bool descending) {
  const Call call("sort", x);
  const Value indices = argsort(x, axis, descending);
  const Expr input = call(x);
  return {call.result(ir::gather(input, call(indices), call.axis(x.type(), axis))), indices};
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
  Expr lhs = ir::reshape(call.as(a, dtype), left), rhs = ir::reshape(call.as(b, dtype), right);
  if (const int64_t batches = element_count(batched({})); element_count(Extents(right).drop_back(2)) == 1) {
    // One matrix on the right serves all rows of the batch in one product.
    lhs = ir::reshape(lhs, {batches * rows, depth});
    rhs = ir::reshape(rhs, {depth, columns});
  } else {
    lhs = broadcast(lhs, batched({rows, depth}));
    rhs = broadcast(rhs, batched({depth, columns}));
  }
  if (is_row) shape.erase(shape.end() - 2);
  if (is_column) shape.pop_back();
  return call.result(ir::reshape(ir::matmul(lhs, rhs), shape));
}

}  // namespace weft
