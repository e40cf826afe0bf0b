#include "stream.h"

#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

constexpr size_t chunk_bytes = 1 << 17, most_uncounted_bytes = 1 << 24;

[[noreturn]] void fail_to_read() { fail("cannot read the file: {}", std::generic_category().message(errno)); }

}  // namespace

Stream::Stream(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) fail_to_read();
  gzbuffer(file_.get(), chunk_bytes);
  std::error_code ignored;
  can_rewind_ = is_regular_file(path, ignored);
}

size_t Stream::read(std::span<std::byte> bytes) {
  const size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO) fail_to_read();
  if (code != Z_OK) fail("the gzip data is {}", code == Z_BUF_ERROR ? "truncated" : "damaged");
  return count;
}

std::string Stream::read_all(size_t limit) try {
  std::string text;
  std::vector<char> chunk(chunk_bytes);
  const auto next = [&](size_t before) {
    const size_t count = read(std::as_writable_bytes(std::span(chunk)));
    if (before + count > limit) fail("the file holds more than the limit of {} bytes", limit);
    return count;
  };
  while (!can_rewind_ || text.size() < most_uncounted_bytes) {
    const size_t count = next(text.size());
    if (count == 0) return text;
    text.append(chunk.data(), count);
  }
  // A large file is counted first, so that one past the limit takes no memory, and another no more than its
  // size.
  size_t size = std::exchange(text, {}).size();
  while (const size_t count = next(size)) size += count;
  if (gzrewind(file_.get()) != 0) fail_to_read();
  text.resize(size);
  if (read(std::as_writable_bytes(std::span(text))) != size || next(size) != 0)
    fail("the file changed while it was read");
  return text;
} catch (const std::bad_alloc&) {
  fail("out of memory: the file's contents do not fit");
}

}  // namespace weft::data
