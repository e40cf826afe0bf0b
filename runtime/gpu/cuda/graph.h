#pragma once

// Graphs that are built node by node. Stream capture would be shorter, but while it lasts any thread of
// the host that synchronises the device gets an error.

#include "gpu/cuda/primary.h"

namespace weft::gpu::cuda {

/// One operation of a stream.
struct Operation {
  Work enqueue;
  /// Adds it to a graph. A library's call has none, since only a capture could see into it.
  std::function<Status(Platform::Place place)> add_node;
  /// Whether it is a kernel that may overlap with another of its kind.
  bool starts_early = false;
};

/// A graph as one launch on the stream.
Work instantiate(Primary primary, CuStream* stream, Graph* graph);

/// The operations in order, with each run of those that have nodes as one graph.
Work build_graphs(Primary primary, CuStream* stream, const std::vector<Operation>& operations);

}  // namespace weft::gpu::cuda
