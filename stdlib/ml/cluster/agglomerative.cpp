#include <fmt/core.h>

#include <cmath>

#include "cluster/disjoint_sets.h"
#include "core/host.h"
#include "numeric/geometry.h"
#include "numeric/matrix.h"
#include "weft/ml/cluster.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

/// Of the clusters that hold two rows.
struct Merge {
  int64_t a, b;
  double distance;
  size_t turn;  ///< among equal distances, the parts of a cluster come before it
};

/// Lance and Williams's distance from a cluster c to the union of a and b.
double distance_to_union(Linkage linkage, double ac, double bc, double ab, double a, double b, double c) {
  if (linkage == Linkage::single) return std::min(ac, bc);
  if (linkage == Linkage::complete) return std::max(ac, bc);
  if (linkage == Linkage::average) return (a * ac + b * bc) / (a + b);
  return std::sqrt(std::max(((a + c) * ac * ac + (b + c) * bc * bc - c * ab * ab) / (a + b + c), 0.0));
}

/// Follows nearest neighbours until two clusters are each other's. For these linkages that finds the same
/// merges as always taking the nearest pair, in quadratic time. It overwrites the distances.
std::vector<Merge> nearest_neighbor_chain(const Tensor& distances, Linkage linkage) {
  const int64_t rows = distances.shape()[0];
  const auto between = [all = distances.data<double>(), rows](int64_t i, int64_t j) -> double& {
    return all[i * rows + j];
  };
  std::vector<int64_t> active(rows), chain;
  std::iota(active.begin(), active.end(), 0);
  Vector sizes(rows, 1);
  std::vector<Merge> merges;
  while (active.size() > 1) {
    if (chain.empty()) chain.push_back(active[0]);
    const int64_t last = chain.back(), previous = chain.size() > 1 ? chain.end()[-2] : -1;
    int64_t nearest = previous;
    for (const int64_t other : active)
      if (other != last && (nearest < 0 || between(last, other) < between(last, nearest))) nearest = other;
    if (nearest != previous) {
      chain.push_back(nearest);
      continue;
    }
    chain.resize(chain.size() - 2);
    const auto [a, b, distance, turn] = merges.emplace_back(
        Merge{std::min(last, nearest), std::max(last, nearest), between(last, nearest), merges.size()});
    std::erase(active, a);
    for (const int64_t c : active)
      if (c != b)
        between(b, c) = between(c, b) =
            distance_to_union(linkage, between(a, c), between(b, c), distance, sizes[a], sizes[b], sizes[c]);
    sizes[b] += sizes[a];
  }
  std::ranges::sort(merges, {}, [](const Merge& merge) { return std::pair(merge.distance, merge.turn); });
  return merges;
}

}  // namespace

void AgglomerativeClustering::learn(const Samples& samples) {
  const int64_t rows = samples.rows();
  const std::optional<double> threshold = options_.distance_threshold;
  require(threshold || (options_.n_clusters >= 1 && options_.n_clusters <= rows),
          fmt::format("n_clusters is {}, but x has {} rows", options_.n_clusters, rows));
  require(threshold.value_or(0) >= 0, "distance_threshold must not be negative");
  // From the differences, so that the matrix is symmetric to the bit.
  const auto distances_of =
      jit([](Value x) { return sqrt(Geometry().squared_distances(x, x)); }, jit_options());
  const std::vector<Merge> merges =
      nearest_neighbor_chain(distances_of(as_type(samples.x, f64)), options_.linkage);
  n_clusters_ = threshold ? 1 + std::ranges::count_if(
                                    merges, [&](const Merge& merge) { return merge.distance >= *threshold; })
                          : options_.n_clusters;

  DisjointSets tree(rows), cut(rows);
  std::vector<int64_t> nodes(rows), children, labels(rows);
  std::iota(nodes.begin(), nodes.end(), 0);
  Vector heights;
  for (const auto& [a, b, distance, turn] : merges) {
    const int64_t left = nodes[tree.find(a)], right = nodes[tree.find(b)];
    children.insert(children.end(), {std::min(left, right), std::max(left, right)});
    nodes[tree.join(a, b)] = rows + std::ssize(heights);
    if (std::ssize(heights) < rows - n_clusters_) cut.join(a, b);
    heights.push_back(distance);
  }
  for (int64_t i = 0, clusters = 0; i < rows; ++i)
    labels[i] = cut.find(i) == i ? clusters++ : labels[cut.find(i)];
  labels_ = Tensor::from(labels);
  children_ = Tensor::from(children, {rows - 1, 2});
  distances_ = tensor_of(heights, dtype());
}

void AgglomerativeClustering::members(Archive& archive) {
  archive("wanted_clusters", options_.n_clusters)("linkage", options_.linkage);
  archive("distance_threshold", options_.distance_threshold)("n_clusters", n_clusters_)("labels", labels_);
  archive("children", children_)("distances", distances_);
}

}  // namespace weft::ml
