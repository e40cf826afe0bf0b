#pragma once

// What the stand-in and the kernels that it compiles know of each other. It includes nothing, to compile
// quickly.

namespace stand_in {

struct Index {
  unsigned x, y, z;
};

/// The instructions that all threads of a warp execute together.
enum class Collective : unsigned char {
  load_rows,
  load_columns,
  mma_f16,
  mma_f16_k8,
  mma_bf16,
  mma_f64,
  mma_s8_s8,
  mma_s8_u8,
  mma_u8_s8,
  mma_u8_u8
};

/// One thread's registers for one of them. `a[0]` is the address of a load, which fills `a`.
struct Registers {
  unsigned a[4], b[2];
  float c[4];
  double wide_a, wide_b, wide_c[2];
  unsigned integer_c[4];
};

/// The thread that is running, and the ways for it to meet others. `line` is that of the call.
struct Host {
  Index thread, block, threads, blocks;
  int warp_threads;
  /// For so many threads, or with 0 for all.
  void (*barrier)(int line, int threads);
  /// Lets the other blocks run.
  void (*sleep)();
  /// Gives what the lane `from` of this warp passed, or `value` if there is no such lane.
  unsigned long long (*shuffle)(int line, unsigned long long mask, unsigned long long value, unsigned from);
  void (*collective)(int line, Collective instruction, Registers* own);
  /// Addresses of shared memory count from the first byte of the block's.
  unsigned long long (*shared_address)(const void* pointer);
  /// Of 16 bytes, of which those from `bytes` on are zeros.
  void (*start_copy)(unsigned to, const void* from, unsigned bytes);
  void (*commit_copies)();
  /// All but so many of the last groups, or with -1 all, even those of no group.
  void (*finish_copies)(int pending);
};

/// NVIDIA's.
inline constexpr int warp_size = 32;
/// That of sm_86, which has the least of its generation.
inline constexpr int max_dynamic_shared_bytes = 99 << 10;
inline constexpr int pointer_parameter = -1;

/// A module has one of these for each kernel, as `stand_in_NAME`, and a pointer to the `Host`, as
/// `stand_in_host`.
struct Entry {
  void (*kernel)();
  void (*call)(void (*kernel)(), void* const* arguments);
  const int* parameters;  ///< the size of each, or `pointer_parameter`; then 0
  int most_threads;
  char *shared_begin, *shared_end;
  bool is_shared_dynamic;  ///< whether a launch says how much of that is there
};

}  // namespace stand_in
