#pragma once

// What the nodes of a graph depend on.

#include "definition.h"

namespace weft::onnx {

/// The names that a node reads: its inputs, and those that its graphs take from around it.
std::vector<std::string_view> names_read_by(const Operation& operation);

/// Puts each node after those that it reads, and otherwise keeps their order. ONNX asks for that, but
/// converters append nodes anywhere. Throws if they form a cycle.
void sort_operations(Subgraph& graph);

/// What some values of a sorted graph depend on.
struct Needs {
  Needs(const Subgraph& graph, const std::vector<std::string>& values);

  std::vector<const Operation*> operations;  ///< in order
  std::set<std::string_view> names;          ///< of the graph, or among `values`
};

}  // namespace weft::onnx
