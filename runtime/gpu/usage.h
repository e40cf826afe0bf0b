#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "gpu/queue.h"

namespace weft::gpu {

/// The queued runs that use some memory of a device. A queue orders its own runs. The host and every other
/// queue wait here first, and name their own queue, if any, as the one to leave out.
class Usage {
 public:
  /// Before reading. If the writer has failed, its queue reports.
  void wait_for_writer(const Queue* except = nullptr) const;
  /// The same before writing.
  void wait_for_all(const Queue* except = nullptr) const;
  /// Whether a run may not have ended.
  bool is_busy() const;
  /// Throws if the writer is known to have failed, which leaves a tensor's elements undefined.
  void expect_written() const;

  void note_reader(const std::shared_ptr<QueuedRun>& run);
  /// Null for one that has ended well. Either comes after all earlier users.
  void note_writer(std::shared_ptr<QueuedRun> run);

 private:
  std::shared_ptr<QueuedRun> writer() const;

  mutable std::mutex mutex_;
  std::shared_ptr<QueuedRun> writer_;
  std::vector<std::shared_ptr<QueuedRun>> readers_;  // since then; the last of each queue
};

}  // namespace weft::gpu
