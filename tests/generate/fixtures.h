#pragma once

// The files that make_fixtures.py describes.

#include <nlohmann/json.hpp>

#include "runtime/expect.h"
#include "support/temporary.h"
#include "weft/io.h"
#include "weft/runtime/files.h"

namespace weft::testing {

inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(FIXTURES) / name;
}

inline nlohmann::json read_json(const std::filesystem::path& path) {
  return nlohmann::json::parse(files::read(path));
}

inline Tensor expected(const std::string& name) {
  return load_safetensors(fixture("expected.safetensors")).at(name);
}

/// A model's folder that a test may change.
struct FolderCopy : TemporaryFolder {
  /// Of a family's fixture, or of another folder by its whole path.
  explicit FolderCopy(const std::filesystem::path& family) { std::filesystem::copy(fixture(family), path()); }

  /// Merges `changes` into a JSON file; a null removes a member.
  void patch(const std::string& name, const std::string& changes) const {
    nlohmann::json json = read_json(path() / name);
    json.merge_patch(nlohmann::json::parse(changes));
    write(name, json.dump());
  }
};

}  // namespace weft::testing
