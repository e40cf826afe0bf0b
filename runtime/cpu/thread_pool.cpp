// A launch cuts its tasks into chunks and deals each thread of its team a contiguous share, always the same
// one, so that data stays in that core's cache from kernel to kernel. A thread takes its own chunks from the
// front, then steals the others' from the back. The caller waits for chunks, never for threads.
//
// All that a worker needs lies in one cache line, its share, which it polls. A thread reads the job in a
// share only while it holds an unfinished chunk of it, so the launch cannot end, nor the job change,
// meanwhile.

#include "cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/memory.h"
#include "cpu/cgroup.h"
#include "cpu/processor.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"

namespace weft::thread_pool {
namespace {

using enum std::memory_order;

/// Long enough to bridge the serial gaps within and between small steps; a wake-up costs a third of it.
constexpr std::chrono::microseconds spin_time{150};
/// Fine enough to balance the load within 2%, and bounds what claiming costs when tasks are tiny.
constexpr uint32_t chunks_per_thread = 64;
static_assert(max_threads * chunks_per_thread <= UINT16_MAX);

/// The chunks of a share that nobody has claimed. It names the team's size, so that a thief left over from a
/// wider launch cannot join a narrower one.
struct alignas(8) Range {
  uint16_t begin = 0, end = 0;
  uint32_t team = 0;
};

struct alignas(cache_line) Share {
  std::atomic<Range> unclaimed;
  std::atomic<uint32_t> unfinished;
  uint32_t float_mode = 0;
  Job job{};
};
static_assert(sizeof(Share) == cache_line && std::atomic<Range>::is_always_lock_free);

/// Processors fetch lines in aligned pairs, so a share is paired with a line that seldom changes.
struct alignas(2 * cache_line) Seat {
  Share share;
  std::atomic<int> asleep;
};

struct Pool {
  Seat seats[max_threads];  // the first is the caller's
  std::atomic<bool> busy;
  alignas(cache_line) std::atomic<int> workers;
  std::mutex growth;
};

// Workers are detached and the pool needs no destructor, so exit has nothing to wait for.
constinit Pool pool;

// The child of a fork has none of the workers, and starts again from an empty pool.
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] {
  if (pool.workers > 0) std::construct_at(&pool);
});

uint32_t chunk_count(uint32_t tasks, uint32_t team) { return std::min(tasks, team * chunks_per_thread); }

/// Where part `part` starts when `total` things are cut into `parts` even parts.
uint32_t boundary(uint64_t total, uint32_t part, uint32_t parts) {
  return total == parts ? part : total * part / parts;
}

void run_tasks(const Job& job, uint32_t thread, uint32_t begin, uint32_t end) {
  std::byte* scratch = job.scratch + thread * job.scratch_stride;
  for (uint32_t task = begin; task < end; ++task) {
    if (job.is_cancellable && std::atomic_ref(job.status[1]).load(relaxed) != 0) return;
    job.kernel(job.buffers, int64_t{job.cuts} << 32 | task, scratch, job.status);
  }
}

/// Claims and runs the chunks of `owner`'s share until none is left.
void drain(uint32_t owner, uint32_t thread) {
  Share& share = pool.seats[owner].share;
  Range range = share.unclaimed.load(relaxed);
  while (range.begin < range.end && thread < range.team) {
    Range rest = range;
    const uint32_t chunk = thread == owner ? rest.begin++ : --rest.end;
    if (!share.unclaimed.compare_exchange_weak(range, rest, acquire, relaxed)) continue;
    if (processor::float_mode() != share.float_mode) processor::set_float_mode(share.float_mode);
    const Job job = share.job;
    const uint32_t chunks = chunk_count(job.tasks, range.team);
    run_tasks(job, thread, boundary(job.tasks, chunk, chunks), boundary(job.tasks, chunk + 1, chunks));
    share.unfinished.fetch_sub(1, release);
    range = rest;
  }
}

void take_part(uint32_t thread, uint32_t team) {
  for (uint32_t owner = thread; owner < team; ++owner) drain(owner, thread);
  for (uint32_t owner = 0; owner < thread; ++owner) drain(owner, thread);
}

/// Polls `ready` for `spin_time`, and says whether it came true. Short waits do not read the clock.
bool spin_until(auto ready) {
  using Clock = std::chrono::steady_clock;
  const auto poll = [&] {
    for (int i = 0; i < 64; ++i, processor::pause())
      if (ready()) return true;
    return false;
  };
  if (poll()) return true;
  for (const auto deadline = Clock::now() + spin_time; Clock::now() < deadline;)
    if (poll()) return true;
  return false;
}

[[noreturn]] void work(uint32_t thread) {
  pthread_setname_np(pthread_self(), "weft-worker");
  Seat& seat = pool.seats[thread];
  Range range;
  const auto dealt = [&] {
    range = seat.share.unclaimed.load();
    return range.begin < range.end;
  };
  while (true) {
    if (spin_until(dealt)) {
      take_part(thread, range.team);
      continue;
    }
    seat.asleep.store(1);
    if (dealt())
      seat.asleep.store(0);
    else
      seat.asleep.wait(1);
  }
}

void deal(const Job& job, uint32_t team) {
  const uint32_t chunks = chunk_count(job.tasks, team), float_mode = processor::float_mode();
  for (uint32_t thread = 0; thread < team; ++thread) {
    const uint16_t begin = boundary(chunks, thread, team), end = boundary(chunks, thread + 1, team);
    Share& share = pool.seats[thread].share;
    share.job = job;
    share.float_mode = float_mode;
    share.unfinished.store(end - begin, relaxed);
    share.unclaimed.store({begin, end, team}, release);
  }
  // Either a worker on its way to sleep sees its share, or the loop below sees its flag.
  std::atomic_thread_fence(seq_cst);
  for (uint32_t thread = 1; thread < team; ++thread) {
    std::atomic<int>& asleep = pool.seats[thread].asleep;
    if (asleep.load(relaxed) && asleep.exchange(0)) asleep.notify_one();
  }
}

/// Threads started while this exists leave the process's signals to the host's threads. Faults stay theirs.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_;
};

}  // namespace

Job cut_for(int threads, Job job, uint8_t most) {
  for (; job.cuts < most && job.tasks % threads != 0 && job.tasks < 4U * threads; ++job.cuts) job.tasks *= 2;
  return job;
}

int default_threads() {
  const NoFork no_fork;
  cpu_set_t set;
  const int count = sched_getaffinity(0, sizeof set, &set) == 0
                        ? CPU_COUNT(&set)
                        : static_cast<int>(std::thread::hardware_concurrency());
  static const int quota = cgroup_processors("/");
  return std::clamp(std::min(count, quota), 1, max_threads);
}

void reserve(int threads) {
  if (pool.workers.load(relaxed) + 1 >= threads) return;
  const Lock lock(pool.growth);
  const BlockedSignals blocked;
  // std::thread would allocate, and the child of a fork would lose that memory with the thread.
  const auto start = [](void* seat) -> void* { work(static_cast<Seat*>(seat) - pool.seats); };
  for (; pool.workers + 1 < std::min(threads, max_threads); ++pool.workers) {
    pthread_t worker{};
    if (const int error = pthread_create(&worker, nullptr, start, &pool.seats[pool.workers + 1]))
      fail("cannot start {} threads: {}", threads, std::generic_category().message(error));
    pthread_detach(worker);
  }
}

void run(const Job& job, int threads) {
  const uint32_t team = std::min<uint32_t>(threads, job.tasks);
  if (team <= 1 || pool.busy.exchange(true, acquire)) return run_tasks(job, 0, 0, job.tasks);
  deal(job, team);
  take_part(0, team);
  for (uint32_t thread = 0; thread < team; ++thread) {
    const auto finished = [&] { return pool.seats[thread].share.unfinished.load(acquire) == 0; };
    // After so long, the thread that holds the chunk may be waiting for this processor.
    if (!spin_until(finished))
      while (!finished()) std::this_thread::yield();
  }
  pool.busy.store(false, release);
}

void run_on(const ParallelFor& parallel_for, const Job& job, int threads) {
  const uint32_t team = std::min<uint32_t>(threads, job.tasks);
  if (team <= 1) return run_tasks(job, 0, 0, job.tasks);
  const uint32_t chunks = chunk_count(job.tasks, team), float_mode = processor::float_mode();
  std::atomic<uint32_t> next = 0;
  const auto take_chunks = [&](int thread) {
    const uint32_t own_mode = processor::float_mode();
    processor::set_float_mode(float_mode);
    for (uint32_t chunk = next++; chunk < chunks; chunk = next++)
      run_tasks(job, thread, boundary(job.tasks, chunk, chunks), boundary(job.tasks, chunk + 1, chunks));
    processor::set_float_mode(own_mode);
  };
  parallel_for(static_cast<int>(team), std::cref(take_chunks));  // a reference is stored without allocating
}

}  // namespace weft::thread_pool
