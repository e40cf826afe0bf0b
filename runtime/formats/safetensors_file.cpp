#include "formats/safetensors_file.h"

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>
#include <utility>

#include "base/memory.h"
#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"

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
  /// None for a tensor that is not wanted, of which only the place matters.
  std::optional<TensorType> type;
  uint64_t begin, end;
};

/// Refuses deep nesting, and two equal keys, of which a parsed object would quietly keep one. The parser's
/// own callback could do so, but it takes quadratic time in the members of an object.
class StructureCheck : public nlohmann::json_sax<Json> {
 public:
  explicit StructureCheck(std::string_view what) : what_(what) {}

  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) fail("the {} has the key '{}' twice", what_, name);
    return true;
  }
  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    fail("the {} is not valid JSON: {}", what_, error.what());
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(Json::binary_t&) override { return true; }

 private:
  bool enter() {
    if (keys_.size() > 16) fail("the {} nests too deeply", what_);
    keys_.emplace_back();
    return true;
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view what_;
  std::vector<std::set<std::string>> keys_;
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

std::optional<DType> element_type(const Json& name) {
  const auto* known = std::ranges::find(type_names, name.is_string() ? name.get<std::string>() : "");
  return known == std::end(type_names) ? std::nullopt : std::optional(all_dtypes[known - type_names]);
}

Record parse_record(const std::string& name, const Json& description, const TensorFilter& is_wanted) try {
  if (!description.is_object()) fail("expected an object, found {}", description.type_name());
  const Json type_name = description.value("dtype", Json());
  const std::optional<DType> dtype = element_type(type_name);
  std::optional<TensorType> type;
  if (is_wanted(name, dtype.has_value())) {
    if (!dtype) fail("the element type {} is not supported", type_name.dump());
    type = TensorType{*dtype, sizes(description, "shape")};
  }
  const std::vector<int64_t> offsets = sizes(description, "data_offsets");
  if (type && (offsets.size() != 2 || std::cmp_not_equal(offsets[1] - offsets[0], type->bytes())))
    fail("{} takes {} bytes, but its data_offsets are {}", to_string(*type), type->bytes(),
         description["data_offsets"].dump());
  if (offsets.size() != 2 || offsets[1] < offsets[0])
    fail("expected a start and an end as 'data_offsets', found {}", description["data_offsets"].dump());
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

TensorMap read_tensors(const files::Reader& file, const TensorFilter& is_wanted,
                       const LoadSafetensorsOptions& options) {
  const auto [header, data] = read_header(file);
  std::vector<Record> records;
  for (const auto& item : header.items())
    if (item.key() != metadata_key) records.push_back(parse_record(item.key(), item.value(), is_wanted));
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
    if (!record.type) continue;
    const TensorType& type = *record.type;
    // Bools are rewritten, so nothing would be saved by mapping them.
    if (mapped && type.dtype != boolean && (data + record.begin) % size_of(type.dtype) == 0) {
      tensors.emplace(record.name, Tensor::borrow(type, mapped.get() + data + record.begin, mapped));
      continue;
    }
    const Tensor tensor = Tensor::uninitialized(type);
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

Json parse_object(const std::string& text, std::string_view what) {
  StructureCheck check(what);
  Json::sax_parse(text, &check);
  Json parsed = Json::parse(text);
  if (!parsed.is_object()) fail("expected a JSON object as the {}, found {}", what, parsed.type_name());
  return parsed;
}

TensorMap load_file(const std::filesystem::path& path, const TensorFilter& is_wanted,
                    const LoadSafetensorsOptions& options) {
  return files::parse(path,
                      [&](const files::Reader& file) { return read_tensors(file, is_wanted, options); });
}

SafetensorsMetadata load_metadata(const std::filesystem::path& path) {
  return files::parse(path, read_metadata);
}

void write_file(files::AtomicWriter& file, const std::filesystem::path& path, const TensorMap& tensors,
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

  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);
  for (const auto& [name, tensor] : ordered) file.write(tensor.to("cpu").raw_span());
}

}  // namespace weft::safetensors
