#include "stream.h"
#include "weft/data/readers.h"
#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

constexpr size_t max_data_bytes = size_t{16} << 30;  // 350 times MNIST's training images

DType element_type(uint8_t code) {
  switch (code) {
    case 0x08: return u8;
    case 0x09: return i8;
    case 0x0b: return i16;
    case 0x0c: return i32;
    case 0x0d: return f32;
    case 0x0e: return f64;
    default: fail("not an IDX file: {:#04x} is no element type", code);
  }
}

TensorType read_header(Stream& stream) {
  uint8_t start[4] = {};
  const size_t count = stream.read(std::as_writable_bytes(std::span(start)));
  if (start[0] == 0x1f && start[1] == 0x8b) fail("the file is compressed twice: run gunzip on it once");
  if (count < sizeof start || start[0] != 0 || start[1] != 0)
    fail("not an IDX file: it does not start with two zero bytes, an element type and a rank");
  const DType dtype = element_type(start[2]);
  const Tensor extents(u32, {start[3]});
  if (stream.read(extents.raw_span()) != extents.bytes())
    fail("the file is truncated: it ends within the header");
  swap_byte_order(extents);
  const TensorType type{dtype, extents.to_vector<int64_t>()};
  if (type.bytes() > max_data_bytes)
    fail("the file declares {}, which is more than the limit of {} bytes", to_string(type), max_data_bytes);
  return type;
}

}  // namespace

Tensor load_idx(const std::filesystem::path& path) try {
  Stream stream(path);
  // Pages are committed as they are filled, so a header that overstates the size costs no memory.
  const Tensor tensor = Tensor::uninitialized(read_header(stream));
  if (const size_t count = stream.read(tensor.raw_span()); count != tensor.bytes())
    fail("the file is truncated: expected {} bytes of data for {}, found {}", tensor.bytes(),
         to_string(tensor.type()), count);
  // Reading on also reaches gzip's checksum.
  if (std::byte extra[1]; stream.read(extra) != 0)
    fail("the file has more data than the {} that it declares", to_string(tensor.type()));
  swap_byte_order(tensor);
  return tensor;
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

}  // namespace weft::data
