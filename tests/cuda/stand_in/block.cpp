// A thread gets a stack of its own only when the one before it has to wait, so a kernel without barriers runs
// as a loop on one.

#include "cuda/stand_in/block.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <span>

#include "cuda/stand_in/machine.h"

/// Pushes the registers that a callee keeps, leaves the stack pointer in `*from`, and pops them from `to`.
extern "C" __attribute__((visibility("hidden"))) void stand_in_switch(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl stand_in_switch
  .hidden stand_in_switch
stand_in_switch:
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .endr
  ret
  .popsection
)");

namespace stand_in {
namespace {

constexpr int saved_registers = 6, nobody = -1;
constexpr size_t stack_bytes = 512 << 10;  // the most local memory that CUDA gives a thread

enum class State : uint8_t { unstarted, ready, at_barrier, at_shuffle, done };

struct Thread {
  State state;
  int line;  // where it waits
  void* stack;
  unsigned mask, from;  // of its shuffle
  uint64_t given, taken;
};

/// Visits 0 to count - 1, upward or downward from somewhere, and around.
struct Order {
  Order() = default;
  Order(int count, uint64_t bits)
      : count(count), left(count), step(bits % 2 == 0 ? 1 : count - 1), at(bits / 2 % count) {}
  int next() {
    --left;
    at += step;
    return at -= at >= count ? count : 0;
  }

  int count = 0, left = 0, step = 0, at = 0;
};

struct Block {
  const Entry* entry;
  void* const* arguments;
  uint64_t random;
  int size, running, stacks_in_use;
  Order warps, lanes;
  int warp_start;    // the first thread of the warp whose turn it is
  bool has_shuffle;  // whether one of its lanes waits at one
  int waiting;       // at a barrier
  void* caller;      // the stack of `run_block`
  Code code;
  std::array<char, 200> fault;  // empty without one
  std::array<Thread, max_block_threads> threads;
} block;

constinit thread_local bool is_in_kernel = false;

/// Stacks are far apart and touched only as far as they are used. Their tops differ, to spread over the
/// cache.
std::byte* stack_top(int number) {
  static void* const all = mmap(nullptr, stack_bytes * max_block_threads, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(all != MAP_FAILED, out_of_memory, "the host is out of memory");
  [[maybe_unused]] static const int advised = madvise(all, stack_bytes * max_block_threads, MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(all) + stack_bytes * (number + 1) - number % 32 * 448;
}

[[noreturn]] void leave() {
  void* unused = nullptr;
  stand_in_switch(&unused, block.caller);
  __builtin_unreachable();
}

/// No exception can pass a kernel's frames.
template <class... Args>
[[noreturn]] void give_up(Code code, fmt::format_string<Args...> format, Args&&... args) {
  block.code = code;
  write_text(fmt::format(format, std::forward<Args>(args)...), block.fault);
  leave();
}

Order shuffled(int count) {
  block.random = block.random * 6364136223846793005U + 1442695040888963407U;
  return {count, block.random >> 40};
}

std::span<Thread> warp() {
  return std::span(block.threads)
      .subspan(block.warp_start, std::min(warp_size, block.size - block.warp_start));
}

void finish_shuffle() {
  const std::span<Thread> lanes = warp();

  unsigned met = 0;  // the lanes that are known to agree with their masks
  for (unsigned lane = 0; lane < lanes.size(); ++lane) {
    Thread& own = lanes[lane];
    if (own.state != State::at_shuffle) continue;
    if (own.from >= warp_size) own.from = lane;
    if ((own.mask >> lane & 1) == 0 || (own.mask >> own.from & 1) == 0 || own.from >= lanes.size())
      give_up(launch_failed, "line {}: thread {} shuffles with lane {}, but one of them takes no part",
              own.line, block.warp_start + lane, own.from);
    own.taken = lanes[own.from].given;
    if ((met >> lane & 1) != 0) continue;
    met |= own.mask;
    for (unsigned other = 0; other < lanes.size(); ++other)
      if (const Thread& peer = lanes[other];
          (own.mask >> other & 1) != 0 &&
          (peer.state != State::at_shuffle || peer.line != own.line || peer.mask != own.mask))
        give_up(launch_failed, "line {}: divergent shuffle: thread {} is there and thread {} is not",
                own.line, block.warp_start + lane, block.warp_start + other);
  }
  for (Thread& thread : lanes)
    if (thread.state == State::at_shuffle) thread.state = State::ready;
  block.has_shuffle = false;
}

void finish_barrier() {
  const std::span threads = std::span(block.threads).first(block.size);
  const auto first = std::ranges::find(threads, State::at_barrier, &Thread::state);
  for (Thread& thread : threads) {
    if (thread.state != State::at_barrier || thread.line != first->line)
      give_up(launch_failed, "line {}: divergent barrier: thread {} is there and thread {} is not",
              first->line, first - threads.begin(), &thread - threads.data());
    thread.state = State::ready;
  }
  block.waiting = 0;
}

Order all_warps() { return shuffled((block.size + warp_size - 1) / warp_size); }

/// The next thread to run, or `nobody` once all are done.
int pick() {
  while (true) {
    while (block.lanes.left > 0)
      if (const int next = block.warp_start + block.lanes.next(); block.threads[next].state <= State::ready)
        return next;
    if (block.has_shuffle) {
      finish_shuffle();
    } else {
      if (block.warps.left == 0) {
        if (block.waiting == 0) return nobody;
        finish_barrier();
        block.warps = all_warps();
      }
      block.warp_start = block.warps.next() * warp_size;
    }
    block.lanes = shuffled(warp().size());
  }
}

void run_threads();

void select(int thread) { host().thread.x = block.running = thread; }

void switch_to(int next, void** from) {
  Thread& thread = block.threads[next];
  if (thread.state == State::unstarted) {
    // As if `run_threads` had been called, and were about to be returned to.
    void** top = reinterpret_cast<void**>(stack_top(block.stacks_in_use++));
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(run_threads);
    thread.stack = static_cast<void*>(top - 2 - saved_registers);
  }
  select(next);
  if (from != &thread.stack) stand_in_switch(from, thread.stack);
}

void run_threads() {
  while (true) {
    block.entry->call(block.entry->kernel, block.arguments);
    Thread& finished = block.threads[block.running];
    finished.state = State::done;
    const int next = pick();
    if (next == nobody) leave();
    block.threads[next].state == State::unstarted ? select(next) : switch_to(next, &finished.stack);
  }
}

void wait(State state, int line) {
  Thread& own = block.threads[block.running];
  own.state = state;
  own.line = line;
  switch_to(pick(), &own.stack);
}

void barrier(int line) {
  ++block.waiting;
  wait(State::at_barrier, line);
}

unsigned long long shuffle(int line, unsigned mask, unsigned long long value, unsigned from) {
  Thread& own = block.threads[block.running];
  own.mask = mask;
  own.from = from;
  own.given = value;
  block.has_shuffle = true;
  wait(State::at_shuffle, line);
  return own.taken;
}

constexpr std::array fault_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
std::array<struct sigaction, fault_signals.size()> earlier_handlers;

void restore_handlers() {
  for (size_t i = 0; i < fault_signals.size(); ++i)
    sigaction(fault_signals[i], &earlier_handlers[i], nullptr);
}

void on_fault(int signal) {
  if (!is_in_kernel) return restore_handlers();  // it faults again, for them
  give_up(illegal_address, "thread {} {}", block.running,
          signal == SIGILL   ? "made a misaligned access, or indexed an array beyond its bounds"
          : signal == SIGFPE ? "divided an integer by zero, or overflowed in a division"
                             : "touched memory outside any allocation");
}

}  // namespace

Host& host() {
  static constinit Host only{.barrier = barrier, .shuffle = shuffle};
  return only;
}

void run_block(const Entry& entry, void* const* arguments, uint64_t seed) {
  block.entry = &entry;
  block.arguments = arguments;
  block.random = seed;
  block.size = host().threads.x;
  block.stacks_in_use = block.waiting = 0;
  block.has_shuffle = false;
  block.fault[0] = '\0';
  block.warps = all_warps();
  block.lanes = {};
  for (int i = 0; i < block.size; ++i) block.threads[i].state = State::unstarted;
  is_in_kernel = true;
  switch_to(pick(), &block.caller);
  is_in_kernel = false;
  if (block.fault[0] != '\0')
    throw Failure(block.code, fmt::format("block {}: {}", host().block.x, block.fault.data()));
}

FaultCatcher::FaultCatcher() {
  struct sigaction action{};
  action.sa_handler = on_fault;
  action.sa_flags = SA_NODEFER;  // the handler does not return, which would unblock the signal
  for (size_t i = 0; i < fault_signals.size(); ++i)
    sigaction(fault_signals[i], &action, &earlier_handlers[i]);
}

FaultCatcher::~FaultCatcher() { restore_handlers(); }

}  // namespace stand_in
