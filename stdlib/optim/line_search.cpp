#include "line_search.h"

#include "weft/control_flow.h"
#include "weft/ops.h"

namespace weft::optim {
namespace {

constexpr double sufficient_decrease = 1e-4, curvature = 0.9, least_change = 1e-9;

LinePoint choose(const Value& condition, const LinePoint& a, const LinePoint& b) {
  return {where(condition, a.step, b.step), where(condition, a.loss, b.loss),
          where(condition, a.slope, b.slope), where(condition, a.gradient, b.gradient)};
}

/// What both loops carry.
struct Search {
  LinePoint a, b;
  Value tries, is_done, flag;

  std::vector<Value> packed() const {
    return {a.step, a.loss, a.slope, a.gradient, b.step, b.loss, b.slope, b.gradient, tries, is_done, flag};
  }
  static Search from(const std::vector<Value>& v) {
    return {{v[0], v[1], v[2], v[3]}, {v[4], v[5], v[6], v[7]}, v[8], v[9], v[10]};
  }

  Search repeat(const auto& condition, const auto& body) const {
    return from(while_loop([&](const std::vector<Value>& v) { return condition(from(v)); },
                           [&](const std::vector<Value>& v) { return body(from(v)).packed(); }, packed()));
  }
};

/// The minimum within bounds of the cubic through two points, or the middle if it has none.
Value cubic_minimum(const LinePoint& a, const LinePoint& b, const Value& lowest, const Value& highest) {
  const Value bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step),
              discriminant = square(bend) - a.slope * b.slope;
  const Value root = where(a.step <= b.step, sqrt(discriminant), -sqrt(discriminant));
  const Value best = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return where(isnan(best), (lowest + highest) / 2, clip(best, lowest, highest));
}

/// A loss that is NaN counts as too high, so that the search backs away from it.
Value is_too_high(const Line& line, const LinePoint& point) {
  return !(point.loss <= line.origin.loss + sufficient_decrease * point.step * line.origin.slope);
}

Value is_flat(const Line& line, const LinePoint& point) {
  return abs(point.slope) <= -curvature * line.origin.slope;
}

/// Takes ever longer steps until the last, `b`, is good enough or a good one lies between it and `a`, the one
/// before. `flag` is whether to go on.
Search expand(const Line& line, const Value& first_step, const Value& budget) {
  const Search start{line.origin, line.origin, scalar(int64_t{-1}), scalar(false), scalar(true)};
  return start.repeat(
      [](const Search& s) { return s.flag; },
      [&](const Search& s) {
        const Value longer = cubic_minimum(s.a, s.b, s.b.step + 0.01 * (s.b.step - s.a.step), 10 * s.b.step);
        const LinePoint next = line.at(where(s.tries < 0, first_step, longer));
        const Value tries = s.tries + 1, may_judge = tries < budget,
                    has_risen = is_too_high(line, next) || (tries > 1 && next.loss >= s.b.loss);
        const Value is_done = may_judge && !has_risen && is_flat(line, next);
        return Search{choose(may_judge, s.b, line.origin), next, tries, is_done,
                      may_judge && !has_risen && !is_done && next.slope < 0};
      });
}

/// Narrows the interval between `a`, the lower point, and `b`. `flag` is whether the last step lay near an
/// end.
Search zoom(const Line& line, const Search& start, const Value& budget) {
  return start.repeat(
      [&](const Search& s) {
        return !s.is_done && s.tries < budget && abs(s.a.step - s.b.step) * line.reach >= least_change;
      },
      [&](const Search& s) {
        const Value left = minimum(s.a.step, s.b.step), right = maximum(s.a.step, s.b.step),
                    margin = 0.1 * (right - left);
        const Value guess = cubic_minimum(s.a, s.b, left, right), room = minimum(right - guess, guess - left);
        // A guess on an end, or the second in a row near one, moves inward.
        const Value is_near = room < margin, moves = is_near && (s.flag || room <= 0);
        const LinePoint next =
            line.at(where(moves, where(right - guess < guess - left, right - margin, left + margin), guess));
        const Value is_worse = is_too_high(line, next) || next.loss >= s.a.loss;
        const Value is_lower = !is_worse || next.loss < s.a.loss,
                    has_passed = next.slope * (s.b.step - s.a.step) >= 0;
        return Search{choose(is_lower, next, s.a),
                      choose(is_lower, choose(is_worse || has_passed, s.a, s.b), next), s.tries + 1,
                      !is_worse && is_flat(line, next), is_near && !moves};
      });
}

}  // namespace

LineResult strong_wolfe(const Line& line, const Value& first_step, const Value& budget) {
  const Search wide = expand(line, first_step, budget);
  const Value is_lower = wide.is_done || wide.b.loss < wide.a.loss;
  const Search narrow = zoom(line,
                             {choose(is_lower, wide.b, wide.a), choose(is_lower, wide.a, wide.b), wide.tries,
                              wide.is_done, scalar(false)},
                             budget);
  return {narrow.a, narrow.tries + 1};
}

}  // namespace weft::optim
