#pragma once

// Device memory. Its pointers fault on the host, each allocation lies between guard zones and unmapped pages,
// and fresh bytes are NaN in every float type.

#include "cuda/stand_in/machine.h"

namespace stand_in {

inline constexpr int poison = 0xff;

Pointer allocate(size_t bytes);
void release(Pointer pointer);

/// The host's address of a range. Throws unless it lies in one allocation of the current context.
std::byte* resolve(Pointer pointer, size_t bytes);
/// Throws unless the byte lies in an allocation.
const Context& owner_of(Pointer pointer);
/// Throws if something wrote just outside the allocation that this resolved address lies in, and repairs
/// that.
void check_guards(const std::byte* address);

/// Page-locked memory of the host.
void* allocate_pinned(size_t bytes);
void release_pinned(void* memory);
/// Throws if the range begins in such memory and ends outside it.
bool is_pinned(const void* start, size_t bytes);

}  // namespace stand_in
