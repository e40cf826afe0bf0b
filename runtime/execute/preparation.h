#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "gpu/device.h"
#include "weft/runtime/artifact.h"

namespace weft {

/// Keeps one copy of a prepare program's results up to date, for any number of threads.
class Preparation {
 public:
  /// Calls `run`, which runs `program`, unless its reads are as they were the last time. It holds a `Guard`
  /// of its mutex only for that, and only if contexts share the results.
  template <class Guard>
  void refresh(const artifact::Program& program, const artifact::Bindings& variables, bool is_shared,
               const auto& run) {
    // Versions only grow, so their sum changes whenever one of them does.
    uint64_t stamp = 1;
    for (uint32_t index : program.reads)
      if (const std::optional<Variable>& variable = variables[index]) stamp += variable->version();
    if (stamp_.load(std::memory_order_acquire) == stamp) return;
    std::optional<Guard> lock;
    if (is_shared) lock.emplace(mutex_);
    if (stamp_.load(std::memory_order_relaxed) == stamp) return;
    run();
    stamp_.store(stamp, std::memory_order_release);
  }

  /// After a run that has assigned the only source, and has refreshed the results to match.
  void follow_assignment() { ++stamp_; }
  /// After a failure that may have left the results unfinished.
  void forget() { stamp_ = 0; }

 private:
  std::atomic<uint64_t> stamp_ = 0;
  std::mutex mutex_;
};

/// One copy of a prepare program's results, for all contexts on a device.
struct Prepared {
  /// Allocates them on `device`, or on the host if that is null. Executables whose programs compute the same
  /// from the same variables, as the forms of a `jit` function do, get the same copy.
  static std::shared_ptr<Prepared> of(const artifact::Artifact& artifact, const artifact::Program& prepare,
                                      const artifact::Bindings& variables, gpu::Device* device);

  Preparation preparation;
  /// In the order of the program's `writes`. One of the two is empty.
  std::vector<Variable> on_host;
  std::vector<std::unique_ptr<gpu::Buffer>> on_device;
  /// Where the results are complete, if a queued run has computed them last.
  std::shared_ptr<const gpu::Fence> fence;
  std::mutex fence_mutex;
};

/// Gives each result of a prepare program new storage. It is zeroed, so that padding is saved the same
/// always.
void allocate_results(const artifact::Artifact& artifact, const artifact::Program& prepare,
                      std::span<Variable> variables);
/// The same on a GPU, uninitialised.
void allocate_results(const artifact::Artifact& artifact, const artifact::Program& prepare,
                      gpu::Device& device, std::span<std::unique_ptr<gpu::Buffer>> buffers);

}  // namespace weft
