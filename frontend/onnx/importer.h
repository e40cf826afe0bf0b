#pragma once

// Walks a model's nodes and adds their ops to the current graph. A node whose inputs are all known, and whose
// results are small, is computed at once: that is how shape arithmetic folds.

#include <unordered_map>

#include "constant_folder.h"
#include "definition.h"
#include "weft/runtime/fail.h"

namespace weft::onnx {

/// The largest result that is computed at import. A larger one, such as a mask, stays a formula, which fuses.
inline constexpr int64_t max_folded_size = 4096;

/// The names of one graph, and what holds for its nodes.
struct Frame {
  const Frame* parent = nullptr;
  const Opsets* opsets = nullptr;
  const Attributes* call = nullptr;  ///< of the function that it is in
  std::string path;                  ///< what its nodes' names start with
  int depth = 0;
  std::unordered_map<std::string, Datum> data;
  /// The node that made each of those, unless the user or the model has replaced its op.
  std::unordered_map<std::string, const Operation*> producers;

  const Subgraph* graph = nullptr;

  const Datum* find(const std::string& name) const;
};

class CommonLengths;
class Obstacles;
struct Op;

class Importer {
 public:
  explicit Importer(const Definition& definition) : definition_(definition) {}

  /// The named values of the main graph, each a `Value`, unless it adds to `obstacles`. Nodes that they do
  /// not need are skipped. An input that is not among `inputs` has its default, or else is an obstacle
  /// already.
  Data run_main(const std::map<std::string, Datum>& inputs, const std::vector<std::string>& outputs,
                Obstacles& obstacles) const;
  /// Throws one error with the faults of all nodes.
  Data run(const Subgraph& graph, Frame frame, const Data& inputs,
           const std::vector<std::string>& outputs) const;

  /// One of weft's own ops, on inputs that are numbers unless the op reads text.
  Data run_own(const Op& op, const Invocation& invocation) const;
  /// Computes the results at once if the inputs are known.
  Data lower(const Lowering& lowering, const Invocation& invocation) const;

  /// Whether weft refuses a node of this graph, or of those within it, whatever its inputs are.
  bool refuses(const Subgraph& graph, const Opsets& opsets) const;

  const detail::ConstantFolder fold;
  /// The operands of each comparison that has chosen a branch of an If at import, in order.
  mutable std::vector<std::pair<Tensor, Tensor>> decisions;

 private:
  void walk(const Subgraph& graph, Frame& frame, const std::vector<std::string>& outputs,
            Obstacles& obstacles) const;
  Data attempt(const Operation& operation, const Frame& frame, Obstacles& obstacles) const;
  Data run(const Operation& operation, const Frame& frame) const;
  Data call(const Function& function, const Invocation& invocation) const;
  bool is_replaced(const Operation& operation) const;
  std::vector<std::string> objections(const Operation& operation, const Opsets& opsets) const;
  void add_objections(const Operation& operation, const Opsets& opsets, Obstacles& obstacles,
                      std::set<const Function*>& seen) const;

  const Definition& definition_;
  mutable std::shared_ptr<const CommonLengths> common_lengths_;
  mutable int64_t nodes_ = 0;  ///< that `run_main` has imported so far
};

/// A node with its inputs: what lies behind a `Node`.
struct Invocation {
  const Importer& importer;
  const Frame& frame;
  const Operation& operation;
  Data inputs;
  /// Where an op that rounds leaves the `Datum::levels` of its first result.
  mutable std::optional<Value> levels;

  static const Invocation& of(const Node& node) { return node.invocation_; }
  Node node() const { return Node(*this); }

  /// An input that must be present.
  const Datum& input(size_t position) const;
  /// The node that made an input, for what an exporter spells in several nodes.
  std::optional<Invocation> producer(size_t position) const;
  /// Null if it is absent.
  const Attribute* attribute(const std::string& name) const;
  const Subgraph& subgraph(const std::string& attribute) const;
  /// The outputs of a graph in an attribute, which sees the names around this node.
  Data run(const std::string& attribute, const Data& arguments) const;
};

}  // namespace weft::onnx
