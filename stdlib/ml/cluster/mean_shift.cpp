#include "cluster/centers.h"
#include "core/host.h"
#include "core/validation.h"
#include "numeric/blocks.h"
#include "numeric/geometry.h"
#include "weft/ml/cluster.h"
#include "weft/ops.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr int64_t seeds_per_tile = 128, queries_per_tile = 32;
// A seed has arrived when it moves by less than this share of the bandwidth.
constexpr double arrival = 1e-3;

Tensor grid_seeds(const Tensor& x, double size, int64_t min_count) {
  std::map<Vector, int64_t> counts;
  for (int64_t i = 0; i < x.shape()[0]; ++i) {
    Vector cell = to_doubles(x.rows(i, i + 1));
    for (double& coordinate : cell) coordinate = std::nearbyint(coordinate / size) * size;
    ++counts[cell];
  }
  Matrix seeds(0, x.shape()[1]);
  for (const auto& [cell, count] : counts) {
    if (count < min_count) continue;
    seeds.data.insert(seeds.data.end(), cell.begin(), cell.end());
    ++seeds.rows;
  }
  return seeds.rows == x.shape()[0] ? x : seeds.tensor(f64);
}

/// Moves seeds to the mean of the rows within the bandwidth, a tile of seeds and a block of rows at a time.
class Climb {
 public:
  Climb(const Tensor& x, const Tensor& seeds, double bandwidth, const JitOptions& options)
      : places(seeds),
        counts(places.rows),
        moving(places.rows),
        bandwidth_(bandwidth),
        tile_(std::min(seeds_per_tile, places.rows)),
        pass_(
            {x}, {}, BlockPass::rows_in_cache(x.shape()[1] + tile_, f64),
            [this](const BlockPass::Block& block) { return trace(block); }, options) {
    std::iota(moving.begin(), moving.end(), 0);
  }

  void step() {
    const Tensor from = take_rows(places.tensor(f64), moving);
    std::vector<int64_t> still_moving;
    for (int64_t first = 0; first < std::ssize(moving); first += tile_) {
      const std::vector<Tensor> sums = pass_.run({tile_of_rows(from, first, tile_)}).sums;
      Matrix means(sums[0]);
      for (int64_t i = 0; i < std::min(tile_, std::ssize(moving) - first); ++i) {
        const int64_t seed = moving[first + i];
        counts[seed] = sums[1].data<double>()[i];
        if (counts[seed] == 0) continue;
        scale(means.row(i), 1 / counts[seed]);
        if (std::sqrt(squared_distance(means.row(i), places.row(seed))) > arrival * bandwidth_)
          still_moving.push_back(seed);
        std::ranges::copy(means.row(i), places.row(seed).begin());
      }
    }
    moving = std::move(still_moving);
  }

  /// The places with the most rows about them, without those that are within the bandwidth of a better one.
  Matrix modes() const {
    std::vector<int64_t> order;
    for (int64_t seed = 0; seed < places.rows; ++seed)
      if (counts[seed] > 0) order.push_back(seed);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      return counts[a] != counts[b] ? counts[a] > counts[b]
                                    : std::ranges::lexicographical_compare(places.row(b), places.row(a));
    });
    std::vector<int64_t> kept;
    for (const int64_t seed : order) {
      const auto is_near = [&](int64_t other) {
        return squared_distance(places.row(seed), places.row(other)) <= bandwidth_ * bandwidth_;
      };
      if (std::ranges::none_of(kept, is_near)) kept.push_back(seed);
    }
    return Matrix(take_rows(places.tensor(f64), kept));
  }

  Matrix places;
  Vector counts;
  std::vector<int64_t> moving;

 private:
  BlockPass::Results<Value> trace(const BlockPass::Block& block) const {
    const Value distances = Geometry().squared_distances(block.parameters[0], block.data[0]);
    const Value is_inside = where(distances <= bandwidth_ * bandwidth_, block.weights, 0);
    return {{matmul(is_inside, block.data[0]), sum(is_inside, 1)}};
  }

  double bandwidth_;
  int64_t tile_;
  BlockPass pass_;
};

}  // namespace

double estimate_bandwidth(const Table& x, double quantile, const JitOptions& options) {
  if (std::isnan(quantile) || quantile < 0 || quantile > 1)
    fail("estimate_bandwidth: the quantile must be from 0 to 1");
  const Tensor points = finite_matrix("estimate_bandwidth", x, options);
  const int64_t rows = x.rows(), rank = std::max<int64_t>(static_cast<int64_t>(rows * quantile), 1) - 1;
  if (rank == 0) return 0;
  const Variable all = Variable::adopt("points", points, {.trainable = false});
  const auto distances_of =
      jit([&](Value queries) { return Geometry().squared_distances(queries, all); }, options);
  Vector radii(rows);
  for (int64_t first = 0; first < rows; first += queries_per_tile) {
    const Tensor distances = distances_of(tile_of_rows(points, first, queries_per_tile));
    run_in_parallel(std::min(queries_per_tile, rows - first), options.threads, options.parallel_for,
                    [&](int64_t i, int) {
                      const std::span<double> row = distances.span<double>().subspan(i * rows, rows);
                      std::ranges::nth_element(row, row.begin() + rank);
                      radii[first + i] = std::sqrt(row[rank]);
                    });
  }
  return std::reduce(radii.begin(), radii.end()) / rows;
}

void MeanShift::learn(const Samples& samples) {
  const MeanShiftOptions& o = options_;
  require(o.bandwidth.value_or(1) > 0 && o.max_iter >= 0,
          "the bandwidth must be positive, and max_iter not negative");
  require(o.seeds.size() == 0 || (o.seeds.rank() == 2 && o.seeds.shape()[1] == samples.features()),
          "the seeds must have the columns of x");
  const Tensor x = as_type(samples.x, f64);

  const double bandwidth = o.bandwidth ? *o.bandwidth : estimate_bandwidth(x, 0.3, jit_options());
  require(bandwidth > 0, "x has too few distinct rows to estimate a bandwidth from; give one");
  const Tensor seeds = o.seeds.size() > 0 ? finite_matrix("MeanShift's seeds", o.seeds, jit_options())
                       : o.bin_seeding    ? grid_seeds(x, bandwidth, o.min_bin_freq)
                                          : x;
  require(seeds.size() > 0, "no cell of the grid has min_bin_freq rows");
  Climb climb(x, seeds, bandwidth, jit_options());
  for (n_iter_ = -1; !climb.moving.empty() && n_iter_ < o.max_iter; ++n_iter_) climb.step();
  if (!climb.moving.empty())
    report_no_convergence(
        fmt::format("{} seeds still move after {} iterations; raise max_iter", climb.moving.size(), n_iter_));

  const Matrix modes = climb.modes();
  require(modes.rows > 0, "no row is within the bandwidth of a seed; raise the bandwidth");
  centers_ = modes.tensor(dtype());
  labels_ = predict(samples.x);
  if (o.cluster_all) return;
  const Vector distances = distances_to_centers(x, modes, labels_, jit_options());
  for (int64_t i = 0; i < samples.rows(); ++i)
    if (distances[i] > bandwidth * bandwidth) labels_.data<int64_t>()[i] = -1;
}

void MeanShift::members(Archive& archive) {
  MeanShiftOptions& o = options_;
  archive("bandwidth", o.bandwidth)("seeds", o.seeds)("bin_seeding", o.bin_seeding)("min_bin_freq",
                                                                                    o.min_bin_freq);
  CenterClusterer::members(archive("cluster_all", o.cluster_all)("max_iter", o.max_iter));
}

}  // namespace weft::ml
