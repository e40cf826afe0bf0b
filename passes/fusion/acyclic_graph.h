#pragma once

#include <llvm/ADT/SetVector.h>

#include <vector>

namespace weft::passes {

/// A graph whose nodes can be merged as long as no cycle results. It keeps a topological order and repairs it
/// locally (Pearce and Kelly's method), so a merge looks only at the nodes ranked between the two.
class AcyclicGraph {
 public:
  /// Adds a node after all others, and returns its number.
  int add_node();
  /// `from` must have been added before `to`, and `to` not merged yet.
  void add_edge(int from, int to);

  /// Merges `gone` into `kept`, unless a path between them passes through a third node.
  bool try_merge(int kept, int gone);

  /// Grows along every edge.
  int rank(int node) const { return nodes_[node].rank; }

 private:
  using Neighbours = llvm::SmallSetVector<int, 4>;
  struct Node {
    int rank;
    Neighbours inputs, outputs;
  };

  /// What can be reached from `start` along `edges` without passing the rank of `limit`, by rank; neither of
  /// the two is among it.
  std::vector<int> between(int start, int limit, Neighbours Node::* edges) const;

  std::vector<Node> nodes_;
};

}  // namespace weft::passes
