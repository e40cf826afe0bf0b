#pragma once

// A layered drawing of an acyclic graph, from top to bottom.

#include <cstddef>
#include <vector>

namespace weft::cli {

struct Point {
  double x = 0, y = 0;
};

struct Size {
  double width = 0, height = 0;
};

/// From a box to a later one.
struct Edge {
  size_t from, to;
};

struct Layout {
  Size size;
  std::vector<Point> corners;  ///< the top left of each box
  /// For each edge, points from the bottom of one box to the top of the other. It passes no box, and changes
  /// its x only between layers.
  std::vector<std::vector<Point>> routes;
};

Layout lay_out(const std::vector<Size>& boxes, const std::vector<Edge>& edges);

}  // namespace weft::cli
