#include "cuda/stand_in/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <map>
#include <span>

#include "base/memory.h"

namespace stand_in {
namespace {

using weft::round_up;

/// No address of the host has this bit.
constexpr Pointer device_bit = Pointer{1} << 62;
constexpr size_t alignment = 256, page = 4096, unmapped_bytes = 16 * page;
constexpr int guard = 0xfe;

struct Allocation {
  std::span<std::byte> mapping, data;
  const Context* context;

  std::span<std::byte> before() const { return {data.data() - alignment, alignment}; }
  std::span<std::byte> after() const {
    return {data.data() + data.size(), round_up(data.size(), alignment) - data.size()};
  }
};

/// By their first byte.
std::map<const std::byte*, Allocation>& allocations() {
  static auto* const all = new std::map<const std::byte*, Allocation>;
  return *all;
}

std::map<const std::byte*, std::vector<std::byte>>& pinned() {
  static auto* const all = new std::map<const std::byte*, std::vector<std::byte>>;
  return *all;
}

const Allocation* last_from(const std::byte* address) {
  const auto next = allocations().upper_bound(address);
  return next == allocations().begin() ? nullptr : &std::prev(next)->second;
}

void fill(std::span<std::byte> bytes, int value) { std::memset(bytes.data(), value, bytes.size()); }

bool is_intact(std::span<const std::byte> zone) {
  return zone.empty() ||
         (zone[0] == std::byte{guard} && std::memcmp(zone.data(), zone.data() + 1, zone.size() - 1) == 0);
}

}  // namespace

Pointer allocate(size_t bytes) {
  ++counters().allocator_calls;
  const Context& context = current_context();
  require(bytes > 0, invalid_value, "an allocation is empty");
  require(bytes <= memory_bytes - counters().bytes_allocated, out_of_memory, "out of memory");
  const size_t usable = round_up(alignment + bytes, page), total = usable + 2 * unmapped_bytes;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, out_of_memory, "the host is out of memory");
  std::byte* start = static_cast<std::byte*>(mapping) + unmapped_bytes;
  if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, total);
    throw Failure(out_of_memory, "the host is out of memory");
  }
  const Allocation allocation{{static_cast<std::byte*>(mapping), total},
                              {start + usable - round_up(bytes, alignment), bytes},
                              &context};
  fill({start, allocation.data.data()}, guard);
  fill(allocation.data, poison);
  fill(allocation.after(), guard);
  allocations().emplace(allocation.data.data(), allocation);
  ++counters().objects;
  counters().bytes_allocated += bytes;
  return std::bit_cast<Pointer>(allocation.data.data()) ^ device_bit;
}

void release(Pointer pointer) {
  ++counters().allocator_calls;
  const auto found = allocations().find(resolve(pointer, 0));
  require(found != allocations().end(), invalid_value, "that is not the start of an allocation");
  munmap(found->second.mapping.data(), found->second.mapping.size());
  --counters().objects;
  counters().bytes_allocated -= found->second.data.size();
  allocations().erase(found);
}

std::byte* resolve(Pointer pointer, size_t bytes) {
  auto* address = std::bit_cast<std::byte*>(pointer ^ device_bit);
  const Allocation* allocation = last_from(address);
  const size_t offset = allocation == nullptr ? 0 : address - allocation->data.data();
  if (allocation == nullptr || offset > allocation->data.size() || bytes > allocation->data.size() - offset)
    throw Failure(invalid_value,
                  fmt::format("the {} bytes at {:#x} are not in one allocation", bytes, pointer));
  require(allocation->context == &current_context(), invalid_value, "that is memory of another device");
  return address;
}

const Context& owner_of(Pointer pointer) {
  const auto* address = std::bit_cast<std::byte*>(pointer ^ device_bit);
  const Allocation* allocation = last_from(address);
  require(allocation != nullptr &&
              static_cast<size_t>(address - allocation->data.data()) < allocation->data.size(),
          invalid_value, "that is no memory of a device");
  return *allocation->context;
}

void check_guards(const std::byte* address) {
  const Allocation& allocation = *last_from(address);
  if (is_intact(allocation.before()) && is_intact(allocation.after())) return;
  fill(allocation.before(), guard);
  fill(allocation.after(), guard);
  throw Failure(illegal_address,
                fmt::format("it wrote outside an allocation of {} bytes", allocation.data.size()));
}

void* allocate_pinned(size_t bytes) {
  ++counters().allocator_calls;
  current_context();
  require(bytes > 0, invalid_value, "an allocation is empty");
  require(bytes <= memory_bytes && !is_refused("pinning"), out_of_memory, "out of memory");
  std::vector<std::byte> memory(bytes, std::byte{poison});
  std::byte* start = memory.data();
  pinned().emplace(start, std::move(memory));
  ++counters().objects;
  return start;
}

void release_pinned(void* memory) {
  ++counters().allocator_calls;
  require(pinned().erase(static_cast<std::byte*>(memory)) == 1, invalid_value,
          "that memory is not page-locked");
  --counters().objects;
}

bool is_pinned(const void* start, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(start);
  const auto next = pinned().upper_bound(first);
  if (next == pinned().begin()) return false;
  const std::vector<std::byte>& memory = std::prev(next)->second;
  const size_t offset = first - memory.data();
  if (offset >= memory.size()) return false;
  require(bytes <= memory.size() - offset, invalid_value, "the range is only partly page-locked");
  return true;
}

}  // namespace stand_in
