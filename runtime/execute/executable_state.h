#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "execute/library.h"
#include "execute/preparation.h"
#include "weft/executable.h"
#include "weft/runtime/artifact.h"

namespace weft {

using artifact::Bindings;

struct Executable::State {
  /// What contexts do with a variable that an entry assigns.
  enum class Assigned { live, copied };

  /// What the contexts have in common.
  struct Shared {
    explicit Shared(const State& state);

    Library library;
    /// The bindings and the results of the shared prepare programs. Other results are placeholders.
    std::vector<Variable> variables;
    std::vector<Preparation> preparations;  ///< by prepare program; only those of the shared ones are used
  };

  /// Takes a verified artifact.
  State(artifact::Artifact contents, Bindings bindings, Assigned policy, artifact::CodeSource source = {});

  /// Whether one copy of a prepare program's results serves all contexts: no entry assigns its sources.
  bool shares(const artifact::Program& prepare) const;
  /// Loads the code and allocates the shared results, the first time.
  Shared& shared();

  const artifact::Artifact artifact;
  const Bindings bindings;
  const Assigned policy;
  const artifact::CodeSource source;
  std::vector<Signature> signatures;
  std::vector<bool> assigned;  ///< by variable: whether an entry writes it

 private:
  std::mutex mutex_;
  std::unique_ptr<Shared> shared_;
};

/// Gives each result of a prepare program new storage. It is zeroed, so that padding is saved the same
/// always.
void allocate_results(const artifact::Artifact& artifact, const artifact::Program& prepare,
                      std::span<Variable> variables);

}  // namespace weft
