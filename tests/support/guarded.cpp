#include "support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include "weft/runtime/fail.h"

namespace weft::testing {
namespace {

// A NaN in every float type, so that a stray read shows as well.
constexpr std::byte pattern{0xff};

}  // namespace

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail("cannot map {} bytes", bytes);
  return {static_cast<std::byte*>(start), [bytes](std::byte* pages) { munmap(pages, bytes); }};
}

Guarded::Guarded(const Tensor& contents, Side touching) {
  const size_t page = sysconf(_SC_PAGESIZE), bytes = contents.bytes(), room = (bytes / page + 1) * page;
  pages_ = map_pages(room + 2 * page);
  std::byte* const inside = pages_.get() + page;
  if (mprotect(pages_.get(), page, PROT_NONE) != 0 || mprotect(inside + room, page, PROT_NONE) != 0)
    fail("cannot protect the guard pages");
  gap_ = {touching == Side::front ? inside + bytes : inside, room - bytes};
  tensor_ = Tensor::borrow(contents.type(), touching == Side::front ? inside : inside + gap_.size(), pages_);
  std::ranges::fill(gap_, pattern);
  std::ranges::copy(contents.raw_span(), tensor_.raw());
}

bool Guarded::is_intact() const {
  return std::ranges::all_of(gap_, [](std::byte each) { return each == pattern; });
}

}  // namespace weft::testing
