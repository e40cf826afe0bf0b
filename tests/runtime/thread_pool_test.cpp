#include "cpu/thread_pool.h"

#include <doctest/doctest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <climits>
#include <latch>
#include <thread>

#include "cpu/cgroup.h"
#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/runtime/fork.h"

using namespace weft;

namespace {

/// Runs `body(task, thread)` for each task. The scratch address gives the thread's number away.
template <class Body>
void parallel_for(uint32_t tasks, int threads, Body body) {
  std::byte scratch[8];
  void* const buffers[] = {&body, scratch};
  const auto kernel = [](void* const* buffers, int64_t task, void* scratch, uint32_t*) {
    (*static_cast<Body*>(buffers[0]))(task,
                                      static_cast<std::byte*>(scratch) - static_cast<std::byte*>(buffers[1]));
  };
  thread_pool::reserve(threads);
  thread_pool::run({kernel, buffers, nullptr, scratch, 1, tasks}, threads);
}

/// Whether each task runs once, on one of the threads asked for. The counts are plain, so that
/// ThreadSanitizer sees a launch that is not ordered with its caller, or scratch that two threads use.
bool runs_each_task_once(uint32_t tasks, int threads) {
  std::vector<int> runs(tasks);
  std::vector<uint32_t> by_thread(8);
  parallel_for(tasks, threads, [&](int64_t task, int64_t thread) {
    ++runs[task];
    ++by_thread[thread];
  });
  return std::ranges::count(runs, 1) == tasks &&
         std::count(by_thread.begin() + threads, by_thread.end(), 0) == 8 - threads;
}

/// Runs one task on each thread: none returns before all have started.
void on_each_thread(int threads, const auto& body) {
  std::latch started(threads);
  parallel_for(threads, threads, [&](int64_t task, int64_t thread) {
    body(task, thread);
    started.arrive_and_wait();
  });
}

}  // namespace

TEST_CASE("every task runs once, as teams grow and shrink") {
  for (int round = 0; round < 50; ++round)
    for (uint32_t tasks : {0, 1, 2, 3, 7, 8, 9, 127, 128, 129, 5000})
      for (int threads : {8, 1, 3, 2})
        REQUIRE_MESSAGE(runs_each_task_once(tasks, threads), tasks, " on ", threads);
}

TEST_CASE("a thread starts on its own share, awake or asleep") {
  for (int pause : {0, 0, 5, 5}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
    std::vector<int64_t> owners(3);
    on_each_thread(3, [&](int64_t task, int64_t thread) { owners[task] = thread; });
    CHECK(owners == std::vector<int64_t>{0, 1, 2});
  }
}

TEST_CASE("the share of a thread that is held up is stolen") {
  std::latch others(99);
  std::vector<int64_t> owners(100);
  parallel_for(100, 2, [&](int64_t task, int64_t thread) {
    owners[task] = thread;
    task == 0 ? others.wait() : others.count_down();
  });
  CHECK(owners[0] != owners[1]);
}

TEST_CASE("workers adopt the caller's floating-point mode") {
  const auto thirds = [](int mode) {
    std::vector<float> results(3);
    std::fesetround(mode);
    on_each_thread(3, [&](int64_t task, int64_t) {
      const volatile float three = 3;
      results[task] = 1 / three;
    });
    std::fesetround(FE_TONEAREST);
    return results;
  };
  CHECK(thirds(FE_TONEAREST) == std::vector<float>(3, 0x1.555556p-2F));
  CHECK(thirds(FE_DOWNWARD) == std::vector<float>(3, 0x1.555554p-2F));
  CHECK(thirds(FE_TONEAREST) == std::vector<float>(3, 0x1.555556p-2F));
}

TEST_CASE("a caller that finds the pool busy works alone") {
  std::vector<int> alone(2);
  on_each_thread(2, [&](int64_t outer, int64_t) {
    parallel_for(10, 8, [&](int64_t, int64_t thread) { alone[outer] += thread == 0; });
  });
  CHECK(alone == std::vector<int>{10, 10});
}

TEST_CASE("the child of a fork gets workers of its own, and exits") {
  REQUIRE(runs_each_task_once(100, 3));
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    on_each_thread(3, [](int64_t, int64_t) {});
    std::exit(runs_each_task_once(100, 3) ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE("the default thread count follows the affinity mask") {
  int threads = 0;
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) threads = thread_pool::default_threads();
  }).join();
  CHECK(threads == 1);
}

TEST_CASE("a fork waits for a lock that another thread holds") {
  std::mutex mutex;
  std::latch held(1);
  const std::jthread holder([&] {
    const Lock lock(mutex);
    held.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  });
  held.wait();
  CHECK(testing::holds_in_child([&] { return mutex.try_lock(); }));
}

TEST_CASE("the log callback never runs while a fork is kept waiting") {
  std::string text;
  set_log_callback([&](LogLevel, std::string_view message) { text += message; });
  {
    const NoFork no_fork;
    log_message(LogLevel::info, "later");
    CHECK(text.empty());
  }
  CHECK(text == "later");
  set_log_callback({});
}

TEST_CASE("idle workers sleep") {
  REQUIRE(runs_each_task_once(100, 8));
  const auto all_asleep = [] {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string id, name, state;
      std::ifstream(task.path() / "stat") >> id >> name >> state;
      if (name == "(weft-worker)" && state != "S") return false;
    }
    return true;
  };
  for (int tries = 0; tries < 1000 && !all_asleep(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  CHECK(all_asleep());
}

TEST_CASE("the tightest cgroup on the process's path limits it") {
  using Files = std::vector<std::pair<std::string, std::string>>;
  const std::string unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
  const auto separate = [](const std::string& group, const std::string& name) {
    return fmt::format(
        "31 25 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 25 0:28 {} /sys/fs/cgroup/{} rw shared:9 master:2 - cgroup cgroup rw,cpuacct,cpu\n",
        group, name);
  };
  const auto quota = [](const std::string& group, const std::string& microseconds) {
    return Files{{group + "/cpu.cfs_quota_us", microseconds}, {group + "/cpu.cfs_period_us", "100000"}};
  };
  const std::tuple<std::string, std::string, Files, int> cases[] = {
      {"", "", {}, INT_MAX},
      {"0::/\n", unified, {{"cpu.max", "max 100000"}}, INT_MAX},
      {"0::/\n", unified, {{"cpu.max", "150000 100000"}}, 2},
      {"0::/a/b\n", unified, {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "800000 100000"}}, 3},
      {"0::/hidden\n", unified, {{"cpu.max", "1000 100000"}}, 1},
      {"3:cpuset:/b\n2:cpu,cpuacct:/a\n", separate("/", "cpu,cpuacct"), quota("cpu,cpuacct/a", "400000"), 4},
      // The kernel lists the controllers in an order of its own, whatever the mount is called.
      {"2:cpuacct,cpu:/a\n", separate("/", "cpu,cpuacct"), quota("cpu,cpuacct/a", "500000"), 5},
      {"2:cpuacct,cpu:/docker/1/job\n", separate("/docker/1", "cpu"), quota("cpu/job", "600000"), 6},
      {"2:cpuacct,cpu:/elsewhere\n", separate("/docker/1", "cpu"), quota("cpu", "700000"), 7},
      {"2:cpuacct,cpu:/\n", separate("/", "cpu"), quota("cpu", "-1"), INT_MAX},
  };
  for (const auto& [list, mounts, limits, expected] : cases) {
    const testing::TemporaryFolder root;
    const auto write = [&](const std::filesystem::path& name, const std::string& text) {
      std::filesystem::create_directories(root / name.parent_path());
      root.write(name, text);
    };
    write("proc/self/cgroup", list);
    write("proc/self/mountinfo", mounts);
    for (const auto& [name, text] : limits) write("sys/fs/cgroup/" + name, text);
    CHECK(cgroup_processors(root.path()) == expected);
  }
}
