#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;

namespace weft::data {

/// A file's bytes, decompressed if they are gzip. Its errors leave the path to the caller.
class Stream {
 public:
  explicit Stream(const std::filesystem::path& path);

  /// Fills `bytes`, or as much of it as the file has, and says how much that was.
  size_t read(std::span<std::byte> bytes);
  /// The whole file, in place of any `read`. Throws if that is more than `limit` bytes.
  std::string read_all(size_t limit);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  bool can_rewind_ = false;
};

}  // namespace weft::data
