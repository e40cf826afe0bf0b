// Each step of a loop keeps the best box that is left in each group, and drops those that it covers. No table
// of all pairs is made, so memory grows only with the boxes.

#include "formulas/suppression.h"

#include "formulas/formula.h"
#include "weft/control_flow.h"

namespace weft {
namespace {

/// Boxes as [groups, 2, count]: their lower and their upper corners.
struct Boxes {
  Value low, high;

  Value area() const { return prod(high - low, 1); }
  Boxes at(const Value& positions) const {
    const Value places = expand(unsqueeze(positions, 1), {low.shape(0), 2, 1});
    return {gather(low, 2, places), gather(high, 2, places)};
  }
};

Value overlap(const Boxes& a, const Boxes& b) {
  const Value shared = prod(relu(minimum(a.high, b.high) - maximum(a.low, b.low)), 1);
  return where(shared > 0, shared / (a.area() + b.area() - shared), 0);
}

}  // namespace

Value detail::suppress(const Value& boxes, const Value& scores, const Value& is_candidate,
                       const Value& threshold, const Value& limit, int64_t bound) {
  const Value is_real = is_candidate && full_like(cast(scores, boolean), true);
  const int64_t groups = is_real.shape(0), count = is_real.shape(1);
  bound = std::min(bound, count);
  if (bound <= 0 || groups == 0) return zeros({0, 2}, i64);
  const Value order = argsort(padded(expand_as(scores, is_real)), 1, true);
  const Value all = padded(where(unsqueeze(is_real, 2), stop_gradient(widened(boxes)), 0));
  const Value corners = transpose(gather(all, 1, expand(unsqueeze(order, 2), {groups, count, 4})), 1, 2);
  const Value first = slice(corners, 1, 0, 2), second = slice(corners, 1, 2);
  const Boxes sorted{minimum(first, second), maximum(first, second)};

  // The step, the boxes that are left, and the positions that are kept.
  using State = std::tuple<Value, Value, Value>;
  const auto goes_on = [&](const State& state) {
    return any(std::get<1>(state)) && std::get<0>(state) < minimum(limit, bound);
  };
  const auto keep_best = [&](const State& state) {
    const auto& [step, is_left, kept] = state;
    const Value next = min(where(is_left, arange(count), count), 1, true), best = minimum(next, count - 1);
    return State{step + 1,
                 is_left && arange(count) != best && !(overlap(sorted, sorted.at(best)) > threshold),
                 dynamic_update(kept, 1, step, where(next < count, gather(order, 1, best), -1))};
  };
  const Value kept = std::get<2>(while_loop(
      goes_on, keep_best, State{scalar(0), gather(padded(is_real), 1, order), full({groups, bound}, -1)}));
  return masked_select(stack({expand(unsqueeze(arange(groups), 1), kept.shape()), kept}, 2), kept >= 0);
}

Value nms(const Operand& boxes, const Operand& scores, const Operand& iou_threshold,
          std::optional<int64_t> most) {
  const Scope scope("nms", boxes);
  const Shape shape = boxes.type().shape;
  if (shape.size() != 2 || shape[1] != 4 || scores.type().shape.size() != 1 ||
      iou_threshold.type().size() != 1 ||
      (scores.type().shape[0] != shape[0] && !is_bounded(boxes) && !is_bounded(scores)))
    scope.fail(
        fmt::format("expected boxes of [count, 4], a score for each and one threshold, found {}, {} and {}",
                    to_string(boxes.type()), to_string(scores.type()), to_string(iou_threshold.type())));
  if (most.value_or(0) < 0) scope.fail(fmt::format("most is {}, but cannot be negative", most.value_or(0)));
  const Value all = unsqueeze(boxes, 0), is_box = full_like(cast(select(all, 2, 0), boolean), true);
  const Value threshold = reshape(cast(iou_threshold, detail::widened(boxes).dtype()), {});
  return select(detail::suppress(all, unsqueeze(scores, 0), is_box, threshold, scalar(INT64_MAX),
                                 most.value_or(INT64_MAX)),
                1, 1);
}

}  // namespace weft
