#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>
#include <mlir/IR/Location.h>

#include "proto.h"
#include "weft/executable.h"
#include "wire.h"

namespace weft::onnx::exporter {

/// A model whose initializers are still tensors, so that they can be written without another copy.
struct Draft {
  proto::ModelProto model;
  std::vector<std::pair<std::string, Tensor>> initializers;
};

/// Collects the nodes of a graph and of its bodies. Equal nodes are merged and unused ones dropped, so a rule
/// may write an op again as part of a larger node. Every name is unique in the whole model.
class Writer {
 public:
  /// A body, and the attribute that it is.
  using Body = std::pair<std::string_view, proto::GraphProto>;

  explicit Writer(const Signature& signature);

  const Wires& inputs() const { return inputs_; }
  /// Where the next nodes come from.
  void set_location(mlir::Location location);
  void require_opset(int64_t version) { opset_ = std::max(opset_, version); }

  /// An initializer under `name`, with a suffix if that is taken.
  Wire weight(std::string_view name, const Tensor& data);
  Wire constant(const Tensor& data);
  Wire number(DType dtype, Scalar value);

  /// A node exactly as it is given. A wire without a name is an input that is left out.
  Wire node(std::string_view op, const Wires& inputs, const TensorType& result,
            const Attributes& attributes = {});
  Wires node_with_results(std::string_view op, const Wires& inputs, const std::vector<TensorType>& results,
                          const Attributes& attributes = {}, std::vector<Body> bodies = {});
  /// Adds a node that fails unless the scalar `condition` is true, and that has the message as its name.
  void check(const Wire& condition, std::string_view message);

  /// A graph with these inputs, and the outputs that `fill` returns. It may use the wires made so far.
  proto::GraphProto body(const std::vector<TensorType>& inputs, llvm::function_ref<Wires(const Wires&)> fill);

  Draft finish(const Wires& outputs) &&;

 private:
  struct Frame {
    proto::GraphProto graph;
    llvm::StringMap<Wires> results;  ///< by the bytes of a node without names of its own
    llvm::StringSet<> unclaimed;     ///< results that are not yet outputs of the graph
  };

  std::string unused_name(std::string_view name);
  /// Makes `wire` an output of the innermost graph, and returns the name that it has there.
  std::string claim(const Wire& wire);
  bool prune(proto::GraphProto& graph, llvm::StringSet<>& used) const;

  Signature signature_;
  Wires inputs_;
  std::vector<Frame> frames_;
  std::vector<std::pair<std::string, Tensor>> initializers_;
  llvm::StringMap<Wire> constants_;  // by their type and bytes
  llvm::StringMap<unsigned> names_;  // with the last suffix that each was given
  llvm::StringMap<std::string> port_names_;
  llvm::StringSet<> checks_;
  std::string module_path_, source_line_;
  int64_t opset_ = 20;
};

}  // namespace weft::onnx::exporter
