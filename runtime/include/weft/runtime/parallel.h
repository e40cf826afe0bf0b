#pragma once

// Plain C++ on the workers that run kernels, so that the two never compete for processors.

#include <cstdint>
#include <functional>

#include "weft/context.h"

namespace weft {

/// How many threads `ContextOptions::threads` stands for.
int thread_count(int threads);

/// Calls `task(index, thread)` for each index below `count`, in any order. `thread` is below
/// `thread_count(threads)`, and no two calls with the same one overlap. A call from within a task runs on
/// that task's thread alone. If a task throws, those that have not begun are skipped and the exception is
/// rethrown.
void run_in_parallel(int64_t count, int threads, const ParallelFor& own_threads,
                     const std::function<void(int64_t index, int thread)>& task);

}  // namespace weft
