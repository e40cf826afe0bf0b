#include "weft/ml/archive.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/catalogue.h"
#include "core/loaded_weights.h"
#include "weft/io.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

constexpr const char *format_name = "weft.ml", *format_version = "1";

/// Of the estimator's name and each tensor's name, type and elements. Options are tensors too.
std::string checksum(std::string_view estimator, const TensorMap& tensors) {
  uint64_t total = XXH64(estimator.data(), estimator.size(), 0);
  for (const auto& [name, tensor] : tensors) {
    const std::string label = name + " " + to_string(tensor.type());
    const uint64_t seed = XXH64(label.data(), label.size(), 0);
    total += tensor.bytes() == 0 ? seed : XXH64(tensor.raw(), tensor.bytes(), seed);
  }
  return fmt::format("{:016x}", total);
}

}  // namespace

Archive Archive::within(std::string_view name) const {
  return {tensors_, is_loading_, fmt::format("{}{}.", prefix_, name)};
}

Archive& Archive::operator()(std::string_view name, Tensor& tensor) {
  const std::string key = prefix_ + std::string(name);
  if (!is_loading_) {
    if (!tensors_.emplace(key, tensor).second) fail("two members are named '{}'", key);
    return *this;
  }
  const auto found = tensors_.find(key);
  if (found == tensors_.end()) fail("'{}' is missing", key);
  tensor = found->second;
  return *this;
}

Tensor Archive::exchange(std::string_view name, Tensor tensor) {
  const TensorType expected = tensor.type();
  (*this)(name, tensor);
  if (tensor.dtype() != expected.dtype || tensor.shape().size() != expected.shape.size())
    fail("'{}{}': expected {} of rank {}, found {}", prefix_, name, name_of(expected.dtype),
         expected.shape.size(), to_string(tensor.type()));
  return tensor;
}

size_t Archive::count(size_t size) {
  (*this)("count", size);
  if (is_loading_ && size > tensors_.size()) fail("'{}count' is {}, but the file is shorter", prefix_, size);
  return size;
}

Archive& Archive::operator()(std::string_view name, std::string& text) {
  std::vector<uint8_t> bytes(text.begin(), text.end());
  (*this)(name, bytes);
  text.assign(bytes.begin(), bytes.end());
  return *this;
}

Archive& Archive::operator()(std::string_view name, std::vector<std::string>& texts) {
  std::string joined;
  std::vector<uint64_t> lengths;
  for (const std::string& text : texts) {
    joined += text;
    lengths.push_back(text.size());
  }
  within(name)("joined", joined)("lengths", lengths);
  texts.clear();
  std::string_view rest = joined;
  for (const uint64_t length : lengths) {
    if (length > rest.size()) fail("'{}{}' is cut short", prefix_, name);
    texts.emplace_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return *this;
}

Archive& Archive::operator()(std::string_view name, ColumnInfo& column) {
  within(name)("name", column.name)("categories", column.categories);
  return *this;
}

void Estimator::save(const std::filesystem::path& path) const {
  expect_fitted();
  TensorMap tensors;
  Archive writer(tensors, /*is_loading=*/false);
  copy()->archive(writer);
  save_safetensors(path, tensors,
                   {.metadata = {{"format", format_name},
                                 {"version", format_version},
                                 {"estimator", std::string(name())},
                                 {"checksum", checksum(name(), tensors)}}});
}

std::unique_ptr<Estimator> load(const std::filesystem::path& path, std::string_view expected) {
  SafetensorsMetadata metadata = load_safetensors_metadata(path);
  TensorMap tensors = load_safetensors(path, {.copy = true});
  try {
    if (metadata["format"] != format_name) fail("this is not a saved estimator");
    if (metadata["version"] != format_version)
      fail("the format has version '{}', and this weft reads version {}", metadata["version"],
           format_version);
    if (!expected.empty() && metadata["estimator"] != expected)
      fail("expected a {}, found a {}", expected, metadata["estimator"]);
    if (metadata["checksum"] != checksum(metadata["estimator"], tensors))
      fail("the file is damaged: its tensors do not match its checksum");
    WeightLoader weights;
    std::unique_ptr<Estimator> estimator = make_estimator(metadata["estimator"]);
    Archive reader(tensors, /*is_loading=*/true);
    estimator->archive(reader);
    weights.commit();
    return estimator;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace weft::ml
