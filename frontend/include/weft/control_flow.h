#pragma once

// Loops and branches that run inside the graph. A body is traced once, whatever the number of steps. It may
// use values from outside, and read and assign variables. State is a `Value`, a `std::vector` of them or a
// tuple.

#include <functional>
#include <optional>
#include <utility>

#include "weft/structure.h"

namespace weft {

/// How far and which way `scan` goes.
struct ScanOptions {
  /// The number of steps. It is needed only without a sequence.
  std::optional<int64_t> length;
  /// Whether to go from the last position to the first. Outputs stay at the position of their inputs.
  bool reverse = false;
};

namespace detail {
using ScanBody = std::function<std::pair<Values, Values>(const Values& carry, const Values& slices)>;
std::pair<Values, Values> scan(const ScanBody& body, const Values& carry, const Values& sequences,
                               const ScanOptions& options, Location where);
Values while_loop(const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& body, const Values& state, Location where);
Values cond(const Operand& condition, const std::function<Values()>& if_true,
            const std::function<Values()>& if_false);
}  // namespace detail

/// Calls `body(carry, x)` for each position `x` of the first axis of `sequences`. The body returns a pair of
/// the next carry and an output; the result is the last carry and the stacked outputs. An empty `std::tuple`
/// stands for no sequence or no output. It can be differentiated.
///
///     auto [last, states] = scan([&](Value h, Value x) {
///       Value next = tanh(matmul(h, w) + x);
///       return std::pair{next, next};
///     }, h0, xs);
template <class Body, class Carry, class Sequences>
auto scan(Body body, const Carry& initial, const Sequences& sequences, const ScanOptions& options = {},
          Location where = Location::current()) {
  using namespace detail;
  const auto step = [&](const Values& carry, const Values& slices) {
    return body(unflatten<Carry>(carry), unflatten<Sequences>(slices));
  };
  using Output = std::remove_cvref_t<std::tuple_element_t<1, Result<decltype(step), Values, Values>>>;
  auto [last, stacked] = detail::scan(
      [&](const Values& carry, const Values& slices) {
        const auto [next, output] = step(carry, slices);
        return std::pair{flatten(next), flatten(output)};
      },
      flatten(initial), flatten(sequences), options, where);
  return std::pair{unflatten<Carry>(std::move(last)), unflatten<Output>(std::move(stacked))};
}

/// Replaces the state by `body(state)` for as long as `condition(state)`, a bool of one element, is true. It
/// cannot be differentiated; `scan` can.
template <class Condition, class Body, class State>
auto while_loop(Condition condition, Body body, const State& initial, Location where = Location::current()) {
  using namespace detail;
  return unflatten<State>(
      detail::while_loop([&](const Values& state) -> Value { return condition(unflatten<State>(state)); },
                         [&](const Values& state) { return call_flat(body, unflatten<State>(state)); },
                         flatten(initial), where));
}

/// Runs one of two functions without arguments, by a bool of one element. They return the same types, or
/// nothing. It can be differentiated.
template <class IfTrue, class IfFalse>
auto cond(const Operand& condition, IfTrue if_true, IfFalse if_false) {
  using namespace detail;
  return unflatten<Result<IfTrue&>>(
      detail::cond(condition, [&] { return call_flat(if_true); }, [&] { return call_flat(if_false); }));
}

}  // namespace weft
