#pragma once

// Stages of shared memory that one role of a block fills and another reads. Each has an mbarrier that says
// when it is full, and one that says when it is empty again. A *use* is an i32 that counts the fillings of
// all stages, and goes on from task to task.

#include "gpu/mma/tma.h"

namespace weft::codegen::gpu {

/// Each thread's own count of a ring's uses.
class Cursor {
 public:
  explicit Cursor(const Block& block) : kernel_(block.kernel), count_(block.registers("uses", i32, 1)) {
    kernel_.store(count_, 0, 1, block.word(0));
  }

  Number use() const { return kernel_.load(count_, 0, 1); }
  void advance() const { kernel_.store(count_, 0, 1, use() + 1); }

 private:
  KernelBuilder& kernel_;
  Buffer count_;
};

class Ring {
 public:
  /// A stage is full after so many arrivals, and empty once all warps of `readers` have released it.
  /// `share_mbarriers` must follow.
  Ring(const Block& whole, int stages, int arrivals, const Block& readers);

  Index stage(Number use) const;

  // For those who fill it.
  void await_empty(Number use) const { empty_.wait(stage(use), lap(use) + 1); }
  /// One arrival, by the thread that then asks for boxes.
  Place expect(Number use, int bytes) const { return full_.expect(stage(use), bytes); }
  /// One arrival, by this thread.
  void publish(Number use) const { full_.arrive(stage(use)); }
  /// One arrival for each warp, once what its threads have stored, or are copying by cp.async, is there.
  void publish_by_warps(const Block& writers, Number use, bool has_copies) const;

  // For all threads that read it.
  void await_full(Number use) const { full_.wait(stage(use), lap(use)); }
  void release(Number use) const;

 private:
  Number lap(Number use) const { return bitcast(bitcast(use, u32) / stages_, i32); }

  const Block& readers_;
  int stages_;

  Mbarriers full_, empty_;
};

inline int warps_of(const Block& block) { return block.grid.threads / min_threads; }

}  // namespace weft::codegen::gpu
