#include "gpu/mma/ring.h"

#include "gpu/mma/roles.h"

namespace weft::codegen::gpu {

Ring::Ring(const Block& whole, int stages, int arrivals, const Block& readers)
    : readers_(readers),
      stages_(stages),

      full_(whole, "full", stages, arrivals),
      empty_(whole, "empty", stages, warps_of(readers)) {}

Index Ring::stage(Number use) const {
  return readers_.kernel.bind(bitcast(bitcast(use, u32) % stages_, i32), stages_);
}

void Ring::publish_by_warps(const Block& writers, Number use, bool has_copies) const {
  if (has_copies) full_.await_copies(stage(use));
  warp_barrier(writers.kernel);
  writers.within(writers.thread % min_threads, 1, [&](const Index&) { publish(use); });
}

void Ring::release(Number use) const {
  const Index own = stage(use);
  warp_barrier(readers_.kernel);
  readers_.within(readers_.thread % min_threads, 1, [&](const Index&) { empty_.arrive(own); });
}

}  // namespace weft::codegen::gpu
