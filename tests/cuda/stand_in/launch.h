#pragma once

#include <functional>

#include "cuda/stand_in/image.h"

namespace stand_in {

/// Checks a launch and copies its parameters, as the driver does. Returns the work for the stream.
std::function<void()> prepare_launch(Function& function, Index blocks, Index threads,
                                     unsigned dynamic_shared_bytes, void* const* parameters,
                                     bool is_cooperative = false);

inline constexpr int multiprocessors = 2;

/// How many blocks of a kernel each of those runs at once.
int resident_blocks(const Function& function, int threads);

}  // namespace stand_in
