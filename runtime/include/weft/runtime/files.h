#pragma once

// File access for every layer of weft. Failures are `Error`s that name the path and the system's reason.

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace weft::files {

/// The whole file.
std::string read(const std::filesystem::path& path);

/// Writes beside `path` and moves the result there on `commit`. Without a commit, `path` stays as it was.
class AtomicWriter {
 public:
  explicit AtomicWriter(std::filesystem::path path);
  AtomicWriter(const AtomicWriter&) = delete;
  AtomicWriter& operator=(const AtomicWriter&) = delete;
  ~AtomicWriter();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  std::filesystem::path path_, temporary_;
  int descriptor_ = -1;
};

/// Replaces the file with `text`, atomically.
void write(const std::filesystem::path& path, std::string_view text);

}  // namespace weft::files
