#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weft/context.h"
#include "weft/runtime/artifact.h"

namespace weft {

class Exchanger;
namespace gpu {
class Device;
}

using Clock = std::chrono::steady_clock;
/// Hears when each launch or library call began and ended.
using Observer = std::function<void(const artifact::Step&, Clock::time_point, Clock::time_point)>;

/// The part of a call that one run does, on tensors of the engine's GPU.
struct DeviceCall {
  std::span<const Tensor> inputs, outputs;  ///< of the whole call
  int64_t first_row, rows;                  ///< as for a `Piece`
  bool may_queue;                           ///< instead of waiting for the run
};

/// Runs one context's programs on its device.
class Engine {
 public:
  static constexpr uint32_t cancelled = UINT32_MAX;

  virtual ~Engine() = default;

  /// Brings what an entry needs prepared up to date, and runs it on host memory that fits its signature.
  /// Returns the status word, or `cancelled`. If that is 0, the variables that it assigns have new versions.
  virtual uint32_t run(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs,
                       const Observer& observer) = 0;
  /// Null for the CPU.
  virtual gpu::Device* device() const { return nullptr; }
  /// As `run`, for an engine that has a `device`. A run that it queues gives 0.
  virtual uint32_t run_on_device(size_t entry, const DeviceCall& call, const Observer& observer);
  /// As `Context::wait`.
  virtual void wait() {}
  /// As `Context::cancel`.
  virtual void cancel() noexcept = 0;
  /// Names who does the exchanges, before the first run of an artifact that has any. It outlives the runs.
  virtual void connect(Exchanger& exchanger) = 0;
  /// As `Context::prefetch`.
  virtual void prefetch(const std::vector<Tensor>& /*inputs*/) {}
  /// As in `Profile`.
  virtual bool has_device_clock() const { return false; }

  /// While it is set, each run adds the seconds that its steps took to it.
  double* stopwatch = nullptr;
};

/// The engine for the device that the options and the executable choose. The executable and the context's
/// `variables` must outlive it.
std::unique_ptr<Engine> make_engine(detail::ExecutableState& executable, const artifact::Bindings& variables,
                                    ContextOptions options);
std::unique_ptr<Engine> make_cpu_engine(detail::ExecutableState& executable,
                                        const artifact::Bindings& variables, ContextOptions options);
std::unique_ptr<Engine> make_gpu_engine(detail::ExecutableState& executable,
                                        const artifact::Bindings& variables, std::string_view device,
                                        std::optional<void*> stream);

/// The handle of a variable that is not a prepared one.
const Variable& bound(const artifact::Bindings& variables, size_t index);
/// The most that any program needs.
uint64_t largest_arena(const artifact::Artifact& artifact);
/// The reads and the writes, each once.
std::vector<uint32_t> used_variables(const artifact::Program& program);
/// How many of the outermost steps come before the first that writes a variable.
size_t cancellable_steps(const artifact::Program& program);

}  // namespace weft
