#include "bounded/movement.h"

#include "call.h"

namespace weft::detail {

using namespace ir;

namespace {

// With more parts, each position's place is looked up in a table and not found by comparisons.
constexpr size_t max_compared_parts = 4;

Expr add(Expr a, Expr b) { return a + b; }

/// For each position of a concat of the parts' real elements, its place in the concat of their bounds.
Expr places_in(const Bounded& whole, llvm::ArrayRef<Bounded> parts, int64_t axis) {
  const int64_t extent = whole.shape()[axis];
  const Expr position = positions(whole, axis, extent);
  const auto is_ragged = [&](const Bounded& part) { return part.each(axis).differs_by_example(); };
  Expr start = position.builder().constant(i64, Shape(whole.rank(), 1), 0);
  if (parts.size() > max_compared_parts && llvm::none_of(parts, is_ragged)) {
    llvm::SmallVector<Expr> targets;
    for (const Bounded& part : parts) {
      const Expr own = positions(whole, axis, part.shape()[axis]), length = spread(whole, part.each(axis));
      targets.push_back(select(jointly(own, length, less), jointly(own, start, add), own.like(extent)));
      start = start + length;
    }
    return slice(scatter(pad(position.like(0), axis, 0, 1), ir::concat(targets, axis), position, axis, false),
                 axis, 0, extent);
  }
  Expr place = position;
  for (const Bounded& part : parts.drop_back()) {
    const Expr length = spread(whole, part.each(axis));
    start = jointly(start, length, add);
    const Expr is_before = jointly(position, start, less),
               gap = broadcast(part.shape()[axis] - length, is_before.shape());
    place = jointly(place, select(is_before, gap.like(0), gap), add);
  }
  return place;
}

}  // namespace

int64_t bound_for(const Call& call, Size& size) {
  const Bounded none{call.builder().constant(i64, {}, 0)};
  if (const std::optional<int64_t> number = size.constant(); number && *number >= 0) return *number;
  if (size.range().most >= INT32_MAX) {
    const int64_t most = bound_of(size);
    expect_at_most(call, none, size, most,
                   fmt::format("a size that depends on the data is past its bound of {}", most));
    size = lesser(size, most);
  }
  expect_at_most(call, none, 0, size, "a size is negative");
  size = greater(size, 0);
  return size.constant().value_or(std::max<int64_t>(static_cast<int64_t>(size.range().most), 2));
}

Bounded transpose(const Bounded& x, Extents permutation) {
  Spans spans = x.spans;
  for (Span& span : spans) span.axis = llvm::find(permutation, span.axis) - permutation.begin();
  sort_spans(spans);
  return {ir::transpose(x.value, permutation), spans};
}

Part slice_of(const Size& length, const std::optional<Size>& start, const std::optional<Size>& stop,
              int64_t step) {
  const Size low = step > 0 ? 0 : -1, high = length + low;
  const auto within = [&](Size position) {
    if (const auto number = position.constant()) position = std::clamp(*number, -max_elements, max_elements);
    // It is 1 for a negative position, and else 0.
    const Size is_from_end = 0 - clamped(position, -1, 0);
    return clamped(position + length * is_from_end, low, high);
  };
  const Size first = start      ? within(*start)
                     : step > 0 ? low
                                : high,
             end = stop       ? within(*stop)
                   : step > 0 ? high
                              : low;
  Size distance = greater(step > 0 ? end - first : first - end, 0);
  // Counted from the end or from its start, it is seen to be no longer than what was asked for.
  if (step > 0 && start && is_at_most(*start, -1) && is_at_most(-max_elements, *start) && !stop)
    distance = lesser(length, 0 - *start);
  if (step > 0 && start && stop && !start->constant() && (*stop - *start).constant().value_or(0) > 0)
    distance = lesser(distance, *stop - *start);
  const Size count = (distance + (std::abs(step) - 1)) / std::abs(step);
  // A start past the end has no element, so one that is a constant can stay one.
  const std::optional<int64_t> fixed = start ? start->constant() : std::nullopt;
  return {step > 0 && fixed && *fixed >= 0 ? std::min(*fixed, max_elements) : first, count};
}

Bounded part_of(const Call& call, Bounded x, int64_t axis, llvm::function_ref<Part(const Size&)> choose,
                int64_t step, std::optional<Scalar> filler) {
  x = compact(call, x, axis);
  const int64_t extent = x.shape()[axis];
  Part all = choose(x.length(axis));
  if (all.start == 0 && all.count == x.length(axis) && step == 1) return x;
  const Part each = choose(x.each(axis));
  const bool is_even = each.count == all.count;
  const std::optional<int64_t> start = each.start.constant();

  int64_t bound = 0;
  if (const auto at_bound = choose(extent).count.constant(); filler && at_bound && *at_bound >= 0) {
    bound = *at_bound;
    expect_at_most(call, x, 0, each.count, "it cuts more than the axis has");
  } else if (filler) {
    bound = bound_for(call, all.count);
  } else {
    const int64_t room = step > 0 ? std::max<int64_t>(extent - start.value_or(0), 0) : extent;
    bound = static_cast<int64_t>(
        std::min<double>(all.count.range().most, llvm::divideCeil(room, std::abs(step))));
    if (const auto at_bound = choose(extent).count.constant(); at_bound && is_at_most(all.count, *at_bound))
      bound = std::min(bound, *at_bound);
  }
  // Whether data leave one element or none is not for a check to decide.
  if (bound == 1 && !all.count.formula()) bound = 2;
  call.expect_valid(with_extent(x.shape(), axis, bound));

  Expr y = filler ? masked(x, x.on(axis), *filler) : x.value;
  if (bound == 0 || extent == 0) {
    y = x.builder().constant(y.dtype(), with_extent(y.shape(), axis, bound), filler.value_or(0));
  } else if (start && (step == 1 || (step > 0 && !filler))) {
    const int64_t before = std::clamp<int64_t>(-*start, 0, bound),
                  first = std::clamp<int64_t>(*start, 0, extent),
                  taken = std::min<int64_t>(llvm::divideCeil(extent - first, step), bound - before);
    y = pad(slice(y, axis, first, taken, step), axis, before, bound - before - taken, filler.value_or(0));
  } else {
    const Expr place = jointly(positions(x, axis, bound) * step, spread(x, each.start), add);
    const Shape shape = with_extent(y.shape(), axis, bound);
    y = gather(y, broadcast(place, shape), axis);
    if (filler)
      y = select(broadcast(less_equal(place.like(0), place) & less(place, place.like(extent)), shape), y,
                 y.like(*filler));
  }
  return starting(with_span(call, {y, x.spans}, axis, bound, all.count, is_even ? all.count : each.count));
}

Bounded concat(const Call& call, llvm::MutableArrayRef<Bounded> parts, int64_t axis) {
  for (int64_t other = 0; other < parts[0].rank(); ++other)
    if (other != axis)
      align(call, llvm::map_to_vector(parts, [&](Bounded& part) { return AxisOf{part, other}; }));
  for (Bounded& part : parts) {
    part = compact(call, part, axis);
    if (part.shape() != Extents(with_extent(parts[0].shape(), axis, part.shape()[axis])))
      call.reject("cannot join {} with {} along axis {}", to_string(type_of(parts[0].value)),
                  to_string(type_of(part.value)), axis);
  }
  const Spans others =
      joined(call, llvm::map_to_vector(parts, [&](const Bounded& part) { return part.besides(axis); }));
  expect_batch(call, others);
  llvm::SmallVector<Expr> values;
  Size length, each;
  for (const Bounded& part : parts) {
    values.push_back(covered({part.value, part.besides(axis)}, part.shape(), others).value);
    length = length + part.length(axis);
    each = each + part.each(axis);
  }
  Bounded whole{ir::concat(values, axis), others};
  const auto has_padding = [&](const Bounded& part) { return part.is_bounded(axis); };
  if (llvm::none_of(parts, has_padding)) return whole;
  if (llvm::any_of(parts.drop_back(), has_padding))
    whole.value = gather(whole.value, broadcast(places_in(whole, parts, axis), whole.shape()), axis);
  // So that the sizes which follow stay short.
  if (length.terms().size() > max_compared_parts && !length.formula() && each == length)
    each = length = call.trace().sizes().declare(build(whole.builder(), length), 0, length.range());
  return starting(with_span(call, whole, axis, whole.shape()[axis], length, each));
}

}  // namespace weft::detail
