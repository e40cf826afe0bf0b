#pragma once

#include <span>

#include "gpu/executor.h"

namespace weft::gpu {

/// Some steps of an entry, on their way to becoming a graph. Their first run makes none: libraries may
/// allocate or load code when they are first called, and an entry that runs once would gain nothing.
class Replay {
 public:
  Replay(Workspace& workspace, const artifact::Artifact& artifact, const artifact::Program& entry,
         std::span<const artifact::Step> steps);

  /// The graph for this run, or null if the steps are to be launched one by one, as they are for an observer.
  /// If they hold exchanges, all ranks ask at once, after `Exchanges::begin_run`.
  const Work* graph(bool is_observed);
  void note_run() { has_run_ = true; }

 private:
  bool fits() const;
  Work make(bool captures) const;
  const Work* captured_with_others(bool may_replay);

  Workspace& workspace_;
  const artifact::Program& entry_;
  std::span<const artifact::Step> steps_;
  bool is_allowed_, captures_, has_exchanges_;
  bool has_run_ = false, has_tried_ = false;
  Work graph_;

  // For a capture with exchanges. A line-up is a hash of the `number_` of each rank.
  uint64_t number_;  // unique in the process
  uint64_t last_line_up_ = 0, captured_line_up_ = 0;
  bool has_capture_failed_ = false;
  Work captured_;
};

}  // namespace weft::gpu
