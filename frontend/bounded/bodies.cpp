#include "bounded/bodies.h"

#include "bounded/movement.h"
#include "call.h"

namespace weft::detail {

using namespace ir;

namespace {

constexpr std::string_view uneven =
    "a length for each example must be the same on every path, and be made outside";

bool is_made_in(const Spans& spans, mlir::Block* block) {
  return llvm::any_of(spans, [&](const Span& span) {
    return ir::is_made_in(span.length, block) || ir::is_made_in(span.each.value_or(0), block);
  });
}

/// Whether a value can be given these spans without a change to its own.
bool can_take(const Spans& own, const Spans& wanted) {
  return llvm::all_of(own, [&](const Span& span) {
    return llvm::any_of(wanted, [&](const Span& other) {
      return other.has_place_of(span) && (span.length == span.extent || span.length == other.length) &&
             (!span.each || span.each == other.each) && (!span.is_batch || other.is_batch);
    });
  });
}

/// The spans of one axis, if all of these can take them.
std::optional<Spans> merged(const Call& call, llvm::ArrayRef<Spans> all) {
  const Spans spans = joined(call, all);
  for (size_t i = 1; i < spans.size(); ++i)
    if (spans[i].inner * spans[i].extent > spans[i - 1].inner) return std::nullopt;
  return llvm::all_of(all, [&](const Spans& own) { return can_take(own, spans); }) ? std::optional(spans)
                                                                                   : std::nullopt;
}

/// `x` with its real elements first along an axis of this extent, and their number.
Size open_up(const Call& call, Bounded& x, int64_t axis, int64_t extent) {
  x = compact(call, x, axis);
  const Size length = x.length(axis);
  if (x.each(axis) != length) call.fail(uneven);
  expect_at_most(call, x, length, extent,
                 fmt::format("the state grows past its bound of {} along axis {}", extent, axis));
  x = {reframe(x.value, axis, 0, extent), x.besides(axis)};
  expect_batch(call, x.spans);
  return length;
}

Value with_lengths(const Call& call, const Value& value, Spans spans) {
  if (spans.empty()) return value;
  sort_spans(spans);
  return call.result(starting({call.builder()(call.trace().unwrap(call, value)), spans}));
}

/// A batch without the examples that are absent in one step.
Spans without_absence(Spans spans, mlir::Block* block) {
  for (Span& span : spans)
    if (span.is_batch && span.each && ir::is_made_in(*span.each, block)) span.each.reset();
  return spans;
}

}  // namespace

BodyResults::BodyResults(const Call& call, llvm::ArrayRef<Body*> bodies, SizeRule rule) {
  const size_t count = bodies[0]->results.size();
  spans_.resize(count);
  if (bodies.back()->results.size() != count) return;
  Builder& b = call.builder();
  const auto each_body = [&](llvm::function_ref<void(size_t)> action) {
    for (auto [side, body] : llvm::enumerate(bodies)) {
      b.setInsertionPointToEnd(&body->region->front());
      action(side);
    }
  };
  std::vector<std::vector<Size>> lengths;
  for (size_t result = 0; result < count; ++result) {
    std::vector<Bounded> sides;
    for (const Body* body : bodies) sides.push_back({b(body->results[result]), body->spans[result]});
    if (sides[0].rank() != sides.back().rank()) continue;
    for (int64_t axis = 0; axis < sides[0].rank(); ++axis) {
      const auto all = llvm::map_to_vector(sides, [&](const Bounded& x) { return x.on(axis); });
      const int64_t first = sides[0].shape()[axis], second = sides.back().shape()[axis];
      const bool is_fixed = llvm::none_of(sides, [&](const Bounded& x) { return x.is_bounded(axis); });
      const bool is_inside = llvm::any_of(llvm::zip(all, bodies), [](const auto& each) {
        return is_made_in(std::get<0>(each), &std::get<1>(each)->region->front());
      });
      const bool is_alike = rule == SizeRule::adapts || sides[0].length(axis) == sides.back().length(axis);
      if (const std::optional<Spans> common =
              first == second && !is_inside && is_alike ? merged(call, all) : std::nullopt) {
        llvm::append_range(spans_[result], *common);
      } else if (!is_fixed || rule == SizeRule::exact) {
        std::vector<Size> own;
        each_body([&](size_t side) {
          own.push_back(open_up(call, sides[side], axis, std::max<int64_t>({first, second, 2})));
        });
        if (!is_inside && own[0] == own.back()) {
          spans_[result].push_back({axis, 1, sides[0].shape()[axis], own[0]});
          continue;
        }
        open_.push_back({result, static_cast<size_t>(llvm::find(lengths, own) - lengths.begin()), axis});
        if (open_.back().length == lengths.size()) lengths.push_back(own);
      }
    }
    if (sides[0].shape() != sides.back().shape()) continue;
    each_body([&](size_t side) {
      bodies[side]->results[result] = covered(sides[side], sides[side].shape(), spans_[result]).value;
    });
  }
  for (const std::vector<Size>& own : lengths) {
    each_body([&](size_t side) { bodies[side]->results.push_back(build(b, own[side])); });
    const Range first = own[0].range(), second = own.back().range();
    ranges_.push_back(
        {std::max(std::min(first.least, second.least), 0.0), std::max(first.most, second.most)});
  }
}

std::vector<Value> BodyResults::take(const Call& call, const std::vector<Value>& results) const {
  std::vector<Size> lengths;
  for (auto [length, range] : llvm::zip(llvm::drop_begin(results, spans_.size()), ranges_))
    lengths.push_back(call.trace().sizes().declare(call(length), 0, range));
  std::vector<Spans> spans = spans_;
  for (const auto& [result, length, axis] : open_)
    spans[result].push_back({axis, 1, results[result].shape()[axis], lengths[length]});
  std::vector<Value> values;
  for (auto [result, own] : llvm::zip(results, spans)) values.push_back(with_lengths(call, result, own));
  return values;
}

LoopState::LoopState(const Call& call, const std::vector<Value>& initial, SizeRule rule)
    : call_(call), rule_(rule) {
  for (const Value& value : initial) {
    initial_.push_back(call.bounded(value));
    slots_.push_back({value.shape(), initial_.back().spans});
  }
}

ir::Values LoopState::fitted(llvm::ArrayRef<Bounded> values) const {
  ir::Values all, lengths;
  Builder& b = call_.builder();
  for (auto [position, given] : llvm::enumerate(values)) {
    Bounded x = given;
    if (position < slots_.size() && x.rank() == std::ssize(slots_[position].shape)) {
      const Slot& slot = slots_[position];
      for (const int64_t axis : llvm::make_first_range(slot.growing))
        lengths.push_back(build(b, open_up(call_, x, axis, slot.shape[axis])));
      if (x.shape() == Extents(slot.shape)) x = covered(x, slot.shape, slot.spans);
    }
    all.push_back(x.value);
  }
  all.append(lengths);
  return all;
}

ir::Values LoopState::initial() const { return fitted(initial_); }

std::vector<Value> LoopState::take(llvm::ArrayRef<Value> all) const {
  std::vector<Value> values;
  size_t next = slots_.size();
  for (auto [slot, value] : llvm::zip(slots_, all)) {
    Spans spans = slot.spans;
    for (const int64_t axis : llvm::make_first_range(slot.growing))
      spans.push_back(
          {axis, 1, slot.shape[axis],
           call_.trace().sizes().declare(call_(all[next++]), 0, {0, static_cast<double>(slot.shape[axis])})});
    values.push_back(with_lengths(call_, value, spans));
  }
  return values;
}

bool LoopState::widen(Slot& slot, const Bounded& next, int64_t axis) const {
  mlir::Block* block = call_.builder().getBlock();
  const Spans theirs = without_absence(next.on(axis), block);
  const auto is_on_axis = [&](const Span& span) { return span.axis == axis; };
  int64_t& extent = slot.shape[axis];
  const int64_t needed =
      static_cast<int64_t>(std::min<double>(next.shape()[axis], next.length(axis).range().most));
  if (const auto growing = slot.growing.find(axis); growing != slot.growing.end()) {
    if (rule_ == SizeRule::adapts || needed <= extent || std::exchange(growing->second, true)) return false;
    // Each step may add to it, so only the user knows a bound.
    extent = std::max(extent, bound_of(INT64_MAX));
    return true;
  }
  Spans own;
  llvm::copy_if(slot.spans, std::back_inserter(own), is_on_axis);
  const bool is_fixed = llvm::none_of(llvm::concat<const Span>(own, theirs), std::mem_fn(&Span::is_bounded));
  if (next.shape()[axis] == extent && !is_made_in(theirs, block) &&
      (rule_ == SizeRule::adapts || is_fixed || own == theirs)) {
    if (const std::optional<Spans> common = merged(call_, {own, theirs})) {
      std::erase_if(slot.spans, is_on_axis);
      llvm::append_range(slot.spans, *common);
      sort_spans(slot.spans);
      return *common != own;
    }
  }
  if (is_fixed && rule_ == SizeRule::adapts) return false;
  std::erase_if(slot.spans, is_on_axis);
  slot.growing[axis] = false;
  extent = std::max<int64_t>({extent, rule_ == SizeRule::exact ? needed : 0, 2});
  return true;
}

bool LoopState::widen(const std::vector<Value>& next) {
  bool has_changed = false;
  for (auto [slot, value] : llvm::zip(slots_, next)) {
    const Bounded x = call_.bounded(value);
    for (int64_t axis = 0; axis < x.rank() && x.rank() == std::ssize(slot.shape); ++axis)
      has_changed |= widen(slot, x, axis);
  }
  return has_changed;
}

std::vector<Value> LoopState::yield(const std::vector<Value>& next, const std::vector<Value>& current) const {
  std::vector<Bounded> values;
  for (auto [position, value] : llvm::enumerate(next)) {
    Bounded& x = values.emplace_back(call_.bounded(value));
    const Spans present = without_absence(x.spans, call_.builder().getBlock());
    if (present == x.spans || position >= current.size() || current[position].type() != value.type())
      continue;
    x = {select(broadcast(is_real(x, {*x.batch()}), x.shape()), x.value,
                call_.bounded(current[position]).value),
         present};
  }
  std::vector<Value> yielded;
  for (const mlir::Value each : fitted(values))
    yielded.push_back(call_.trace().wrap(each, call_.trace().spans_of(each)));
  return yielded;
}

Expr laid_out_as(const Call& call, Bounded x, const Bounded& model) {
  if (x.rank() != model.rank() || (x.spans.empty() && model.spans.empty())) return x.value;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Bounded other = model;
    align(call, {{x, axis}, {other, axis}});
    if (other.value != model.value && compact(call, model, axis).value != model.value)
      call.reject("the padding of {} lies differently along axis {}", to_string(type_of(x.value)), axis);
    if (x.is_bounded(axis) && x.shape()[axis] != model.shape()[axis])
      x = with_span(call, x, axis, model.shape()[axis], x.length(axis), x.each(axis));
  }
  Spans extra = x.spans;
  std::erase_if(extra, [&](const Span& span) { return llvm::is_contained(model.spans, span); });
  return masked(x, extra, 0);
}

}  // namespace weft::detail
