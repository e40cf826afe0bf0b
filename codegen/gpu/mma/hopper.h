#pragma once

// The instructions that only sm_90 has: products by a warpgroup (wgmma), copies by the tensor memory
// accelerator (TMA), the barriers that count their bytes, and the early start of a kernel.

#include "gpu/call.h"

namespace weft::codegen::gpu {

inline constexpr int warpgroup = 128;

/// Lets the next kernel start, and waits until the one before has ended and its results can be read.
void await_earlier_kernel(KernelBuilder& kernel);

/// An i32 that is the same in all threads of a warp, in a form that lets ptxas keep it, and the descriptors
/// of wgmma that follow from it, in uniform registers.
Number warp_uniform(KernelBuilder& kernel, Number x);

/// Readies an mbarrier, which is a u64 of shared memory, for one arrival in each phase.
void mbarrier_init(KernelBuilder& kernel, const Place& barrier);
/// Arrives, and lets the phase end only once copies of so many bytes have.
void mbarrier_expect(KernelBuilder& kernel, const Place& barrier, int bytes);
/// Until the phase of this parity has ended.
void mbarrier_wait(KernelBuilder& kernel, const Place& barrier, Number parity);
/// Starts to copy the box at three coordinates of one of the kernel's tensor maps.
void tma_load(KernelBuilder& kernel, size_t map, const Numbers& coordinates, const Place& to,
              const Place& barrier);
/// Makes the thread's writes to shared memory visible to wgmma and TMA, for those who pass a barrier after
/// it.
void fence_proxy_async(KernelBuilder& kernel);

/// A factor of wgmma in shared memory, laid out as `SharedTile` says.
struct SharedFactor {
  Place first;
  /// Whether the rows or columns of the product are contiguous, and not the depth.
  bool is_transposed;
  int panel_bytes;  ///< from 64 of those to the next 64
};

/// Starts to add a product that is 16 deep to a warpgroup's 64 rows of sums. A thread's part of them is two
/// rows, one after the other. The left factor is in shared memory, or is four words as for `mma.m16n8k16`.
void wgmma(KernelBuilder& kernel, DType dtype, const Buffer& sums,
           const std::variant<SharedFactor, Numbers>& left, const SharedFactor& right, bool clears = false);
/// Goes before the first wgmma on registers that other instructions have used.
void wgmma_fence(KernelBuilder& kernel);
/// Makes a group of those since the last group.
void wgmma_commit(KernelBuilder& kernel);
/// Until all but the last `pending` groups have ended.
void wgmma_wait(KernelBuilder& kernel, int pending);
/// Keeps the compiler from moving any use of these sums across this point.
void pin_registers(KernelBuilder& kernel, const Buffer& sums);

}  // namespace weft::codegen::gpu
