#include "numeric/geometry.h"

#include <cmath>
#include <numeric>

#include "core/host.h"
#include "numeric/statistics.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

constexpr int64_t sample_rows = 96;
// Up to here a matmul gains little, and neighbours are much closer than a sample shows.
constexpr int64_t max_direct_width = 8;
// Up to this ratio of the squared mean to the variance, the origin costs 4 bits and saves a subtraction.
constexpr double max_offset = 16;

}  // namespace

Geometry::Geometry(const Tensor& x) {
  std::vector<int64_t> positions(std::min(sample_rows, x.shape()[0]));
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = i * x.shape()[0] / std::ssize(positions);
  const Tensor picked = take_rows(x, positions);
  const Matrix sample(picked);
  const Moments moments = column_moments(picked, {}, {.threads = 1});
  Vector origin(sample.columns);
  if (dot(moments.mean, moments.mean) >
      max_offset * std::reduce(moments.variance.begin(), moments.variance.end()))
    center = tensor_of(origin = moments.mean, x.dtype());
  if (sample.columns <= max_direct_width) return;

  double reach = 0;
  Vector nearest(sample.rows, std::numeric_limits<double>::infinity());
  for (int64_t i = 0; i < sample.rows; ++i) {
    reach = std::max(reach, squared_distance(sample.row(i), origin));
    for (int64_t j = 0; j < i; ++j) {
      const double distance = squared_distance(sample.row(i), sample.row(j));
      for (const int64_t end : {i, j})
        if (distance > 0) nearest[end] = std::min(nearest[end], distance);
    }
  }
  std::ranges::sort(nearest);
  // The expansion is off by about epsilon * reach. Near neighbours must keep 3 digits in f32, and 8 in f64.
  is_direct = nearest[nearest.size() / 4] < epsilon_of(x.dtype()) * reach * (x.dtype() == f32 ? 1e3 : 1e8);
}

Value Geometry::shift(const Value& rows) const { return center.size() == 0 ? rows : rows - center; }

Value Geometry::ranking(const Value& a, const Value& b) const {
  if (is_direct) return power_sum(unsqueeze(a, 1) - b, 2);
  const Value shifted = shift(b);
  return power_sum(shifted, 1) - 2 * matmul(shift(a), transpose(shifted));
}

Value Geometry::squared_distances(const Value& a, const Value& b) const {
  return is_direct ? ranking(a, b) : maximum(ranking(a, b) + unsqueeze(power_sum(shift(a), 1), 1), 0);
}

Value power_sum(const Value& differences, int64_t axis, double p) {
  if (std::isinf(p)) return max(abs(differences), axis);
  return sum(p == 2 ? square(differences) : p == 1 ? abs(differences) : pow(abs(differences), p), axis);
}

}  // namespace weft::ml
