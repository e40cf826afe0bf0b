#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdlib>

#include "runtime/fixture.h"

using namespace weft;
using namespace weft::testing;

namespace {
std::atomic<int> allocations = 0, locks = 0;
}

// Tensors and arenas are counted too, because each has a control block that comes from here.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++locks;
  static auto* const next =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  return next(mutex);
}

TEST_CASE("run_into allocates nothing after the first call") {
  for (int threads : {1, 2, 3, 8}) {
    CAPTURE(threads);
    Context context(Model(Model::weight_index).bind(), {.threads = threads});
    const Tensor inputs[] = {ints({1, 1, 1, 1})}, outputs[] = {Tensor(i32, {4}), Tensor(i32, {})};
    context.run_into("infer", inputs, outputs);
    const int before = allocations;
    for (int i = 0; i < 100; ++i) {
      context.run_into("train", inputs, {});
      context.run_into("infer", inputs, outputs);
    }
    const int after = allocations;
    CHECK(before > 0);
    CHECK(after == before);
    CHECK(ints(outputs[0]) == Ints{203, 205, 207, 209});
  }
}

TEST_CASE("a warmed run on one thread takes no lock and makes no system call") {
  // The kernel ends the process at any call but the one that exits.
  const auto forbid_system_calls = [] {
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const sock_fprog filter{std::size(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
  };
  // The weight is trained, so it is prepared again in each round.
  Context context(Model(Model::weight_index).bind(), {.threads = 1});
  const Tensor inputs[] = {ints({1, 1, 1, 1})}, outputs[] = {Tensor(i32, {4}), Tensor(i32, {})};
  context.run_into("infer", inputs, outputs);
  const auto runs_without_locks = [&] {
    const int before = locks;
    for (int i = 0; i < 100; ++i) {
      context.run_into("train", inputs, {});
      context.run_into("infer", inputs, outputs);
    }
    return before > 0 && locks == before;
  };
  CHECK(runs_without_locks());
  if (!holds_in_child(forbid_system_calls)) {
    MESSAGE("skipped: this system has no seccomp to forbid system calls with");
    return;
  }
  CHECK(holds_in_child([&] { return forbid_system_calls() && runs_without_locks(); }));
  CHECK(!holds_in_child([&] { return forbid_system_calls() && getppid() > 0; }));
}
