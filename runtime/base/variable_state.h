#pragma once

#include <atomic>
#include <forward_list>
#include <mutex>
#include <string>
#include <utility>

#include "gpu/replica.h"
#include "weft/host.h"
#include "weft/variable.h"

namespace weft {

struct detail::VariableState {
  static VariableState& of(const Variable& variable) { return *variable.state_; }

  VariableState(std::string name, Tensor storage, VariableOptions options)
      : name(std::move(name)), storage(std::move(storage)), options(options) {}

  std::string name;
  const Tensor storage;  ///< stale while a replica is ahead
  VariableOptions options;
  const uint64_t made_in_trace = JitTracing::current();
  std::atomic<uint64_t> version = 0;
  std::atomic<uint32_t> claim = 0;  ///< see `Claims`
  /// How a data-parallel run last left it.
  struct Replicated {
    const void* communicator = nullptr;
    uint64_t version = 0;
    uint64_t update_hash = 0;  ///< of the only entries that may go on from it; 0 for all
  } replicated;

  /// The replica that a run has written since `storage` was last current.
  std::atomic<gpu::Replica*> ahead = nullptr;
  std::mutex mutex;  ///< of the list, and of transfers
  std::forward_list<gpu::Replica> replicas;
};
using detail::VariableState;

}  // namespace weft
