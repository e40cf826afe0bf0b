#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "weft/runtime/fail.h"

namespace weft {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
/// Zeros of this size, such as a layer's cache of keys, are often written only in part.
constexpr size_t least_mapped_bytes = size_t{8} << 20;

/// Arrays that all start on a huge page meet in the same cache sets when a kernel walks them side by side.
/// Steps of a page and 7/16 spread 16 of them evenly within a 4 KiB page, and over the sets of L2.
size_t next_stagger() {
  static std::atomic<size_t> count = 0;
  return count.fetch_add(1, std::memory_order_relaxed) % 16 * (4096 + 7 * 256);
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  alignas(cache_line) static std::byte nothing;
  if (bytes == 0) return {std::shared_ptr<void>(), &nothing};

  const bool huge = bytes >= huge_page;
  const size_t stagger = huge ? next_stagger() : 0;
  size_t length = round_up(stagger + bytes, cache_line);
  // A tail that fills half of a huge page gets a whole one.
  if (huge) length = std::max(length, round_up(length - huge_page / 2, huge_page));
  void* block = nullptr;
  if (bytes > SIZE_MAX / 2 || posix_memalign(&block, huge ? huge_page : cache_line, length) != 0)
    fail("out of memory: cannot allocate {} bytes", bytes);
  if (huge) madvise(block, length, MADV_HUGEPAGE);  // only a hint
  return {static_cast<std::byte*>(block) + stagger, [block](std::byte*) { std::free(block); }};
}

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

std::shared_ptr<std::byte> allocate_zeros(size_t bytes) {
  if (bytes < least_mapped_bytes) {
    std::shared_ptr<std::byte> block = allocate(bytes);
    std::memset(block.get(), 0, bytes);
    return block;
  }
  const size_t stagger = next_stagger(), length = stagger + bytes;
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) fail("out of memory: cannot allocate {} bytes", bytes);
  madvise(block, length, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(block) + stagger, [block, length](std::byte*) { munmap(block, length); }};
}

}  // namespace weft
