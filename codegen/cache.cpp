// The cache is a folder of artifacts that hold only code. Their checksums catch damage, and since each
// appears whole, by a rename, processes need no lock. A file's time is that of its last use.

#include "cache.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/xxhash.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include "build_id.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"

namespace weft::codegen {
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

std::string key_of(std::string_view kernels, const Target& target) {
  const std::string all = fmt::format("{} {} {} {} {} {}\n{}", build_id, LLVM_VERSION_STRING, target.triple,
                                      target.level, target.tuning, target.vector_bytes, kernels);
  const llvm::XXH128_hash_t hash =
      llvm::xxh3_128bits(llvm::ArrayRef(reinterpret_cast<const uint8_t*>(all.data()), all.size()));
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
  llvm::sort(entries, std::greater<>());
  for (uint64_t total = 0; const auto& [time, bytes, path] : entries)
    if (total += bytes; total > limit) fs::remove(path, gone);
}

/// Whether it worked.
bool attempt(std::string_view consequence, llvm::function_ref<void()> action) try {
  action();
  return true;
} catch (const std::runtime_error& error) {
  log_message(LogLevel::warning, fmt::format("compile cache: {}; {}", error.what(), consequence));
  return false;
}

}  // namespace

artifact::Code cached_code(std::string_view kernels, const Target& target,
                           llvm::function_ref<artifact::Code()> generate) {
  const fs::path folder = folder_name();
  const uint64_t limit = byte_limit();
  if (folder.empty() || !attempt("it is not used", [&] { open_folder(folder); })) return generate();

  // An entry names its key, so that a sound file under the wrong name is not taken for another.
  const std::string key = key_of(kernels, target);
  const fs::path path = folder / (key + std::string(extension));
  artifact::Code code;
  std::error_code absent;
  const auto read = [&] {
    const Executable entry = Executable::load(path, {.copy = true});
    const artifact::Artifact& contents = artifact::contents(entry);
    if (contents.code.size() != 1 || contents.omitted != std::vector{key})
      fail("{} holds something else", path.string());
    code = contents.code[0];
    fs::last_write_time(path, fs::file_time_type::clock::now(), absent);
  };
  if (fs::exists(path, absent) && attempt("compiling again", read)) return code;

  code = generate();
  attempt("the code is not kept", [&] {
    artifact::bind({.code = {code}, .omitted = {key}}, {}).save(path);
    trim(folder, limit);
  });
  return code;
}

}  // namespace weft::codegen
