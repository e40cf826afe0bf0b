#include "weft/ml/metrics.h"

#include <cmath>
#include <numeric>

#include "core/host.h"
#include "evaluation/labels.h"
#include "weft/data/names.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

const std::vector<std::string>* categories_of(const Table& y) {
  return y.columns.size() == 1 && !y.columns[0].categories.empty() ? &y.columns[0].categories : nullptr;
}

void expect_rows(std::string_view metric, int64_t truths, int64_t predictions) {
  if (truths != predictions || truths == 0)
    fail("{}: expected as many predictions as true values, and some; found {} and {}", metric, predictions,
         truths);
}

/// A weight for each row, which is 1 if none are given.
std::vector<double> weights_of(std::string_view metric, const Tensor& sample_weight, int64_t rows) {
  std::vector<double> weights(rows, 1);
  if (sample_weight.size() == 0) return weights;
  if (sample_weight.shape() != Shape{rows})
    fail("{}: expected a sample_weight for each of {} rows, found {}", metric, rows,
         to_string(sample_weight.type()));
  weights = to_doubles(sample_weight);
  for (const double weight : weights)
    if (!std::isfinite(weight) || weight < 0) fail("{}: a sample_weight is {}", metric, weight);
  if (std::ranges::max(weights) == 0) fail("{}: every sample_weight is 0", metric);
  return weights;
}

/// The true labels and then the predicted ones, in one numbering.
Labels joint_labels(std::string_view metric, const Table& y_true, const Table& y_pred) {
  std::vector<int64_t> all = whole_labels(metric, y_true), predicted = whole_labels(metric, y_pred);
  expect_rows(metric, std::ssize(all), std::ssize(predicted));
  const auto *known = categories_of(y_true), *own = categories_of(y_pred);
  if (known != nullptr && own != nullptr && *known != *own) {
    std::vector<std::string> truths = *known;
    const data::NameIndex index(*own);
    for (std::string& text : truths)
      if (const std::optional<size_t> position = index.find(text)) text = (*own)[*position];
    std::vector<std::string> texts = truths;
    texts.insert(texts.end(), own->begin(), own->end());
    std::ranges::sort(texts);
    texts.erase(std::ranges::unique(texts).begin(), texts.end());
    const auto renumber = [&](std::vector<int64_t>& labels, const std::vector<std::string>& categories) {
      for (int64_t& label : labels)
        if (label >= 0 && label < std::ssize(categories))
          label = std::ranges::lower_bound(texts, categories[label]) - texts.begin();
    };
    renumber(all, truths);
    renumber(predicted, *own);
  }
  all.insert(all.end(), predicted.begin(), predicted.end());
  return Labels(all);
}

/// For each label, how often it is predicted rightly, true, and predicted.
struct Tally {
  Tally(std::string_view metric, const Table& y_true, const Table& y_pred, const Tensor& sample_weight)
      : labels(joint_labels(metric, y_true, y_pred)),
        hits(labels.distinct.size()),
        truths(hits),
        predictions(hits) {
    const std::vector<double> weights = weights_of(metric, sample_weight, y_true.rows());
    const size_t rows = weights.size();
    for (size_t i = 0; i < rows; ++i) {
      const int64_t truth = labels.positions[i], prediction = labels.positions[rows + i];
      truths[truth] += weights[i];
      predictions[prediction] += weights[i];
      if (truth == prediction) hits[truth] += weights[i];
    }
  }

  /// hits / (recall_share * true + (1 - recall_share) * predicted): precision at 0, F1 at 1/2 and recall
  /// at 1.
  std::vector<double> rates(double recall_share, double zero_division) const {
    std::vector<double> result(hits.size());
    for (size_t c = 0; c < hits.size(); ++c) {
      const double total = recall_share * truths[c] + (1 - recall_share) * predictions[c];
      result[c] = total == 0 ? zero_division : hits[c] / total;
    }
    return result;
  }

  Labels labels;
  std::vector<double> hits, truths, predictions;
};

/// Of the scores that are not NaN. If those have no weight, they count equally.
double mean_of_defined(const std::vector<double>& scores, const std::vector<double>& weights) {
  double plain = 0, count = 0, weighted = 0, weight = 0;
  for (size_t c = 0; c < scores.size(); ++c) {
    if (std::isnan(scores[c])) continue;
    plain += scores[c];
    ++count;
    weighted += scores[c] * weights[c];
    weight += weights[c];
  }
  if (count == 0) return std::numeric_limits<double>::quiet_NaN();
  return weight > 0 ? weighted / weight : plain / count;
}

double hit_rate(std::string_view metric, const Table& y_true, const Table& y_pred,
                const AverageOptions& options, double recall_share) {
  const Tally tally(metric, y_true, y_pred, options.sample_weight);
  if (options.average == Average::micro)
    return std::reduce(tally.hits.begin(), tally.hits.end()) /
           std::reduce(tally.truths.begin(), tally.truths.end());
  const std::vector<double> scores = tally.rates(recall_share, options.zero_division);
  const size_t classes = scores.size();
  if (options.average != Average::binary)
    return mean_of_defined(scores,
                           options.average == Average::weighted ? tally.truths : std::vector(classes, 1.0));
  if (classes > 2)
    fail("{}: there are {} classes, so choose an average: micro, macro or weighted", metric, classes);
  const std::vector<int64_t>& labels = tally.labels.distinct;
  const size_t positive = std::ranges::find(labels, options.pos_label) - labels.begin();
  if (positive == 2) fail("{}: pos_label is {}, which is neither of the labels", metric, options.pos_label);
  return positive < classes ? scores[positive] : options.zero_division;
}

/// The chance that a positive has a higher score than a negative, with ties as halves.
double area(std::vector<std::pair<double, bool>> scored) {
  std::ranges::sort(scored);
  double wins = 0, positives = 0, negatives = 0;
  for (size_t i = 0; i < scored.size();) {
    double tied[2] = {};
    for (const double score = scored[i].first; i < scored.size() && scored[i].first == score; ++i)
      ++tied[scored[i].second];
    wins += tied[1] * (negatives + tied[0] / 2);
    negatives += tied[0];
    positives += tied[1];
  }
  return wins / (positives * negatives);
}

std::vector<double> finite_numbers(std::string_view metric, const Tensor& tensor) {
  if (tensor.rank() != 1 && tensor.rank() != 2)
    fail("{}: expected a vector or a matrix, found {}", metric, to_string(tensor.type()));
  std::vector<double> numbers = to_doubles(tensor);
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    fail("{}: an argument has a NaN or an infinity", metric);
  return numbers;
}

/// The mean over the columns of `score(true values, errors, weights)`.
template <class Score>
double mean_over_outputs(std::string_view metric, const Table& y_true, const Table& y_pred,
                         const Tensor& sample_weight, Score score) {
  if (categories_of(y_true) != nullptr) fail("{}: y_true has categories, not numbers", metric);
  const std::vector<double> truths = finite_numbers(metric, y_true.values),
                            predictions = finite_numbers(metric, y_pred.values);
  expect_rows(metric, y_true.rows(), y_pred.rows());
  expect_rows(metric, std::ssize(truths), std::ssize(predictions));
  const size_t rows = y_true.rows(), outputs = truths.size() / rows;
  const std::vector<double> weights = weights_of(metric, sample_weight, y_true.rows());
  std::vector<double> column(rows), errors(rows);
  double total = 0;
  for (size_t output = 0; output < outputs; ++output) {
    for (size_t i = 0; i < rows; ++i) {
      column[i] = truths[i * outputs + output];
      errors[i] = predictions[i * outputs + output] - column[i];
    }
    total += score(column, errors, weights);
  }
  return total / outputs;
}

template <class Function>
double mean_of(const std::vector<double>& numbers, const std::vector<double>& weights, Function function) {
  double total = 0;
  for (size_t i = 0; i < numbers.size(); ++i) total += weights[i] * function(numbers[i]);
  return total / std::reduce(weights.begin(), weights.end());
}

double mean_square(const std::vector<double>& numbers, const std::vector<double>& weights,
                   double center = 0) {
  return mean_of(numbers, weights, [&](double number) { return (number - center) * (number - center); });
}

}  // namespace

void expect_no_gap(std::string_view caller, const Table& targets) {
  if (!is_float(targets.values.dtype())) return;
  const std::vector<double> all = to_doubles(targets.values);
  const auto gap = std::ranges::find_if(all, [](double target) { return std::isnan(target); });
  if (gap == all.end()) return;
  const int64_t row = (gap - all.begin()) / (std::ssize(all) / targets.rows());
  fail("{}: there is a missing value (NaN) in {}", caller, targets.place_of(row));
}

std::vector<int64_t> whole_labels(std::string_view caller, const Table& table) {
  const Tensor& labels = table.values;
  if (labels.rank() == 0 || labels.size() != labels.shape()[0])
    fail("{}: expected a vector of labels, found {}", caller, to_string(labels.type()));
  expect_no_gap(caller, table);
  if (is_float(labels.dtype())) {
    const std::vector<double> all = to_doubles(labels);
    for (int64_t row = 0; row < std::ssize(all); ++row)
      if (!(std::abs(all[row]) < 0x1p63) || all[row] != std::floor(all[row]))
        fail("{}: {} is not a label; labels are whole numbers or categories ({})", caller, all[row],
             table.place_of(row));
  }
  const Tensor whole = as_type(labels, i64);
  return {whole.data<int64_t>(), whole.data<int64_t>() + whole.size()};
}

Labels::Labels(const std::vector<int64_t>& labels) {
  std::map<int64_t, int64_t> found;
  for (const int64_t label : labels) ++found[label];
  for (const auto& [label, count] : found) {
    distinct.push_back(label);
    counts.push_back(count);
  }
  positions.reserve(labels.size());
  for (const int64_t label : labels)
    positions.push_back(std::ranges::lower_bound(distinct, label) - distinct.begin());
}

double accuracy_score(const Table& y_true, const Table& y_pred, const Tensor& sample_weight) {
  return hit_rate("accuracy_score", y_true, y_pred,
                  {.average = Average::micro, .sample_weight = sample_weight}, 1);
}

Tensor confusion_matrix(const Table& y_true, const Table& y_pred) {
  const Labels labels = joint_labels("confusion_matrix", y_true, y_pred);
  const int64_t rows = std::ssize(labels.positions) / 2, classes = std::ssize(labels.distinct);
  Tensor counts(i64, {classes, classes});
  for (int64_t i = 0; i < rows; ++i)
    ++counts.data<int64_t>()[labels.positions[i] * classes + labels.positions[rows + i]];
  return counts;
}

double precision_score(const Table& y_true, const Table& y_pred, const AverageOptions& options) {
  return hit_rate("precision_score", y_true, y_pred, options, 0);
}

double recall_score(const Table& y_true, const Table& y_pred, const AverageOptions& options) {
  return hit_rate("recall_score", y_true, y_pred, options, 1);
}

double f1_score(const Table& y_true, const Table& y_pred, const AverageOptions& options) {
  return hit_rate("f1_score", y_true, y_pred, options, 0.5);
}

ClassScores precision_recall_fscore_support(const Table& y_true, const Table& y_pred, double zero_division,
                                            const Tensor& sample_weight) {
  const Tally tally("precision_recall_fscore_support", y_true, y_pred, sample_weight);
  return {tally.rates(0, zero_division), tally.rates(1, zero_division), tally.rates(0.5, zero_division),
          tally.truths};
}

double roc_auc_score(const Table& y_true, const Tensor& y_score, const RocAucOptions& options) {
  constexpr std::string_view metric = "roc_auc_score";
  const Labels labels(whole_labels(metric, y_true));
  const std::vector<double> scores = finite_numbers(metric, y_score);
  expect_rows(metric, y_true.rows(), y_score.shape()[0]);
  const int64_t rows = y_true.rows(), width = y_score.size() / rows, classes = std::ssize(labels.distinct);
  if (classes < 2) fail("{}: y_true has only one class, so there is no curve", metric);
  if (width != classes && (classes != 2 || width != 1))
    fail("{}: y_true has {} classes, but y_score is {}", metric, classes, to_string(y_score.type()));
  if (options.average != Average::macro && options.average != Average::weighted)
    fail("{}: the average must be macro or weighted", metric);

  const auto versus = [&](int64_t positive, std::optional<int64_t> negative) {
    std::vector<std::pair<double, bool>> scored;
    for (int64_t i = 0; i < rows; ++i)
      if (const int64_t label = labels.positions[i]; !negative || label == positive || label == *negative)
        scored.emplace_back(scores[i * width + std::min(positive, width - 1)], label == positive);
    return area(std::move(scored));
  };
  if (classes == 2) return versus(1, {});
  double total = 0, weights = 0;
  const auto add = [&](double score, int64_t support) {
    const double weight = options.average == Average::weighted ? support : 1;
    total += weight * score;
    weights += weight;
  };
  for (int64_t a = 0; a < classes; ++a) {
    if (options.multi_class == MultiClass::ovr) add(versus(a, {}), labels.counts[a]);
    for (int64_t b = 0; b < a && options.multi_class == MultiClass::ovo; ++b)
      add((versus(a, b) + versus(b, a)) / 2, labels.counts[a] + labels.counts[b]);
  }
  return total / weights;
}

double mean_squared_error(const Table& y_true, const Table& y_pred, const Tensor& sample_weight) {
  const auto score = [](const auto&, const auto& errors, const auto& weights) {
    return mean_square(errors, weights);
  };
  return mean_over_outputs("mean_squared_error", y_true, y_pred, sample_weight, score);
}

double mean_absolute_error(const Table& y_true, const Table& y_pred, const Tensor& sample_weight) {
  const auto score = [](const auto&, const auto& errors, const auto& weights) {
    return mean_of(errors, weights, [](double error) { return std::abs(error); });
  };
  return mean_over_outputs("mean_absolute_error", y_true, y_pred, sample_weight, score);
}

double r2_score(const Table& y_true, const Table& y_pred, const Tensor& sample_weight) {
  const auto score = [](const auto& truths, const auto& errors, const auto& weights) {
    if (truths.size() < 2) fail("r2_score: it needs at least 2 rows");
    const double error = mean_square(errors, weights);
    // The mean of equal numbers may be rounded, so they are compared with one that counts.
    if (mean_square(truths, weights, truths[std::ranges::max_element(weights) - weights.begin()]) == 0)
      return error == 0 ? 1.0 : 0.0;
    return 1 - error / mean_square(truths, weights, mean_of(truths, weights, std::identity()));
  };
  return mean_over_outputs("r2_score", y_true, y_pred, sample_weight, score);
}

}  // namespace weft::ml
