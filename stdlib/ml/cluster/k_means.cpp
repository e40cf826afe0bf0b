#include <fmt/core.h>

#include "cluster/centers.h"
#include "core/host.h"
#include "numeric/blocks.h"
#include "numeric/geometry.h"
#include "numeric/statistics.h"
#include "weft/ml/cluster.h"
#include "weft/ops.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr int64_t rows_per_task = 1024;

Vector weights_or_ones(const Tensor& weights, int64_t rows) {
  return weights.size() > 0 ? to_doubles(weights) : Vector(rows, 1);
}

/// Positions drawn with replacement, in proportion to `chances`.
std::vector<int64_t> draw(Vector chances, int64_t count, data::Random& random) {
  std::partial_sum(chances.begin(), chances.end(), chances.begin());
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions)
    position =
        std::min(std::ranges::upper_bound(chances, random.uniform() * chances.back()) - chances.begin(),
                 std::ssize(chances) - 1);
  return positions;
}

/// The same without replacement: the first of the rows to ring, if each has an exponential clock.
std::vector<int64_t> draw_distinct(Vector chances, int64_t count, data::Random& random) {
  for (double& chance : chances) chance /= -std::log1p(-random.uniform()) + epsilon_of(f64);
  std::vector<int64_t> order(chances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + count, {},
                            [&](int64_t i) { return std::pair(-chances[i], i); });
  order.resize(count);
  return order;
}

struct Clustering {
  Matrix centers;
  Tensor labels;
  int64_t iterations = 0;
  bool has_converged = false;
  double inertia = 0;
};

/// The weighted sum of each cluster's rows. After the first steps few rows change their cluster, and only
/// those are read.
class ClusterSums {
 public:
  ClusterSums(const Tensor& x, const Vector& weights, int64_t clusters, const JitOptions& options)
      : x_(x),
        weights_(weights),
        options_(options),
        origin_(to_doubles(x.rows(0, 1))),
        labels_(weights.size(), -1),
        sums_(clusters, x.shape()[1]),
        totals_(clusters),
        counts_(clusters) {}

  void relabel(std::span<const int64_t> labels) {
    std::vector<int64_t> moved;
    for (int64_t i = 0; i < std::ssize(labels); ++i)
      if (labels[i] != labels_[i] && weights_[i] > 0) moved.push_back(i);
    // Each task has clusters of its own, so no sum depends on the threads.
    const int64_t tasks = std::ssize(moved) < rows_per_task ? 1 : thread_count(options_.threads);
    run_in_parallel(tasks, options_.threads, options_.parallel_for, [&](int64_t task, int) {
      for (const int64_t i : moved)
        for (const auto& [cluster, sign] : {std::pair{labels_[i], -1}, {labels[i], 1}})
          if (cluster >= 0 && cluster * tasks / sums_.rows == task) add(cluster, i, sign);
    });
    for (const int64_t i : moved) labels_[i] = labels[i];
  }

  /// An empty cluster takes the row that is farthest from its center, or else stays where it is.
  Matrix means(const Clustering& state) {
    Vector distances;
    for (int64_t c = 0; c < sums_.rows; ++c) {
      if (counts_[c] > 0) continue;
      if (distances.empty()) distances = distances_to_centers(x_, state.centers, state.labels, options_);
      for (size_t i = 0; i < distances.size(); ++i)
        if (weights_[i] == 0) distances[i] = 0;
      const int64_t far = std::ranges::max_element(distances) - distances.begin();
      if (std::exchange(distances[far], 0) == 0) break;
      add(std::exchange(labels_[far], c), far, -1);
      add(c, far, 1);
    }
    Matrix means = state.centers;
    for (int64_t c = 0; c < sums_.rows; ++c)
      for (int64_t j = 0; j < sums_.columns && counts_[c] > 0; ++j)
        means(c, j) = origin_[j] + sums_(c, j) / totals_[c];
    return means;
  }

 private:
  void add(int64_t cluster, int64_t row, int sign) {
    const double weight = sign * weights_[row], *origin = origin_.data();
    const std::span<double> sum = sums_.row(cluster);
    with_floats(x_, [&](auto all) {
      const auto* elements = &all[row * sum.size()];
      for (size_t j = 0; j < sum.size(); ++j) sum[j] += weight * (elements[j] - origin[j]);
    });
    totals_[cluster] += weight;
    counts_[cluster] += sign;
  }

  const Tensor& x_;
  const Vector& weights_;
  const JitOptions& options_;
  Vector origin_;
  std::vector<int64_t> labels_;
  Matrix sums_;  // of the rows less the origin
  Vector totals_;
  std::vector<int64_t> counts_;
};

class Lloyd {
 public:
  Lloyd(const Samples& samples, int64_t clusters, const JitOptions& options)
      : x_(samples.x),
        weights_(weights_or_ones(samples.weights, samples.rows())),
        options_(options),
        nearest_(
            {x_}, {}, BlockPass::rows_in_cache(samples.features() + clusters, x_.dtype()),
            [geometry = Geometry(x_)](const BlockPass::Block& block) -> BlockPass::Results<Value> {
              return {{}, {argmin(geometry.ranking(block.data[0], block.parameters[0]), 1)}};
            },
            options) {}

  Clustering run(Matrix centers, int64_t max_iterations, double tolerance) {
    ClusterSums sums(x_, weights_, centers.rows, options_);
    Clustering state{std::move(centers)};
    for (;;) {
      const Tensor labels = nearest_.run({state.centers.tensor(x_.dtype())}).rows[0];
      const bool is_stable =
          state.iterations > 0 && std::ranges::equal(state.labels.span<int64_t>(), labels.span<int64_t>());
      const bool is_last = state.has_converged || state.iterations == max_iterations;
      state.labels = labels;
      state.has_converged |= is_stable;
      if (is_last) break;
      ++state.iterations;
      if (is_stable) break;
      sums.relabel(labels.span<int64_t>());
      const Matrix next = sums.means(state);
      state.has_converged = squared_distance(next.data, state.centers.data) <= tolerance;
      state.centers = next;
    }
    state.inertia = dot(weights_, distances_to_centers(x_, state.centers, state.labels, options_));
    return state;
  }

 private:
  Tensor x_;
  Vector weights_;
  JitOptions options_;
  BlockPass nearest_;
};

}  // namespace

std::vector<int64_t> k_means_plus_plus(const Tensor& x, const Tensor& weights, int64_t count,
                                       data::Random& random, const JitOptions& options) {
  const int64_t rows = x.shape()[0], trials = 2 + static_cast<int64_t>(std::log(count));
  const auto measure = [](const BlockPass::Block& block) -> BlockPass::Results<Value> {
    return {{}, {power_sum(unsqueeze(block.data[0], 1) - block.parameters[0], 2)}};
  };
  BlockPass pass({x}, {}, BlockPass::rows_in_cache(x.shape()[1], x.dtype()), measure, options);
  const Vector factors = weights_or_ones(weights, rows);
  Vector costs(rows, std::numeric_limits<double>::infinity());  // the weighted distance to the nearest pick
  std::vector<int64_t> picks;
  while (std::ssize(picks) < count) {
    const std::vector<int64_t> candidates =
        picks.empty() ? std::vector(trials, draw(factors, 1, random)[0]) : draw(costs, trials, random);
    const Tensor distances = pass.run({take_rows(x, candidates)}).rows[0];
    with_floats(distances, [&](auto all) {
      const auto cost_with = [&](int64_t trial, int64_t i) {
        return std::min(costs[i], factors[i] * all[i * trials + trial]);
      };
      Vector totals(trials);
      for (int64_t i = 0; i < rows; ++i)
        for (int64_t trial = 0; trial < trials; ++trial) totals[trial] += cost_with(trial, i);
      const int64_t best = std::ranges::min_element(totals) - totals.begin();
      for (int64_t i = 0; i < rows; ++i) costs[i] = cost_with(best, i);
      picks.push_back(candidates[best]);
    });
  }
  return picks;
}

Vector distances_to_centers(const Tensor& x, const Matrix& centers, const Tensor& labels,
                            const JitOptions& options) {
  const int64_t rows = x.shape()[0], *label = labels.data<int64_t>();
  Vector distances(rows);
  run_in_parallel(
      (rows + rows_per_task - 1) / rows_per_task, options.threads, options.parallel_for,
      [&](int64_t task, int) {
        with_floats(x, [&](auto all) {
          for (int64_t i = task * rows_per_task; i < std::min(rows, (task + 1) * rows_per_task); ++i)
            distances[i] =
                squared_difference(&all[i * centers.columns], centers.row(label[i]).data(), centers.columns);
        });
      });
  return distances;
}

Value CenterClusterer::apply(Method method, const Value& x) const {
  if (method == Method::transform) return sqrt(Geometry().squared_distances(x, constant(centers_)));
  return argmin(Geometry(centers_).ranking(x, constant(centers_)), 1);
}

void CenterClusterer::members(Archive& archive) {
  archive("labels", labels_)("centers", centers_)("n_iter", n_iter_);
  if (!is_fitted()) return;
  require(centers_.dtype() == dtype() && centers_.rank() == 2 && centers_.size() > 0 &&
              centers_.shape()[1] == n_features_in(),
          "its centers are damaged");
}

Traits KMeans::traits() const {
  return {.methods = {Method::predict, Method::transform}, .takes_sample_weight = true};
}

void KMeans::learn(const Samples& samples) {
  const KMeansOptions& o = options_;
  const bool is_given = o.init_centers.size() > 0;
  require(o.n_clusters >= 1 && o.max_iter >= 1 && o.n_init.value_or(1) >= 1 && o.tol >= 0,
          "n_clusters, n_init and max_iter must be positive, and tol not negative");
  require(o.n_clusters <= samples.rows(),
          fmt::format("n_clusters is {}, but x has only {} rows", o.n_clusters, samples.rows()));
  require(!is_given || o.init_centers.shape() == Shape{o.n_clusters, samples.features()},
          fmt::format("init_centers must be [{},{}], found {}", o.n_clusters, samples.features(),
                      to_string(o.init_centers.type())));
  require(
      std::ranges::all_of(to_doubles(o.init_centers), [](double element) { return std::isfinite(element); }),
      "init_centers has a NaN or an infinity");
  const Vector variances = o.tol > 0 ? column_moments(samples.x, {}, jit_options()).variance : Vector(1);
  const double tolerance = o.tol * std::reduce(variances.begin(), variances.end()) / variances.size();

  data::Random random(o.random_state);
  const auto start = [&] {
    if (is_given) return o.init_centers;
    return take_rows(
        samples.x, o.init == KMeansInit::random
                       ? draw_distinct(weights_or_ones(samples.weights, samples.rows()), o.n_clusters, random)
                       : k_means_plus_plus(samples.x, samples.weights, o.n_clusters, random, jit_options()));
  };
  Lloyd lloyd(samples, o.n_clusters, jit_options());
  Clustering best;
  for (int64_t run = 0; run < (is_given ? 1 : o.n_init.value_or(o.init == KMeansInit::random ? 10 : 1));
       ++run)
    if (Clustering next = lloyd.run(Matrix(start()), o.max_iter, tolerance);
        run == 0 || next.inertia < best.inertia)
      best = std::move(next);

  if (!best.has_converged)
    report_no_convergence(
        fmt::format("the centers still move after {} iterations; raise max_iter", o.max_iter));
  std::vector<bool> is_used(o.n_clusters);
  for (const int64_t label : best.labels.span<int64_t>()) is_used[label] = true;
  if (const int64_t used = std::ranges::count(is_used, true); used < o.n_clusters)
    warn(fmt::format("only {} of {} clusters have rows; x may have too few distinct ones", used,
                     o.n_clusters));
  centers_ = best.centers.tensor(dtype());
  labels_ = best.labels;
  n_iter_ = best.iterations;
  inertia_ = best.inertia;
}

double KMeans::score(const Table& x, const Table&) const {
  const Tensor labels = predict(x);
  const Vector distances = distances_to_centers(conform(x), Matrix(centers_), labels, jit_options());
  return -std::reduce(distances.begin(), distances.end());
}

void KMeans::members(Archive& archive) {
  KMeansOptions& o = options_;
  archive("n_clusters", o.n_clusters)("init", o.init)("init_centers", o.init_centers)("n_init", o.n_init);
  archive("max_iter", o.max_iter)("tol", o.tol)("random_state", o.random_state)("inertia", inertia_);
  CenterClusterer::members(archive);
}

}  // namespace weft::ml
