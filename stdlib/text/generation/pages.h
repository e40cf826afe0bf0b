#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace weft::text {

/// Deals out the pages of a cache. A full page of a prompt is kept after its sequence has ended, for others
/// that start with the same tokens, until the room is needed.
class PagePool {
 public:
  struct Lease {
    std::vector<int64_t> pages;
    int64_t shared = 0;  ///< the tokens at its start that are stored already
  };

  /// With `is_in_order` there is one sequence at a time, and it gets the first pages in order.
  PagePool(int64_t pages, int64_t page_size, bool is_in_order);

  /// Pages for a sequence of `length` tokens that may share those of `prefix`. None if there is no room now.
  std::optional<Lease> lease(std::span<const int64_t> prefix, int64_t length);
  /// Offers the full pages among a sequence's first tokens, which it has stored and will not write again.
  void publish(const Lease& lease, std::span<const int64_t> stored);
  void give_back(const Lease& lease);

 private:
  /// The serial number of what precedes a page, and its tokens.
  using Key = std::pair<uint64_t, std::vector<int64_t>>;
  struct Page {
    int64_t users = 0;
    uint64_t serial = 0;  ///< of its contents, if they are on offer
    uint64_t idle_since = 0;
    Key key;
  };

  Key key_of(uint64_t before, std::span<const int64_t> tokens, size_t page) const;
  void withdraw(int64_t page);
  void use(int64_t page);

  std::vector<Page> pages_;
  size_t page_size_;
  bool is_in_order_;
  std::map<Key, int64_t> offered_;
  /// The pages without a user: first those that hold nothing, and then by how long they have been idle.
  std::set<std::pair<uint64_t, int64_t>> idle_;
  uint64_t clock_ = 0;
};

}  // namespace weft::text
