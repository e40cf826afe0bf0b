#pragma once

// Scores of predictions. Labels are whole numbers, or categories, which are compared by their texts. A
// `sample_weight` is empty, or has a number for each row.

#include <optional>

#include "weft/jit.h"
#include "weft/ml/table.h"

namespace weft::ml {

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
struct AverageOptions {
  Average average = Average::binary;
  /// For texts, a position in the categories, or in their sorted union if the arguments have different ones.
  int64_t pos_label = 1;
  /// The score of a class for which it would be 0 / 0. NaN leaves the class out of the average.
  double zero_division = 0;
  Tensor sample_weight;
};
double precision_score(const Table& y_true, const Table& y_pred, const AverageOptions& options = {});
double recall_score(const Table& y_true, const Table& y_pred, const AverageOptions& options = {});
double f1_score(const Table& y_true, const Table& y_pred, const AverageOptions& options = {});

/// With an element for each of the sorted labels of both arguments. `support` is how often it is true.
struct ClassScores {
  std::vector<double> precision, recall, f1, support;
};
ClassScores precision_recall_fscore_support(const Table& y_true, const Table& y_pred,
                                            double zero_division = 0, const Tensor& sample_weight = {});

enum class MultiClass : uint8_t { ovr, ovo };
struct RocAucOptions {
  /// Each class against the rest, or against each other one.
  MultiClass multi_class = MultiClass::ovr;
  /// `macro` or `weighted`.
  Average average = Average::macro;
};
/// The area under the ROC curve. `y_score` is a vector for the greater of two labels, or has a column for
/// each class, as `predict_proba` gives.
double roc_auc_score(const Table& y_true, const Tensor& y_score, const RocAucOptions& options = {});

// For matrices, these give the mean over the columns.
double mean_squared_error(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});
double mean_absolute_error(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});
/// For a constant `y_true`, 1 if the predictions are exact and else 0.
double r2_score(const Table& y_true, const Table& y_pred, const Tensor& sample_weight = {});

/// The silhouette coefficient of each row, by Euclidean distance.
Tensor silhouette_samples(const Table& x, const Table& labels, const JitOptions& options = {});
/// Their mean.
double silhouette_score(const Table& x, const Table& labels, const JitOptions& options = {});

}  // namespace weft::ml
