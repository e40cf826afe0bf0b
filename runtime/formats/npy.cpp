#include "weft/runtime/npy.h"

#include <fmt/format.h>

#include <charconv>
#include <cstring>
#include <set>
#include <utility>

#include "base/memory.h"
#include "weft/io.h"
#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft {
namespace {

/// All that version 1 can hold. Only the structured arrays that weft refuses need more.
constexpr uint32_t max_header_bytes = 0xffff;

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::pair<DType, std::string_view> type_codes[] = {
    {boolean, "b1"}, {u8, "u1"},  {u16, "u2"}, {u32, "u4"}, {u64, "u8"}, {i8, "i1"},    {i16, "i2"},
    {i32, "i4"},     {i64, "i8"}, {f16, "f2"}, {f32, "f4"}, {f64, "f8"}, {boolean, "?"}};

struct Header {
  TensorType type;
  bool big_endian = false, column_major = false;
};

/// Reads the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::set<std::string_view> keys;
    sequence("{", "}", [&] {
      const std::string_view key = string();
      if (!keys.insert(key).second) fail("the header has the key '{}' twice", key);
      expect(":");
      if (key == "descr")
        element_type();
      else if (key == "fortran_order")
        header_.column_major = truth();
      else if (key == "shape")
        sequence("(", ")", [&] { header_.type.shape.push_back(integer()); });
      else
        fail("the header has the unknown key '{}'", key);
    });
    if (keys.size() != 3) fail("the header lacks one of 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  [[noreturn]] void malformed(std::string_view expected) const {
    fail("the header is malformed: expected {}, found {:?}", expected, rest_.substr(0, 16));
  }
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) malformed(fmt::format("'{}'", token));
  }

  void sequence(std::string_view open, std::string_view close, const auto& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }
  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) malformed("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }
  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) malformed("True or False");
    return false;
  }
  int64_t integer() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) malformed("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // as Python 2 wrote long integers
    return value;
  }
  void element_type() {
    if (accept("[")) fail("structured arrays are not supported: save each field as an array of its own");
    const std::string_view description = string();
    header_.big_endian = description.starts_with('>');
    const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* known = std::ranges::find(type_codes, code, &std::pair<DType, std::string_view>::second);
    if (known == std::end(type_codes))
      fail("the element type '{}' is not supported: expected bool, an integer, or a float of 16 to 64 bits",
           description);
    header_.type.dtype = known->first;
  }

  std::string_view rest_;
  Header header_;
};

/// Reorders elements that are stored with the first axis fastest.
Tensor to_row_major(const Tensor& source) {
  const Shape& shape = source.shape();
  const size_t width = size_of(source.dtype());
  Shape strides(shape.size()), index(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[axis] = element_count(std::span(shape).subspan(axis + 1));
  Tensor result = Tensor::uninitialized(source.type());
  for (int64_t from = 0, to = 0; from < source.size(); ++from) {
    std::memcpy(result.raw() + to * width, source.raw() + from * width, width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      to += strides[axis];
      if (++index[axis] < shape[axis]) break;
      to -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

}  // namespace

Tensor npy::read(uint64_t size, const Source& source) {
  uint64_t offset = 0;
  const auto take = [&](uint64_t count) {
    if (count > size - offset) fail("the file is truncated: it ends after {} bytes, within its header", size);
    std::string bytes(count, '\0');
    source(std::as_writable_bytes(std::span(bytes)));
    offset += count;
    return bytes;
  };
  const std::string start = take(std::min<uint64_t>(size, 8));
  if (start.starts_with("PK"))
    fail("this is a zip archive, such as .npz: unzip it to get its .npy files, or use media::load_npz");
  if (start.size() < 8 || !start.starts_with(magic))
    fail("not a .npy file: it does not start with \\x93NUMPY and a version");
  const int version = static_cast<uint8_t>(start[6]);
  if (version < 1 || version > 3) fail(".npy version {} is not supported: expected 1, 2 or 3", version);

  uint32_t length = 0;
  const std::string length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_header_bytes)
    fail("the header has {} bytes, but the limit is {}", length, max_header_bytes);
  const Header header = HeaderParser(take(length)).parse();
  if (size - offset != header.type.bytes())
    fail("expected {} bytes of data for {}, found {}", header.type.bytes(), to_string(header.type),
         size - offset);

  const Tensor tensor = Tensor::uninitialized(header.type);
  source(tensor.raw_span());
  if (header.big_endian) swap_byte_order(tensor);
  normalize_booleans(tensor);
  return header.column_major && tensor.rank() > 1 ? to_row_major(tensor) : tensor;
}

std::string npy::header(const TensorType& type) {
  const auto* known = std::ranges::find(type_codes, type.dtype, &std::pair<DType, std::string_view>::first);
  if (known == std::end(type_codes))
    fail("NumPy has no {}; convert the tensor to f32, or use safetensors", name_of(type.dtype));
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(type.dtype) == 1 ? '|' : '<', known->second,
                                 fmt::join(type.shape, ", "), type.shape.size() == 1 ? "," : "");
  // Spaces and a newline take the data to a multiple of 64 bytes.
  constexpr size_t preamble = 10;
  text.resize(round_up(preamble + text.size() + 1, 64) - preamble, ' ');
  text.back() = '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

Tensor load_npy(const std::filesystem::path& path) {
  return files::parse(path, [](const files::Reader& file) {
    uint64_t offset = 0;
    return npy::read(file.size(), [&](std::span<std::byte> bytes) {
      file.read(offset, bytes);
      offset += bytes.size();
    });
  });
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  std::string header;
  try {
    header = npy::header(tensor.type());
  } catch (const Error& error) {
    fail("cannot write {}: {}", path.string(), error.what());
  }
  files::AtomicWriter file(path);
  file.write(header);
  file.write(tensor.to("cpu").raw_span());
  file.commit();
}

}  // namespace weft
