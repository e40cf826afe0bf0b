#pragma once

// The bounds of an entry, from the axes of its ports.

#include "call.h"

namespace weft::detail {

/// Adds the entry's next input. An axis with a name gets a length, unless it is a batch whose `least` is its
/// extent.
Value add_input(const Call& call, const Port& port, const Shape& least);
/// Adds its next outputs. Their types and the names of their bounded axes follow from the values.
void add_outputs(const Call& call, std::vector<Port> ports, const std::vector<Value>& values);
/// Makes the entry's batch an axis like any other, along which calls are never split.
void keep_batch_whole(const Graph& graph);

}  // namespace weft::detail
