#include "io/safetensors_file.h"

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>
#include <utility>

#include "core/memory.h"
#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::safetensors {
namespace {

/// By `DType`.
constexpr std::string_view type_names[] = {"BOOL", "U8",      "U16",     "U32", "U64",  "I8",  "I16", "I32",
                                           "I64",  "F8_E4M3", "F8_E5M2", "F16", "BF16", "F32", "F64"};
static_assert(std::size(type_names) == std::size(all_dtypes));

constexpr std::string_view metadata_key = "__metadata__";
/// The format's own limit.
constexpr uint64_t max_header_bytes = 100'000'000;

struct Record {
  std::string name;
  TensorType type;
  uint64_t begin, end;
};

std::vector<int64_t> sizes(const Json& description, const char* key) {
  const auto is_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  const Json list = description.value(key, Json());
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size))
    fail("expected a list of sizes as '{}', found {}", key, list.dump());
  return list.get<std::vector<int64_t>>();
}

Record parse_record(const std::string& name, const Json& description) try {
  if (!description.is_object()) fail("expected an object, found {}", description.type_name());
  const Json dtype = description.value("dtype", Json());
  const auto* known = std::ranges::find(type_names, dtype.is_string() ? dtype.get<std::string>() : "");
  if (known == std::end(type_names)) fail("the element type {} is not supported", dtype.dump());
  const TensorType type{all_dtypes[known - type_names], sizes(description, "shape")};
  const std::vector<int64_t> offsets = sizes(description, "data_offsets");
  if (offsets.size() != 2 || std::cmp_not_equal(offsets[1] - offsets[0], type.bytes()))
    fail("{} takes {} bytes, but its data_offsets are {}", to_string(type), type.bytes(),
         description["data_offsets"].dump());
  return {name, type, static_cast<uint64_t>(offsets[0]), static_cast<uint64_t>(offsets[1])};
} catch (const Error& error) {
  fail("tensor '{}': {}", name, error.what());
}

struct Header {
  Json json;
  uint64_t end;  ///< where the data starts
};

Header read_header(const files::Reader& file) {
  uint64_t length = 0;
  if (file.size() < sizeof length) fail("not a safetensors file: it has only {} bytes", file.size());
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (file.read(0, std::min<uint64_t>(file.size(), 23)) == "version https://git-lfs")
    fail("this is a Git LFS pointer, not the file itself");
  if (length > max_header_bytes)
    fail("not a safetensors file: it does not start with the length of a header, which is at most {} bytes",
         max_header_bytes);
  return {parse_object(file.read(sizeof length, length), "header"), sizeof length + length};
}

TensorMap read_tensors(const files::Reader& file, const LoadSafetensorsOptions& options) {
  const auto [header, data] = read_header(file);
  std::vector<Record> records;
  for (const auto& item : header.items())
    if (item.key() != metadata_key) records.push_back(parse_record(item.key(), item.value()));
  std::ranges::sort(records, {}, [](const Record& record) { return std::tie(record.begin, record.end); });
  uint64_t end = 0;
  for (const Record& record : records) {
    if (record.begin != end)
      fail("tensor '{}' starts at {}, not at {}: tensors may not overlap or leave gaps", record.name,
           record.begin, end);
    end = record.end;
  }
  if (end != file.size() - data) fail("expected {} bytes of data, found {}", end, file.size() - data);

  const std::shared_ptr<std::byte> mapped = options.copy ? nullptr : file.map();
  TensorMap tensors;
  for (const Record& record : records) {
    // Bools are rewritten, so nothing would be saved by mapping them.
    const DType dtype = record.type.dtype;
    if (mapped && dtype != boolean && (data + record.begin) % size_of(dtype) == 0) {
      tensors.emplace(record.name, Tensor::borrow(record.type, mapped.get() + data + record.begin, mapped));
      continue;
    }
    const Tensor tensor = Tensor::uninitialized(record.type);
    file.read(data + record.begin, tensor.raw_span());
    normalize_booleans(tensor);
    tensors.emplace(record.name, tensor);
  }
  return tensors;
}

SafetensorsMetadata read_metadata(const files::Reader& file) {
  const Json found = read_header(file).json.value(metadata_key, Json());
  if (found.is_null()) return {};
  if (!found.is_object() || !std::all_of(found.begin(), found.end(), std::mem_fn(&Json::is_string)))
    fail("expected an object of strings as '{}'", metadata_key);
  return found.get<SafetensorsMetadata>();
}

}  // namespace

Json parse_object(const std::string& text, std::string_view what) try {
  // A JSON object would quietly keep one of two equal keys.
  std::vector<std::set<std::string>> keys;
  Json parsed = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 16) fail("the {} nests too deeply", what);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second)
      fail("the {} has the key '{}' twice", what, value.get<std::string>());
    return true;
  });
  if (!parsed.is_object()) fail("expected a JSON object as the {}, found {}", what, parsed.type_name());
  return parsed;
} catch (const Json::exception& error) {
  fail("the {} is not valid JSON: {}", what, error.what());
}

TensorMap load_file(const std::filesystem::path& path, const LoadSafetensorsOptions& options) {
  return files::parse(path, [&](const files::Reader& file) { return read_tensors(file, options); });
}

SafetensorsMetadata load_metadata(const std::filesystem::path& path) {
  return files::parse(path, read_metadata);
}

void save_file(const std::filesystem::path& path, const TensorMap& tensors,
               const SafetensorsMetadata& metadata) {
  // Wide elements go first, which aligns every tensor for readers that map the file.
  std::vector<std::pair<std::string, Tensor>> ordered;
  for (size_t width : {8, 4, 2, 1})
    for (const auto& [name, tensor] : tensors)
      if (size_of(tensor.dtype()) == width) ordered.emplace_back(name, tensor);
  Json header = Json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    if (name == metadata_key) fail("cannot write {}: the name '{}' is reserved", path.string(), name);
    header[name] = {{"dtype", type_names[static_cast<size_t>(tensor.dtype())]},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception&) {
    fail("cannot write {}: the name of a tensor, or the metadata, is not valid UTF-8", path.string());
  }
  const uint64_t length = round_up(sizeof length + text.size(), cache_line) - sizeof length;
  if (length > max_header_bytes)
    fail("cannot write {}: its header takes {} bytes, and the format allows {}", path.string(), length,
         max_header_bytes);
  text.resize(length, ' ');

  files::AtomicWriter file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);
  for (const auto& [name, tensor] : ordered) file.write(tensor.raw_span());
  file.commit();
}

}  // namespace weft::safetensors
