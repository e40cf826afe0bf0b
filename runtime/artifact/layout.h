#pragma once

// The outline of a .weft file: a header, the code images, the variables' data, the metadata. Each is padded
// with zeros to the section alignment. docs/formats.md has the details.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/memory.h"
#include "metadata_generated.h"

namespace weft::layout {

inline constexpr std::array<char, 8> magic = {'\x89', 'W', 'E', 'F', 'T', '\r', '\n', '\x1a'};
/// A field that a version adds has as its default what older files mean. migrate.h has the rest.
inline constexpr uint64_t version = 4, oldest_version = 1;
inline constexpr size_t alignment = 64;

struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  metadata::Section metadata;
};
static_assert(sizeof(Header) == 40);

constexpr uint64_t padded(uint64_t bytes) { return round_up(bytes, alignment); }

inline uint64_t checksum(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace weft::layout
