#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cpu/image.h"
#include "execute/preparation.h"
#include "gpu/device.h"
#include "weft/executable.h"
#include "weft/runtime/artifact.h"

namespace weft {

using artifact::Bindings;

struct detail::ExecutableState {
  /// What contexts do with a variable that an entry assigns.
  enum class Assigned { live, copied };

  /// What the contexts on the CPU have in common.
  struct Shared {
    explicit Shared(const ExecutableState& state);

    LoadedImage library;
    /// The bindings and the results of the shared prepare programs. Other results are placeholders.
    std::vector<Variable> variables;
    std::vector<std::shared_ptr<Prepared>> prepared;  ///< by prepare program; null unless it is shared
  };

  /// The same for those on one GPU. The other variables have their own replicas there.
  struct SharedOnDevice {
    SharedOnDevice(const ExecutableState& state, gpu::Device& device);

    std::unique_ptr<gpu::Module> module;
    std::vector<gpu::Buffer*> results;  ///< by variable, of the shared prepare programs
    std::vector<std::shared_ptr<Prepared>> prepared;
  };

  static ExecutableState& of(const Executable& executable) { return *executable.state_; }
  static Executable handle(std::shared_ptr<ExecutableState> state) { return Executable(std::move(state)); }

  /// Takes a verified artifact.
  ExecutableState(artifact::Artifact contents, Bindings bindings, Assigned policy,
                  artifact::CodeSource source = {});

  /// Whether one copy of a prepare program's results serves all contexts: no entry assigns its sources.
  bool shares(const artifact::Program& prepare) const;
  /// Loads the code and allocates the shared results, the first time.
  Shared& shared();
  SharedOnDevice& shared(gpu::Device& device);

  const artifact::Artifact artifact;
  const Bindings bindings;
  const Assigned policy;
  const artifact::CodeSource source;
  std::vector<Signature> signatures;
  std::vector<bool> assigned;  ///< by variable: whether an entry writes it

 private:
  std::mutex mutex_, devices_mutex_;
  std::unique_ptr<Shared> shared_;
  std::map<gpu::Device*, SharedOnDevice> on_devices_;
};
using detail::ExecutableState;

}  // namespace weft
