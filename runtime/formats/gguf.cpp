#include "weft/runtime/gguf.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <optional>

#include "weft/printable.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::gguf {
namespace {

constexpr std::string_view magic = "GGUF";
// The largest vocabularies have a million values in all, and take 15 MB.
constexpr uint64_t max_header_bytes = 256 << 20, max_values = 1 << 23, max_records = 1 << 16;
constexpr int max_nesting = 8;
constexpr uint32_t max_rank = 4;

struct Type {
  uint32_t id;
  std::string_view name;
  /// Of a block. They are 0 for a type that is not read.
  int64_t weights = 0, bytes = 0;
  DType dtype = u8;
};

// clang-format off
constexpr Type types[] = {
    {0, "F32", 1, 4, f32}, {1, "F16", 1, 2, f16}, {30, "BF16", 1, 2, bf16},
    {2, "Q4_0", 32, 18}, {3, "Q4_1", 32, 20}, {6, "Q5_0", 32, 22}, {7, "Q5_1", 32, 24}, {8, "Q8_0", 32, 34},
    {12, "Q4_K", 256, 144}, {13, "Q5_K", 256, 176}, {14, "Q6_K", 256, 210},
    {9, "Q8_1"}, {10, "Q2_K"}, {11, "Q3_K"}, {15, "Q8_K"}, {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"},
    {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"}, {23, "IQ4_XS"}, {24, "I8"}, {25, "I16"}, {26, "I32"},
    {27, "I64"}, {28, "F64"}, {29, "IQ1_M"}, {34, "TQ1_0"}, {35, "TQ2_0"}, {39, "MXFP4"}, {40, "NVFP4"}, {41, "Q1_0"}};
// clang-format on

const Type& type_of(uint32_t id) {
  const Type* type = std::ranges::find(types, id, &Type::id);
  if (type != std::end(types) && type->weights > 0) return *type;
  std::string known;
  for (const Type& each : types)
    if (each.weights > 0) known += fmt::format("{}{}", known.empty() ? "" : ", ", each.name);
  fail("the type {} is not supported; expected one of {}",
       type == std::end(types) ? std::to_string(id) : std::string(type->name), known);
}

struct Record {
  std::string name;
  Stored stored;
  TensorType type;  ///< of its data
  uint64_t offset;
};

/// Reads what precedes the data, in order.
class Header {
 public:
  explicit Header(const files::Reader& file) : file_(file) {
    const std::string start = file.read(0, std::min<uint64_t>(file.size(), 23));
    if (start == "version https://git-lfs") fail("this is a Git LFS pointer, not the file itself");
    if (!start.starts_with(magic)) fail("not a GGUF file: it does not start with '{}'", magic);
    take(magic.size());
    const auto version = number<uint32_t>();
    if (version >> 16 != 0 && (version & 0xffff) == 0) fail("big-endian GGUF files are not supported");
    if (version != 2 && version != 3) fail("GGUF version {} is not supported; expected 2 or 3", version);
    tensors_ = count(max_records, "tensors");
  }

  nlohmann::json metadata() {
    nlohmann::json all = nlohmann::json::object();
    for (uint64_t left = count(max_records, "keys"); left > 0; --left) {
      const std::string key = text();
      try {
        if (!all.emplace(key, value(number<uint32_t>(), 0)).second) fail("the key is there twice");
      } catch (const Error& error) {
        fail("{}: {}", printable(key.substr(0, 200)), error.what());
      }
      // llama.cpp writes -1, mostly as a u32, for a special token that the model lacks.
      if (key.ends_with("_token_id") && (all[key] == UINT32_MAX || all[key] == -1)) all[key] = nullptr;
    }
    return all;
  }

  /// They follow the metadata.
  std::vector<Record> records() {
    std::vector<Record> all;
    while (all.size() < tensors_) all.push_back(record(text()));
    return all;
  }

  uint64_t position() const { return position_; }

 private:
  std::string_view take(uint64_t bytes) {
    constexpr uint64_t piece = 1 << 20;
    if (bytes > file_.size() - position_) fail("the file ends within its header");
    if (bytes > max_header_bytes - position_) fail("the header is longer than {} bytes", max_header_bytes);
    if (position_ + bytes > start_ + buffer_.size()) {
      start_ = position_;
      buffer_ = file_.read(start_, std::min(std::max(bytes, piece), file_.size() - start_));
    }
    position_ += bytes;
    return std::string_view(buffer_).substr(position_ - bytes - start_, bytes);
  }

  template <class Number>
  Number number() {
    Number found{};
    take(sizeof found).copy(reinterpret_cast<char*>(&found), sizeof found);
    return found;
  }

  uint64_t count(uint64_t most, std::string_view what) {
    const auto found = number<uint64_t>();
    if (found > most) fail("there are {} {}, but may be at most {}", found, what, most);
    return found;
  }

  std::string text() { return std::string(take(number<uint64_t>())); }

  nlohmann::json array(int nesting) {
    if (nesting == max_nesting) fail("arrays are nested too deeply");
    const auto type = number<uint32_t>();
    const uint64_t size = count(max_values - values_, "more values");
    values_ += size;
    nlohmann::json items = nlohmann::json::array();
    while (items.size() < size) items.push_back(value(type, nesting + 1));
    return items;
  }

  nlohmann::json value(uint32_t type, int nesting) {
    switch (type) {
      case 0: return number<uint8_t>();
      case 1: return number<int8_t>();
      case 2: return number<uint16_t>();
      case 3: return number<int16_t>();
      case 4: return number<uint32_t>();
      case 5: return number<int32_t>();
      case 6: return number<float>();
      case 7: return number<uint8_t>() != 0;
      case 8: return text();
      case 9: return array(nesting);
      case 10: return number<uint64_t>();
      case 11: return number<int64_t>();
      case 12: return number<double>();
      default: fail("there is no type of value {}", type);
    }
  }

  Record record(const std::string& name) try {
    const auto rank = number<uint32_t>();
    if (rank < 1 || rank > max_rank) fail("expected 1 to {} axes, found {}", max_rank, rank);
    Shape shape(rank);
    for (uint32_t axis = rank; axis-- > 0;)
      shape[axis] = static_cast<int64_t>(count(INT32_MAX, "elements along an axis"));
    const Type& type = type_of(number<uint32_t>());
    if (shape.back() % type.weights != 0)
      fail("its rows of {} are not whole blocks of {}, which have {}", shape.back(), type.name, type.weights);
    TensorType data{type.dtype, shape};
    if (type.dtype == u8) {
      data.shape.back() /= type.weights;
      data.shape.push_back(type.bytes);
    }
    if (data.bytes() > file_.size()) fail("it is larger than the file, which may have been cut short");
    return {name, {shape, type.dtype == u8 ? type.name : ""}, data, number<uint64_t>()};
  } catch (const Error& error) {
    fail("tensor '{}': {}", printable(name.substr(0, 200)), error.what());
  }

  const files::Reader& file_;
  std::string buffer_;  ///< the file from `start_` on
  uint64_t start_ = 0, position_ = 0, tensors_ = 0, values_ = 0;
};

/// Adds a file's tensors, and returns its metadata.
nlohmann::json read_part(const files::Reader& file, bool copy, std::map<std::string, Stored>& tensors) {
  Header header(file);
  nlohmann::json metadata = header.metadata();
  std::vector<Record> records = header.records();
  const nlohmann::json stated = metadata.value("general.alignment", nlohmann::json(32U));
  const uint64_t alignment = stated.is_number_integer() ? stated.get<uint64_t>() : 0;
  if (!std::has_single_bit(alignment) || alignment < 8 || alignment > max_header_bytes)
    fail("general.alignment: expected a power of two from 8 on");

  const uint64_t data = std::min((header.position() + alignment - 1) / alignment * alignment, file.size());
  const std::shared_ptr<std::byte> mapped = copy ? nullptr : file.map();
  std::ranges::sort(records, {},
                    [](const Record& record) { return std::pair(record.offset, record.type.bytes()); });
  for (uint64_t end = 0; auto& [name, stored, type, offset] : records) {
    const auto expect = [&](bool holds, std::string_view fault) {
      if (!holds) fail("tensor '{}': {}", printable(name.substr(0, 200)), fault);
    };
    expect(offset % alignment == 0, "its offset is not aligned");
    expect(offset >= end, "it overlaps another");
    expect(offset <= file.size() - data && type.bytes() <= file.size() - data - offset,
           "it lies past the end of the file, which may have been cut short");
    end = offset + type.bytes();
    stored.data =
        mapped ? Tensor::borrow(type, mapped.get() + data + offset, mapped) : Tensor::uninitialized(type);
    if (!mapped) file.read(data + offset, stored.data.raw_span());
    expect(tensors.emplace(name, stored).second, "it is there twice");
  }
  return metadata;
}

}  // namespace

bool is_gguf(const std::filesystem::path& path) {
  if (std::error_code absent; !is_regular_file(path, absent)) return false;
  return path.extension() == ".gguf" || files::parse(path, [](const files::Reader& file) {
           return file.read(0, std::min(file.size(), magic.size())) == magic;
         });
}

Json read_metadata(const std::filesystem::path& path) {
  return Json::of(files::parse(path, [](const files::Reader& file) { return Header(file).metadata(); }),
                  path);
}

File read(const std::filesystem::path& path, bool copy) {
  std::map<std::string, Stored> tensors;
  const auto add = [&](const std::filesystem::path& part) {
    return Json::of(
        files::parse(part, [&](const files::Reader& file) { return read_part(file, copy, tensors); }), part);
  };
  const Json metadata = add(path);
  const int64_t parts = metadata["split.count"].index(1);
  const auto ending = [&](int64_t part) { return fmt::format("-{:05}-of-{:05}.gguf", part, parts); };
  const std::string first = path;
  if (parts > 1 && !first.ends_with(ending(1)))
    metadata["split.count"].fail(
        fmt::format("the model has {} files; give the one whose name ends in {}", parts, ending(1)));
  for (int64_t part = 2; part <= parts; ++part)
    add(first.substr(0, first.size() - ending(1).size()) + ending(part));
  return {metadata, std::move(tensors)};
}

}  // namespace weft::gguf
