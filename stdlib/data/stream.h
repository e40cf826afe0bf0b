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
  /// The rest of the file. Throws if that is more than `limit` bytes.
  std::string read_all(size_t limit);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace weft::data
