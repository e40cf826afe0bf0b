#include <atomic>
#include <numeric>
#include <set>
#include <thread>

#include "runtime/expect.h"
#include "weft/data.h"

using namespace weft;
using namespace weft::data;
using namespace weft::testing;

namespace {

using Batches = std::vector<std::vector<int>>;

/// Example i has the inputs [2i, 2i + 1] and the target i.
Dataset numbered(int size) {
  std::vector<int> numbers(2 * size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return {Tensor::from(numbers, Shape{size, 2}).to(f32), Tensor::from(numbers).rows(0, size)};
}

Batches one_pass(const DataLoader& loader) {
  Batches batches;
  for (auto [x, y] : loader) {
    batches.push_back(y.to_vector<int>());
    for (int64_t i = 0; i < x.size(); ++i) CHECK(x.get(i).as<int>() == 2 * batches.back()[i / 2] + i % 2);
  }
  CHECK(std::ssize(batches) == loader.size());
  return batches;
}

static_assert(std::ranges::input_range<DataLoader>);

}  // namespace

TEST_CASE("batches in order") {
  const struct {
    int examples, batch_size;
    bool drop_last;
    Batches expected;
  } cases[] = {{5, 2, false, {{0, 1}, {2, 3}, {4}}},
               {5, 2, true, {{0, 1}, {2, 3}}},
               {4, 2, false, {{0, 1}, {2, 3}}},
               {2, 9, false, {{0, 1}}},
               {2, 9, true, {}},
               {0, 2, false, {}}};
  for (const auto& test : cases) {
    for (const int prefetch : {0, 2}) {
      const DataLoader loader(
          numbered(test.examples),
          {.batch_size = test.batch_size, .drop_last = test.drop_last, .prefetch = prefetch});
      CHECK(one_pass(loader) == test.expected);
      CHECK(loader.epoch() == 1);
    }
  }
}

TEST_CASE("each pass has a new order, which the seed fixes") {
  const auto seeded = [](uint64_t seed) {
    return DataLoader(numbered(100), {.batch_size = 100, .shuffle = true, .seed = seed});
  };
  const DataLoader loader = seeded(0), same = seeded(0), other = seeded(1);
  const Batches first = one_pass(loader), second = one_pass(loader);
  CHECK(std::ranges::is_permutation(first[0], numbered(100).targets.span<int>()));
  CHECK(first != second);
  CHECK(first != one_pass(other));
  CHECK(first == one_pass(same));
  CHECK(second == one_pass(same));
  same.set_epoch(0);
  CHECK(first == one_pass(same));
  CHECK(Random().bits() == 0xe220a8397b1dcdaf);  // the first number of SplitMix64 from 0
}

TEST_CASE("a pass that was saved goes on at any batch size, and one that is left is over") {
  const DataLoader loader(numbered(5), {.batch_size = 2}), wider(numbered(5), {.batch_size = 4});
  for (const Dataset& batch : loader) {
    CHECK(batch.size() == 2);
    wider.state().load(loader.state().read());
    break;
  }
  CHECK(wider.epoch() == 0);
  CHECK((*wider.begin()).targets.to_vector<int>() == std::vector{2, 3, 4});
  CHECK(loader.epoch() == 1);
  CHECK(one_pass(loader) == Batches{{0, 1}, {2, 3}, {4}});
  CHECK(loader.epoch() == 2);
}

TEST_CASE("a source of one's own is read ahead on other threads, and its errors arrive with their batch") {
  struct Source {
    int64_t size() const { return 6; }
    Example get(int64_t position) const {
      *elsewhere += std::this_thread::get_id() != owner;
      return {Tensor(f32, {position == 5 ? 2 : 1}), Tensor::scalar(position)};
    }
    std::atomic<int>* elsewhere;
    std::thread::id owner = std::this_thread::get_id();
  };
  std::atomic<int> elsewhere = 0;
  int batches = 0;
  check_error("example 5 has f32[2], but the first of its batch has f32[1]", [&] {
    for (const Dataset& batch : DataLoader(Source{&elsewhere}, {.batch_size = 2, .prefetch = 2}))
      CHECK(batch.targets.get(0).as<int>() == 2 * batches++);
  });
  CHECK(batches == 2);
  CHECK(elsewhere == 6);
}

TEST_CASE("a transform's chances differ by example and by epoch, but not with prefetching") {
  const auto draws = [](int prefetch) {
    const Transform draw = [](const Tensor&, Random& random) { return Tensor::scalar(random.bits()); };
    const DataLoader loader(numbered(4), {.transform = draw, .prefetch = prefetch});
    std::vector<uint64_t> all;
    while (loader.epoch() < 2)
      for (const auto& [x, y] : loader) all.push_back(x.item<uint64_t>());
    return all;
  };
  const std::vector<uint64_t> all = draws(0);
  CHECK(std::set(all.begin(), all.end()).size() == 8);
  CHECK(all == draws(3));
}

TEST_CASE("random_split gives each example to one part") {
  const auto [most, rest] = random_split(numbered(10), 0.8);
  CHECK(most.size() == 8);
  std::vector<int> all = most.targets.to_vector<int>();
  for (const int target : rest.targets.to_vector<int>()) all.push_back(target);
  CHECK(std::ranges::is_permutation(all, numbered(10).targets.span<int>()));
}

TEST_CASE("a loader refuses what it cannot batch") {
  check_error("batch_size of 1 or more, found 0", [] { DataLoader(numbered(4), {.batch_size = 0}); });
  check_error("inputs f32[4,2] and targets i32[3]",
              [] { DataLoader({numbered(4).inputs, numbered(3).targets}); });
}
