#include "fusion/acyclic_graph.h"

#include <doctest/doctest.h>

#include <random>

namespace weft::passes {
namespace {

using Edges = std::vector<std::pair<int, int>>;

/// Whether a path of two or more edges leads from one node to the other.
bool has_detour(const Edges& edges, int from, int to) {
  llvm::SetVector<int> reached;
  reached.insert(from);
  for (size_t next = 0; next < reached.size(); ++next)
    for (const auto& [tail, head] : edges)
      if (tail == reached[next] && (tail != from || head != to)) reached.insert(head);
  return reached.contains(to);
}

TEST_CASE("a merge is refused exactly when it would make a cycle, and ranks grow along edges") {
  int merged = 0, refused = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    AcyclicGraph graph;
    Edges edges;
    std::vector<int> alive;
    const auto pick = [&] { return alive[random() % alive.size()]; };
    for (int step = 0; step < 30; ++step) {
      const int node = graph.add_node();
      for (unsigned count = alive.empty() ? 0 : random() % 3; count > 0; --count)
        graph.add_edge(edges.emplace_back(pick(), node).first, node);
      alive.push_back(node);

      const int kept = pick(), gone = pick();
      if (kept == gone || random() % 3 == 0) continue;
      const bool is_allowed = !has_detour(edges, kept, gone) && !has_detour(edges, gone, kept);
      REQUIRE(graph.try_merge(kept, gone) == is_allowed);
      ++(is_allowed ? merged : refused);
      if (is_allowed) {
        std::erase(alive, gone);
        for (auto& [tail, head] : edges)
          for (int* end : {&tail, &head})
            if (*end == gone) *end = kept;
        std::erase(edges, std::pair(kept, kept));
      }
      REQUIRE(
          llvm::all_of(edges, [&](auto edge) { return graph.rank(edge.first) < graph.rank(edge.second); }));
    }
  }
  CHECK(merged > 100);
  CHECK(refused > 100);
}

}  // namespace
}  // namespace weft::passes
