// Safetensors in one file, or in shards behind an index: {"weight_map": {tensor: shard, ...}}.

#include <algorithm>
#include <list>
#include <set>

#include "formats/safetensors_file.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using safetensors::Json;

constexpr uint64_t default_shard_bytes = 5'000'000'000;
/// Each takes a descriptor.
constexpr size_t max_unnamed_shards = 256;

/// The shard of each tensor.
using Index = std::map<std::string, std::string>;

bool is_index(const fs::path& path) { return path.extension() == ".json"; }

/// Only the name is judged, since a model hub's cache is made of links that lead out of the folder.
bool is_confined(const std::string& name) {
  const fs::path path(name);
  return path.has_filename() && path.is_relative() && std::ranges::count(path, fs::path("..")) == 0 &&
         name.find('\0') == std::string::npos;
}

Index read_index(const files::Reader& file) {
  const Json map = safetensors::parse_object(file.read(0, file.size()), "index").value("weight_map", Json());
  if (!map.is_object()) fail("expected an object as 'weight_map', found {}", map.type_name());
  for (const auto& item : map.items())
    if (!item.value().is_string() || !is_confined(item.value().get<std::string>()))
      fail("tensor '{}': expected the name of a file in the index's folder, found {}", item.key(),
           item.value().dump());
  return map.get<Index>();
}

std::set<std::string> shards_of(const Index& index) {
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : index) shards.insert(shard);
  return shards;
}

TensorMap read_shards(const fs::path& folder, const Index& index, const TensorFilter& is_wanted,
                      const LoadSafetensorsOptions& options) {
  TensorMap tensors;
  Index unfound = index;
  for (const std::string& shard : shards_of(index)) {
    std::vector<std::string> unlisted;
    const auto is_taken_from_here = [&](const std::string& name, bool is_readable) {
      const auto listed = index.find(name);
      if (listed == index.end()) unlisted.push_back(name);
      if (listed == index.end() || listed->second != shard) return false;
      unfound.erase(name);
      return is_wanted(name, is_readable);
    };
    tensors.merge(safetensors::load_file(folder / shard, is_taken_from_here, options));
    if (!unlisted.empty()) fail("{} has a tensor '{}' that the index does not list", shard, unlisted[0]);
  }
  if (!unfound.empty())
    fail("expected the tensor '{}' in {}, which lacks it", unfound.begin()->first, unfound.begin()->second);
  return tensors;
}

std::vector<TensorMap> split(const TensorMap& tensors, uint64_t max_bytes) {
  std::vector<TensorMap> shards(1);
  for (uint64_t bytes = 0; const auto& [name, tensor] : tensors) {
    if (!shards.back().empty() && bytes + tensor.bytes() > max_bytes) {
      shards.emplace_back();
      bytes = 0;
    }
    shards.back().emplace(name, tensor);
    bytes += tensor.bytes();
  }
  return shards;
}

/// What the names of an index's own shards start with: "model-" for "model.safetensors.index.json".
std::string shard_prefix(const fs::path& index) {
  fs::path stem = index.stem();
  for (const char* extension : {".index", ".safetensors"})
    if (stem.extension() == extension) stem = stem.stem();
  return stem.string() + "-";
}

/// Names that no file has yet: the customary ones, or else those with a number after the prefix.
std::vector<std::string> unused_names(const fs::path& index, size_t count) {
  const auto is_taken = [&](const std::string& name) {
    std::error_code ignored;
    return exists(symlink_status(index.parent_path() / name, ignored));
  };
  for (int version = 1;; ++version) {
    const std::string prefix = shard_prefix(index) + (version == 1 ? "" : fmt::format("v{}-", version));
    std::vector<std::string> names(count);
    for (size_t i = 0; i < count; ++i)
      names[i] = fmt::format("{}{:05}-of-{:05}.safetensors", prefix, i + 1, count);
    if (std::ranges::none_of(names, is_taken)) return names;
  }
}

/// The shards that belong to the index now at `path`, if there is one that can be read.
std::set<std::string> own_shards(const fs::path& path) try {
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return {};
  std::set<std::string> shards = shards_of(files::parse(path, read_index));
  std::erase_if(shards, [&](const std::string& name) {
    return !name.starts_with(shard_prefix(path)) || !name.ends_with(".safetensors") ||
           fs::path(name).has_parent_path();
  });
  return shards;
} catch (const Error&) {
  return {};
}

std::string index_text(const std::vector<TensorMap>& shards, const std::vector<std::string>& names) try {
  Index index;
  uint64_t bytes = 0;
  for (size_t i = 0; i < shards.size(); ++i) {
    for (const auto& [name, tensor] : shards[i]) {
      index.emplace(name, names[i]);
      bytes += tensor.bytes();
    }
  }
  return Json{{"metadata", {{"total_size", bytes}}}, {"weight_map", index}}.dump(2) + "\n";
} catch (const Json::exception&) {
  fail("the name of a tensor or of a shard is not valid UTF-8");
}

// No shard is overwritten, so the earlier set is whole until the index is replaced, and the new one after.
// The shards get their names last, so that an interrupted save leaves none of them.
void save_shards(const fs::path& path, const TensorMap& tensors, const SaveSafetensorsOptions& options) {
  if (tensors.empty()) fail("cannot write {}: an index needs at least one tensor", path.string());
  const std::vector<TensorMap> shards = split(tensors, options.max_shard_bytes.value_or(default_shard_bytes));
  const std::vector<std::string> names = unused_names(path, shards.size());
  std::set<std::string> stale = own_shards(path);
  std::error_code ignored;
  try {
    std::list<files::AtomicWriter> unnamed;
    for (size_t i = 0; i < shards.size(); ++i) {
      const fs::path shard = path.parent_path() / names[i];
      safetensors::write_file(unnamed.emplace_back(shard), shard, shards[i], options.metadata);
      unnamed.back().flush();
      for (; unnamed.size() > max_unnamed_shards; unnamed.pop_front()) unnamed.front().commit();
    }
    unnamed.emplace_back(path).write(index_text(shards, names));
    unnamed.back().flush();
    for (files::AtomicWriter& file : unnamed) file.commit();
  } catch (...) {
    for (const std::string& name : names) remove(path.parent_path() / name, ignored);
    throw;
  }
  for (const std::string& name : names) stale.erase(name);
  for (const std::string& name : stale) remove(path.parent_path() / name, ignored);
}

}  // namespace

TensorMap load_safetensors(const fs::path& path, const LoadSafetensorsOptions& options) {
  return load_safetensors_if(path, [](const std::string&, bool) { return true; }, options);
}

TensorMap load_safetensors_if(const fs::path& path, const TensorFilter& is_wanted,
                              const LoadSafetensorsOptions& options) {
  if (!is_index(path)) return safetensors::load_file(path, is_wanted, options);
  return files::parse(path, [&](const files::Reader& file) {
    return read_shards(path.parent_path(), read_index(file), is_wanted, options);
  });
}

SafetensorsMetadata load_safetensors_metadata(const fs::path& path) {
  if (!is_index(path)) return safetensors::load_metadata(path);
  const std::set<std::string> shards = shards_of(files::parse(path, read_index));
  return shards.empty() ? SafetensorsMetadata()
                        : safetensors::load_metadata(path.parent_path() / *shards.begin());
}

void save_safetensors(const fs::path& path, const TensorMap& tensors, const SaveSafetensorsOptions& options) {
  if (is_index(path)) return save_shards(path, tensors, options);
  if (options.max_shard_bytes)
    fail("cannot write {0} in shards: name their index instead, as {0}.index.json", path.string());
  files::AtomicWriter file(path);
  safetensors::write_file(file, path, tensors, options.metadata);
  file.commit();
}

}  // namespace weft
