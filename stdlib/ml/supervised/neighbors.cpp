#include "weft/ml/neighbors.h"

#include <fmt/core.h>

#include "core/validation.h"
#include "numeric/neighbor_index.h"
#include "weft/ops.h"

namespace weft::ml {

void KNeighbors::learn(const Samples& samples) {
  require(options_.n_neighbors >= 1 && options_.p > 0, "n_neighbors and p must be positive");
  index_ = std::make_shared<NeighborIndex>(samples.x, options_.p);
  targets_ = samples.y.clone();
}

int64_t KNeighbors::block_rows() const { return index_->block_rows(); }

Ranked KNeighbors::kneighbors(const Value& x, std::optional<int64_t> n_neighbors) const {
  const int64_t k = n_neighbors.value_or(options_.n_neighbors), rows = fitted(index_)->rows().shape()[0];
  require(k >= 1 && k <= rows, fmt::format("n_neighbors is {}, but fit had {} rows", k, rows));
  return index_->nearest(checked_input(*this, x), k);
}

Neighbors KNeighbors::kneighbors(const Table& x, std::optional<int64_t> n_neighbors) const {
  const auto search = [&](const Value& rows) {
    const auto [distances, indices] = kneighbors(rows, n_neighbors);
    return std::vector{distances, indices};
  };
  const auto results =
      run_rows(fmt::format("{} neighbors", n_neighbors.value_or(options_.n_neighbors)), x, search);
  return {results[0], results[1]};
}

Value KNeighbors::apply(Method method, const Value& x) const {
  const auto [distances, indices] = kneighbors(x);
  Value weights = ones_like(distances);
  if (options_.weights == NeighborWeights::distance)
    weights = where(slice(distances, 1, 0, 1) == 0, cast(distances == 0, dtype()), 1 / distances);
  Value targets = index_select(targets_, 0, indices);
  const bool is_classifier = traits().task == Task::classification;
  if (is_classifier) targets = cast(unsqueeze(targets, 2) == arange(n_classes()), dtype());
  if (targets.rank() == 3) weights = unsqueeze(weights, 2);
  const Value votes = sum(targets * weights, 1);
  return is_classifier && method == Method::predict ? best_class(votes) : votes / sum(weights, 1);
}

void KNeighbors::members(Archive& archive) {
  Tensor rows = archive.is_loading() || !is_fitted() ? Tensor() : index_->rows();
  archive("n_neighbors", options_.n_neighbors)("weights", options_.weights)("p", options_.p);
  archive("rows", rows)("targets", targets_);
  if (!archive.is_loading() || !is_fitted()) return;
  require(
      rows.dtype() == dtype() && rows.rank() == 2 && rows.size() > 0 && rows.shape()[1] == n_features_in(),
      "its rows are damaged");
  index_ = std::make_shared<NeighborIndex>(rows, options_.p);
}

}  // namespace weft::ml
