#include "bounded/movement.h"
#include "call.h"
#include "weft/ir/sparse.h"
#include "weft/ops.h"

namespace weft {

using detail::AxisOf;
using detail::Bounded;
using detail::Call;
using detail::check_real;
using detail::jointly;
using detail::Size;
using detail::Span;
using detail::Spans;
using detail::starting;
using namespace ir;

namespace {

/// Indices as i64s. Those that are a C++ number must be in `[0, bound)`.
Bounded indices_in(const Call& call, const Operand& indices, int64_t bound,
                   std::string_view what = "an index") {
  if (!is_integer(indices.type().dtype))
    call.reject("indices must be integers, but are {}", to_string(indices.type()));
  const Scalar* known = indices.number();
  if ((bound == 0 && indices.type().size() > 0 && !is_bounded(indices)) ||
      (known != nullptr && std::cmp_greater_equal(known->as<uint64_t>(), bound)))
    call.reject("{} is outside [0, {})", what, bound);
  return call.bounded(indices, i64);
}

/// Adds the check that they are in `[0, bound)`.
void check_range(const Call& call, const Bounded& indices, const Size& bound,
                 std::string_view what = "an index") {
  const std::optional<int64_t> fixed = bound.constant();
  const Expr wide = indices.value, is_positive = less_equal(wide.like(0), wide);
  const Expr end = fixed ? wide.like(*fixed) : broadcast(spread(indices, bound), wide.shape());
  check_real(
      {is_positive & less(wide, end), indices.spans},
      call.label(
          fixed ? fmt::format("{} is outside [0, {})", what, *fixed)
                : fmt::format("{} is negative, or past the length that its axis has in this run", what)));
}

/// `x`, for an op that goes by position along an axis.
Bounded indexed(const Call& call, const Operand& x, int64_t axis) {
  const Bounded own = compact(call, call.bounded(x), axis);
  expect_batch(call, own.besides(axis));
  return own;
}

/// The corner of `x` that has the sizes of `indices`, except along `skipped`. Along a bounded axis it is the
/// whole unless it `may_be_shorter`.
Bounded corner(const Call& call, Bounded x, Bounded& indices, const Operand& operand, int64_t skipped,
               bool may_be_shorter) {
  const std::string whole = to_string(type_of(x.value)), given = to_string(operand.type());
  if (indices.rank() != x.rank()) call.reject("the indices {} need the rank of {}", given, whole);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == skipped) continue;
    const bool is_either_bounded = x.is_bounded(axis) || indices.is_bounded(axis);
    const bool adapts =
        x.shape()[axis] == indices.shape()[axis] && x.is_bounded(axis) != indices.is_bounded(axis);
    if (is_either_bounded && may_be_shorter && !adapts && x.length(axis) != indices.length(axis)) {
      indices = compact(call, indices, axis);
      x = compact(call, x, axis);
      expect_at_most(call, x, indices.length(axis), x.each(axis),
                     fmt::format("the indices are larger than their source along axis {}", axis));
      x = starting(
          with_span(call, x, axis, indices.shape()[axis], indices.length(axis), indices.length(axis)));
    }
    align(call, {{x, axis}, {indices, axis}});
    const int64_t extent = indices.shape()[axis];
    if (extent > x.shape()[axis])
      call.reject("the indices {} are larger than {} along axis {}", given, whole, axis);
    if (extent == x.shape()[axis]) continue;
    expect_batch(call, x.spans = x.besides(axis));
    x.value = ir::slice(x.value, axis, 0, extent);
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

Bounded updates_for(const Call& call, const Operand& x, const Operand& updates) {
  const DType dtype = x.type().dtype;
  if (updates.number() == nullptr && updates.type().dtype != dtype)
    call.reject("the updates are {}, but go into {}", to_string(updates.type()), to_string(x.type()));
  return call.bounded(updates, dtype);
}

/// `x` with the spans that the others have along the axes but one. It has no padding there that they lack.
Bounded sharing(const Call& call, const Bounded& x, int64_t axis, const Spans& others) {
  Spans spans = joined(call, {x.spans, others});
  if (llvm::none_of(spans, std::mem_fn(&Span::is_batch)))
    for (Span& span : spans)
      if (span.is_ragged() && span.axis != axis) span.each.reset();
  return covered(x, x.shape(), spans);
}

/// The operands are aligned, and the indices checked. Padding adds nothing, or replaces an element that is
/// then dropped.
Bounded scattered(const Call& call, Bounded x, const Bounded& indices, const Bounded& updates, int64_t axis,
                  bool add) {
  const Spans spans = joined(call, {x.besides(axis), indices.spans, updates.spans});
  const Bounded places{indices.value, spans}, values = covered(updates, updates.shape(), spans);
  x = sharing(call, x, axis, places.besides(axis));
  const int64_t extent = x.shape()[axis];
  if (!places.is_bounded(axis))
    x.value = ir::scatter(x.value, places.value, values.value, axis, add);
  else if (add && extent > 0)
    x.value = ir::scatter(x.value, places.value, masked(values, values.on(axis), -0.0), axis, true);
  else
    x.value = ir::slice(ir::scatter(ir::pad(x.value, axis, 0, 1), masked(places, places.on(axis), extent),
                                    values.value, axis, add),
                        axis, 0, extent);
  return starting(x);
}

Value scatter(std::string_view name, const Operand& x, int64_t axis, const Operand& indices,
              const Operand& updates, bool add) {
  const Call call(name, x);
  axis = call.axis(x.type(), axis);
  if (add && x.type().dtype == boolean) call.reject("cannot add bools");
  const Bounded whole = indexed(call, x, axis);
  Bounded places = indices_in(call, indices, whole.shape()[axis]), values = updates_for(call, x, updates);
  // Few fixed indices reach only the first part of a bounded axis.
  for (int64_t other = 0; other < whole.rank() && places.rank() == whole.rank(); ++other) {
    const int64_t extent = places.shape()[other];
    if (other == axis || !whole.is_bounded(other) || places.is_bounded(other) ||
        extent >= whole.shape()[other])
      continue;
    expect_at_most(call, whole, extent, whole.each(other),
                   fmt::format("the indices are larger than their source along axis {}", other));
    return concat(
        {scatter(name, weft::detail::first_of(x.value(), other, extent), axis, indices, updates, add),
         slice(x, other, extent)},
        other);
  }
  if (values.rank() > 0) values = corner(call, values, places, indices, -1, true);
  const Bounded part = corner(call, whole, places, indices, axis, false);
  values = values.rank() == 0 ? Bounded{broadcast(values.value, places.shape())}
                              : corner(call, values, places, indices, -1, true);
  check_range(call, {places.value, joined(call, {places.spans, part.besides(axis)})}, part.each(axis));
  const Bounded result = scattered(call, part, places, values, axis, add);
  Expr rest = whole.value;
  for (int64_t each = 0; each < whole.rank(); ++each)
    if (whole.is_bounded(each) || result.is_bounded(each))
      rest = reframe(rest, each, 0, result.shape()[each]);
  return call.result({with_corner(rest, result.value), result.spans});
}

/// Whole slices along an axis: an index for each of their elements, with the slices in a row along that axis,
/// and their shape with the axes of `indices` in its place.
struct Slices {
  Slices(const Call& call, const Bounded& x, int64_t axis, const Bounded& indices) {
    const Shape flat = with_extent(x.shape(), axis, size_of(indices.value));
    shape = flat;
    shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
    call.expect_valid(shape);
    spans =
        joined(call, {shifted(x.besides(axis), axis, indices.rank() - 1), shifted(indices.spans, 0, axis)});
    const bool is_ragged = x.each(axis).differs_by_example();
    if (!is_ragged) check_range(call, indices, x.each(axis));
    picks = broadcast(ir::reshape(indices.value, with_extent(Shape(x.rank(), 1), axis, flat[axis])), flat);
    if (is_ragged) check_range(call, {ir::reshape(picks, shape), spans}, x.each(axis));
  }

  Expr picks;
  Shape shape;
  Spans spans;
};

/// The start of a window of this length.
Expr window_start(const Call& call, const Bounded& x, int64_t axis, const Operand& start,
                  const Size& length) {
  if (start.type().size() != 1)
    call.reject("the start must be one integer, but is {}", to_string(start.type()));
  const int64_t extent = x.shape()[axis], least = static_cast<int64_t>(length.range().least);
  if (least < 0 || least > extent)
    call.reject("a window of {} does not fit in axis {} of {}", least, axis, to_string(type_of(x.value)));
  const Size room = x.each(axis) - length + 1;
  Bounded first = indices_in(call, start, extent - least + 1, "the start");
  const Expr scalar = ir::reshape(first.value, {});
  if (const Span* batch = x.batch(); batch != nullptr && room.differs_by_example())
    first = {broadcast(scalar, batch->extent), {{0, 1, batch->extent, batch->length, batch->each, true}}};
  check_range(call, first, room, "the start");
  return scalar;
}

}  // namespace

Value gather(const Operand& x, int64_t axis, const Operand& indices) {
  const Call call("gather", x);
  axis = call.axis(x.type(), axis);
  Bounded places = indices_in(call, indices, x.type().shape[axis]);
  const Bounded part = corner(call, indexed(call, x, axis), places, indices, axis, true);
  places.spans = joined(call, {places.spans, part.besides(axis)});
  check_range(call, places, part.each(axis));
  if (is_empty(part.value) && !is_empty(places.value))
    return call.result({call.builder().constant(x.type().dtype, places.shape(), 0), places.spans});
  const Bounded y{ir::gather(part.value, places.value, axis), places.spans};
  // The cotangent's padding must not reach the real elements of a source that lacks it.
  return call.result(y.spans == part.besides(axis) ? y : starting(y));
}

Value index_select(const Operand& x, int64_t axis, const Operand& indices) {
  const Call call("index_select", x);
  axis = call.axis(x.type(), axis);
  const Bounded input = indexed(call, x, axis);
  Bounded places = indices_in(call, indices, input.shape()[axis]);
  const bool is_sparse = axis == 0 && call.trace().is_sparse_table(input.value);
  if (is_sparse) places.value = masked(places, places.spans, -1);
  const Slices slices(call, input, axis, places);
  if (is_empty(input.value) && !is_empty(slices.picks))
    return call.result({call.builder().constant(x.type().dtype, slices.shape, 0), slices.spans});
  const Expr picked = ir::gather(input.value, slices.picks, axis);
  if (is_sparse) picked.getDefiningOp()->setAttr(sparse_marker, call.builder().getUnitAttr());
  const Bounded y{ir::reshape(picked, slices.shape), slices.spans};
  return call.result(places.is_bounded() ? starting(y) : y);
}

Value index_add(const Operand& x, int64_t axis, const Operand& indices, const Operand& updates) {
  const Call call("index_add", x);
  axis = call.axis(x.type(), axis);
  if (x.type().dtype == boolean) call.reject("cannot add bools");
  Bounded input = indexed(call, x, axis), values = updates_for(call, x, updates);
  Bounded places = indices_in(call, indices, input.shape()[axis]);
  for (int64_t each = 0, rank = places.rank();
       values.rank() == input.rank() + rank - 1 && each < values.rank(); ++each)
    align(call, {{values, each},
                 each < axis          ? AxisOf{input, each}
                 : each < axis + rank ? AxisOf{places, each - axis}
                                      : AxisOf{input, each - rank + 1}});
  const Slices slices(call, input, axis, places);
  if (values.shape() != Extents(slices.shape))
    call.reject("the updates are {}, but the slices are {}", to_string(updates.type()),
                to_string(slices.shape));
  values = covered(values, slices.shape, joined(call, {values.spans, slices.spans}));
  return call.result(scattered(call, input, {slices.picks}, reshape(call, values, slices.picks.shape()), axis,
                               /*add=*/true));
}

Value one_hot(const Operand& indices, int64_t classes, DType dtype) {
  const Call call("one_hot", indices);
  Shape shape = indices.type().shape;
  shape.push_back(classes);
  call.expect_valid(shape);
  const int64_t last = std::ssize(shape) - 1;
  const Bounded places = indices_in(call, indices, classes);
  check_range(call, places, classes);
  const Expr column = broadcast(ir::reshape(places.value, with_extent(shape, last, 1)), shape);
  return call.result({ir::cast(equal(column, call.builder().iota(shape, last)), dtype), places.spans});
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
  const Bounded input = indexed(call, x, axis);
  const Expr first = window_start(call, input, axis, start, size);
  return call.result({ir::dynamic_slice(input.value, first, axis, size), input.besides(axis)});
}

Value dynamic_update(const Operand& x, int64_t axis, const Operand& start, const Operand& updates) {
  const Call call("dynamic_update", x);
  axis = call.axis(x.type(), axis);
  Bounded input = indexed(call, x, axis), window = updates_for(call, x, updates);
  for (int64_t other = 0; other < input.rank() && window.rank() == input.rank(); ++other)
    if (other != axis) align(call, {{input, other}, {window, other}});
  if (window.rank() != input.rank() ||
      window.shape() != Extents(with_extent(input.shape(), axis, window.shape()[axis])))
    call.reject("{} is not a window along axis {} of {}", to_string(updates.type()), axis,
                to_string(x.type()));
  window = compact(call, window, axis);
  window = sharing(call, window, axis, input.besides(axis));
  input = sharing(call, input, axis, window.besides(axis));
  Expr first = window_start(call, input, axis, start, window.each(axis));
  if (window.is_bounded(axis)) {
    // At its bound the window may reach past the end. It is then moved back, and keeps what its padding
    // covers.
    const int64_t extent = input.shape()[axis], size = std::min(window.shape()[axis], extent);
    const Shape shape = with_extent(window.shape(), axis, size);
    const Expr given = std::exchange(first, apply<MinOp>(first, first.like(extent - size)));
    const Expr place = positions(window, axis, size) -
                       broadcast(given - first, with_extent(Shape(shape.size(), 1), axis, size));
    const Expr is_new = broadcast(less_equal(place.like(0), place), shape) &
                        broadcast(jointly(place, spread(window, window.each(axis)), less), shape);
    const Expr moved = ir::gather(window.value, broadcast(place, shape), axis);
    window.value = ir::select(is_new, moved, ir::dynamic_slice(input.value, first, axis, size));
  }
  return call.result(starting({ir::dynamic_update(input.value, first, window.value, axis), input.spans}));
}

}  // namespace weft
