#include <fmt/core.h>

#include "core/host.h"
#include "core/row_function.h"
#include "numeric/blocks.h"
#include "numeric/neighbor_index.h"
#include "numeric/statistics.h"
#include "weft/data/random.h"
#include "weft/ml/decomposition.h"
#include "weft/ops.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr int64_t exaggerated_iterations = 250, iterations_per_check = 50, rows_per_block = 256;
constexpr double initial_spread = 1e-4, min_gain = 0.01;

/// Turns ascending squared distances into a Gaussian's probabilities, whose width gives this perplexity.
void calibrate(std::span<double> row, double perplexity) {
  const Vector distances(row.begin(), row.end());
  const double spread = distances.back() - distances[0];
  double precision = spread > 0 ? 1 / spread : 1, low = 0, high = 0;
  for (int step = 0; step < 100; ++step) {
    double total = 0, cost = 0;
    for (size_t j = 0; j < row.size(); ++j) {
      total += row[j] = std::exp(-precision * (distances[j] - distances[0]));
      cost += row[j] * (distances[j] - distances[0]);
    }
    scale(row, 1 / total);
    const double excess = std::log(total) + precision * cost / total - std::log(perplexity);
    if (std::abs(excess) <= 1e-5) return;
    (excess > 0 ? low : high) = precision;
    precision = high > 0 ? (low + high) / 2 : 2 * precision;
  }
}

/// Each row's neighbours, and its share of the joint probability of each of those pairs.
struct Affinities {
  Affinities(const Tensor& x, double perplexity, const JitOptions& options) {
    const int64_t rows = x.shape()[0], k = std::min(rows - 1, static_cast<int64_t>(3 * perplexity + 1));
    const NeighborIndex index(x, 2);
    const auto search = [&](const Value& queries) {
      const auto [distances, positions] = index.nearest(queries, k + 1);
      return Values{square(distances), positions};
    };
    const std::vector<Tensor> found =
        RowPrograms().run(search, x, std::min(index.block_rows(), rows), options);
    const Matrix distances(found[0]);
    shares = Matrix(rows, k);
    neighbors = Tensor(i64, {rows, k});
    run_in_parallel(rows, options.threads, options.parallel_for, [&](int64_t i, int) {
      // Among copies of itself, a row need not be its own first neighbour.
      for (int64_t from = 0, to = 0; to < k; ++from) {
        const int64_t other = found[1].data<int64_t>()[i * (k + 1) + from];
        if (other == i) continue;
        shares(i, to) = distances(i, from);
        of(i)[to++] = other;
      }
      calibrate(shares.row(i), perplexity);
      scale(shares.row(i), 0.5 / rows);
    });
  }

  std::span<int64_t> of(int64_t row) const {
    return neighbors.span<int64_t>().subspan(row * shares.columns, shares.columns);
  }

  /// The sum of P log P over all pairs.
  double negative_entropy() const {
    double total = 0;
    for (int64_t i = 0; i < shares.rows; ++i) {
      for (int64_t m = 0; m < shares.columns; ++m) {
        const int64_t j = of(i)[m], back = std::ranges::find(of(j), i) - of(j).begin();
        if (shares(i, m) > 0)
          total += 2 * shares(i, m) * std::log(shares(i, m) + (back < shares.columns ? shares(j, back) : 0));
      }
    }
    return total;
  }

  Matrix shares;
  Tensor neighbors;
};

/// The data is each row's shares, neighbours and number. The parameter is the embedding, with a row for each
/// axis.
BlockPass::Results<Value> forces(const BlockPass::Block& block) {
  const Value &embedding = block.parameters[0], &neighbors = block.data[1];
  const int64_t axes = embedding.shape(0);
  const double freedom = std::max<int64_t>(axes - 1, 1);
  // For each axis, the differences to all rows and to the neighbours.
  Values to_all, to_near;
  Value far = scalar(1, embedding.dtype()), near = far;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Value places = select(embedding, 0, axis),
                own = unsqueeze(index_select(places, 0, block.data[2]), 1);
    far += square(to_all.emplace_back(own - places)) * (1 / freedom);
    near += square(to_near.emplace_back(own - index_select(places, 0, neighbors))) * (1 / freedom);
  }
  const Value closeness = 1 / far;
  const Value kernel = freedom == 1   ? closeness
                       : freedom == 2 ? closeness * sqrt(closeness)
                                      : pow(closeness, (freedom + 1) / 2);
  const Value shares = block.data[0] * unsqueeze(block.weights, 1);
  Values repulsion, attraction, reaction;
  for (int64_t axis = 0; axis < axes; ++axis) {
    repulsion.push_back(sum(kernel * closeness * to_all[axis], 1));
    const Value pull = shares / near * to_near[axis];
    attraction.push_back(sum(pull, 1));
    reaction.push_back(flatten(pull));
  }
  const Value pulls = stack(reaction, 1);
  const Value pulled = scatter_add(zeros({embedding.shape(1), axes}, embedding.dtype()), 0,
                                   expand(reshape(neighbors, {-1, 1}), pulls.shape()), pulls);
  return {{sum((sum(kernel, 1) - 1) * block.weights), sum(shares * log(near)) * (freedom + 1), pulled},
          {stack(attraction, 1), stack(repulsion, 1)}};
}

/// Gradient descent with momentum and a gain for each coordinate.
class Layout {
 public:
  Layout(const Tensor& x, Matrix start, const TSNEOptions& options, const JitOptions& jit_options)
      : places(std::move(start)),
        o_(options),
        dtype_(x.dtype()),
        affinities_(x, options.perplexity, jit_options),
        negative_entropy_(affinities_.negative_entropy()),
        pass_({affinities_.shares.tensor(dtype_), affinities_.neighbors, row_numbers()}, {}, rows_per_block,
              forces, jit_options) {}

  /// The divergence and its gradient, with the affinities exaggerated.
  std::pair<double, Vector> evaluate(double exaggeration) {
    const auto [sums, rows] = pass_.run({places.transposed().tensor(dtype_)});
    const double normalizer = std::max(sums[0].item<double>(), epsilon_of(f64)),
                 freedom = std::max<int64_t>(places.columns - 1, 1);
    Vector gradient = to_doubles(rows[0]);
    add_scaled(gradient, -1, to_doubles(sums[2]));
    scale(gradient, exaggeration);
    add_scaled(gradient, -1 / normalizer, to_doubles(rows[1]));
    scale(gradient, 2 * (freedom + 1) / freedom);
    return {negative_entropy_ + sums[1].item<double>() + std::log(normalizer), std::move(gradient)};
  }

  void descend(int64_t end, double exaggeration, double momentum, int64_t patience) {
    const double rate = o_.learning_rate.value_or(std::max(places.rows / o_.early_exaggeration / 4, 50.0));
    Vector velocity(places.data.size()), gains(places.data.size(), 1);
    double best = std::numeric_limits<double>::infinity();
    for (int64_t best_at = iterations; iterations < end;) {
      auto [divergence, gradient] = evaluate(exaggeration);
      for (size_t i = 0; i < gains.size(); ++i) {
        gains[i] = std::max(velocity[i] * gradient[i] < 0 ? gains[i] + 0.2 : gains[i] * 0.8, min_gain);
        gradient[i] *= gains[i];
        places.data[i] += velocity[i] = momentum * velocity[i] - rate * gradient[i];
      }
      if (++iterations % iterations_per_check != 0) continue;
      if (divergence < best) std::tie(best, best_at) = std::pair(divergence, iterations);
      if (iterations - best_at > patience || std::sqrt(dot(gradient, gradient)) <= o_.min_grad_norm) return;
    }
  }

  Matrix places;
  int64_t iterations = 0;

 private:
  Tensor row_numbers() const {
    std::vector<int64_t> numbers(places.rows);
    std::iota(numbers.begin(), numbers.end(), 0);
    return Tensor::from(numbers);
  }

  const TSNEOptions& o_;
  DType dtype_;
  Affinities affinities_;
  double negative_entropy_;
  BlockPass pass_;
};

}  // namespace

void TSNE::learn(const Samples& samples) {
  const TSNEOptions& o = options_;
  require(o.perplexity > 0 && o.perplexity < samples.rows(),
          fmt::format("the perplexity is {}, but must be positive and below the {} rows", o.perplexity,
                      samples.rows()));
  require(o.n_components >= 1 && o.learning_rate.value_or(1) > 0 && o.early_exaggeration >= 1,
          "n_components and learning_rate must be positive, and early_exaggeration at least 1");
  require(o.max_iter >= exaggerated_iterations, "max_iter must be at least 250");
  Matrix start(samples.rows(), o.n_components);
  if (o.init == TSNEInit::pca) {
    PCA pca({.n_components = o.n_components});
    pca.set_jit_options(jit_options());
    start = Matrix(pca.fit_transform(samples.x));
    const double spread = pca.singular_values().get(0).as<double>() / std::sqrt(samples.rows());
    if (spread > 0) scale(start.data, initial_spread / spread);
  } else {
    data::Random random(o.random_state);
    for (double& coordinate : start.data) coordinate = initial_spread * random.normal();
  }
  Layout layout(samples.x, std::move(start), o, jit_options());
  layout.descend(exaggerated_iterations, o.early_exaggeration, 0.5, exaggerated_iterations);
  layout.descend(o.max_iter, 1, 0.8, o.n_iter_without_progress);
  kl_divergence_ = layout.evaluate(1).first;
  if (!std::isfinite(kl_divergence_))
    report_no_convergence("the embedding has diverged; lower learning_rate");
  embedding_ = layout.places.tensor(dtype());
  n_iter_ = layout.iterations;
}

void TSNE::members(Archive& archive) {
  TSNEOptions& o = options_;
  archive("n_components", o.n_components)("perplexity", o.perplexity)("early_exaggeration",
                                                                      o.early_exaggeration);
  archive("learning_rate", o.learning_rate)("max_iter", o.max_iter)("n_iter_without_progress",
                                                                    o.n_iter_without_progress);
  archive("min_grad_norm", o.min_grad_norm)("init", o.init)("random_state", o.random_state);
  archive("embedding", embedding_)("kl_divergence", kl_divergence_)("n_iter", n_iter_);
}

}  // namespace weft::ml
