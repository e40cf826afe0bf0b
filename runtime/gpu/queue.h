#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gpu/device.h"
#include "weft/tensor.h"

namespace weft::gpu {

class Queue;
class Usage;

/// A run that the host did not wait for.
struct QueuedRun {
  /// Returns once it has ended. If it failed, its queue keeps the error for `Queue::report`.
  void finish() const;
  bool has_failed() const { return has_ended && !failure.empty(); }

  std::shared_ptr<Queue> queue;
  std::unique_ptr<Fence> fence;
  std::atomic<bool> has_ended = false;  ///< as far as the host knows
  std::string failure;                  ///< set before that, unless its results are good
};

/// Runs that a device does one after the other, whatever their contexts' streams. They hand a status word on,
/// so a failed check keeps those behind it from writing variables, although the host has not heard of it yet.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// How far the host may get ahead. It bounds the memory that waiting runs hold.
  static constexpr size_t depth = 8;

  /// That of a caller's stream, or else this thread's.
  static std::shared_ptr<Queue> of(Device& device, std::optional<void*> stream);

  struct Job {
    const artifact::Program& program;
    Stream& stream;
    Address status;  ///< that its kernels use
    /// On the device. They are kept until the run has ended.
    std::vector<Tensor> inputs, outputs;
    /// Of the variables that it reads and writes.
    std::vector<Usage*> reads, writes;
  };

  explicit Queue(Device& device) : device_(device) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  /// Logs a failure that nobody has asked for.
  ~Queue();

  /// Queues what `enqueue` puts on the job's stream, unless that returns false or throws; the stream is then
  /// idle. Throws first if a run is known to have failed. The program must last until the run has ended.
  std::shared_ptr<QueuedRun> push(Job job, const std::function<bool()>& enqueue);
  /// Waits for all runs, and reports.
  void wait();
  /// Only waits.
  void drain() noexcept;
  /// Throws the error of a run that is known to have failed, once. New runs are refused until then.
  void report();

 private:
  friend QueuedRun;
  struct Pending {
    std::shared_ptr<QueuedRun> run;
    const artifact::Program* program;
    std::vector<Tensor> inputs, outputs;
    const uint32_t* status;  ///< where the word arrives on the host, if the program has checks
  };

  std::shared_ptr<QueuedRun> obstacle_to(const artifact::Program& program) const;
  std::unique_ptr<Fence> submit(const Job& job, uint32_t* status, const std::function<bool()>& enqueue);
  void finish(const QueuedRun& run);
  void finish_all();
  void end_all(const std::string& failure, std::vector<Pending>& ended);
  void report_locked();

  Device& device_;
  std::mutex mutex_;
  std::deque<Pending> pending_;
  std::string unreported_;
  // Made by the first run with checks.
  std::unique_ptr<Buffer> status_;
  std::shared_ptr<std::byte> statuses_;  // page-locked, with a word for each pending run
  size_t count_ = 0;                     // of the runs so far
  bool is_status_clear_ = false;         // unless a pending run sets it
};

}  // namespace weft::gpu
