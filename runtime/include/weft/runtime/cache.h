#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace weft {

/// A place in the user's cache of compiled code, which threads and processes share. Trouble with the cache,
/// and an `Error` from either callback, is logged and costs only time.
///
///     const CacheEntry entry(version + options + source);
///     if (!entry.load([&](std::string_view bytes) { code = decode(bytes); })) {
///       code = compile(source);
///       entry.store([&] { return encode(code); });
///     }
class CacheEntry {
 public:
  /// `key` is everything that the bytes depend on. Throws if WEFT_CACHE_BYTES is not a number.
  explicit CacheEntry(std::string_view key);

  /// Whether sound bytes were there, and `use` took them.
  bool load(const std::function<void(std::string_view)>& use) const;
  /// Calls `make` unless the cache is off.
  void store(const std::function<std::string()>& make) const;

 private:
  std::string header_for(std::string_view bytes) const;

  std::filesystem::path path_;  // empty without a cache
  uint64_t limit_;
};

}  // namespace weft
