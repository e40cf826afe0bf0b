#include <doctest/doctest.h>

#include "runtime/expect.h"
#include "weft/data.h"
#include "weft/media.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor applied(const data::Transform& transform, const Tensor& image, uint64_t seed = 0) {
  data::Random random(seed);
  return transform(image, random);
}

double largest_difference(const Tensor& a, const Tensor& b) {
  REQUIRE(a.shape() == b.shape());
  double most = 0;
  for (int64_t i = 0; i < a.size(); ++i)
    most = std::max(std::abs(a.get(i).as<double>() - b.get(i).as<double>()), most);
  return most;
}

}  // namespace

TEST_CASE("resizing agrees with Pillow") {
  TensorMap expected = media::load_npz(FIXTURES "/resized.npz");
  const Tensor source = expected.extract("source").mapped();
  for (const auto& [name, result] : expected) {
    const data::Filter filter = name.starts_with("bicubic") ? data::Filter::bicubic : data::Filter::bilinear;
    const data::Transform resize = data::resize(result.shape()[0], result.shape()[1], filter);
    CHECK_MESSAGE(largest_difference(applied(resize, source), result) < 1e-6, name);
    CHECK(largest_difference(applied(resize, source.to(f64)), result) < 1e-6);
    CHECK(largest_difference(applied(resize, source.to(f16)), result) < 2e-3);
  }
}

TEST_CASE("integers are rounded and clamped, each channel by itself") {
  const Tensor edges = Tensor::from<uint8_t>({0, 0, 255, 255, 9, 9, 9, 9}, {2, 1, 4});
  CHECK(applied(data::resize(1, 8, data::Filter::bicubic), edges).to_vector<int>() ==
        std::vector{0, 0, 0, 52, 203, 255, 255, 255, 9, 9, 9, 9, 9, 9, 9, 9});
  CHECK(applied(data::resize(1, 1), edges.to(u16)).to_vector<int>() == std::vector{128, 9});
}

TEST_CASE("the shorter side may be given, and impossible sizes are refused") {
  CHECK(applied(data::resize_shorter(4), Tensor(f32, {3, 10, 19})).shape() == Shape{3, 4, 7});
  CHECK(applied(data::resize_shorter(49), Tensor(u8, {19, 10})).shape() == Shape{93, 49});
  check_error("more than 1073741824", [] { applied(data::resize_shorter(1024), Tensor(u8, {1, 2000})); });
  check_error("0 by 3", [] { data::resize(0, 3); });
  check_error("expected an image", [] { applied(data::resize(2, 2), Tensor(f32, {0, 3})); });
  check_error("found i64", [] { applied(data::resize(2, 2), Tensor(i64, {3, 3})); });
  check_error("least_area", [] { data::random_resized_crop(2, 2, {.least_area = 0}); });
}

TEST_CASE("a random resized crop is a window of the asked area and shape") {
  const Tensor image(f32, {20, 20});
  std::iota(image.data<float>(), image.data<float>() + 400, 0.0F);
  const data::Transform quarter = data::random_resized_crop(
      10, 10, {.least_area = 0.25, .most_area = 0.25, .least_aspect = 1, .most_aspect = 1});
  std::set<int> corners;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const std::vector<int> window = applied(quarter, image, seed).to_vector<int>();
    CHECK(window[99] - window[0] == 9 * 20 + 9);
    corners.insert(window[0]);
  }
  CHECK(corners.size() > 30);
  // No window that is large enough has an allowed shape here, so it is the middle one.
  CHECK(applied(data::random_resized_crop(1, 1), image.reshape({1, 400})).item<int>() == 199);
}
