#include "weft/ir/index.h"

#include <doctest/doctest.h>

#include <array>
#include <random>
#include <vector>

namespace weft::ir {
namespace {

constexpr int64_t lanes = 4, inner = 6, outer = 5, points = lanes * inner * outer;

int64_t variable_at(int id, int64_t point) {
  return id == Index::lane_id ? point % lanes : id == 1 ? point / lanes % inner : point / (lanes * inner);
}

/// Reads the canonical form, and checks on the way that each atom keeps to its stated range.
int64_t evaluate(const Index& index, int64_t point) {
  int64_t sum = index.constant();
  for (const auto& [atom, coefficient] : index.terms()) {
    int64_t value = atom.base ? evaluate(*atom.base, point) : variable_at(atom.id, point);
    if (value < 0) FAIL("a digit has a negative base");
    value /= atom.divisor;
    if (atom.modulus != 0) value %= atom.modulus;
    if (value >= atom.extent) FAIL("an atom is outside its extent");
    sum += coefficient * value;
  }
  return sum;
}

/// An index, and its value at every point by plain arithmetic.
struct Sample {
  Index index;
  std::array<int64_t, points> values{};
};

int64_t floor_modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

Sample random_sample(std::mt19937& random, int depth) {
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
  Sample result;
  if (depth == 0) {
    const int id = std::array{0, 1, Index::lane_id}[below(3)];
    result.index = id == Index::lane_id ? Index::lane(lanes) : Index::variable(id, id == 1 ? inner : outer);
    for (int64_t point = 0; point < points; ++point) result.values[point] = variable_at(id, point);
    return result;
  }
  const Sample a = random_sample(random, depth - 1),
               b = random_sample(random, static_cast<int>(below(depth)));
  const int64_t k = std::array{1, 2, 3, 4, 5, 6, 8, 12, 24}[below(9)], shift = below(21) - 10;
  const auto define = [&](const Index& index, auto formula) {
    result.index = index;
    for (int64_t point = 0; point < points; ++point)
      result.values[point] = formula(a.values[point], b.values[point]);
  };
  const Index &x = a.index, &y = b.index;
  switch (below(6)) {
    case 0: define(x * k + y, [&](int64_t p, int64_t q) { return p * k + q; }); break;
    case 1: define(y - x + shift, [&](int64_t p, int64_t q) { return q - p + shift; }); break;
    case 2: define(x * shift, [&](int64_t p, int64_t) { return p * shift; }); break;
    case 3: define(x / k, [&](int64_t p, int64_t) { return (p - floor_modulo(p, k)) / k; }); break;
    case 4: define(x % k, [&](int64_t p, int64_t) { return floor_modulo(p, k); }); break;
    default: define(x / k * k + x % k + y, [&](int64_t p, int64_t q) { return p + q; });
  }
  return result;
}

/// Whether the value, the bounds and what is claimed of lanes hold at every point.
bool holds(const Sample& sample) {
  const Index& index = sample.index;
  const auto stride = index.lane_stride();
  for (int64_t point = 0; point < points; ++point) {
    const int64_t value = sample.values[point];
    if (evaluate(index, point) != value || value < index.min() || value > index.max()) return false;
    if (stride && value != evaluate(index.first_lane(), point) + *stride * (point % lanes)) return false;
  }
  return true;
}

TEST_CASE("random index expressions agree with plain arithmetic") {
  for (unsigned seed = 0; seed < 4000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    REQUIRE(holds(random_sample(random, static_cast<int>(1 + seed % 6))));
  }
}

TEST_CASE("indices that compare equal have equal values") {
  std::vector<Sample> samples;
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    samples.push_back(random_sample(random, 2));
  }
  size_t equal_pairs = 0;
  for (const Sample& a : samples) {
    for (const Sample& b : samples) {
      if (&a == &b || a.index != b.index) continue;
      ++equal_pairs;
      REQUIRE((a.values == b.values));
    }
  }
  CHECK(equal_pairs > 0);
}

TEST_CASE("coordinates and positions cancel") {
  const Index position =
      (Index::variable(0, outer) * inner + Index::variable(1, inner)) * lanes + Index::lane(lanes);
  for (const Shape& shape :
       std::vector<Shape>{{120}, {5, 24}, {24, 5}, {1, 8, 1, 15}, {2, 3, 4, 5}, {3, 5, 8}}) {
    CAPTURE(to_string(shape));
    CHECK((position_of(coordinates_of(position, shape), shape) == position));
  }
}

TEST_CASE("lanes stay regular where nothing carries") {
  const Index position = Index::variable(0, 10) * 8 + Index::lane(8);
  CHECK(position.lane_stride() == 1);
  CHECK((position % 16).lane_stride() == 1);
  CHECK((position / 16).lane_stride() == 0);
  CHECK((position * -3).lane_stride() == -3);
  CHECK_FALSE((position % 12).lane_stride().has_value());
}

}  // namespace
}  // namespace weft::ir
