#include "bounded/movement.h"
#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::Bounded;
using detail::Call;
using detail::check_real;
using detail::Dims;
using detail::length_of;
using detail::Size;
using detail::Span;
using detail::Spans;
using detail::starting;
using detail::value_of;
using namespace ir;

namespace {

Size size_in(const Call& call, const Operand& count) {
  if (!is_integer(count.type().dtype) || count.type().size() != 1)
    call.reject("a size must be one integer, but is {}", to_string(count.type()));
  return call.trace().sizes().size_at(call(count));
}

/// Lengths for each example, with the spans that those have along the batch.
Bounded by_example(const Bounded& x, Expr lengths) {
  const Span* batch = x.batch();
  if (batch == nullptr || lengths.shape()[batch->axis] == 1) return {lengths};
  return {lengths, {*batch}};
}

}  // namespace

bool is_bounded(const Operand& x, const Axes& axes) {
  if (!x.is_traced() || x.variable() != nullptr) return false;
  const Call call("is_bounded", x);
  const Bounded own = call.bounded(x);
  return llvm::any_of(axes.resolve(call, x.type()), [&](int64_t axis) { return own.is_bounded(axis); });
}

Value length(const Operand& x, int64_t axis) {
  const Scope scope("length", x);
  if (weft::detail::is_ragged(x.value(), axis))
    scope.fail(fmt::format("each example has its own along axis {}; use lengths or count_along", axis));
  return value_of(length_of(x.value(), axis));
}

Value lengths(const Operand& x, int64_t axis) {
  const Call call("lengths", x);
  axis = call.axis(x.type(), axis);
  const Bounded own = compact(call, call.bounded(x), axis);
  call.trace().note_use_of(own.each(axis));
  return call.result(by_example(own, spread(own, own.each(axis))));
}

Value count_along(const Operand& x, const Axes& axes, bool keepdim) {
  const Call call("count_along", x);
  const Shape reduced = axes.resolve(call, x.type());
  const Bounded own = call.bounded(x);
  const Span* batch = own.batch();
  Size count = reduced_size(own.shape(), reduced);
  if (batch != nullptr && llvm::is_contained(reduced, batch->axis) &&
      llvm::any_of(own.spans, std::mem_fn(&Span::is_ragged))) {
    // Which examples count may then differ from position to position.
    Shape shape(own.rank(), 1);
    Spans spans;
    for (const Span& span : own.spans)
      if (span.each || span.is_batch || llvm::is_contained(reduced, span.axis))
        shape[span.axis] = own.shape()[span.axis];
    llvm::copy_if(own.spans, std::back_inserter(spans),
                  [&](const Span& span) { return shape[span.axis] > 1; });
    const int64_t repeats = reduced_size(own.shape(), reduced) / reduced_size(shape, reduced);
    return sum(call.result(Bounded{call.builder().constant(i64, shape, repeats), spans}), reduced, keepdim);
  }
  for (const Span& span : own.on(reduced)) count = count / span.extent * span.each.value_or(span.length);
  call.trace().note_use_of(count);
  const Value counts = call.result(by_example(own, spread(own, count)));
  return keepdim ? counts : squeeze(counts, reduced);
}

Value with_length(const Operand& x, int64_t axis, const Operand& count) {
  const Call call("with_length", x);
  axis = call.axis(x.type(), axis);
  const Bounded own = compact(call, call.bounded(x), axis);
  const Size given = size_in(call, count), length = clamped(given, 0, own.length(axis));
  expect_equal(call, own, given, length, "the count is negative, or larger than the axis");
  const Size each = lesser(own.each(axis), length);
  const int64_t extent = own.shape()[axis];
  return call.result(starting(with_span(call, own, axis, extent == 1 ? 2 : extent, length, each)));
}

Value with_lengths(const Operand& x, int64_t axis, const Operand& counts, int64_t examples_axis) {
  const Call call("with_lengths", x);
  axis = call.axis(x.type(), axis);
  examples_axis = call.axis(x.type(), examples_axis);
  if (!is_integer(counts.type().dtype) || counts.type().shape.size() != 1 || axis == examples_axis)
    call.reject("expected a vector of integers and two axes of {}, found {} and the axes {} and {}",
                to_string(x.type()), to_string(counts.type()), axis, examples_axis);
  Bounded own = compact(call, compact(call, call.bounded(x), axis), examples_axis);
  Bounded given = compact(call, call.bounded(counts, i64), 0);
  align(call, {{own, examples_axis}, {given, 0}});
  const int64_t examples = own.shape()[examples_axis], extent = own.shape()[axis];
  if (given.shape()[0] != examples)
    call.reject("there are {} lengths for {} examples", given.shape()[0], examples);
  if (examples == 0) return call.result(own);

  Span batch{examples_axis, 1, examples,
             own.is_bounded(examples_axis) ? own.length(examples_axis) : given.length(0)};
  batch.is_batch = true;
  given.spans = {{0, 1, examples, batch.length}};
  if (examples == 1) given.spans.clear();
  const Expr all = broadcast(build(call.builder(), own.each(axis)), examples);
  check_real({less_equal(all.like(0), given.value) & less_equal(given.value, all), given.spans},
             call.label("a length is negative, or larger than the axis"));
  const Size each = call.trace().lengths_from(call.bounded(counts).value, own.each(axis), [&] {
    const Expr fitting = apply<MaxOp>(apply<MinOp>(masked(given, given.spans, 0), all), all.like(0));
    return call.trace().sizes().declare(fitting, examples > 1 ? Size::each_example : 0,
                                        {0, static_cast<double>(extent)});
  });
  if (examples > 1) own = covered(own, own.shape(), joined(call, {own.spans, {batch}}));
  return call.result(starting(with_span(call, own, axis, extent, own.length(axis), each)));
}

Value padded(const Operand& x, Scalar value) {
  const Call call("padded", x);
  Bounded own = compact_examples(call, call.bounded(x));
  own.value = masked(own, own.spans, value);
  for (Span& span : own.spans) span = {span.axis, span.inner, span.extent, span.length};
  for (int64_t axis = 0; axis < own.rank(); ++axis) {
    const Bounded moved = compact(call, own, axis);
    own = {moved.value == own.value ? own.value : masked(moved, moved.spans, value), moved.spans};
  }
  return call.result(own.value);
}

Value full_like(const Operand& model, Scalar value) {
  const Scope scope("full", model);
  const TensorType type = model.type();
  const Value result = full(type.shape, value, type.dtype, model.location());
  return is_bounded(model) ? expand_as(result, model) : result;
}

Value expand_as(const Operand& x, const Operand& model) {
  const Call call("expand_as", x);
  if (!is_bounded(model)) return expand(x, model.type().shape);
  Bounded both[] = {call.bounded(x), call.bounded(model)};
  align_for_broadcast(call, both);
  const Extents shape = both[1].shape();
  if (x.type().shape.size() > model.type().shape.size() ||
      Call::broadcast_shapes(both[0].shape(), shape) != shape.vec())
    call.reject("cannot broadcast {} to {}", to_string(x.type()), to_string(model.type().shape));
  return call.result(
      starting({broadcast(both[0].value, shape), joined(call, {both[0].spans, both[1].spans})}));
}

Value dynamic_reshape(const Operand& x, const Operands& sizes) {
  const Call call("dynamic_reshape", x);
  Dims dims;
  for (const Operand& size : sizes) dims.push_back(size_in(call, size));
  return call.result(reshape_to(call, call.bounded(x), dims));
}

}  // namespace weft
