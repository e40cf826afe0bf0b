#pragma once

// Looking inside a graph: what the compiler makes of it, and the values on the way to its outputs.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/graph.h"
#include "weft/report.h"

namespace weft {

/// What `compile` would make of a graph. It stops before machine code, and so is quicker.
///
///     for (const Report::Step& step : report(graph).entries[0].steps)
///       fmt::print("{} from {}: {} FLOPs\n", step.name, step.source, step.flops);
Report report(const Graph& graph, const CompileOptions& options = {});

/// Each entry at a stage before `Stage::fused`.
std::vector<Outline> outline(const Graph& graph, Stage stage = Stage::graph,
                             const CompileOptions& options = {});

/// The text of a graph after the pass with this name, such as "simplify", or at that pass's place if the
/// options leave it out. The error for an unknown name lists them all.
std::string inspect_after(const Graph& graph, std::string_view pass, const CompileOptions& options = {});

/// The text of one kernel, by its name in the report, at `Stage::fused` or later.
std::string inspect_kernel(const Graph& graph, std::string_view kernel, Stage stage,
                           const CompileOptions& options = {});

/// A copy over the same variables whose entries also return these values, and take only their exact shapes.
/// A name is one in the text of `Stage::graph`, such as "%12", whose output is named "12"; or the path of a
/// module, which stands for the last value that it makes. Values inside loops and branches have none.
Graph with_values(const Graph& graph, const std::vector<std::string>& names);

/// The values of a graph with one entry, with its gradients expanded, for following a fault to its source.
class Dissection {
 public:
  /// An input, a variable or the result of an op that does more than rearrange all its elements.
  struct Value {
    Origin origin;                 ///< for an input or a variable, `op` says which and `name` is its name
    std::string op;                ///< the origin's, or a part of its definition or its gradient
    bool is_backward = false;      ///< whether it is the latter
    TensorType type;               ///< its element type and shape
    std::vector<size_t> operands;  ///< the earlier values that it is computed from, in order
  };

  /// Works on a copy. Throws unless the graph has exactly one entry.
  explicit Dissection(const Graph& graph);

  /// Each after its operands. The other functions refer to them by position.
  const std::vector<Value>& values() const { return values_; }
  /// The value that is returned at this position, unless it is a constant.
  std::optional<size_t> of_output(size_t position) const { return outputs_.at(position); }
  /// The value that is assigned to this variable, unless it is a constant or nothing is.
  std::optional<size_t> of_assignment(const Variable& variable) const;

  /// A graph over the same variables that takes the same inputs, assigns nothing and returns these values.
  Graph returning(const std::vector<size_t>& values) const;

 private:
  Graph graph_;
  std::vector<Value> values_;
  std::vector<std::optional<size_t>> outputs_;
  std::vector<std::pair<Variable, std::optional<size_t>>> assignments_;
};

}  // namespace weft
