#pragma once

#include <memory>

#include "weft/communicator.h"

namespace weft::mpi {

/// The limits of a job's exchanges.
struct JobOptions {
  /// How long a rank waits for the others, in one exchange, before it throws.
  double timeout_seconds = 1800;
  /// A larger transfer is cut into messages of this size, which MPI counts in an `int`.
  size_t message_bytes = size_t{1} << 28;
};

/// Joins the processes that `mpirun` started. While it lives, they are `Communicator::world()`. A process
/// that no launcher started is a job of one rank, and does not start MPI.
///
///     const mpi::Job job;
///     auto step = jit(train, {.compile = {.data_parallel = true}});
///
/// It initialises and finalises MPI unless the program has initialised that itself. When an exception
/// destroys it, it does not wait for the other ranks: the process is expected to end, and `mpirun` then ends
/// the job.
class Job {
 public:
  explicit Job(const JobOptions& options = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// This process's number, in `[0, size())`.
  int rank() const { return communicator_->rank(); }
  /// The number of ranks.
  int size() const { return communicator_->size(); }
  /// Its number among the ranks on this machine, with which to choose a GPU.
  int local_rank() const { return local_rank_; }
  /// For exchanges outside graphs.
  Communicator& communicator() const { return *communicator_; }

 private:
  std::shared_ptr<Communicator> communicator_;
  int local_rank_ = 0;
  int exceptions_at_start_;
  bool uses_mpi_ = false, owns_mpi_ = false;
};

}  // namespace weft::mpi
