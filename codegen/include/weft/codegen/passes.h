#pragma once

// The one table of passes, which a compile, `weft inspect --after` and `weft-opt` all run from.

#include "weft/codegen/target.h"
#include "weft/ir/module.h"

namespace weft::codegen {

/// A graph on its way through the passes.
struct Subject {
  /// Throws if the options make no sense.
  Subject(ir::Module module, CompileOptions options);

  ir::Module module;
  const CompileOptions options;
  const Target target;
  /// What the passes say of the optimisations that they nearly made.
  std::vector<std::string> remarks;
};

struct Pass {
  std::string_view name, summary;
  Stage stage;  ///< the first that a graph reaches only after it
  /// Whether a compile runs it.
  bool (*applies)(const CompileOptions& options, const Target& target);
  void (*run)(Subject& subject);
};

/// In the order in which they run.
std::span<const Pass> all_passes();

/// Runs those that apply, until the graph is at a stage, or is fused.
void run_passes(Subject& subject, Stage stage);
/// The same up to the pass of this name, and that one too. Throws if there is none.
void run_passes(Subject& subject, std::string_view last);

}  // namespace weft::codegen
