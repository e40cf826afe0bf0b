#include "weft/ml/model_selection.h"

#include "evaluation/labels.h"
#include "weft/data/random.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

using Positions = std::vector<int64_t>;

Table take(const Table& table, const Positions& positions) {
  return table.values.size() == 0 ? table : table.take(positions);
}

void expect_rows(std::string_view caller, const Table& x, const Table& y) {
  if (y.values.size() > 0 && y.rows() != x.rows())
    fail("{}: x has {} rows, but y has {}", caller, x.rows(), y.rows());
}

void expect_splits(std::string_view caller, int64_t splits, int64_t rows) {
  if (splits < 2 || splits > rows)
    fail("{}: n_splits is {}, but must be from 2 to the {} rows", caller, splits, rows);
}

/// From the fold in whose test set each row is.
std::vector<Fold> folds_of(const Positions& assignment, int64_t splits) {
  std::vector<Fold> folds(splits);
  for (int64_t fold = 0; fold < splits; ++fold)
    for (int64_t row = 0; row < std::ssize(assignment); ++row)
      (assignment[row] == fold ? folds[fold].test : folds[fold].train).push_back(row);
  return folds;
}

/// How many rows of each class go to the test set, by the largest remainders.
Positions test_quotas(const Labels& labels, int64_t tests, data::Random& random) {
  const int64_t rows = std::ssize(labels.positions), classes = std::ssize(labels.counts);
  if (std::ranges::min(labels.counts) < 2)
    fail("train_test_split: a class has only one row, so it cannot be stratified");
  if (std::min(tests, rows - tests) < classes)
    fail("train_test_split: each set needs at least a row for each of {} classes", classes);
  const Positions lots = random.permutation(classes);
  Positions quotas, order = lots;
  for (const int64_t count : labels.counts) quotas.push_back(count * tests / rows);
  std::ranges::sort(order, std::greater(),
                    [&](int64_t c) { return std::pair(labels.counts[c] * tests % rows, lots[c]); });
  order.resize(tests - std::reduce(quotas.begin(), quotas.end()));
  for (const int64_t c : order) ++quotas[c];
  return quotas;
}

}  // namespace

TrainTestSplit train_test_split(const Table& x, const Table& y, const SplitOptions& options) {
  expect_rows("train_test_split", x, y);
  const int64_t rows = x.rows();
  if (std::isnan(options.test_size) || options.test_size <= 0 || std::ceil(options.test_size * rows) >= rows)
    fail("train_test_split: with a test_size of {}, {} rows leave one of the sets empty", options.test_size,
         rows);
  if (options.stratify && (!options.shuffle || y.rows() != rows))
    fail("train_test_split: stratify needs shuffle, and y");
  const auto tests = static_cast<int64_t>(std::ceil(options.test_size * rows));
  Positions order(rows);
  std::iota(order.begin(), order.end(), 0);
  data::Random random(options.random_state);
  if (options.shuffle) random.shuffle(order);
  Positions train(order.begin(), order.end() - tests), test(order.end() - tests, order.end());
  if (options.stratify) {
    const Labels labels(whole_labels("train_test_split", y));
    Positions quotas = test_quotas(labels, tests, random);
    train = test = {};
    for (const int64_t row : order) (quotas[labels.positions[row]]-- > 0 ? test : train).push_back(row);
  }
  return {x.take(train), x.take(test), take(y, train), take(y, test)};
}

std::vector<Fold> KFold::split(const Table& x) const {
  const int64_t rows = x.rows(), splits = options_.n_splits;
  expect_splits("KFold", splits, rows);
  Positions assignment;
  for (int64_t fold = 0; fold < splits; ++fold)
    assignment.insert(assignment.end(), rows / splits + (fold < rows % splits), fold);
  if (options_.shuffle) data::Random(options_.random_state).shuffle(assignment);
  return folds_of(assignment, splits);
}

// The rows of all classes, in the order in which the classes first occur, are dealt to the folds like cards.
// That says how many of a class each fold gets, and it gets consecutive ones.
std::vector<Fold> StratifiedKFold::split(const Table& y) const {
  const Labels labels(whole_labels("StratifiedKFold", y));
  const int64_t splits = options_.n_splits;
  expect_splits("StratifiedKFold", splits, y.rows());
  if (std::ranges::max(labels.counts) < splits)
    fail("StratifiedKFold: no class has a row for each of {} folds", splits);
  if (std::ranges::min(labels.counts) < splits)
    log_message(LogLevel::warning,
                fmt::format("StratifiedKFold: a class has fewer rows than the {} folds", splits));
  data::Random random(options_.random_state);
  std::vector<Positions> turns(
      labels.counts.size());  // the folds of a class's remaining rows, the next one last
  Positions assignment;
  int64_t dealt = 0;
  for (const int64_t c : labels.positions) {
    if (turns[c].empty()) {
      while (std::ssize(turns[c]) < labels.counts[c]) turns[c].push_back(dealt++ % splits);
      std::ranges::sort(turns[c], std::greater());
      if (options_.shuffle) random.shuffle(turns[c]);
    }
    assignment.push_back(turns[c].back());
    turns[c].pop_back();
  }
  return folds_of(assignment, splits);
}

std::vector<double> cross_val_score(const Estimator& estimator, const Table& x, const Table& y,
                                    const CrossValidationOptions& options) {
  expect_rows("cross_val_score", x, y);
  const KFoldOptions splits{.n_splits = options.cv};
  const bool has_classes = estimator.traits().task == Task::classification && y.values.size() > 0;
  const std::vector<Fold> folds = !options.folds.empty() ? options.folds
                                  : has_classes          ? StratifiedKFold(splits).split(y)
                                                         : KFold(splits).split(x);
  std::vector<double> scores;
  for (const auto& [train, test] : folds) {
    const std::unique_ptr<Estimator> model = estimator.clone();
    model->fit(x.take(train), take(y, train));
    scores.push_back(options.scoring ? options.scoring(*model, x.take(test), take(y, test))
                                     : model->score(x.take(test), take(y, test)));
  }
  return scores;
}

}  // namespace weft::ml
