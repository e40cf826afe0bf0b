#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "commands.h"
#include "file_kind.h"
#include "weft/graph.h"
#include "weft/onnx/model.h"

namespace weft::cli {

/// How an ONNX model is loaded for the target of the options.
onnx::ImportOptions import_options(const ModelOptions& options);

/// The MODEL of a command line, an ONNX model, graph text or an artifact, narrowed to the entries that the
/// options select.
class Model {
 public:
  /// With `inputs`, it also narrows to the entries that take them: as they are, or if it `may_pad`, as a call
  /// would. Their element types count only if some entry has exactly those.
  explicit Model(ModelOptions options, const TensorMap& inputs = {}, bool may_pad = false);

  /// The selected entries: at least one.
  const std::vector<Signature>& entries() const { return entries_; }
  /// The selected entry. Throws if there are several, unless it may pad and they share a name and their
  /// types.
  const Signature& entry() const;

  /// The cost of one of `entries()`, in `executable()`.
  EntryStatistics statistics(const Executable& executable, const Signature& entry) const;

  bool is_onnx() const { return kind_ == ModelKind::onnx; }
  bool is_artifact() const { return std::holds_alternative<Executable>(contents_); }
  /// The graph of the selected entries. For an artifact it throws, saying that `purpose` needs one.
  const Graph& graph(std::string_view purpose) const;
  /// Makes each entry return its gradients too.
  void add_gradients();
  /// Compiles the graph, or returns the artifact.
  Executable executable() const;

  /// Throws if writing to `output` would replace a file that the command reads.
  void protect_from(const std::filesystem::path& output) const;

 private:
  std::variant<Graph, Executable> load(const TensorMap& inputs);
  Graph import(const TensorMap& inputs);

  ModelOptions options_;
  ModelKind kind_;
  std::vector<std::filesystem::path> files_;
  std::variant<Graph, Executable> contents_;
  std::vector<Signature> entries_;
  std::vector<size_t> positions_;  // of those in the file
  bool may_pad_;
};

}  // namespace weft::cli
