#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "execute/engine.h"
#include "gpu/device.h"
#include "gpu/exchanges.h"
#include "gpu/ports.h"
#include "gpu/timeline.h"

namespace weft::gpu {

/// The stream and the memory that one context's programs run with. No address changes from run to run.
struct Workspace {
  /// The status word, then two with which the blocks of a cooperative kernel meet. All start at 0, and such a
  /// kernel leaves its own fit for the next.
  static constexpr uint64_t status_bytes = 12;

  Workspace(const artifact::Artifact& artifact, Device& device, const Module& module,
            std::optional<void*> borrowed_stream);

  Address address_of(const artifact::Operand& operand) const;
  /// Makes the entries' library calls ready and settles their choices, once `variables` is filled in.
  void plan_calls(const artifact::Artifact& artifact);
  const artifact::Steps& chosen(const artifact::Choice& choice) const {
    return declined.contains(&choice) ? choice.fallback : choice.preferred;
  }
  /// How many launches, calls and copies the steps are, unless the host has a part in them. It has one in any
  /// exchange, unless `paths` says otherwise.
  std::optional<double> replayed_launches(std::span<const artifact::Step> steps,
                                          const Exchanges* paths = nullptr) const;

  const artifact::Code& code;
  const Module& module;
  const uint32_t architecture;  ///< of the device
  std::unique_ptr<Stream> stream;
  std::unique_ptr<Buffer> arena, status;
  Ports ports;
  Timeline timeline;
  std::vector<Address> variables;  ///< for the engine to fill in
  /// Where the status word and a condition arrive on the host.
  uint32_t status_word = 0;
  std::byte condition{};
  std::vector<Address> operands;         ///< room for those of a launch
  std::vector<uint32_t> scalars;         ///< likewise
  std::unique_ptr<Exchanges> exchanges;  ///< if an entry has any
  std::unordered_map<const artifact::Step*, Work> calls;
  std::unordered_set<const artifact::Choice*> declined;

 private:
  Work plan_call(const artifact::Step& step);
};

/// Puts steps of a verified program on the workspace's stream. It waits only for a condition, or as its
/// timeline does.
class Executor {
 public:
  /// It stops between two steps once a `cancellation` is set.
  Executor(Workspace& workspace, const artifact::Program& program, const Observer& observer,
           std::atomic<bool>* cancellation = nullptr)
      : workspace_(workspace),
        stream_(*workspace.stream),
        program_(program),
        observer_(observer),
        cancellation_(cancellation) {}

  void enqueue(std::span<const artifact::Step> steps);
  /// Has the status word sent to the host, if the program can set it.
  void request_status();
  /// Whether the run involves other ranks. It then stops only in `agree`.
  bool is_shared() const { return workspace_.exchanges && workspace_.exchanges->exchanger().is_meeting(); }
  /// Throws unless all ranks can go on, and with this `condition`, which it returns.
  bool agree(bool condition);

 private:
  bool is_cancelled() const {
    return cancellation_ != nullptr && cancellation_->load(std::memory_order_relaxed) && !is_shared();
  }
  bool holds(const artifact::Operand& condition);
  void observe(const artifact::Step& step, const auto& action);
  void launch(const artifact::Launch& launch);

  Workspace& workspace_;
  Stream& stream_;
  const artifact::Program& program_;
  const Observer& observer_;
  std::atomic<bool>* cancellation_;
};

}  // namespace weft::gpu
