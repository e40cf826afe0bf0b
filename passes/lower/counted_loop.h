#pragma once

#include "weft/ir/builder.h"

namespace weft::passes {

/// Makes a `while` of so many trips, at least one, and returns its last state. `body` gets the number of the
/// trip and the state, and gives the next state.
inline mlir::ValueRange counted_loop(
    ir::Builder& b, int64_t trips, const ir::Values& first,
    llvm::function_ref<ir::Values(ir::Expr trip, mlir::ValueRange state)> body) {
  ir::Values state{b.constant(boolean, {}, true), b.constant(i64, {}, 0)};
  state.append(first);
  auto loop = b.add<ir::WhileOp>(mlir::ValueRange(state).getTypes(), state);
  loop.setTrips(trips);
  b.fill(loop.getBody(), loop.getResultTypes(), [&](mlir::ValueRange current) {
    const ir::Expr trip = b(current[1]), next_trip = trip + 1;
    ir::Values next{less(next_trip, trip.like(trips)), next_trip};
    next.append(body(trip, current.drop_front(2)));
    return next;
  });
  return loop.getResults().drop_front(2);
}

}  // namespace weft::passes
