#include "proto.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>
#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#endif

#include <charconv>
#include <utility>

#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::onnx {
namespace {

namespace fs = std::filesystem;

/// Hands a file to protobuf piece by piece, so that its weights are not held beside the parsed ones.
class Pieces : public google::protobuf::io::CopyingInputStream {
 public:
  explicit Pieces(const files::Reader& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const size_t count = std::min<uint64_t>(size, file_.size() - offset_);
    file_.read(std::exchange(offset_, offset_ + count), {static_cast<std::byte*>(buffer), count});
    return static_cast<int>(count);
  }

 private:
  const files::Reader& file_;
  uint64_t offset_ = 0;
};

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// The real folder that a link names, whether or not the file there is another link. Empty if it is no link.
fs::path linked_folder(const fs::path& link) {
  std::error_code error;
  const fs::path target = read_symlink(link, error);
  return error ? fs::path() : canonical((link.parent_path() / target).parent_path(), error);
}

// Hugging Face's cache links a model and its data to one other folder, CACHE/REPOSITORY/blobs. Each file
// there may be a link again, to a folder below CACHE/blobs, which all repositories share.
bool is_cached_with(const fs::path& link, const fs::path& file, const fs::path& holder) {
  if (file.parent_path() == canonical(holder).parent_path()) return true;
  const fs::path blobs = linked_folder(absolute(holder));
  return blobs.filename() == "blobs" && linked_folder(link) == blobs &&
         (file.parent_path() == blobs || is_within(file, blobs.parent_path().parent_path() / "blobs"));
}

fs::path external_file(const std::string& location, const fs::path& holder) {
  const fs::path relative(location), folder = absolute(holder).parent_path();
  if (location.empty() || location.find('\0') != std::string::npos || relative.is_absolute() ||
      *relative.lexically_normal().begin() == "..")
    fail("its data is at '{}', which is not in the model's folder", location);
  std::error_code error;
  const fs::path file = canonical(folder / relative, error);
  if (error) fail("its data is in {}: {}", (folder / relative).string(), error.message());
  if (!is_within(file, canonical(folder)) && !is_cached_with(folder / relative, file, holder))
    fail("its data is at '{}', which links out of the model's folder", location);
  if (!is_regular_file(file)) fail("its data is at '{}', which is not a file", location);
  return file;
}

Tensor external_bytes(const proto::TensorProto& message, const fs::path& holder, uint64_t bytes) {
  std::string location;
  uint64_t offset = 0, length = bytes;
  for (const auto& entry : message.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") location = text;
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), entry.key() == "offset" ? offset : length);
    if (error != std::errc() || end != text.data() + text.size())
      fail("the {} of its data is '{}'", entry.key(), text);
  }
  if (length != bytes) fail("expected {} bytes of data, found {}", bytes, length);
  const files::Reader reader(external_file(location, holder));
  if (offset > reader.size() || bytes > reader.size() - offset)
    fail("its data is {} bytes from {} on, but {} has only {}", bytes, offset, location, reader.size());
  const Tensor data = Tensor::uninitialized({u8, {static_cast<int64_t>(bytes)}});
  reader.read(offset, data.raw_span());
  return data;
}

/// The first `width` bytes of each number, which hold a narrower type's bits.
template <class Numbers>
Tensor low_bytes(const Numbers& numbers, size_t width, uint64_t bytes) {
  if (numbers.size() * width != bytes)
    fail("expected {} bytes of data, found {}", bytes, numbers.size() * width);
  const Tensor data = Tensor::uninitialized({u8, {static_cast<int64_t>(bytes)}});
  if (width == sizeof *numbers.data())
    std::copy_n(reinterpret_cast<const std::byte*>(numbers.data()), bytes, data.raw());
  else
    for (std::byte* next = data.raw(); const auto& number : numbers)
      next = std::copy_n(reinterpret_cast<const std::byte*>(&number), width, next);
  return data;
}

Tensor bytes_of(const proto::TensorProto& message, const fs::path& holder, DType dtype, uint64_t bytes) {
  if (message.data_location() == proto::TensorProto::EXTERNAL) return external_bytes(message, holder, bytes);
  if (message.has_raw_data()) return low_bytes(message.raw_data(), 1, bytes);
  switch (dtype) {
    case f32: return low_bytes(message.float_data(), 4, bytes);
    case f64: return low_bytes(message.double_data(), 8, bytes);
    case i64: return low_bytes(message.int64_data(), 8, bytes);
    case u32:
    case u64: return low_bytes(message.uint64_data(), size_of(dtype), bytes);
    default: return low_bytes(message.int32_data(), size_of(dtype), bytes);
  }
}

Tensor unpacked(const Tensor& packed, const TensorType& type, int bits) {
  const Tensor wide = Tensor::uninitialized(type);
  const int half = is_signed(type.dtype) ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < wide.size(); ++i) {
    const int field = static_cast<int>(packed.raw()[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    wide.raw()[i] = static_cast<std::byte>((field ^ half) - half);
  }
  return wide;
}

}  // namespace

void read_message(const fs::path& path, std::string_view what, google::protobuf::Message& message) {
  files::parse(path, [&](const files::Reader& file) {
    if (file.read(0, std::min<uint64_t>(file.size(), 64)).starts_with("version https://git-lfs"))
      fail("this is a Git LFS pointer, not the file itself");
    if (file.size() > INT32_MAX)
      fail("{} has at most 2 GiB, and keeps larger weights in external data", what);
#if GOOGLE_PROTOBUF_VERSION < 4022000
    const google::protobuf::LogSilencer silence;
#endif
    Pieces pieces(file);
    google::protobuf::io::CopyingInputStreamAdaptor stream(&pieces, 1 << 16);
    if (!message.ParseFromZeroCopyStream(&stream)) fail("this is not {}, or it is cut short", what);
  });
}

Tensor read_tensor(const proto::TensorProto& message, const fs::path& holder) {
  const auto [name, dtype, packed_bits] = element_type(message.data_type());
  if (!dtype) fail("weft has no element type {}", name);
  if (message.has_segment()) fail("it is a segment of a tensor");
  const TensorType type{*dtype, {message.dims().begin(), message.dims().end()}};
  if (packed_bits > 0)
    return unpacked(bytes_of(message, holder, u8, (type.size() * packed_bits + 7) / 8), type, packed_bits);
  const auto bytes = std::make_shared<Tensor>(bytes_of(message, holder, *dtype, type.bytes()));
  const Tensor tensor =
      type.size() > 0 ? Tensor::borrow(type, bytes->raw(), bytes) : Tensor(*dtype, type.shape);
  normalize_booleans(tensor);
  return tensor;
}

Tensor read_tensor(const proto::SparseTensorProto& message, const fs::path& holder) {
  const Tensor values = read_tensor(message.values(), holder),
               indices = read_tensor(message.indices(), holder);
  const Shape shape(message.dims().begin(), message.dims().end());
  const Shape extents = indices.rank() == 1 ? Shape{element_count(shape)} : shape;
  if (indices.size() != values.size() * std::ssize(extents))
    fail("it has the values {} and the indices {}", to_string(values.type()), to_string(indices.type()));
  if (const TensorType type{values.dtype(), shape}; type.bytes() > INT32_MAX)
    fail("it is sparse and would expand to {}, which is more than the limit of 2 GiB", to_string(type));
  const Tensor dense(values.dtype(), shape);
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const auto index = indices.get(next++).as<int64_t>();
      if (index < 0 || index >= extent) fail("the index {} is outside [0, {})", index, extent);
      position = position * extent + index;
    }
    dense.set(position, values.get(i));
  }
  return dense;
}

void write_tensor(const Tensor& tensor, proto::TensorProto& message) {
  message.set_data_type(number_of(tensor.dtype()));
  message.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  message.set_raw_data(reinterpret_cast<const char*>(tensor.raw()), tensor.bytes());
}

}  // namespace weft::onnx
