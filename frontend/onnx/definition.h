#pragma once

// A model as it was read, in plain structs. Protobuf's classes are slow to compile, and hold a second copy of
// the weights.

#include <set>
#include <variant>

#include "weft/onnx/model.h"

namespace weft::onnx {

/// What weft cannot hold, which is an error only if it is used. Without a reason, that is already reported.
struct Unusable {
  std::string reason;
};

/// What the integers of a tensor of text stand for.
struct Text {
  std::vector<std::string> categories;
  /// Whether it comes from an input, and so may hold other texts, each as `unseen_category`.
  bool is_open = false;
};

/// Of an input of text.
inline constexpr int64_t max_text_columns = 1 << 16;

struct Datum;
using Data = std::vector<Datum>;

/// What a name stands for during an import. A `Tensor` is known at import, and so is the length of a
/// sequence.
struct Datum {
  /// The first is an input that is left out, or an empty optional.
  std::variant<std::monostate, Value, Variable, Tensor, Data, Unusable> content;
  /// The model's inputs whose data it depends on.
  std::set<std::string> sources;
  /// As in `ElementType`.
  int packed_bits = 0;
  /// Of an initializer: whether its variable counts as known at import, unless it is trainable by then.
  bool folds_while_frozen = false;
  /// Whether it follows from lengths and from what is known, and so may turn out to be known too.
  bool is_size = false;
  /// Whether it follows from a length that examples of their own lengths have in common.
  bool is_common_length = false;
  /// Of a sequence whose length only the run knows: its one item is all of its items, joined along an axis.
  bool is_joined = false;
  /// Null unless it is text, as text.h describes.
  std::shared_ptr<const Text> text;
  /// Of an f16 value that a node has computed in f32: that result, before it was rounded.
  std::optional<Value> unrounded;
  /// Of integers that were rounded from floats, as straight_through.h describes.
  std::optional<Value> levels;

  bool is_absent() const { return content.index() == 0; }
  const Tensor* known() const { return std::get_if<Tensor>(&content); }
  // These throw if it is something else.
  Value value() const;
  TensorType type() const;
  const Data& sequence() const;
  /// `role` names it in an error.
  Tensor constant(std::string_view role) const;
};

struct Subgraph;

/// In a function's body, the name of an attribute of the call.
struct Reference {
  std::string name;
};

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, Datum, std::shared_ptr<Subgraph>, Reference>;
using Attributes = std::map<std::string, Attribute>;

struct Operation {
  std::string name;    ///< its own, or else its first output's
  std::string domain;  ///< empty for the default one
  std::string op;      ///< with its domain, as in "ai.onnx.ml.Scaler"
  std::string overload;
  std::vector<std::string> inputs, outputs;
  Attributes attributes;
};

struct Subgraph {
  std::vector<std::string> inputs, outputs;
  std::vector<std::pair<std::string, Datum>> initializers;
  std::vector<Operation> operations;
};

/// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

struct Function {
  Subgraph body;
  Opsets opsets;
  Attributes defaults;
};

struct Definition {
  std::vector<std::filesystem::path> files;
  Opsets opsets;
  Subgraph graph;
  std::vector<Declaration> inputs, outputs;
  std::vector<Declaration> optional_inputs;                           ///< which are initializers of the graph
  std::map<std::pair<std::string, std::string>, Function> functions;  ///< by op and overload
  std::vector<Variable> variables;
  std::map<std::string, Lowering> lowerings;
  bool widens_f16 = false;
};

/// Every initializer is left a `Tensor`, and the nodes of every graph are sorted.
Definition read_definition(const std::filesystem::path& path);

/// Turns the float initializers, and large ones of integers, into variables, and decides which of them train.
void adopt_weights(Definition& definition);

/// Calls `visit` for a graph, and for each that lies within its nodes.
template <class Graph, class Visit>
void for_each_graph(Graph& graph, const Visit& visit) {
  visit(graph);
  for (const Operation& operation : graph.operations)
    for (const auto& [name, attribute] : operation.attributes)
      if (const auto* inner = std::get_if<std::shared_ptr<Subgraph>>(&attribute))
        for_each_graph<Graph>(**inner, visit);
}

}  // namespace weft::onnx
