#pragma once

#include <cstdint>
#include <string>

#include "weft/dtype.h"

namespace weft::ir {

/// The processor that code is generated for. Passes and schedules read the numbers and LLVM reads the names,
/// so any schedule can be run with the instructions of any level.
struct Target {
  std::string triple;
  std::string level;   ///< the instructions to use, as in `artifact::Code`
  std::string tuning;  ///< the processor to order them for

  int vector_bytes = 32;
  int vector_registers = 16;
  bool has_cheap_masks = false;      ///< whether masked loads and stores cost the same as whole ones
  int64_t level2_bytes = 512 << 10;  ///< of cache for each core, as is typical for the level

  // Of a GPU.
  int block_threads = 0, shared_bytes = 0;
  int warp_threads = 0;  ///< that exchange values without shared memory; 0 if none can
  int multiprocessors = 0;
  size_t kernel_operands = SIZE_MAX;  ///< the most that a launch can pass
  bool has_blas = false, has_f64 = true;
  /// As in `GpuOptions`, but false where the kind of GPU has no such thing.
  bool has_blas_lt = false, has_dnn = false, allows_tf32 = false;
  bool has_tensor_cores = false, has_f64_attention = false, splits_keys = true, has_megakernel = false;
  bool fuses_epilogues = false;

  // Of CUDA.
  int architecture = 0;          ///< as in `artifact::Code`
  int dynamic_shared_bytes = 0;  ///< the most for a block that asks for it at its launch
  int large_block_threads = 0;   ///< the most for a block whose threads need few registers

  bool is_gpu() const { return block_threads > 0; }

  /// How many threads keep a GPU busy.
  int64_t resident_threads() const { return int64_t{256} * multiprocessors; }
  bool is_x86() const { return level.starts_with("x86"); }
  /// Whether it has AVX-512's dot products of bf16, and of small integers.
  bool has_bf16() const { return level == "x86-64-v4-bf16"; }
  bool has_vnni() const { return level == "x86-64-v4-vnni" || has_bf16(); }
  /// The name in LLVM of the level without those.
  std::string cpu() const { return has_vnni() ? "x86-64-v4" : is_x86() ? level : "generic"; }
  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(size_of(dtype)); }
};

/// The bytes in a cache line.
inline constexpr int cache_line = 64;

}  // namespace weft::ir
