#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

struct SplitOptions {
  /// The share of the rows that go to the test set, rounded up.
  double test_size = 0.25;
  bool shuffle = true;
  /// Whether both sets keep the shares of the classes in `y`.
  bool stratify = false;
  uint64_t random_state = 0;
};

struct TrainTestSplit {
  Table x_train, x_test, y_train, y_test;
};

/// `y` may be empty.
TrainTestSplit train_test_split(const Table& x, const Table& y, const SplitOptions& options = {});

/// Positions of rows, in ascending order.
struct Fold {
  std::vector<int64_t> train, test;
};

struct KFoldOptions {
  int64_t n_splits = 5;
  bool shuffle = false;
  uint64_t random_state = 0;
};

/// Folds whose test sets are consecutive runs of the rows, or of the shuffled rows.
class KFold {
 public:
  explicit KFold(KFoldOptions options = {}) : options_(options) {}
  std::vector<Fold> split(const Table& x) const;

 private:
  KFoldOptions options_;
};

/// Folds whose test sets keep the shares of the classes.
class StratifiedKFold {
 public:
  explicit StratifiedKFold(KFoldOptions options = {}) : options_(options) {}
  std::vector<Fold> split(const Table& y) const;

 private:
  KFoldOptions options_;
};

/// Judges a fitted estimator on a test set.
using Scorer = std::function<double(const Estimator& fitted, const Table& x, const Table& y)>;

struct CrossValidationOptions {
  /// The number of folds, which are stratified for a classifier and not shuffled.
  int64_t cv = 5;
  /// Your own, in their place.
  std::vector<Fold> folds;
  /// By default the estimator's `score`.
  Scorer scoring;
};

/// The score of each fold, for a clone that is fitted on the other rows. The clones' warnings are logged.
std::vector<double> cross_val_score(const Estimator& estimator, const Table& x, const Table& y = {},
                                    const CrossValidationOptions& options = {});

}  // namespace weft::ml
