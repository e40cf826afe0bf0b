#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::Call;
using namespace ir;

namespace {

/// Indices as i64s, behind a check that they are in `[0, bound)`.
Expr checked(const Call& call, const Operand& indices, int64_t bound, std::string_view what = "an index") {
  if (!is_integer(indices.type().dtype))
    call.reject("indices must be integers, but are {}", to_string(indices.type()));
  const std::string message = fmt::format("{} is outside [0, {})", what, bound);
  const Scalar* known = indices.number();
  if ((bound == 0 && indices.type().size() > 0) ||
      (known != nullptr && std::cmp_greater_equal(known->as<uint64_t>(), bound)))
    call.fail(message);
  const Expr wide = call.as(indices, i64);
  call.builder().check(less_equal(wide.like(0), wide) & less(wide, wide.like(bound)), call.label(message));
  return wide;
}

/// The corner of `x` that has the extents of `shape`, except along `skipped`.
Expr corner(const Call& call, Expr x, const Operand& indices, int64_t skipped = -1) {
  const Shape shape = indices.type().shape;
  const std::string whole = to_string(type_of(x));
  if (std::ssize(shape) != x.rank())
    call.reject("the indices {} need the rank of {}", to_string(indices.type()), whole);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == skipped || shape[axis] == x.shape()[axis]) continue;
    if (shape[axis] > x.shape()[axis])
      call.reject("the indices {} are larger than {} along axis {}", to_string(indices.type()), whole, axis);
    x = ir::slice(x, axis, 0, shape[axis]);
  }
  return x;
}

/// `corner`, put back into the whole, one axis at a time.
Expr with_corner(Expr whole, Expr part, int64_t axis = 0) {
  if (part.shape() == whole.shape()) return part;
  const int64_t extent = part.shape()[axis], rest = whole.shape()[axis] - extent;
  if (rest == 0) return with_corner(whole, part, axis + 1);
  const Expr front = with_corner(ir::slice(whole, axis, 0, extent), part, axis + 1);
  return ir::concat({front, ir::slice(whole, axis, extent, rest)}, axis);
}

Expr updates_for(const Call& call, const Operand& x, const Operand& updates) {
  const DType dtype = x.type().dtype;
  if (updates.number() == nullptr && updates.type().dtype != dtype)
    call.reject("the updates are {}, but go into {}", to_string(updates.type()), to_string(x.type()));
  return call.as(updates, dtype);
}

Value scatter(std::string_view name, const Operand& x, int64_t axis, const Operand& indices,
              const Operand& updates, bool add) {
  const Call call(name, x);
  axis = call.axis(x.type(), axis);
  if (add && x.type().dtype == boolean) call.reject("cannot add bools");
  const Expr whole = call(x), part = corner(call, whole, indices, axis);
  Expr values = updates_for(call, x, updates);
  values = values.rank() == 0 ? broadcast(values, indices.type().shape) : corner(call, values, indices);
  return call.result(
      with_corner(whole, ir::scatter(part, checked(call, indices, whole.shape()[axis]), values, axis, add)));
}

/// Whole slices along an axis: an index for each of their elements, with the slices in a row along that axis,
/// and their shape with the axes of `indices` in its place.
std::pair<Expr, Shape> slices_of(const Call& call, Expr x, int64_t axis, const Operand& indices) {
  const Expr picks = checked(call, indices, x.shape()[axis]);
  const Shape flat = with_extent(x.shape(), axis, size_of(picks));
  Shape shape = flat;
  shape.insert(shape.erase(shape.begin() + axis), picks.shape().begin(), picks.shape().end());
  call.expect_valid(shape);
  return {broadcast(ir::reshape(picks, with_extent(Shape(x.rank(), 1), axis, size_of(picks))), flat), shape};
}

Expr window_start(const Call& call, const Operand& x, int64_t axis, const Operand& start, int64_t size) {
  if (start.type().size() != 1)
    call.reject("the start must be one integer, but is {}", to_string(start.type()));
  const int64_t extent = x.type().shape[axis];
  if (size < 0 || size > extent)
    call.reject("a window of {} does not fit in axis {} of {}", size, axis, to_string(x.type()));
  return ir::reshape(checked(call, start, extent - size + 1, "the start"), {});
}

}  // namespace

Value gather(const Operand& x, int64_t axis, const Operand& indices) {
  const Call call("gather", x);
  axis = call.axis(x.type(), axis);
  const Expr part = corner(call, call(x), indices, axis);
  return call.result(ir::gather(part, checked(call, indices, part.shape()[axis]), axis));
}

Value index_select(const Operand& x, int64_t axis, const Operand& indices) {
  const Call call("index_select", x);
  axis = call.axis(x.type(), axis);
  const Expr input = call(x);
  const auto [picks, shape] = slices_of(call, input, axis, indices);
  return call.result(ir::reshape(ir::gather(input, picks, axis), shape));
}

Value index_add(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates) {
  const Call call("index_add", x);
  axis = call.axis(x.type(), axis);
  if (x.type().dtype == boolean) call.reject("cannot add bools");
  const Expr input = call(x), values = updates_for(call, x, updates);
  const auto [picks, shape] = slices_of(call, input, axis, indices);
  if (values.shape() != Extents(shape))
    call.reject("the updates are {}, but the slices are {}", to_string(updates.type()), to_string(shape));
  return call.result(ir::scatter(input, picks, ir::reshape(values, picks.shape()), axis, /*add=*/true));
}

Value one_hot(const Operand& indices, int64_t classes, DType dtype) {
  const Call call("one_hot", indices);
  Shape shape = indices.type().shape;
  shape.push_back(classes);
  call.expect_valid(shape);
  const int64_t last = std::ssize(shape) - 1;
  const Expr column =
      broadcast(ir::reshape(checked(call, indices, classes), with_extent(shape, last, 1)), shape);
  return call.result(ir::cast(equal(column, call.builder().iota(shape, last)), dtype));
}

Value scatter(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates) {
  return scatter("scatter", x, axis, indices, updates, /*add=*/false);
}

Value scatter_add(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates) {
  return scatter("scatter_add", x, axis, indices, updates, /*add=*/true);
}

Value dynamic_slice(const Operand& x, int64_t axis, const Operand& start, int64_t size) {
  const Call call("dynamic_slice", x);
  axis = call.axis(x.type(), axis);
  const Expr input = call(x);
  return call.result(ir::dynamic_slice(input, window_start(call, x, axis, start, size), axis, size));
}

Value dynamic_update(const Operand& x, int64_t axis, const Operand& start, const Operand& updates) {
  const Call call("dynamic_update", x);
  axis = call.axis(x.type(), axis);
  const Expr input = call(x), window = updates_for(call, x, updates);
  if (window.rank() != input.rank() ||
      window.shape() != Extents(with_extent(input.shape(), axis, window.shape()[axis])))
    call.reject("{} is not a window along axis {} of {}", to_string(updates.type()), axis,
                to_string(x.type()));
  return call.result(
      ir::dynamic_update(input, window_start(call, x, axis, start, window.shape()[axis]), window, axis));
}

}  // namespace weft
