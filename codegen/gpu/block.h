#pragma once

// A GPU kernel is written for one thread of one block. A task is a block, and the scratch its shared memory.

#include <map>

#include "emit/kernel_view.h"

namespace weft::codegen::gpu {

/// The attribute that gives a buffer its name in the source, that of whether to unroll a loop, that of a
/// barrier for all memory, and that of a buffer whose loads must happen where they stand.
inline constexpr llvm::StringLiteral name_marker = "weft.name", unroll_marker = "weft.unroll",
                                     global_marker = "weft.global", volatile_marker = "weft.volatile";

/// The attribute of a function that says how many of its blocks a multiprocessor must have registers for.
inline constexpr llvm::StringLiteral resident_marker = "weft.resident";

/// The accesses that a barrier puts in order. Global memory matters where a result overwrites an input, and
/// waiting for it would stall loads that run ahead.
enum class Memory : uint8_t { shared, all };

/// The threads that a block has at least: a warp, or the narrower of AMD's wavefronts.
inline constexpr int min_threads = 32;

struct Grid {
  int64_t blocks;
  int threads;
  int phases = 1;
  int resident_blocks = 1;           ///< that a multiprocessor must have registers for
  bool has_dynamic_scratch = false;  ///< as in `artifact::Kernel`
  bool is_persistent = false;        ///< likewise

  /// For a thread to each of `count` things.
  static Grid covering(int64_t count, int threads) {
    return {llvm::divideCeilSigned(count, threads), threads};
  }
  /// The threads of a block for that.
  static int threads_for(int64_t count, const Target& target);
};

/// A block's threads in teams of `size`, a power of two, whose members' numbers lie `stride` apart.
struct Teams {
  int size = 1, stride = 1;

  Index member(const Index& thread) const { return thread / stride % size; }
  Index team(const Index& thread) const { return thread / (stride * size) * stride + thread % stride; }
  /// The thread that is this member of the same team.
  Index mate(const Index& thread, const Index& member) const {
    return (thread / (stride * size) * size + member) * stride + thread % stride;
  }
};

class Block {
 public:
  Block(KernelBuilder& kernel, const Grid& grid);
  /// Some warps of a block as one of their own, whose threads count from 0 and meet at a named barrier.
  Block(const Block& whole, int first_thread, int threads, int barrier);

  using Body = llvm::function_ref<void(const Index&)>;
  using Step = llvm::function_ref<Numbers(const Index&, const Numbers&)>;
  using Combine = llvm::function_ref<Number(Number, Number)>;

  /// An i32.
  Number word(int64_t value) const { return kernel.constant(i32, value); }
  /// The thread's number in the whole grid.
  Index everywhere() const { return number * grid.threads + thread; }
  /// Which of the grid's phases it is, as an i32.
  Number phase() const;

  Buffer shared(llvm::StringRef name, DType dtype, int64_t size, int alignment = ir::cache_line) const;
  /// In the place of the shared memory from `first` on.
  Buffer reuse(const Buffer& first, llvm::StringRef name, DType dtype, int64_t size) const;
  /// An array of the thread's own. It is in registers if only unrolled loops index it.
  Buffer registers(llvm::StringRef name, DType dtype, int64_t size) const;
  void barrier(Memory memory = Memory::shared) const;

  Numbers fold(int64_t count, const Numbers& state, Step step) const;
  /// As `rolled`.
  Numbers rolled_fold(int64_t count, const Numbers& state, Step step) const;
  void repeat(int64_t count, Body body) const;
  void unrolled(int64_t count, Body body) const;
  /// A loop that the device's compiler must not unroll, since it would keep the addresses of all turns in
  /// registers.
  void rolled(int64_t count, Body body) const;
  /// The same between two i32.
  void rolled_range(Number begin, Number end, llvm::function_ref<void(Number)> body) const;

  /// Whether an index is below `extent`; no number if it always is.
  Number is_below(const Index& index, int64_t extent) const;
  /// Runs `body` if it is, with an index that says so.
  void within(const Index& index, int64_t extent, Body body) const;

  /// Runs `body` unless `is_live` is a number and false. It must be the same for all threads. PoCL
  /// miscompiles a barrier within a branch, so there a body that `has_barriers`, or is tied to a loop that
  /// has, always runs.
  void if_live(Number is_live, bool has_barriers, llvm::function_ref<void()> body) const;

  /// Combines each value over a team, and gives all members the result. Every thread of the block must get
  /// here. A call with more values of a type than any before it sets aside shared memory for them.
  Numbers all_reduce(Numbers values, Teams teams, Combine combine);

  KernelBuilder& kernel;
  const Grid grid;
  const Index number, thread;
  const int first_thread = 0;  ///< of a part, within the whole block

 private:
  int barrier_ = 0;
  std::map<DType, Buffer> exchanges_;
};

/// Gives a buffer its name in the source.
Buffer named(const Buffer& buffer, llvm::StringRef name);

/// Both conditions, of which either may be no number.
Number both(Number a, Number b);

}  // namespace weft::codegen::gpu
