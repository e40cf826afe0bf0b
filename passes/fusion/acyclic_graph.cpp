#include "fusion/acyclic_graph.h"

#include <llvm/ADT/SmallVectorExtras.h>

namespace weft::passes {

int AcyclicGraph::add_node() {
  const int node = std::ssize(nodes_);
  nodes_.push_back({node});
  return node;
}

void AcyclicGraph::add_edge(int from, int to) {
  nodes_[from].outputs.insert(to);
  nodes_[to].inputs.insert(from);
}

std::vector<int> AcyclicGraph::between(int start, int limit, Neighbours Node::* edges) const {
  const int low = std::min(rank(start), rank(limit)), high = std::max(rank(start), rank(limit));
  llvm::SetVector<int, std::vector<int>> found;
  for (size_t next = 0; next <= found.size(); ++next)
    for (int neighbour : nodes_[next == 0 ? start : found[next - 1]].*edges)
      if (rank(neighbour) > low && rank(neighbour) < high) found.insert(neighbour);
  std::vector<int> nodes = found.takeVector();
  llvm::sort(nodes, [&](int a, int b) { return rank(a) < rank(b); });
  return nodes;
}

bool AcyclicGraph::try_merge(int kept, int gone) {
  const auto [first, last] = rank(kept) < rank(gone) ? std::pair(kept, gone) : std::pair(gone, kept);
  std::vector<int> order = between(last, first, &Node::inputs);
  if (llvm::any_of(order, [&](int node) { return nodes_[node].inputs.contains(first); })) return false;

  // What `last` needs, then the merged node, then what needs `first` share out the ranks that they had.
  order.insert(order.end(), {kept, gone});
  llvm::append_range(order, between(first, last, &Node::outputs));
  auto ranks = llvm::map_to_vector(order, [&](int node) { return rank(node); });
  llvm::sort(ranks);
  for (auto [node, place] : llvm::zip(order, ranks)) nodes_[node].rank = place;

  for (auto [forth, back] :
       {std::pair(&Node::inputs, &Node::outputs), std::pair(&Node::outputs, &Node::inputs)}) {
    for (int neighbour : std::exchange(nodes_[gone].*forth, {})) {
      (nodes_[neighbour].*back).remove(gone);
      if (neighbour == kept) continue;
      (nodes_[neighbour].*back).insert(kept);
      (nodes_[kept].*forth).insert(neighbour);
    }
  }
  return true;
}

}  // namespace weft::passes
