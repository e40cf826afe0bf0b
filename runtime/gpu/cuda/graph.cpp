#include "gpu/cuda/graph.h"

#include <algorithm>
#include <utility>

namespace weft::gpu::cuda {
namespace {

Work build_graph(Primary primary, CuStream* stream, std::span<const Operation> operations) {
  Graph* graph = nullptr;
  primary.require("create a graph", primary.api().create_graph, &graph, 0);
  const Handle<Graph> owner = primary.own(graph, primary.api().destroy_graph);
  Node* last = nullptr;
  for (bool follows_kernel = false; const Operation& operation : operations) {
    Node* const before = last;
    const bool overlaps = std::exchange(follows_kernel, operation.starts_early) && operation.starts_early,
               waits = before != nullptr && !overlaps;
    primary.require("add to a graph", operation.add_node,
                    Platform::Place{&last, graph, waits ? &before : nullptr, waits ? size_t{1} : 0});
    if (const Edge edge{.from_port = programmatic_port, .type = programmatic_edge}; overlaps)
      primary.require("add to a graph", overlap().add_edges, graph, &before, &last, &edge, 1);
  }
  return instantiate(primary, stream, graph);
}

}  // namespace

Work instantiate(Primary primary, CuStream* stream, Graph* graph) {
  RunnableGraph* made = nullptr;
  primary.require("instantiate a graph", primary.api().instantiate, &made, graph, 0);
  return [primary, stream, runnable = std::shared_ptr(primary.own(made, primary.api().destroy_runnable))] {
    primary.require("launch a graph", primary.api().launch_graph, runnable.get(), stream);
  };
}

Work build_graphs(Primary primary, CuStream* stream, const std::vector<Operation>& operations) {
  std::vector<Work> parts;
  for (auto first = operations.begin(); first != operations.end();) {
    const auto end =
        std::find_if(first, operations.end(), [](const Operation& each) { return !each.add_node; });
    // A graph of one node would save no launch.
    if (end - first > 1)
      parts.push_back(build_graph(primary, stream, {std::exchange(first, end), end}));
    else
      parts.push_back(first++->enqueue);
  }
  return [parts = std::move(parts)] {
    for (const Work& part : parts) part();
  };
}

}  // namespace weft::gpu::cuda
