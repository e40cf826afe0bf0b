#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "weft/error.h"
#include "weft/graph.h"
#include "weft/onnx/node.h"

namespace weft::onnx {

/// An axis as a model declares it: by a size, a symbol or neither.
struct Dimension {
  std::optional<int64_t> size;  ///< if it is fixed
  std::string symbol;           ///< such as "batch", or empty
};

/// An input or output as a model declares it.
struct Declaration {
  std::string name;  ///< as in the model's graph
  /// Empty unless it is a tensor of a type that weft has. An input of text is given as f32.
  std::optional<DType> dtype;
  /// Empty if even the rank is unknown.
  std::optional<std::vector<Dimension>> shape;
  /// Of an input of text: for each column, the texts that the model knows. Otherwise it is empty.
  std::vector<ColumnInfo> columns;
};

/// As "input_ids: i64[batch,?,3]".
std::string to_string(const Declaration& declaration);

/// Everything that keeps a model from being imported.
class ImportError : public Error {
 public:
  /// `message` is the whole of `what()`.
  ImportError(const std::string& message, std::vector<std::string> shape_inputs)
      : Error(message), shape_inputs_(std::make_shared<std::vector<std::string>>(std::move(shape_inputs))) {}
  /// The inputs that were found to decide a shape, and so must be constants.
  const std::vector<std::string>& shape_inputs() const { return *shape_inputs_; }

 private:
  std::shared_ptr<const std::vector<std::string>> shape_inputs_;
};

/// For `Model::load`.
struct ImportOptions {
  /// Ops of your own, by "domain.Op", or by "Op" in the default domain. They take the place of weft's and the
  /// model's.
  std::map<std::string, Lowering> lowerings;
  /// Whether f16 results stay f32 from node to node, as ONNX Runtime keeps them on a CPU. That is more
  /// accurate, but takes no narrow matmuls on a GPU. Weights, ports and a `Cast` to f16 keep their type.
  bool widen_f16 = false;
};

/// How `Model::graph` fixes what the model leaves open.
struct GraphOptions {
  /// The sizes of each symbol. Every combination is an entry. In a model without the symbol "batch", that
  /// stands for each first axis that is open and has no name.
  std::map<std::string, std::vector<int64_t>> dims;
  /// The shapes of inputs, which bind their symbols too. One with a default is an input of the graph only if
  /// it is named here.
  std::map<std::string, Shape> shapes;
  /// Inputs that are fixed, and so are no inputs of the graph.
  TensorMap constants;
  /// The names of the values to return, from anywhere in the main graph. Empty means the model's outputs.
  /// If one of those is left out, so are the inputs that no value needs and `shapes` does not name.
  std::vector<std::string> outputs;
  /// The symbol along which a call is split, if its rows are proved independent. By default it is
  /// "batch" or "batch_size", if every output starts with that.
  std::optional<std::string> batch;
  /// The symbols along which a call may be shorter than the sizes of `dims`, which are then bounds.
  std::vector<std::string> padded;
  /// As in `PortOptions`, by input.
  std::map<std::string, Scalar> pad_values;
  /// The least and the largest size of each symbol along which a call may give any size between them.
  std::map<std::string, std::pair<int64_t, int64_t>> bounds;
  /// A symbol along which each example has a length of its own, or empty. The graph then has a last input
  /// "lengths", with an i64 for each position of the first axis of the inputs that have the symbol.
  std::string lengths;
  /// The bound of each axis whose size depends on data, where none follows from the model.
  std::optional<int64_t> max_size;
};

struct Definition;

/// An imported model: a function on `Value`s whose weights are `Variable`s. Copies share them.
///
///     const auto model = onnx::Model::load("resnet18.onnx");
///     auto classify = jit([&](Value images) { return argmax(model({images})[0], 1); });
///     compile(model.graph({.dims = {{"batch", {1, 8}}}})).save("resnet18.weft");
class Model {
 public:
  /// Reads an `.onnx` file and its external data. Ops are checked only when it is added to a graph.
  static Model load(const std::filesystem::path& path, ImportOptions options = {});

  /// In the model's order, without those that have an initializer.
  const std::vector<Declaration>& inputs() const;
  /// Those of them on which these values depend.
  std::vector<Declaration> inputs_of(const std::vector<std::string>& values) const;
  /// The inputs that have an initializer, which is their default. Older files list every weight so.
  const std::vector<Declaration>& optional_inputs() const;
  /// In the model's order.
  const std::vector<Declaration>& outputs() const;
  /// The model's own file, and those of its external data.
  const std::vector<std::filesystem::path>& files() const;

  /// Every float initializer, and large ones of integers, under their names. Those that seem learned are
  /// trainable, and `set_trainable` overrules that.
  const std::vector<Variable>& variables() const;
  /// One of them. Throws if there is none of that name.
  Variable variable(std::string_view name) const;
  /// Those that are trainable.
  std::vector<Variable> parameters() const;

  /// Adds the model to the current graph, for inputs in the order of `inputs()`, which the first of
  /// `optional_inputs()` may follow. One that decides a shape must be a `Tensor`. Returns the model's
  /// outputs, or else the values that `outputs` names. `max_size` is as in `GraphOptions`.
  std::vector<Value> operator()(const Operands& inputs, const std::vector<std::string>& outputs = {},
                                std::optional<int64_t> max_size = {}) const;

  /// A graph of the model alone.
  Graph graph(const GraphOptions& options = {}) const;

 private:
  explicit Model(std::shared_ptr<const Definition> definition) : definition_(std::move(definition)) {}

  std::shared_ptr<const Definition> definition_;
};

/// Reads a file that holds one `TensorProto`, as ONNX's test data does.
Tensor load_tensor(const std::filesystem::path& path);

/// All that such a file holds.
struct StoredTensor {
  std::string name;  ///< which may be empty
  Tensor data;       ///< for strings, their i64 positions in `categories`
  /// The different strings, if it is a tensor of strings.
  std::optional<std::vector<std::string>> categories;
};

/// As `load_tensor`, for a tensor that may be of strings.
StoredTensor load_stored_tensor(const std::filesystem::path& path);

}  // namespace weft::onnx
