#include "collective/shards.h"

#include <atomic>

#include "gpu/device_memory.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/meeting.h"

namespace weft {
namespace {

// They are counted and not listed, because a step may well be given a copy or a function of one.
std::atomic<size_t> living_shards = 0;

}  // namespace

Tensor as_shard(const Tensor& part) {
  ++living_shards;
  const std::shared_ptr<void> owner(nullptr, [part](void*) { --living_shards; });
  return part.is_on_host() ? Tensor::borrow(part.type(), part.raw(), owner)
                           : DeviceMemory::with_token(part, owner);
}

void expect_no_shards(const artifact::Program& entry) {
  if (entry.trains_alone && living_shards > 0)
    fail(
        "{}: a sharded loader has given this rank its part of a batch, but the step trains without the other "
        "ranks, so their weights would differ; compile it with data_parallel",
        entry.signature.name);
}

}  // namespace weft
