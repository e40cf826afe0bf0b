#pragma once

// File access for every layer of weft. Failures are `Error`s that name the path and the system's reason.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/error.h"

namespace weft::files {

/// The whole file.
std::string read(const std::filesystem::path& path);

/// Reads parts of a file straight into the caller's memory. A pipe or a device is first read to its end.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  uint64_t size() const { return size_; }
  /// Fills `bytes` from `offset` on. Throws if the file ends first, and leaves the path to `parse`.
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  std::string read(uint64_t offset, uint64_t count) const;
  /// The whole file in new memory, at a multiple of 64 bytes.
  std::shared_ptr<std::byte> copy() const;
  /// The same, read as it is used and shared with other processes until it is written to. Writes do not reach
  /// the file.
  std::shared_ptr<std::byte> map() const;

 private:
  Reader() = default;
  void expect(uint64_t offset, uint64_t count) const;

  int descriptor_ = -1;  // closed when `contents_` holds the file
  uint64_t size_ = 0;
  std::string contents_;
};

/// Returns `parser(reader)` for the file, and puts the path before the message of an `Error` that it throws.
template <class Parser>
auto parse(const std::filesystem::path& path, Parser parser) {
  const Reader reader(path);
  try {
    return parser(reader);
  } catch (const Error& error) {
    throw Error(path.string() + ": " + error.what());
  }
}

/// Writes a file without a name, and puts it at `path` on `commit`. Without a commit, `path` stays as it was
/// and nothing is left, even if the process is killed. Where the file system has no such files, a hidden one
/// stands in. A symbolic link is followed. A pipe or a device, such as /dev/stdout, is written directly.
class AtomicWriter {
 public:
  explicit AtomicWriter(std::filesystem::path path);
  AtomicWriter(const AtomicWriter&) = delete;
  AtomicWriter& operator=(const AtomicWriter&) = delete;
  ~AtomicWriter();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Waits until what was written is on the disk, which leaves a `commit` only the naming.
  void flush();
  void commit();

 private:
  void give_name();

  std::filesystem::path path_, destination_, temporary_;
  int descriptor_ = -1;
};

/// Replaces the file with `text`, atomically.
void write(const std::filesystem::path& path, std::string_view text);

/// Replaces the file `name` of a folder with what `write` puts at the path that it is given. Symbolic links
/// within the folder are replaced themselves, since other folders may share what they lead to. It makes the
/// folders that are missing.
void replace_in(const std::filesystem::path& folder, const std::filesystem::path& name,
                const std::function<void(const std::filesystem::path&)>& write);
void replace_in(const std::filesystem::path& folder, const std::filesystem::path& name,
                std::string_view text);

}  // namespace weft::files
