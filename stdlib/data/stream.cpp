#include "stream.h"

#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

constexpr size_t chunk_bytes = 1 << 17;

[[noreturn]] void fail_to_read() { fail("cannot read the file: {}", std::generic_category().message(errno)); }

}  // namespace

Stream::Stream(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) fail_to_read();
  gzbuffer(file_.get(), chunk_bytes);
}

size_t Stream::read(std::span<std::byte> bytes) {
  const size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO) fail_to_read();
  if (code != Z_OK) fail("the gzip data is {}", code == Z_BUF_ERROR ? "truncated" : "damaged");
  return count;
}

std::string Stream::read_all(size_t limit) {
  std::string text;
  for (size_t count = chunk_bytes; count == chunk_bytes;) {
    const size_t start = text.size();
    text.resize(start + chunk_bytes);
    count = read(std::as_writable_bytes(std::span(text).subspan(start)));
    text.resize(start + count);
    if (text.size() > limit) fail("the file holds more than the limit of {} bytes", limit);
  }
  return text;
}

}  // namespace weft::data
