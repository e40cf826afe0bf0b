// The cache is a folder with a file for each key. Checksums catch damage, and since each file appears whole,
// by a rename, processes need no lock. A file's time is that of its last use.

#include "weft/runtime/cache.h"

#define XXH_INLINE_ALL
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <vector>

#include "weft/log.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t default_bytes = 256 << 20;
constexpr std::string_view extension = ".weft-kernels";

/// Empty if there is to be no cache.
fs::path folder_name() {
  if (const char* own = std::getenv("WEFT_CACHE_DIR")) return own;
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && *base == '/')
    return fs::path(base) / "weft/kernels";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/weft/kernels" : "";
}

uint64_t byte_limit() {
  const char* text = std::getenv("WEFT_CACHE_BYTES");
  if (text == nullptr) return default_bytes;
  uint64_t bytes = 0;
  const char* end = text + std::strlen(text);
  if (const auto [stop, error] = std::from_chars(text, end, bytes); error != std::errc() || stop != end)
    fail("WEFT_CACHE_BYTES is '{}', but must be a number of bytes", text);
  return bytes;
}

/// Whoever can write there can run code in this process.
void open_folder(const fs::path& folder) {
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    fail("{} must belong to this user, and nobody else may write to it", folder.string());
}

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// Removes the entries that have been unused for longest, and what a killed writer left. Other processes may
/// do so too.
void trim(const fs::path& folder, uint64_t limit) {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  std::error_code gone;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const fs::file_time_type time = file.last_write_time(gone);
    const bool is_abandoned = file.path().filename().string().starts_with(".weft-") &&
                              time < fs::file_time_type::clock::now() - std::chrono::hours(1);
    if (!gone && is_abandoned) fs::remove(file, gone);
    if (const uint64_t bytes = file.file_size(gone); !gone && file.path().extension() == extension)
      entries.emplace_back(time, bytes, file);
  }
  std::ranges::sort(entries, std::greater<>());
  for (uint64_t total = 0; const auto& [time, bytes, path] : entries)
    if (total += bytes; total > limit) fs::remove(path, gone);
}

/// Whether it worked.
bool attempt(std::string_view consequence, const auto& action) try {
  action();
  return true;
} catch (const std::runtime_error& error) {
  log_message(LogLevel::warning, fmt::format("compile cache: {}; {}", error.what(), consequence));
  return false;
}

}  // namespace

CacheEntry::CacheEntry(std::string_view key) : limit_(byte_limit()) {
  const fs::path folder = folder_name();
  if (!folder.empty() && attempt("it is not used", [&] { open_folder(folder); }))
    path_ = folder / (hash_of(key) + std::string(extension));
}

// An entry names its key, so that a sound file under the wrong name is not taken for another.
std::string CacheEntry::header_for(std::string_view bytes) const {
  return fmt::format("{} {}\n", path_.stem().string(), hash_of(bytes));
}

bool CacheEntry::load(const std::function<void(std::string_view)>& use) const {
  std::error_code absent;
  if (path_.empty() || !fs::exists(path_, absent)) return false;
  return attempt("compiling again", [&] {
    const std::string file = files::read(path_);
    const std::string_view bytes = std::string_view(file).substr(file.find('\n') + 1);
    if (!file.starts_with(header_for(bytes))) fail("{} is damaged or holds something else", path_.string());
    use(bytes);
    fs::last_write_time(path_, fs::file_time_type::clock::now(), absent);
  });
}

void CacheEntry::store(const std::function<std::string()>& make) const {
  if (path_.empty()) return;
  attempt("the code is not kept", [&] {
    const std::string bytes = make();
    files::write(path_, header_for(bytes) + bytes);
    trim(path_.parent_path(), limit_);
  });
}

}  // namespace weft
