#include "report/layout.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace weft::cli {
namespace {

struct Rectangle {
  double left, top, right, bottom;

  bool meets(const Rectangle& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

/// No two boxes meet, and each edge goes down from one box to the other without touching any.
bool is_sound(const std::vector<Size>& sizes, const std::vector<Edge>& edges, const Layout& layout) {
  std::vector<Rectangle> boxes;
  const auto is_free = [&](const Rectangle& area) {
    return area.left >= 0 && area.top >= 0 && area.right <= layout.size.width &&
           area.bottom <= layout.size.height &&
           std::ranges::none_of(boxes, [&](const Rectangle& box) { return box.meets(area); });
  };
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto [x, y] = layout.corners.at(i);
    const Rectangle box{x, y, x + sizes[i].width, y + sizes[i].height};
    if (!is_free(box)) return false;
    boxes.push_back(box);
  }
  for (size_t i = 0; i < edges.size(); ++i) {
    const std::vector<Point>& route = layout.routes.at(i);
    const Rectangle &from = boxes[edges[i].from], &to = boxes[edges[i].to];
    if (route.front().y != from.bottom || route.front().x < from.left || route.front().x > from.right)
      return false;
    if (route.back().y != to.top || route.back().x < to.left || route.back().x > to.right) return false;
    for (size_t k = 1; k < route.size(); ++k) {
      const Point a = route[k - 1], b = route[k];
      if (b.y < a.y || !is_free({std::min(a.x, b.x), a.y, std::max(a.x, b.x), b.y})) return false;
    }
  }
  return true;
}

TEST_CASE("layouts of random graphs are sound") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<Size> sizes;
    std::vector<Edge> edges;
    for (size_t box = 0; box < seed; ++box) {
      sizes.push_back(
          {static_cast<double>(40 + random() % 100 * 2), static_cast<double>(20 + random() % 80)});
      for (size_t count = random() % 4; box > 0 && count > 0; --count) edges.push_back({random() % box, box});
    }
    CHECK(is_sound(sizes, edges, lay_out(sizes, edges)));
  }
}

TEST_CASE("a long chain with skip connections and a shared mask is straight and narrow") {
  const std::vector<Size> sizes(302, {200, 50});
  std::vector<Edge> edges;
  for (size_t box = 2; box < sizes.size(); ++box) {
    edges.push_back({box - 1, box});
    if (box % 3 == 1) edges.push_back({box - 3, box});
    if (box % 6 == 0) edges.push_back({0, box});
  }
  const Layout layout = lay_out(sizes, edges);
  CHECK(is_sound(sizes, edges, layout));
  CHECK(layout.size.width < 500);
  CHECK(std::ranges::count(layout.corners, layout.corners.back().x, &Point::x) >= 301);
}

TEST_CASE("a forward and a backward pass are narrow") {
  constexpr size_t depth = 50;
  std::vector<Edge> edges;
  for (size_t box = 1; box < 2 * depth; ++box) edges.push_back({box - 1, box});
  for (size_t layer = 0; layer + 1 < depth; ++layer) {
    const size_t cotangent = 2 * depth - 2 - layer, gradient = 2 * depth + layer;
    edges.insert(edges.end(), {{layer, cotangent + 1}, {layer, gradient}, {cotangent, gradient}});
  }
  const std::vector<Size> sizes(3 * depth - 1, {200, 50});
  const Layout layout = lay_out(sizes, edges);
  CHECK(is_sound(sizes, edges, layout));
  CHECK(layout.size.width < 1500);
}

}  // namespace
}  // namespace weft::cli
