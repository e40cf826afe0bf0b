#include <numeric>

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

Batches one_pass(DataLoader& loader) {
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
    DataLoader loader(numbered(test.examples),
                      {.batch_size = test.batch_size, .shuffle = false, .drop_last = test.drop_last});
    CHECK(one_pass(loader) == test.expected);
  }
}

TEST_CASE("each pass has a new order, which the seed fixes") {
  DataLoader loader(numbered(100)), same(numbered(100)), other(numbered(100), {.seed = 1});
  const Batches first = one_pass(loader), second = one_pass(loader);
  CHECK(std::ranges::is_permutation(first[0], numbered(100).targets.span<int>()));
  CHECK(first != second);
  CHECK(first != one_pass(other));
  CHECK(first == one_pass(same));
  CHECK(second == one_pass(same));

  // From this seed the engine gives 14514284786278117030, 4620546740167642908 and 13109570281517897720, whose
  // remainders by 4, 3 and 2 pick the positions 2, 0 and 0.
  DataLoader pinned(numbered(4), {.seed = 5489});
  CHECK(one_pass(pinned) == Batches{{1, 3, 0, 2}});
}

TEST_CASE("a loader refuses what it cannot batch") {
  check_error("batch_size of 1 or more, found 0", [] { DataLoader(numbered(4), {.batch_size = 0}); });
  check_error("inputs f32[4,2] and targets i32[3]",
              [] { DataLoader({numbered(4).inputs, numbered(3).targets}); });
}
