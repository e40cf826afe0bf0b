#pragma once

// Ops across the ranks of a job. Every rank runs the same ones, on the same types, in the same order; in a
// process that is alone they return their operand. A gradient through them is that of the sum of all ranks'
// outputs.
//
//     Value right = all_reduce(sum(argmax(model(x), 1) == labels));

#include <optional>
#include <vector>

#include "weft/communicator.h"
#include "weft/value.h"

namespace weft {

/// Combines each element over the ranks. Bools are counted by `sum` and `prod`, as i64.
Value all_reduce(const Operand& x, Combine combine = Combine::sum);
/// The same for several values. Those of one element type travel in one message.
std::vector<Value> all_reduce(const Operands& values, Combine combine = Combine::sum);
/// The mean of each element over the ranks.
Value all_mean(const Operand& x);

/// `total / count`, for a loss that is a mean over something other than the examples, such as the tokens that
/// are not padding. Under `data_parallel` its gradient is that of the mean over those of all ranks.
Value batch_mean(const Operand& total, const Operand& count);

/// The `x` of all ranks, stacked along a new first axis. Since shapes are static, the graph then serves only
/// jobs of so many `ranks`, by default those of `Communicator::world()`.
Value all_gather(const Operand& x, std::optional<int64_t> ranks = {});

/// The `x` of the rank `root`.
Value broadcast_from(const Operand& x, int root = 0);

/// The rank that runs the graph, as an i64 scalar. It sends nothing.
Value this_rank(Location where = Location::current());
/// The number of ranks, likewise.
Value rank_count(Location where = Location::current());

}  // namespace weft
