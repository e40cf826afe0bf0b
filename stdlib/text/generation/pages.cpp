#include "pages.h"

#include <algorithm>
#include <ranges>

namespace weft::text {

PagePool::PagePool(int64_t pages, int64_t page_size, bool is_in_order)
    : pages_(pages), page_size_(page_size), is_in_order_(is_in_order) {
  for (int64_t page = 0; page < pages; ++page) idle_.emplace(0, page);
}

PagePool::Key PagePool::key_of(uint64_t before, std::span<const int64_t> tokens, size_t page) const {
  const auto own = tokens.subspan(page * page_size_, page_size_);
  return {before, {own.begin(), own.end()}};
}

void PagePool::withdraw(int64_t page) {
  if (pages_[page].serial != 0) offered_.erase(pages_[page].key);
  pages_[page].serial = 0;
}

void PagePool::use(int64_t page) {
  if (pages_[page].users++ == 0) idle_.erase({pages_[page].idle_since, page});
}

std::optional<PagePool::Lease> PagePool::lease(std::span<const int64_t> prefix, int64_t length) {
  Lease lease;
  size_t room = idle_.size();
  for (uint64_t before = 0; lease.pages.size() < prefix.size() / page_size_;) {
    const auto found = offered_.find(key_of(before, prefix, lease.pages.size()));
    if (found == offered_.end()) break;
    const Page& page = pages_[lease.pages.emplace_back(found->second)];
    before = page.serial;
    room -= page.users == 0 ? 1 : 0;
  }
  const size_t needed = (length + page_size_ - 1) / page_size_;
  if (needed - lease.pages.size() > room) return std::nullopt;

  lease.shared = static_cast<int64_t>(lease.pages.size() * page_size_);
  for (const int64_t page : lease.pages) use(page);
  while (lease.pages.size() < needed) {
    const int64_t page = is_in_order_ ? std::ssize(lease.pages) : idle_.begin()->second;
    withdraw(page);
    use(page);
    lease.pages.push_back(page);
  }
  // A padded chunk may write past its sequence.
  if (is_in_order_)
    for (auto page = static_cast<int64_t>(needed); page < std::ssize(pages_); ++page) withdraw(page);
  return lease;
}

void PagePool::publish(const Lease& lease, std::span<const int64_t> stored) {
  uint64_t before = 0;
  for (size_t i = 0; i < stored.size() / page_size_; ++i) {
    Page& page = pages_[lease.pages[i]];
    if (page.serial == 0) {
      // Another page may be on offer with the same contents.
      const auto [found, is_new] = offered_.emplace(key_of(before, stored, i), lease.pages[i]);
      if (!is_new) return;
      page.serial = ++clock_;
      page.key = found->first;
    }
    before = page.serial;
  }
}

void PagePool::give_back(const Lease& lease) {
  // The last go first when room is needed, since a page is of no use without those before it.
  for (const int64_t number : std::views::reverse(lease.pages)) {
    Page& page = pages_[number];
    if (--page.users > 0) continue;
    page.idle_since = page.serial == 0 ? 0 : ++clock_;
    idle_.emplace(page.idle_since, number);
  }
}

}  // namespace weft::text
