#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "execute/plan.h"
#include "weft/runtime/fork.h"

namespace weft {

/// Keeps one copy of a prepare program's results up to date, for any number of threads.
class Preparation {
 public:
  /// Runs `plan`, a plan of `program` over `variables`, unless its reads are as they were the last time. It
  /// takes a lock only for that, and only if contexts share the results.
  void refresh(const artifact::Program& program, std::span<const Variable> variables, Plan& plan,
               bool is_shared) {
    // Versions only grow, so their sum changes whenever one of them does.
    uint64_t stamp = 1;
    for (uint32_t index : program.reads) stamp += variables[index].version();
    if (stamp_.load(std::memory_order_acquire) == stamp) return;
    std::optional<Lock> lock;
    if (is_shared) lock.emplace(mutex_);
    if (stamp_.load(std::memory_order_relaxed) == stamp) return;
    plan.run({}, {});
    stamp_.store(stamp, std::memory_order_release);
  }

 private:
  std::atomic<uint64_t> stamp_ = 0;
  std::mutex mutex_;
};

}  // namespace weft
