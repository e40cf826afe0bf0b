#include <cmath>
#include <iomanip>
#include <numeric>
#include <set>
#include <sstream>

#include "runtime/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor counting(const Shape& shape) {
  Tensor tensor(i32, shape);
  std::iota(tensor.data<int>(), tensor.data<int>() + tensor.size(), 0);
  return tensor;
}

}  // namespace

TEST_CASE("a tensor converts as its elements do, between all types") {
  const Tensor values =
      Tensor::from<double>({0, -0.0, 1, -1, 2.5, -130.7, 1.0 / 3, 7e4, 3e10, -1e19, 1e300, NAN});
  for (DType from : all_dtypes)
    for (DType to : all_dtypes) {
      INFO(std::string(name_of(from)), " to ", std::string(name_of(to)));
      const Tensor result = values.to(from).to(to), expected(to, values.shape());
      for (int64_t i = 0; i < values.size(); ++i) expected.set(i, values.get(i).to(from));
      CHECK(identical(result, expected));
      CHECK(Tensor(from, {2, 0}).to(to).type() == TensorType{to, {2, 0}});
    }
}

TEST_CASE("views share their elements, and clones do not") {
  const Tensor matrix = Tensor::from<int>({1, 2, 3, 4, 5, 6}, {3, 2}), clone = matrix.clone();
  matrix.rows(1, 3).reshape({4}).set(1, 9);
  CHECK(matrix.to_vector<int>() == std::vector{1, 2, 3, 9, 5, 6});
  CHECK(clone.get(3).as<int>() == 4);
  CHECK(matrix.rows(3, 3).shape() == Shape{0, 2});
  CHECK(Tensor().rows(0, 0).clone().size() == 0);

  auto owner = std::make_shared<float>(2.5F);
  const Tensor borrowed = Tensor::borrow({f32, {}}, owner.get(), owner);
  CHECK(owner.use_count() == 2);
  CHECK(borrowed.item<float>() == 2.5F);
}

TEST_CASE("memory is aligned, and large tensors are staggered") {
  std::set<uintptr_t> offsets;
  for (int64_t size : {0, 1, 100, 2 << 20, 2 << 20, 3 << 20, (4 << 20) - 1}) {
    const Tensor tensor = Tensor::full({u8, {size}}, 7);
    const auto address = reinterpret_cast<uintptr_t>(tensor.raw());
    CHECK(address % Tensor::alignment == 0);
    CHECK(std::ranges::count(tensor.span<uint8_t>(), 7) == size);
    if (size > 100) offsets.insert(address % 4096);
  }
  CHECK(offsets.size() == 4);
}

TEST_CASE("a tensor as text") {
  CHECK(to_string(Tensor::from<float>({0.1F, 2, 3, 4}, {2, 2})) == "f32[2,2] [[0.1, 2], [3, 4]]");
  CHECK(to_string(Tensor::from<int>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9})) == "i32[10] [0, 1, 2, ..., 7, 8, 9]");
  CHECK(to_string(Tensor::scalar(true)) == "bool[] true");
  CHECK(to_string(Tensor()) == "f32[0] []");
}

TEST_CASE("a tensor on a stream has aligned rows") {
  const auto printed = [](const Tensor& tensor, auto... manipulators) {
    std::ostringstream stream;
    (stream << ... << manipulators) << tensor;
    return stream.str();
  };
  const Tensor m = Tensor::from<float>({1.0F / 3, -20, NAN, 4}, {2, 2});
  CHECK(printed(m, "") == "f32[2,2]\n[[0.333333,      -20],\n [     nan,        4]]");
  CHECK(printed(m, std::fixed, std::setprecision(1)) == "f32[2,2]\n[[  0.3, -20.0],\n [  nan,   4.0]]");
  CHECK(printed(counting({2, 2, 1}), "") == "i32[2,2,1]\n[[[0],\n  [1]],\n\n [[2],\n  [3]]]");
  CHECK(printed(counting({11}), "") == "i32[11] [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]");
  CHECK(printed(counting({1001, 1}), "") ==
        "i32[1001,1]\n[[   0],\n [   1],\n [   2],\n ...,\n [ 998],\n [ 999],\n [1000]]");
  CHECK(printed(Tensor::scalar(true), "") == "bool[] true");
  CHECK(printed(Tensor(f32, {0, 3}), "") == "f32[0,3] []");
}

TEST_CASE("brackets copy a part of a tensor") {
  const Tensor x = counting({2, 3, 4});
  const auto is = [](const Tensor& found, const std::vector<int>& elements, const Shape& shape) {
    return identical(found, Tensor::from(elements, shape));
  };
  CHECK(is(x[-1][size_t{1}], {16, 17, 18, 19}, {4}));
  CHECK(is(x[{1, 2, -2}], {22}, {}));
  CHECK(is(x[{ellipsis, 1}], {1, 5, 9, 13, 17, 21}, {2, 3}));
  CHECK(is(x[{Slice{.step = -1}, new_axis, 0, Slice{1, 100, 2}}], {13, 15, 1, 3}, {2, 1, 2}));
  CHECK(is(x[{0, Slice{-1, -100, -2}, Slice{.stop = -3}}], {8, 0}, {2, 1}));
  CHECK(is(x[{0, 0, Slice{.step = INT64_MIN}}], {3}, {1}));
  CHECK(x[{Slice{}, Slice{2, 1}}].shape() == Shape{2, 0, 4});
  CHECK(identical(x[ellipsis], x));
  CHECK(is(Tensor::scalar(7)[new_axis], {7}, {1}));
  x[0].set(0, 99);
  CHECK(x.get(0).as<int>() == 0);
  static_assert(!std::is_assignable_v<decltype(x[0]), Tensor>);

  check_error("axis 1 of i32[2,3,4] has no position -4", [&] { x[{0, -4}]; });
  check_error("has no position", [&] { x[SIZE_MAX]; });
  check_error("subscripts for 4 axes", [&] { x[{0, 0, 0, Slice{}}]; });
  check_error("more than one ellipsis", [&] { x[{ellipsis, ellipsis}]; });
  check_error("the step of a slice is 0", [&] { x[Slice{.step = 0}]; });
}

TEST_CASE("argmax and argmin of a tensor find the first best element") {
  const Tensor x = Tensor::from<float>({1, 5, 5, 7, -2, -2}, {2, 3});
  for (const DType dtype : {f32, bf16, i8}) {
    CHECK(identical(x.to(dtype).argmax(), Tensor::scalar<int64_t>(3)));
    CHECK(identical(x.to(dtype).argmax(-1), Tensor::from<int64_t>({1, 0})));
    CHECK(identical(x.to(dtype).argmax(0), Tensor::from<int64_t>({1, 0, 0})));
    CHECK(identical(x.to(dtype).argmin(1), Tensor::from<int64_t>({0, 1})));
  }
  CHECK(Tensor::from<double>({1, NAN, 9, NAN}).argmax().item<int>() == 1);
  CHECK(Tensor::from<uint64_t>({UINT64_MAX - 1, UINT64_MAX}).argmax().item<int>() == 1);
  CHECK(Tensor(f32, {0, 3}).argmax(1).shape() == Shape{0});
  check_error("no elements to choose from", [] { Tensor(f32, {0, 3}).argmax(0); });
  check_error("has no axis 2", [&] { x.argmin(2); });
}

TEST_CASE("misuse of a tensor is an error") {
  const Tensor tensor(f32, {2, 3});
  check_error("negative extent", [] { Tensor(f32, {2, -1}); });
  check_error("too large", [] { Tensor(f32, {0, INT64_MAX, 4}); });
  check_error("at most 32 axes", [] { Tensor(f32, Shape(33, 1)); });
  check_error("out of memory", [] { Tensor::uninitialized({f64, {max_elements}}); });
  check_error("expected a tensor of i32, found f32[2,3]", [&] { tensor.data<int>(); });
  check_error("position 6 is out of range", [&] { tensor.get(6); });
  check_error("position -1 is out of range", [&] { tensor.set(-1, 0); });
  check_error("one element", [&] { tensor.item<float>(); });
  check_error("cannot reshape f32[2,3] to [5]", [&] { tensor.reshape({5}); });
  check_error("rows [1, 3)", [&] { tensor.rows(1, 3); });
  check_error("not a multiple of 4", [&] { Tensor::borrow({f32, {1}}, tensor.raw() + 1); });
  check_error("null", [] { Tensor::borrow({f32, {1}}, nullptr); });
}

TEST_CASE("a variable owns a copy, keeps its storage and counts its changes") {
  const Tensor initial = Tensor::from<int>({1, 2});
  const Variable variable("v", initial);
  const std::byte* storage = variable.storage().raw();
  initial.set(0, 5);
  check_error("variable 'v': expected i32[2], found f32[2]", [&] { variable.set(initial.to(f32)); });
  CHECK(variable.value().to_vector<int>() == std::vector{1, 2});
  CHECK(variable.version() == 0);
  variable.set(initial);
  CHECK(identical(variable.value(), initial));
  CHECK(variable.version() == 1);
  CHECK((variable.storage().raw() == storage));
  CHECK((Variable::adopt("w", initial).storage().raw() == initial.raw()));
}
