#include "plan/arena.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <map>
#include <vector>

#include "weft/codegen/target.h"

namespace weft::codegen {

// Largest first, each into the lowest gap among those that it is in use with.
uint64_t lay_out_arena(std::span<Allocation> allocations) {
  std::vector<Allocation*> order, placed;  // the latter by offset
  for (Allocation& allocation : allocations) order.push_back(&allocation);
  llvm::sort(order, [](const Allocation* a, const Allocation* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });

  uint64_t total = 0;
  for (Allocation* next : order) {
    for (const Allocation* other : placed) {
      if (other->offset >= next->offset + next->bytes) break;
      if (other->first <= next->last && next->first <= other->last)
        next->offset = std::max(next->offset, llvm::alignTo(other->offset + other->bytes, cache_line));
    }
    placed.insert(
        llvm::partition_point(placed, [&](const Allocation* other) { return other->offset <= next->offset; }),
        next);
    total = std::max(total, next->offset + next->bytes);
  }
  return total;
}

uint64_t most_in_use(std::span<const Allocation> allocations) {
  std::map<int, int64_t> changes;
  for (const Allocation& allocation : allocations) {
    changes[allocation.first] += allocation.bytes;
    changes[allocation.last + 1] -= allocation.bytes;
  }
  int64_t now = 0, most = 0;
  for (const auto& [step, change] : changes) most = std::max(most, now += change);
  return most;
}

}  // namespace weft::codegen
