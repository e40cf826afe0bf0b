#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "weft/runtime/fail.h"

namespace weft::testing {

/// An empty folder that is removed with its contents when the test ends.
///
///     TemporaryFolder folder;
///     executable.save(folder / "model.weft");
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "weft-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("cannot create the folder {}", name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

  /// Creates or replaces a file, without waiting for the disk, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const {
    std::filesystem::remove(path_ / name);
    if (!(std::ofstream(path_ / name, std::ios::binary) << contents << std::flush))
      fail("cannot write {}", name.string());
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace weft::testing
