#pragma once

#include "weft/ml/estimator.h"
#include "weft/ops/reduction.h"

namespace weft::ml {

class NeighborIndex;

/// How much each neighbour's vote counts.
enum class NeighborWeights : uint8_t {
  uniform,
  distance  ///< the inverse of the distance; neighbours at distance 0 decide alone
};

/// For `KNeighborsClassifier` and `KNeighborsRegressor`.
struct KNeighborsOptions {
  int64_t n_neighbors = 5;                             ///< a search throws if `fit` had fewer rows
  NeighborWeights weights = NeighborWeights::uniform;  ///< in predictions; `kneighbors` ignores it
  /// The power of the Minkowski distance: 1 is Manhattan's, 2 Euclid's and infinity Chebyshev's.
  double p = 2;
};

/// With a row for each query, nearest first.
struct Neighbors {
  Tensor distances, indices;  ///< [queries, neighbours]; the indices are positions of rows of `fit`
};

/// Predicts from the nearest rows of `fit`, of which it keeps a copy. The search is exact.
class KNeighbors : public Estimator {
 public:
  /// The nearest rows of `fit` to each row of `x`; by default as many as the options say.
  Neighbors kneighbors(const Table& x, std::optional<int64_t> n_neighbors = {}) const;
  /// The same in the current graph, with the distances as `values`.
  Ranked kneighbors(const Value& x, std::optional<int64_t> n_neighbors = {}) const;

 protected:
  explicit KNeighbors(KNeighborsOptions options = {}) : options_(options) {}

 private:
  void learn(const Samples& samples) override;
  Value apply(Method method, const Value& x) const override;
  void members(Archive& archive) override;
  int64_t block_rows() const override;

  KNeighborsOptions options_;
  std::shared_ptr<const NeighborIndex> index_;
  Tensor targets_;
};

/// Predicts the class with the most votes among the neighbours; `predict_proba` gives their shares.
class KNeighborsClassifier : public Model<KNeighborsClassifier, KNeighbors> {
 public:
  static constexpr std::string_view type_name = "KNeighborsClassifier";
  explicit KNeighborsClassifier(KNeighborsOptions options = {}) : Model(options) {}
  Traits traits() const override {
    return {.task = Task::classification, .methods = {Method::predict, Method::predict_proba}};
  }
};

/// Predicts the weighted mean of the neighbours' targets. `y` may have several columns.
class KNeighborsRegressor : public Model<KNeighborsRegressor, KNeighbors> {
 public:
  static constexpr std::string_view type_name = "KNeighborsRegressor";
  explicit KNeighborsRegressor(KNeighborsOptions options = {}) : Model(options) {}
  Traits traits() const override {
    return {.task = Task::regression, .methods = {Method::predict}, .is_multi_output = true};
  }
};

}  // namespace weft::ml
