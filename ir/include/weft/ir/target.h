#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

#include "weft/dtype.h"

namespace weft::ir {

/// A tensor-core instruction, with which a warp adds [rows, depth] times [depth, columns] to its sums.
struct MmaShape {
  DType factors, sums;
  int rows, columns, depth;
  int architecture;  ///< the first that has it, or two that make it up

  /// How many registers of each thread hold the operands. One holds 32 bits, or an f64.
  int left_registers() const { return registers(rows * depth, factors); }
  int right_registers() const { return registers(depth * columns, factors); }
  int sum_registers() const { return registers(rows * columns, sums); }
  /// As in PTX, such as "mma.m16n8k16.bf16".
  std::string name() const;

  /// Null if there is none for such factors.
  static const MmaShape* of(DType factors);
  static const MmaShape* named(std::string_view name);

 private:
  static int registers(int elements, DType dtype) {
    return elements * std::min<int>(size_of(dtype), 4) / 4 / 32;
  }
};

/// What NVIDIA's GPUs have from one compute capability on.
struct GpuArchitecture {
  int number;
  int shared_bytes;  ///< for a block that asks for it: the least of any GPU that gets this code
};

/// The newest first. The last is for any GPU.
std::span<const GpuArchitecture> gpu_architectures();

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
  int warp_threads = 0;  ///< that exchange values without shared memory, as a wavefront does; or 0
  int multiprocessors = 0;
  size_t kernel_operands = SIZE_MAX;  ///< the most that a launch can pass
  bool has_blas = false, has_f64 = true;
  /// As in `GpuOptions`, but false where the kind of GPU has no such thing.
  bool has_blas_lt = false, has_dnn = false, allows_tf32 = false;
  bool has_tensor_cores = false, has_f64_attention = false, splits_keys = true, has_megakernel = false;
  bool fuses_epilogues = false, overlaps_launches = false, allows_fp8 = false;

  // Of CUDA and HIP.
  int architecture = 0;          ///< as in `artifact::Code`
  int dynamic_shared_bytes = 0;  ///< the most for a block that asks for it at its launch
  int large_block_threads = 0;   ///< the most for a block whose threads need few registers

  bool is_gpu() const { return block_threads > 0; }

  /// How many threads keep a GPU busy.
  int64_t resident_threads() const { return int64_t{256} * multiprocessors; }
  /// With no more queries than this, attention's time goes to reading the keys and the values.
  int64_t decoding_queries() const { return is_gpu() ? 8 : 4; }
  /// The instruction for such factors, if tensor cores may be used and the architecture has it.
  const MmaShape* mma_for(DType factors) const;
  /// Whether it has wgmma, with which a warpgroup of four warps multiplies factors in shared memory.
  bool has_wgmma() const { return has_tensor_cores && architecture == 90 && block_threads >= 128; }
  bool is_x86() const { return level.starts_with("x86"); }
  bool is_wasm() const { return level == "wasm32"; }
  /// Whether it has AVX-512's dot products of bf16.
  bool has_bf16() const { return level == "x86-64-v4-bf16"; }
  /// Whether one instruction adds four products of bytes to each lane.
  bool has_byte_dots() const { return level.ends_with("-vnni") || level.ends_with("-dot") || has_bf16(); }
  /// The level without those.
  std::string base_level() const { return has_byte_dots() ? level.substr(0, level.rfind('-')) : level; }
  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(size_of(dtype)); }
};

/// The columns of a packed weight's panel. Widened to 32 bits or more, it is a cache line wide at every x86
/// level, so all entries and levels share one packed weight.
constexpr int panel_width(DType dtype) { return dtype == f64 || dtype == i64 || dtype == u64 ? 8 : 16; }

/// The bytes in a cache line.
inline constexpr int cache_line = 64;

}  // namespace weft::ir
