#pragma once

#include "weft/ml/estimator.h"

namespace weft::ml {

/// For `train_test_split`.
struct SplitOptions {
  /// The share of the rows that go to the test set, rounded up.
  double test_size = 0.25;
  bool shuffle = true;  ///< otherwise the test set is the last rows; `stratify` needs it
  /// Whether both sets keep the shares of the classes in `y`.
  bool stratify = false;
  uint64_t random_state = 0;  ///< seeds the shuffle
};

/// Copies of the rows, with the columns' names and categories.
struct TrainTestSplit {
  Table x_train, x_test, y_train, y_test;  ///< those of `y` are empty if it was
};

/// Deals the rows to two sets, and throws if one would be empty. `y` may be empty.
TrainTestSplit train_test_split(const Table& x, const Table& y, const SplitOptions& options = {});

/// Positions of rows, in ascending order.
struct Fold {
  std::vector<int64_t> train, test;  ///< to fit on, and to score on
};

/// For `KFold` and `StratifiedKFold`.
struct KFoldOptions {
  int64_t n_splits = 5;       ///< from 2 to the number of rows
  bool shuffle = false;       ///< whether rows go to the folds at random, and not in order
  uint64_t random_state = 0;  ///< seeds the shuffle, which is the same in every `split`
};

/// Folds whose test sets are consecutive runs of the rows, or of the shuffled rows.
class KFold {
 public:
  explicit KFold(KFoldOptions options = {}) : options_(options) {}
  /// Each row is in one test set. The first rows % n_splits of those have a row more.
  std::vector<Fold> split(const Table& x) const;

 private:
  KFoldOptions options_;
};

/// Folds whose test sets keep the shares of the classes.
class StratifiedKFold {
 public:
  explicit StratifiedKFold(KFoldOptions options = {}) : options_(options) {}
  /// `y` has the labels. It warns if a class has fewer rows than there are folds, and throws if all have.
  std::vector<Fold> split(const Table& y) const;

 private:
  KFoldOptions options_;
};

/// Judges a fitted estimator on a test set.
using Scorer = std::function<double(const Estimator& fitted, const Table& x, const Table& y)>;

/// For `cross_val_score`.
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
