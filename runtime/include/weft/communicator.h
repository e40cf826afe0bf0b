#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "weft/tensor.h"

namespace weft {

/// How `all_reduce` combines the ranks' elements. Artifacts store these numbers.
enum class Combine : uint8_t { sum, prod, max, min };

/// The processes of a job, which are called ranks. `mpi::Job` provides one; another transport implements the
/// three pure virtual functions.
///
/// All ranks do the same things with it in the same order, from one thread at a time. If they do not, each
/// gets an `Error` that says what the others are doing.
class Communicator {
 public:
  /// One collective operation on host memory, which stays in place until it has been waited for.
  struct Transfer {
    /// Artifacts store these numbers.
    enum class Kind : uint8_t {
      all_reduce,  ///< combines `data` in place, to the same bits on every rank; a NaN wins `max` and `min`
      all_gather,  ///< `data` has an equal part for each rank, and this rank's own is filled in
      broadcast,   ///< `data` becomes that of `root`
    };

    Kind kind = Kind::all_reduce;    ///< which operation it is
    std::span<std::byte> data;       ///< never empty
    DType dtype = f32;               ///< of a reduction; see `can_reduce`
    Combine combine = Combine::sum;  ///< of a reduction
    int root = 0;                    ///< the rank that a broadcast comes from
  };
  /// A transport's own number for a transfer that it has started.
  using Request = size_t;

  /// The types that a transport combines. Narrower ones are widened first.
  static constexpr bool can_reduce(DType dtype) {
    return dtype == i32 || dtype == u32 || dtype == i64 || dtype == u64 || dtype == f32 || dtype == f64;
  }

  /// The job that this process is in. Until one is set, it has this rank alone.
  static std::shared_ptr<Communicator> world();
  /// Null leaves the process alone again.
  static void set_world(std::shared_ptr<Communicator> communicator);

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  /// This process's number, in `[0, size())`.
  int rank() const { return rank_; }
  /// The number of ranks.
  int size() const { return size_; }
  /// How long a rank waits for the others. It also bounds the exchanges that GPUs make among themselves.
  virtual double timeout_seconds() const { return 1800; }

  // Outside graphs. Every rank passes the same type and shape.

  /// A new tensor of the same type, with each element combined over the ranks.
  Tensor all_reduce(const Tensor& tensor, Combine combine = Combine::sum);
  /// The tensors of all ranks, stacked along a new first axis.
  Tensor all_gather(const Tensor& tensor);
  /// A copy of the tensor of the rank `root`.
  Tensor broadcast(const Tensor& tensor, int root = 0);
  /// Returns once every rank has called it.
  void barrier();

  /// Whether this rank has stopped in the middle of an exchange, or has left. Every use then throws.
  bool is_closed() const { return !closed_because_.empty(); }
  /// Ends this rank's part without telling the others.
  void close(std::string reason);
  /// Ends this rank's part, and waits until all have. Whoever still needs it gets an `Error`.
  void leave();

 protected:
  /// Throws unless `rank` is in `[0, size)`.
  Communicator(int rank, int size);

  // The transport, which a job of one rank never calls. Transfers match in the order of their starts, and a
  // failure is an `Error`.

  /// Begins a transfer, which `wait` completes.
  virtual Request start(const Transfer& transfer) = 0;
  /// Moves the transfers along, without blocking.
  virtual void poll() = 0;
  /// Blocks until that transfer is complete.
  virtual void wait(Request request) = 0;

 private:
  friend class Meeting;

  int rank_, size_;
  std::string closed_because_;
  std::atomic<bool> is_in_use_ = false;
  std::map<uint64_t, std::shared_ptr<void>> kept_;  // see `Meeting::kept`
};

}  // namespace weft
