#include "weft/runtime/parallel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>

#include "cpu/thread_pool.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

struct Work {
  const std::function<void(int64_t, int)>& task;
  int64_t count;
  std::atomic<int64_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
};

// Tasks may differ much in length, so each of the pool's tasks is a thread that takes the next one.
void take_tasks(void* const* buffers, int64_t thread, void*, uint32_t*) {
  Work& work = *static_cast<Work*>(buffers[0]);
  try {
    for (int64_t index = work.next++; index < work.count && !work.has_failed; index = work.next++)
      work.task(index, static_cast<int>(thread));
  } catch (...) {
    if (!work.has_failed.exchange(true)) work.failure = std::current_exception();
  }
}

}  // namespace

int thread_count(int threads) {
  if (threads < 0) fail("the number of threads is {}", threads);
  return threads == 0 ? thread_pool::default_threads() : std::min(threads, thread_pool::max_threads);
}

void run_in_parallel(int64_t count, int threads, const ParallelFor& own_threads,
                     const std::function<void(int64_t, int)>& task) {
  const int team = static_cast<int>(std::min<int64_t>(thread_count(threads), count));
  if (team <= 0) return;
  Work work{task, count};
  const std::array<void*, 1> buffers{&work};
  std::array<uint32_t, 2> status{};
  const thread_pool::Job job{
      take_tasks, buffers.data(), status.data(), nullptr, 0, static_cast<uint32_t>(team)};
  if (own_threads) {
    thread_pool::run_on(own_threads, job, team);
  } else {
    thread_pool::reserve(team);
    thread_pool::run(job, team);
  }
  if (work.failure) std::rethrow_exception(work.failure);
}

}  // namespace weft
