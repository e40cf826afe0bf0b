#include "gpu/pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/memory.h"
#include "gpu/device.h"
#include "gpu/driver.h"

namespace weft::gpu {

uint64_t Pool::size_for(uint64_t bytes) {
  constexpr uint64_t least = 256;
  return round_up(std::max(bytes, least), std::max(std::bit_floor(bytes) / 8, least));
}

std::unique_ptr<Buffer> Pool::take(uint64_t size) {
  const DriverLock lock(mutex_);
  const auto found = idle_.find(size);
  if (found == idle_.end()) return nullptr;
  bytes_ -= size;
  return std::move(idle_.extract(found).mapped());
}

void Pool::give(std::unique_ptr<Buffer> buffer, uint64_t size, uint64_t most_kept) {
  if (!may_release() || size > most_kept) return;
  const std::scoped_lock lock(mutex_);
  if (bytes_ + size > most_kept) {
    idle_.clear();
    bytes_ = 0;
  }
  idle_.emplace(size, std::move(buffer));
  bytes_ += size;
}

bool Pool::clear() {
  const DriverLock lock(mutex_);
  idle_.clear();
  return std::exchange(bytes_, 0) > 0;
}

}  // namespace weft::gpu
