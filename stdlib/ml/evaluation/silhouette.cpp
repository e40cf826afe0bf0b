#include "core/host.h"
#include "core/validation.h"
#include "evaluation/labels.h"
#include "numeric/blocks.h"
#include "numeric/geometry.h"
#include "numeric/matrix.h"
#include "weft/ml/metrics.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

constexpr int64_t queries_per_tile = 128;

}  // namespace

Tensor silhouette_samples(const Table& x, const Table& labels, const JitOptions& options) {
  const Tensor points = finite_matrix("silhouette", x, options);
  const Labels clusters(whole_labels("silhouette", labels));
  const int64_t rows = x.rows(), count = std::ssize(clusters.distinct),
                tile = std::min(queries_per_tile, rows);
  if (labels.rows() != rows) fail("silhouette: x has {} rows, but there are {} labels", rows, labels.rows());
  if (count < 2 || count >= rows)
    fail("silhouette: there are {} clusters, but it needs from 2 to {}", count, rows - 1);

  const auto sum_by_cluster = [&](const BlockPass::Block& block) -> BlockPass::Results<Value> {
    const Value distances =
        sqrt(Geometry().squared_distances(block.data[0], block.parameters[0])) * unsqueeze(block.weights, 1);
    return {{scatter_add(zeros({count, tile}, f64), 0, expand(unsqueeze(block.data[1], 1), distances.shape()),
                         distances)}};
  };
  BlockPass pass({points, Tensor::from(clusters.positions)}, {},
                 std::max(count, BlockPass::rows_in_cache(points.shape()[1] + tile, f64)), sum_by_cluster,
                 options);
  Vector scores(rows);
  for (int64_t first = 0; first < rows; first += tile) {
    const Matrix sums(pass.run({tile_of_rows(points, first, tile)}).sums[0]);
    for (int64_t i = 0; i < std::min(tile, rows - first); ++i) {
      const int64_t own = clusters.positions[first + i];
      if (clusters.counts[own] == 1) continue;
      const double inside = sums(own, i) / (clusters.counts[own] - 1);
      double outside = std::numeric_limits<double>::infinity();
      for (int64_t c = 0; c < count; ++c)
        if (c != own) outside = std::min(outside, sums(c, i) / clusters.counts[c]);
      if (inside != outside) scores[first + i] = (outside - inside) / std::max(inside, outside);
    }
  }
  return tensor_of(scores, f64);
}

double silhouette_score(const Table& x, const Table& labels, const JitOptions& options) {
  const Vector scores = to_doubles(silhouette_samples(x, labels, options));
  return dot(scores, Vector(scores.size(), 1.0 / scores.size()));
}

}  // namespace weft::ml
