#pragma once

// How a CPU kernel walks over a range of positions: in runs, each covered by whole vectors and a narrower
// tail.

#include <set>

#include "emit/kernel_view.h"

namespace weft::codegen::cpu {

/// The lengths of run worth trying in a kernel, longest first: accesses change their pattern only at the end
/// of an axis.
std::set<int64_t, std::greater<>> run_lengths(int64_t extent, ir::KernelOp kernel);

/// Cuts `[0, extent)` into pieces of `size`, and visits those numbered `[begin, end)`. Whole pieces are a
/// loop; a shorter last one has code of its own. `body` gets the piece's number and size.
void for_pieces(KernelBuilder& kernel, int64_t extent, int64_t size, Number begin, Number end,
                llvm::function_ref<void(const Index& piece, int size)> body);

/// The same for all pieces. `body` gets the piece's first position and its size.
void for_all_pieces(KernelBuilder& kernel, int64_t extent, int64_t size,
                    llvm::function_ref<void(const Index& first, int size)> body);

/// The share `[begin, end)` of `count` items that falls to `part` of `parts`. Shares differ by one at most.
std::pair<Number, Number> share_of(int64_t count, Number part, int64_t parts);

/// How many tasks to cut work of so many cycles into, at most `limit`.
int64_t task_count(double cycles, int64_t limit);

/// The cycles for one vector of a walk's arithmetic, very roughly.
double arithmetic_cost(const ir::AccessWalker& walk);

/// That of the outputs that follow a kernel's dominant op, with its loads, in vectors along the last `run`
/// elements. It is infinite if they load anything a lane at a time.
double epilogue_cost(const KernelView& view, int64_t run);

class Sweep {
 public:
  /// Gets the position of each lane, and the number of lanes.
  using Body = llvm::function_ref<void(const Index& position, int lanes)>;
  using Step = llvm::function_ref<Numbers(const Index& position, int lanes, const Numbers& state)>;
  /// Walks what the kernel reads at a position of the sweep, and returns the positions that it writes.
  using Probe = llvm::function_ref<llvm::SmallVector<Index>(ir::AccessWalker& walker, const Index& position)>;

  /// One element at a time.
  explicit Sweep(int64_t extent = 1) : extent_(extent), run_(extent) {}
  Sweep(int64_t extent, int64_t run, int lanes) : extent_(extent), run_(run), lanes_(lanes) {}
  /// The run length at which the kernel's accesses cost least: as long as possible while they stay
  /// contiguous.
  static Sweep vectorised(int64_t extent, const KernelView& view, const Target& target, Probe probe);

  /// The same with `factor` registers to a vector, which gives that many independent chains.
  Sweep unrolled(int factor) const;

  /// The same, which `fold` emits without loops.
  Sweep straight() const;

  int64_t run() const { return run_; }
  int lanes() const { return lanes_; }
  int64_t steps() const { return extent_ / run_ * steps_per_run(); }
  /// The estimated cycles of the whole sweep.
  double cost() const { return cost_; }

  /// Emits the share of the steps that falls to this task, without those that lie past the limits.
  void for_task(KernelBuilder& kernel, int64_t tasks, Body body, const ir::Limits& limits = {}) const;
  /// Emits all steps, in order.
  Numbers fold(KernelBuilder& kernel, const Numbers& state, Step step) const;

 private:
  int64_t steps_per_run() const { return llvm::divideCeil(run_, lanes_); }

  int64_t extent_, run_;
  int lanes_ = 1;
  double cost_ = 0;
  bool is_straight_ = false;
};

}  // namespace weft::codegen::cpu
