// A thread gets a stack of its own only when the one before it has to wait, so a kernel without barriers runs
// as a loop on one.

#include "cuda/stand_in/block.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <cstring>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "cuda/stand_in/machine.h"
#include "cuda/stand_in/matrices.h"
#include "cuda/stand_in/memory.h"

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

enum class State : uint8_t { unstarted, ready, at_barrier, at_shuffle, at_collective, done };

/// One of `cp.async`.
struct Copy {
  char* to;
  std::array<char, 16> bytes;
  int later_commits;
};

struct Thread {
  State state;
  int line;     // where it waits
  int company;  // the threads that its barrier is for, or 0 for all
  void* stack;
  unsigned from;  // of its shuffle
  uint64_t mask, given, taken;
  Collective instruction;
  Registers* registers;
  std::vector<Copy> copies;  // under way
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

/// They are far apart and touched only as far as they are used. Their tops differ, to spread over the cache.
class Stacks {
 public:
  explicit Stacks(int count)
      : bytes_(stack_bytes * count),
        all_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                  0)) {
    require(all_ != MAP_FAILED, out_of_memory, "the host is out of memory");
    madvise(all_, bytes_, MADV_NOHUGEPAGE);
  }
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks() { munmap(all_, bytes_); }

  std::byte* top(int number) const {
    return static_cast<std::byte*>(all_) + stack_bytes * (number + 1) - number % 32 * 448;
  }

 private:
  size_t bytes_;
  void* all_;
};

struct Block {
  explicit Block(int most_threads) : stacks(most_threads), threads(most_threads) {}

  Stacks stacks;
  std::vector<Thread> threads;
  const Entry* entry = nullptr;
  void* const* arguments = nullptr;
  uint64_t random = 0;
  int size = 0, warp_threads = 0, running = nobody, stacks_in_use = 0;
  Order warps, lanes;
  int warp_start = 0;                                // the first thread of the warp whose turn it is
  bool has_shuffle = false, has_collective = false;  // whether one of its lanes waits at one
  int waiting = 0;                                   // at a barrier
  void* caller = nullptr;                            // the stack of `resume`
  Code code = launch_failed;
  std::array<char, 200> fault{};  // empty without one
  bool is_cooperative = false, is_asleep = false;
  std::vector<char> shared;  // its shared memory, while another block has that
};

Block* block = nullptr;  // the one that is running
uint64_t progress = 0;   // grows whenever a thread meets others or ends

constinit thread_local bool is_in_kernel = false;

[[noreturn]] void leave() {
  void* unused = nullptr;
  stand_in_switch(&unused, block->caller);
  __builtin_unreachable();
}

/// No exception can pass a kernel's frames.
template <class... Args>
[[noreturn]] void give_up(Code code, fmt::format_string<Args...> format, Args&&... args) {
  block->code = code;
  write_text(fmt::format(format, std::forward<Args>(args)...), block->fault);
  leave();
}

Order shuffled(int count) {
  block->random = block->random * 6364136223846793005U + 1442695040888963407U;
  return {count, block->random >> 40};
}

std::span<Thread> warp() {
  return std::span(block->threads)
      .subspan(block->warp_start, std::min(block->warp_threads, block->size - block->warp_start));
}

void finish_shuffle() {
  const std::span<Thread> lanes = warp();

  uint64_t met = 0;  // the lanes that are known to agree with their masks
  for (unsigned lane = 0; lane < lanes.size(); ++lane) {
    Thread& own = lanes[lane];
    if (own.state != State::at_shuffle) continue;
    if (std::cmp_greater_equal(own.from, block->warp_threads)) own.from = lane;
    if ((own.mask >> lane & 1) == 0 || (own.mask >> own.from & 1) == 0 || own.from >= lanes.size())
      give_up(launch_failed, "line {}: thread {} shuffles with lane {}, but one of them takes no part",
              own.line, block->warp_start + lane, own.from);
    own.taken = lanes[own.from].given;
    if ((met >> lane & 1) != 0) continue;
    met |= own.mask;
    for (unsigned other = 0; other < lanes.size(); ++other)
      if (const Thread& peer = lanes[other];
          (own.mask >> other & 1) != 0 &&
          (peer.state != State::at_shuffle || peer.line != own.line || peer.mask != own.mask))
        give_up(launch_failed, "line {}: divergent shuffle: thread {} is there and thread {} is not",
                own.line, block->warp_start + lane, block->warp_start + other);
  }
  for (Thread& thread : lanes)
    if (thread.state == State::at_shuffle) thread.state = State::ready;
  block->has_shuffle = false;
}

std::span<char> shared_memory() { return {block->entry->shared_begin, block->entry->shared_end}; }

void finish_collective() {
  const std::span<Thread> lanes = warp();
  const Thread& first = *std::ranges::find(lanes, State::at_collective, &Thread::state);
  Lanes registers{};
  for (size_t lane = 0; lane < warp_size; ++lane) {
    if (lane >= lanes.size() || lanes[lane].state != State::at_collective || lanes[lane].line != first.line)
      give_up(launch_failed, "line {}: divergent matrix instruction: thread {} is not there", first.line,
              block->warp_start + lane);
    registers[lane] = lanes[lane].registers;
  }
  if (const char* reason = execute(first.instruction, registers, shared_memory()))
    give_up(illegal_address, "line {}: {}", first.line, reason);
  for (Thread& thread : lanes) thread.state = State::ready;
  block->has_collective = false;
  ++counters().matrix_instructions;
}

/// A barrier for some of the threads opens while the others wait at one for all.
void finish_barrier() {
  const std::span threads = std::span(block->threads).first(block->size);
  auto first = std::ranges::find_if(
      threads, [](const Thread& each) { return each.state == State::at_barrier && each.company > 0; });
  if (first == threads.end()) first = std::ranges::find(threads, State::at_barrier, &Thread::state);
  const int expected = first->company > 0 ? first->company : block->size;
  int come = 0;
  for (Thread& thread : threads) {
    if (thread.state != State::at_barrier || thread.line != first->line) continue;
    thread.state = State::ready;
    ++come;
  }
  if (come != expected)
    give_up(launch_failed, "line {}: divergent barrier: {} threads are there, not {}", first->line, come,
            expected);
  block->waiting -= come;
}

Order all_warps() { return shuffled((block->size + block->warp_threads - 1) / block->warp_threads); }

/// The next thread to run, or `nobody` once all are done.
int pick() {
  while (true) {
    while (block->lanes.left > 0)
      if (const int next = block->warp_start + block->lanes.next();
          block->threads[next].state <= State::ready)
        return next;
    if (block->has_shuffle) {
      finish_shuffle();
    } else if (block->has_collective) {
      finish_collective();
    } else {
      if (block->warps.left == 0) {
        if (block->waiting == 0) return nobody;
        finish_barrier();
        block->warps = all_warps();
      }
      block->warp_start = block->warps.next() * block->warp_threads;
    }
    block->lanes = shuffled(warp().size());
  }
}

void run_threads();

void select(int thread) { host().thread.x = block->running = thread; }

void switch_to(int next, void** from) {
  Thread& thread = block->threads[next];
  if (thread.state == State::unstarted) {
    // As if `run_threads` had been called, and were about to be returned to.
    void** top = reinterpret_cast<void**>(block->stacks.top(block->stacks_in_use++));
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(run_threads);
    thread.stack = static_cast<void*>(top - 2 - saved_registers);
  }
  select(next);
  if (from != &thread.stack) stand_in_switch(from, thread.stack);
}

void run_threads() {
  while (true) {
    block->entry->call(block->entry->kernel, block->arguments);
    Thread& finished = block->threads[block->running];
    finished.state = State::done;
    ++progress;
    const int next = pick();
    if (next == nobody) leave();
    block->threads[next].state == State::unstarted ? select(next) : switch_to(next, &finished.stack);
  }
}

void wait(State state, int line) {
  Thread& own = block->threads[block->running];
  own.state = state;
  own.line = line;
  ++progress;
  switch_to(pick(), &own.stack);
}

void sleep() {
  if (!block->is_cooperative)
    give_up(launch_failed, "thread {} waits for another block, but the launch is not cooperative",
            block->running);
  block->is_asleep = true;
  Thread& own = block->threads[block->running];
  own.state = State::ready;
  stand_in_switch(&own.stack, block->caller);
}

void barrier(int line, int threads) {
  if (threads % warp_size != 0) give_up(launch_failed, "line {}: a barrier must count whole warps", line);
  block->threads[block->running].company = threads;
  ++block->waiting;
  wait(State::at_barrier, line);
}

unsigned long long shuffle(int line, unsigned long long mask, unsigned long long value, unsigned from) {
  Thread& own = block->threads[block->running];
  own.mask = mask;
  own.from = from;
  own.given = value;
  block->has_shuffle = true;
  wait(State::at_shuffle, line);
  return own.taken;
}

void collective(int line, Collective instruction, Registers* registers) {
  Thread& own = block->threads[block->running];
  own.instruction = instruction;
  own.registers = registers;
  block->has_collective = true;
  wait(State::at_collective, line);
}

unsigned long long shared_address(const void* pointer) {
  return std::bit_cast<uintptr_t>(pointer) - std::bit_cast<uintptr_t>(block->entry->shared_begin);
}

// A copy may arrive at any time until it is waited for, so meanwhile its destination is poison.
void start_copy(unsigned to, const void* from, unsigned bytes) {
  Copy copy{};
  if ((to | std::bit_cast<uintptr_t>(from)) % copy.bytes.size() != 0)
    give_up(illegal_address, "thread {} starts a misaligned copy", block->running);
  if (to + copy.bytes.size() > shared_memory().size() || bytes > copy.bytes.size())
    give_up(illegal_address, "thread {} starts a copy to outside shared memory, or of too much",
            block->running);
  copy.to = &shared_memory()[to];
  std::memcpy(copy.bytes.data(), from, bytes);
  std::memset(copy.to, poison, copy.bytes.size());
  block->threads[block->running].copies.push_back(copy);
}

void commit_copies() {
  for (Copy& copy : block->threads[block->running].copies) ++copy.later_commits;
}

void finish_copies(int pending) {
  std::erase_if(block->threads[block->running].copies, [&](const Copy& copy) {
    if (copy.later_commits > pending) std::ranges::copy(copy.bytes, copy.to);
    return copy.later_commits > pending;
  });
}

constexpr std::array fault_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
std::array<struct sigaction, fault_signals.size()> earlier_handlers;

void restore_handlers() {
  for (size_t i = 0; i < fault_signals.size(); ++i)
    sigaction(fault_signals[i], &earlier_handlers[i], nullptr);
}

void report_fault(int signal) {
  give_up(illegal_address, "thread {} {}", block->running,
          signal == SIGILL   ? "made a misaligned access, or indexed an array beyond its bounds"
          : signal == SIGFPE ? "divided an integer by zero, or overflowed in a division"
                             : "touched memory outside any allocation");
}

/// Makes the kernel go on in `report_fault`. The handler itself must return, or ThreadSanitizer loses track.
void on_fault(int signal, siginfo_t*, void* context) {
  if (!is_in_kernel) return restore_handlers();  // it faults again, for them
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_RSP] = (registers[REG_RSP] & ~greg_t{15}) - 8;  // aligned as after a call
  registers[REG_RDI] = signal;
  registers[REG_RIP] = reinterpret_cast<greg_t>(report_fault);
}

void prepare(Block& own, const Entry& entry, void* const* arguments, uint64_t seed) {
  block = &own;
  own.entry = &entry;
  own.arguments = arguments;
  own.random = seed;
  own.size = host().threads.x;
  own.warp_threads = host().warp_threads;
  own.stacks_in_use = own.waiting = 0;
  own.has_shuffle = own.has_collective = false;
  own.fault[0] = '\0';
  own.warps = all_warps();
  own.lanes = {};
  for (Thread& thread : std::span(own.threads).first(own.size)) {
    thread.state = State::unstarted;
    thread.copies.clear();
  }
  own.running = pick();
}

/// Until it ends or sleeps.
void resume(Block& own) {
  block = &own;
  own.is_asleep = false;
  is_in_kernel = true;
  switch_to(own.running, &own.caller);
  is_in_kernel = false;
  if (own.fault[0] != '\0')
    throw Failure(own.code, fmt::format("block {}: {}", host().block.x, own.fault.data()));
}

}  // namespace

Host& host() {
  static constinit Host only{.barrier = barrier,
                             .sleep = sleep,
                             .shuffle = shuffle,
                             .collective = collective,
                             .shared_address = shared_address,
                             .start_copy = start_copy,
                             .commit_copies = commit_copies,
                             .finish_copies = finish_copies};
  return only;
}

void run_block(const Entry& entry, void* const* arguments, uint64_t seed) {
  static auto* const only = new Block(max_block_threads);
  std::fill(entry.shared_begin, entry.shared_end, static_cast<char>(poison));
  prepare(*only, entry, arguments, seed);
  resume(*only);
}

void run_blocks_together(const Entry& entry, void* const* arguments, uint64_t seed) {
  const unsigned count = host().blocks.x;
  std::deque<Block> blocks;
  for (unsigned i = 0; i < count; ++i) {
    Block& own = blocks.emplace_back(host().threads.x);
    prepare(own, entry, arguments, (seed << 32) + i);
    own.is_cooperative = own.is_asleep = true;
    own.shared.assign(entry.shared_end - entry.shared_begin, static_cast<char>(poison));
  }
  while (std::ranges::any_of(blocks, &Block::is_asleep)) {
    const uint64_t before = progress;
    for (unsigned i = 0; i < count; ++i) {
      host().block.x = seed % 2 == 0 ? i : count - 1 - i;
      Block& own = blocks[host().block.x];
      if (!own.is_asleep) continue;
      std::ranges::copy(own.shared, entry.shared_begin);
      resume(own);
      own.shared.assign(entry.shared_begin, entry.shared_end);
    }
    require(progress != before, launch_failed, "its blocks wait for one another forever");
  }
}

FaultCatcher::FaultCatcher() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  for (size_t i = 0; i < fault_signals.size(); ++i)
    sigaction(fault_signals[i], &action, &earlier_handlers[i]);
}

FaultCatcher::~FaultCatcher() { restore_handlers(); }

}  // namespace stand_in
