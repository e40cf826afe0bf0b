#pragma once

// Hopper's products. A warpgroup of 128 threads starts a batch of them, and goes on while the tensor cores
// read their factors from shared memory. Warp `w` of the group has the rows from `16 * w` on, laid out as by
// `mma`.

#include <variant>

#include "gpu/intrinsics.h"
#include "gpu/mma/shared_tile.h"

namespace weft::codegen::gpu {

inline constexpr int warpgroup_threads = 128, warpgroup_rows = 64;
/// Of one instruction on halves. It is twice as much for FP8.
inline constexpr int wgmma_depth = 16;
/// ptxas keeps so many registers of a thread from its sums and its left factors.
inline constexpr int wgmma_reserved_registers = 26;

/// The most shared memory for each of so many blocks on one multiprocessor, each of which costs 1 KiB more.
inline int shared_bytes_for_each(int resident_blocks, const Target& target) {
  return (target.dynamic_shared_bytes + 1024) / resident_blocks - 1024;
}

/// A factor of one instruction, from a row and a column of a tile on. The row is a multiple of 8.
struct TileFactor {
  const SharedTile& tile;
  Index stage, row, column;
  bool is_transposed;  ///< whether the tile has a row for each step of the depth
};

/// Starts to add a product to the first `columns` of a thread's two rows of sums, or unless `adds` to set
/// them. The left factor may be four registers. The columns may begin at `first_column` of the sums.
void wgmma(KernelBuilder& kernel, const Buffer& sums, int columns,
           const std::variant<TileFactor, Numbers>& left, const TileFactor& right, bool adds,
           int first_column = 0);

/// Makes a batch of the products that `start` starts, which use these arrays of registers.
void wgmma_batch(const Block& block, llvm::ArrayRef<Buffer> registers, llvm::function_ref<void()> start);
/// Waits for all but the last `pending` batches. Then these arrays may be used again.
void wgmma_wait(const Block& block, int pending, llvm::ArrayRef<Buffer> registers = {});
/// Keeps the compiler from moving a use of these arrays across this point.
void pin(const Block& block, llvm::ArrayRef<Buffer> registers);

/// Lets the products see what the thread has brought to shared memory, once a barrier has followed.
void proxy_fence(KernelBuilder& kernel);

/// An i32 that is the same in all threads of a warp, in a form from which addresses are cheaper to compute.
Number uniform(Number x);
Index first_row_of_warpgroup(const Block& block);

}  // namespace weft::codegen::gpu
