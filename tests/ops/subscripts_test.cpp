// What the table's rows for a value's brackets cannot show: masks, bounded axes and errors.

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

Value cube() { return reshape(arange(24), {2, 3, 4}); }
Tensor integers(const std::vector<int64_t>& elements, const Shape& shape) {
  return Tensor::from(elements, shape);
}

}  // namespace

TEST_CASE("a mask in brackets takes the place of its axes") {
  const std::vector<Tensor> found = evaluate([] {
    const Value x = cube(), is_odd = arange(4) % 2 == 1;
    return std::vector{x[x > 20], x[{0, Slice{}, is_odd}], x[{Slice{}, x[0] % 5 == 0}],
                       x[{Tensor::from({1, 0}), Slice{1}, is_odd}], x[{ellipsis, -1, is_odd}][Slice{1}]};
  });
  CHECK(identical(found[0], integers({21, 22, 23}, {3})));
  CHECK(identical(found[1], integers({1, 3, 5, 7, 9, 11}, {3, 2})));
  CHECK(identical(found[2], integers({0, 5, 10, 12, 17, 22}, {2, 3})));
  CHECK(identical(found[3], integers({17, 21, 7, 11}, {2, 2})));
  CHECK(identical(found[4], integers({21, 23}, {1, 2})));
}

TEST_CASE("negative subscripts count from the length of a bounded axis") {
  const auto pick = jit([](Value x, Value i) { return std::vector{x[-1], x[i], x[{i, i}], x[Slice{-2}]}; },
                        {.axes = {{"rows"}}, .bounds = {{"rows", 8}}});
  const Tensor x = integers({0, 1, 2, 3, 4, 5}, {3, 2});
  const std::vector<Tensor> found = pick(x, Tensor::from({-1, 0}));
  CHECK(identical(found[0], x[-1]));
  CHECK(identical(found[1], x[Slice{.step = -2}]));
  CHECK(identical(found[2], integers({5, 0}, {2})));
  CHECK(identical(found[3], x[Slice{1}]));
  check_error("[]: an index is", [&] { pick(x, Tensor::from({0, -4})); });
}

TEST_CASE("bad subscripts are errors at the caller's line") {
  static_assert(!std::is_assignable_v<decltype(cube()[0]), Value>);
  const auto error = [](auto function) { return error_of([&] { evaluate(function); }); };
  CHECK(error([] { return cube()[{0, 3}]; }) == here("[]: axis 1 of i64[2,3,4] has no position 3"));
  CHECK(error([] { return cube()[ones({1})]; }) == here("[]: expected integers or bools, found f32[1]"));
  CHECK(error([] { return cube()[{0, cube() > 0}]; }).ends_with("subscripts for 4 axes of i64[2,3,4]"));
  CHECK(error([] { return cube()[{ellipsis, ellipsis}]; }).ends_with("more than one ellipsis"));
  check_error("does not fit the axes", [] { evaluate([] { return cube()[{arange(1), arange(2) > 0}]; }); });
  // As one position among all the elements, this pair would be in range.
  check_error("an index is outside axis 1", [] { evaluate([] { return cube()[{scalar(0), scalar(3)}]; }); });
}
