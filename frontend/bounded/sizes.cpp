#include "bounded/sizes.h"

#include "bounded/movement.h"
#include "call.h"

namespace weft::detail {

using namespace ir;

namespace {

// More elements are not a shape.
constexpr int64_t max_sizes = 4096;

/// Within the scope of an op, whose name and place its errors have.
struct Step : Call {
  Step() : Call("size", Location::current()) {}

  Bounded nothing() const { return {builder().constant(i64, {}, 0)}; }
};

}  // namespace

std::optional<int64_t>& MaxSize::current() {
  thread_local std::optional<int64_t> size;
  return size;
}

Size length_of(const Value& x, int64_t axis) {
  const Step call;
  return call.bounded(x).length(call.axis(x.type(), axis));
}

Dims lengths_of(const Value& x) {
  const Bounded own = Step().bounded(x);
  Dims sizes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) sizes.push_back(own.length(axis));
  return sizes;
}

bool is_ragged(const Value& x, int64_t axis) {
  const Step call;
  return llvm::any_of(call.bounded(x).on(call.axis(x.type(), axis)),
                      [](const Span& span) { return span.each && !span.is_batch; });
}

Size common_length(const Value& x, int64_t axis) {
  const Step call;
  axis = call.axis(x.type(), axis);
  const Bounded own = call.bounded(x);
  if (own.each(axis) != own.length(axis))
    call.reject("it cannot follow a length for each example along axis {}; call padded first", axis);
  return own.length(axis);
}

std::optional<Shape> fixed_shape(const Dims& sizes) {
  Shape shape;
  for (const Size& size : sizes) {
    const std::optional<int64_t> number = size.constant();
    if (!number) return std::nullopt;
    shape.push_back(*number);
  }
  return shape;
}

Dims sizes_in(const Value& integers) {
  const Step call;
  if (!is_integer(integers.dtype()) || integers.size() > max_sizes)
    call.reject("expected a few integers, found {}", to_string(integers.type()));
  const Value all = at_longest(integers, "the number of sizes must not vary");
  const Expr value = call(all);
  Dims sizes;
  for (int64_t i = 0; i < all.size(); ++i) sizes.push_back(call.trace().sizes().size_at(value, i));
  return sizes;
}

std::optional<Tensor> constant_in(const Value& x) {
  const Step call;
  const Bounded own = call.bounded(x);
  if (own.is_bounded()) return std::nullopt;
  Tensor elements(x.dtype(), x.shape());
  for (int64_t i = 0; i < x.size(); ++i) {
    const std::optional<Scalar> number = call.trace().sizes().constant_at(own.value, i);
    if (!number) return std::nullopt;
    elements.set(i, *number);
  }
  return elements;
}

Value value_of(const Size& size) {
  const Step call;
  call.trace().note_use_of(size);
  return call.result(build(call.builder(), size));
}

Size count_in(const Value& count, int64_t most) {
  const Step call;
  return call.trace().sizes().declare(call(count), 0, {0, static_cast<double>(most)});
}

int64_t bound_of(const Size& size) {
  if (size.range().most < INT32_MAX) return static_cast<int64_t>(std::max(size.range().most, 0.0));
  if (const std::optional<int64_t> most = MaxSize::current()) return *most;
  try {
    Step().fail("the size of its result depends on data, and has no bound");
  } catch (const Error& error) {
    throw NoBound(error.what());
  }
}

void expect_at_most(const Size& a, const Size& b, std::string_view message) {
  const Step call;
  expect_at_most(call, call.nothing(), a, b, message);
}

Value reshape_to(const Value& x, Dims sizes) {
  const Step call;
  return call.result(reshape_to(call, call.bounded(x), std::move(sizes)));
}

Value expand_to(const Value& x, const Dims& sizes) {
  const Step call;
  Bounded y = call.bounded(x);
  const int64_t rank = std::max(y.rank(), std::ssize(sizes));
  Shape shape(rank - y.rank(), 1);
  llvm::append_range(shape, y.shape());
  y = {ir::reshape(y.value, shape), shifted(y.spans, 0, rank - y.rank())};
  Spans added;
  for (int64_t axis = rank - std::ssize(sizes); Size size : sizes) {
    if (shape[axis] == 1) {
      shape[axis] = bound_for(call, size);
      if (size != shape[axis]) added.push_back({axis, 1, shape[axis], size});
    } else {
      expect_equal(
          call, y, (size - 1) * (size - y.length(axis)), 0,
          fmt::format("cannot broadcast axis {} of {} to its new size", axis, to_string(type_of(y.value))));
    }
    ++axis;
  }
  call.expect_valid(shape);
  y = {broadcast(y.value, shape), joined(call, {y.spans, added})};
  return call.result(added.empty() ? y : starting(y));
}

Value count_up_to(const Size& count) {
  const Step call;
  Size length = count;
  const int64_t bound = bound_for(call, length);
  call.expect_valid(bound);
  return call.result(starting(with_span(call, {call.builder().iota(bound, 0)}, 0, bound, length, length)));
}

Value part_of(const Value& x, int64_t axis, const std::function<Part(const Size&)>& choose, int64_t step,
              std::optional<Scalar> filler) {
  const Step call;
  return call.result(part_of(call, call.bounded(x), call.axis(x.type(), axis), choose, step, filler));
}

Value first_of(const Value& x, int64_t axis, const Size& count) {
  return part_of(x, axis, [&](const Size&) { return Part{0, count}; });
}

Value with_equal_length(const Value& x, int64_t axis, const Size& length, std::string_view message) {
  const Step call;
  axis = call.axis(x.type(), axis);
  const Bounded own = call.bounded(x);
  if (own.length(axis) == length && own.each(axis) == length) return x;
  const Bounded y = compact(call, own, axis);
  expect_equal(call, y, y.each(axis), length, message);
  return call.result(starting(with_span(call, y, axis, y.shape()[axis], length, length)));
}

Value at_longest(Value x, std::string_view message) {
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    x = with_equal_length(
        x, axis, static_cast<int64_t>(std::min<double>(x.shape(axis), length_of(x, axis).range().most)),
        message);
  return x;
}

Value positions_along(const Value& x, int64_t axis) {
  const Step call;
  axis = call.axis(x.type(), axis);
  const Bounded own = compact(call, call.bounded(x), axis);
  Bounded y{positions(own, axis, x.shape(axis)), own.on(axis)};
  if (const Span* batch = own.batch();
      batch != nullptr && batch->axis != axis && own.each(axis).differs_by_example()) {
    y.value = broadcast(y.value, with_extent(y.shape(), batch->axis, x.shape(batch->axis)));
    y.spans = own.on({axis, batch->axis});
  }
  return call.result(starting(y));
}

}  // namespace weft::detail
