#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace weft::gpu {

class Buffer;

/// The buffers that a device's tensors have left, by their size. Allocating or freeing one may synchronise
/// the device, so a loop must find its buffers here.
class Pool {
 public:
  /// One of eight sizes between two powers of two, so that tensors of similar sizes share buffers.
  static uint64_t size_for(uint64_t bytes);

  /// Null if there is none of this size.
  std::unique_ptr<Buffer> take(uint64_t size);
  /// If the pool would then hold more than `most_kept` bytes, it frees the older buffers.
  void give(std::unique_ptr<Buffer> buffer, uint64_t size, uint64_t most_kept);
  /// Frees all, and says whether there were any.
  bool clear();

 private:
  std::mutex mutex_;
  std::multimap<uint64_t, std::unique_ptr<Buffer>> idle_;
  uint64_t bytes_ = 0;
};

}  // namespace weft::gpu
