#pragma once

// Scores of predictions. Labels are whole numbers, or categories, which are compared by their texts. A
// `sample_weight` is empty, or has a number for each row.

#include <optional>

#include "weft/jit.h"
#include "weft/ml/table.h"

namespace weft::ml {

/// The share of the rows, by weight, whose labels agree.
double accuracy_score(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});
/// An i64 matrix with a row for each true label and a column for each predicted one, over the sorted labels
/// of both.
Tensor confusion_matrix(const Table& y_true, const Table& y_pred);

/// How the scores of the classes become one.
enum class Average : uint8_t {
  binary,   ///< that of `pos_label`, of at most two classes
  micro,    ///< from the counts of all classes together
  macro,    ///< their mean
  weighted  ///< their mean, weighted by how often each class is true
};
/// For `precision_score`, `recall_score` and `f1_score`.
struct AverageOptions {
  Average average = Average::binary;  ///< `binary` throws for more than two classes
  /// For texts, a position in the categories, or in their sorted union if the arguments have different ones.
  int64_t pos_label = 1;
  /// The score of a class for which it would be 0 / 0. NaN leaves the class out of the average.
  double zero_division = 0;
  Tensor sample_weight;  ///< by default 1 for each row
};
/// True positives / predicted positives.
double precision_score(const Table& y_true, const Table& y_pred, const AverageOptions& options = {});
/// True positives / actual positives.
double recall_score(const Table& y_true, const Table& y_pred, const AverageOptions& options = {});
/// The harmonic mean of precision and recall, which is taken before classes are averaged.
double f1_score(const Table& y_true, const Table& y_pred, const AverageOptions& options = {});

/// With an element for each of the sorted labels of both arguments.
struct ClassScores {
  std::vector<double> precision, recall, f1, support;  ///< `support` is how often a label is true, by weight
};
/// The scores of each class, not averaged. One that would be 0 / 0 is `zero_division`.
ClassScores precision_recall_fscore_support(const Table& y_true, const Table& y_pred,
                                            double zero_division = 0, const Tensor& sample_weight = {});

/// One against the rest, or one against one.
enum class MultiClass : uint8_t { ovr, ovo };
/// How `roc_auc_score` treats more than two classes.
struct RocAucOptions {
  /// Each class against the rest, or against each other one.
  MultiClass multi_class = MultiClass::ovr;
  /// `macro` or `weighted`.
  Average average = Average::macro;
};
/// The area under the ROC curve. `y_score` is a vector for the greater of two labels, or has a column for
/// each class, as `predict_proba` gives.
double roc_auc_score(const Table& y_true, const Tensor& y_score, const RocAucOptions& options = {});

/// The mean of (y_pred - y_true)². For matrices, the mean over the columns.
double mean_squared_error(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});
/// The mean of |y_pred - y_true|. For matrices, the mean over the columns.
double mean_absolute_error(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});
/// 1 - mean squared error / variance of `y_true`; for matrices, the mean of that over the columns. For a
/// constant `y_true`, 1 if the predictions are exact and else 0. Throws for a single row.
double r2_score(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});

/// The silhouette coefficient of each row, by Euclidean distance.
Tensor silhouette_samples(const Table& x, const Table& labels, const JitOptions& options = {});
/// Their mean.
double silhouette_score(const Table& x, const Table& labels, const JitOptions& options = {});

}  // namespace weft::ml
