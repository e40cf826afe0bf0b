#pragma once

// Instructions that only CUDA has. Each is a call of a small function that the source defines, with a
// replacement for the GPUs that lack it. All 32 threads of a warp must reach those that work on matrices.
// Each place is at a multiple of 16 bytes.

#include "gpu/call.h"

namespace weft::codegen::gpu {

/// Starts to copy 16 bytes from global to shared memory, or unless `is_inside` to write zeros there. No
/// number means that it is.
void cp_async(KernelBuilder& kernel, const Place& from, const Place& to, Number is_inside);
/// Until the thread's own copies have arrived.
void wait_for_copies(KernelBuilder& kernel);
/// Makes a group of the thread's copies since the last group.
void commit_copies(KernelBuilder& kernel);
/// Until all but the thread's last `pending` groups have arrived.
void wait_for_groups(KernelBuilder& kernel, int pending);

/// Four 8x8 matrices of 16-bit elements from shared memory. Lane `8 * m + r` names row `r` of matrix `m`.
/// Lane `4 * g + t` gets a word of each: the elements `2 * t` and `2 * t + 1` of its row `g`, or of that
/// column.
Numbers load_matrices(KernelBuilder& kernel, const Place& row, bool by_columns);

/// `a * b + c` for a warp, with the operands of `mma.m16n8k16` if `dtype` is f16 or bf16 and of `mma.m8n8k4`
/// if it is f64.
Numbers multiply_matrices(KernelBuilder& kernel, DType dtype, const Numbers& a, const Numbers& b,
                          const Numbers& c);

/// A word of two f32 rounded to f16 or bf16, the first in its lower half.
Number round_pair(KernelBuilder& kernel, DType dtype, Number first, Number second);

/// 2 to the power of an f32, within 2 ulp, and 0 in place of a subnormal.
Number quick_exp2(KernelBuilder& kernel, Number x);

}  // namespace weft::codegen::gpu
