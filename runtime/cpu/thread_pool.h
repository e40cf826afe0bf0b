#pragma once

// The workers of the process, which all contexts share.

#include <cstddef>
#include <cstdint>

#include "weft/context.h"
#include "weft/runtime/artifact.h"

namespace weft::thread_pool {

/// No launch uses more threads than this.
inline constexpr int max_threads = 512;

/// All tasks of one kernel launch.
struct Job {
  artifact::KernelFunction kernel;
  void* const* buffers;
  uint32_t* status;
  std::byte* scratch;  ///< thread `i` of the launch uses `scratch + i * scratch_stride`
  size_t scratch_stride;
  uint32_t tasks;
  bool is_cancellable = false;  ///< whether tasks are skipped once `status[1]` is not 0
  uint8_t cuts = 0;             ///< how often the kernel's own tasks were cut in two to make these
};

/// The job with its tasks cut in two, at most `most` times, until they keep so many threads level.
Job cut_for(int threads, Job job, uint8_t most);

/// How many processors the calling thread may run on and its cgroups let it keep busy, up to `max_threads`.
int default_threads();

/// Starts workers until a launch can have `threads` threads. Throws if the system refuses.
void reserve(int threads);

/// Runs the job on the caller and up to `threads - 1` of the reserved workers, and returns when all its tasks
/// are done. While another caller has the pool, this one does the job alone.
void run(const Job& job, int threads);

/// The same on the caller's own threads.
void run_on(const ParallelFor& parallel_for, const Job& job, int threads);

}  // namespace weft::thread_pool
