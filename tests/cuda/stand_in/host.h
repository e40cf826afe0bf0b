#pragma once

// What the stand-in and the kernels that it compiles know of each other. It includes nothing, to compile
// quickly.

namespace stand_in {

struct Index {
  unsigned x, y, z;
};

/// The thread that is running, and the ways for it to meet others. `line` is that of the call.
struct Host {
  Index thread, block, threads, blocks;
  void (*barrier)(int line);
  /// Gives what the lane `from` of this warp passed, or `value` if there is no such lane.
  unsigned long long (*shuffle)(int line, unsigned mask, unsigned long long value, unsigned from);
};

inline constexpr int warp_size = 32;
inline constexpr int pointer_parameter = -1;

/// A module has one of these for each kernel, as `stand_in_NAME`, and a pointer to the `Host`, as
/// `stand_in_host`.
struct Entry {
  void (*kernel)();
  void (*call)(void (*kernel)(), void* const* arguments);
  const int* parameters;  ///< the size of each, or `pointer_parameter`; then 0
  int most_threads;
  char *shared_begin, *shared_end;
};

}  // namespace stand_in
