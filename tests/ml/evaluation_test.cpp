#include <set>

#include "ml/fixtures.h"

namespace weft::testing {
namespace {

using namespace ml;

const Tensor& expected(const std::string& name) { return fixtures().at("evaluation/" + name); }

void check_scores(const std::string& name, const std::vector<double>& found) {
  INFO(name);
  check_close(Tensor::from(found), expected(name).to_vector<double>(), 1e-9);
}

Tensor above(const Tensor& labels, int64_t limit) {
  Tensor result(boolean, labels.shape());
  for (int64_t i = 0; i < labels.size(); ++i) result.set(i, labels.get(i).as<int64_t>() > limit);
  return result;
}

Tensor columns_of(const Tensor& x, int64_t begin, int64_t end) {
  return generated(x.shape()[0], end - begin, f64, [&](int64_t i, int64_t j, double) {
    return x.get(i * x.shape()[1] + begin + j).as<double>();
  });
}

TEST_CASE("metrics agree with scikit-learn") {
  const Tensor &truth = expected("truth"), &guess = expected("guess"), &chances = expected("chances");
  check_close(confusion_matrix(truth, guess), expected("confusion"), 0);
  check_scores("accuracy", {accuracy_score(truth, guess)});
  for (const auto& [name, score] :
       {std::pair{"precision", &precision_score}, {"recall", &recall_score}, {"f1", &f1_score}})
    check_scores(name, {score(above(truth, 1), above(guess, 0), {}), score(truth, guess, {Average::micro}),
                        score(truth, guess, {Average::macro}), score(truth, guess, {Average::weighted})});
  std::vector<double> areas{roc_auc_score(above(truth, 1), columns_of(chances, 1, 2))};
  for (const MultiClass pairs : {MultiClass::ovr, MultiClass::ovo})
    for (const Average average : {Average::macro, Average::weighted})
      areas.push_back(roc_auc_score(truth, chances, {pairs, average}));
  check_scores("auc", areas);

  const auto [x, values] = data_named("targets");
  const Tensor estimates = columns_of(x, 0, 2);
  check_scores("errors", {mean_squared_error(values, estimates), mean_absolute_error(values, estimates),
                          r2_score(values, estimates)});

  const Dataset wine = data_named("wine"), digits = data_named("digits");
  wine.y.set(0, 7);  // a cluster of one
  check_close(silhouette_samples(wine.x, wine.y), expected("silhouettes"));
  check_scores("silhouette", {silhouette_score(digits.x, digits.y)});
  check_scores("bandwidth", {estimate_bandwidth(wine.x)});
}

TEST_CASE("metrics compare categories by their texts, and refuse what has no score") {
  CHECK(accuracy_score(Table::of_texts("y", {"b", "c", "c", "b"}),
                       Table::of_texts("y", {"a", "c", "b", "b"})) == 0.5);
  const Tensor ones = Tensor::from({1, 1, 1}), three = Tensor::from({0, 1, 2}),
               halves = Tensor::from({0.5, 1.0, 2.0});
  CHECK(r2_score(ones, ones) == 1);
  CHECK(r2_score(ones, three) == 0);
  check_error("only one class", [&] { roc_auc_score(ones, halves); });
  check_error("3 classes, so choose an average", [&] { f1_score(three, ones); });
  check_error("0.5 is not a label", [&] { accuracy_score(halves, ones); });
  check_error("found 2 and 3", [&] { mean_squared_error(ones, ones.rows(0, 2)); });
  check_error("NaN", [&] { mean_absolute_error(ones, Tensor::from<float>({1, NAN, 1})); });
  check_error("needs from 2 to 2", [&] { silhouette_score(halves.reshape({3, 1}), three); });
}

TEST_CASE("folds and cross-validation agree with scikit-learn") {
  const auto [x, y] = data_named("wine");
  std::vector<int64_t> backwards = y.to_vector<int64_t>();
  std::ranges::reverse(backwards);
  const auto assignment = [](const std::vector<Fold>& folds) {
    std::vector<double> result(178, -1);
    for (size_t fold = 0; fold < folds.size(); ++fold) {
      CHECK(folds[fold].train.size() + folds[fold].test.size() == result.size());
      for (const int64_t row : folds[fold].test) result[row] = fold;
    }
    return result;
  };
  check_scores("folds", assignment(KFold({.n_splits = 7}).split(x)));
  check_scores("strata", assignment(StratifiedKFold({.n_splits = 7}).split(Tensor::from(backwards))));
  const auto shuffled = [&](uint64_t seed) { return assignment(KFold({7, true, seed}).split(x)); };
  CHECK(std::ranges::is_permutation(shuffled(1), expected("folds").span<double>()));
  CHECK(shuffled(1) == shuffled(1));
  CHECK(shuffled(1) != shuffled(2));

  const GaussianNB model;
  check_scores("cross-validated classifier", cross_val_score(model, x, y));
  CHECK(!model.is_fitted());
  const Dataset diabetes = data_named("diabetes");
  check_scores("cross-validated regressor", cross_val_score(Ridge(), diabetes.x, diabetes.y, {.cv = 3}));
  const auto rows = [](const Estimator&, const Table& test, const Table&) {
    return static_cast<double>(test.rows());
  };
  CHECK(cross_val_score(StandardScaler(), x, {}, {.cv = 3, .scoring = rows}) ==
        std::vector<double>{60, 59, 59});
  check_error("n_splits is 200", [&] { KFold({.n_splits = 200}).split(x); });
}

TEST_CASE("train_test_split keeps rows together, and the shares of classes if asked to") {
  const Tensor x = generated(100, 1, f64, [](int64_t i, int64_t, double) { return i; });
  const Tensor y = generated(100, 1, i64, [](int64_t i, int64_t, double) { return i < 20; });
  const TrainTestSplit split = train_test_split(x, y, {.stratify = true, .random_state = 3});
  REQUIRE(split.x_test.rows() == 25);
  CHECK(std::ranges::count(split.y_test.values.span<int64_t>(), 1) == 5);
  std::set<double> seen;
  for (const auto& [part, labels] : {std::pair{split.x_train, split.y_train}, {split.x_test, split.y_test}})
    for (int64_t i = 0; i < part.rows(); ++i)
      CHECK((*seen.insert(part.values.get(i).as<double>()).first < 20) == labels.values.get(i).as<bool>());
  CHECK(seen.size() == 100);
  CHECK(identical(train_test_split(x, {}, {.test_size = 0.1, .shuffle = false}).x_test.values,
                  x.rows(90, 100)));
  check_error("leave one of the sets empty", [&] { train_test_split(x, y, {.test_size = 1}); });
}

TEST_CASE("a sample_weight counts a row so many times") {
  const Table truth = Tensor::from({0, 0, 1, 2, 1}), guess = Tensor::from({0, 1, 1, 0, 2});
  const Tensor weights = Tensor::from({3, 1, 2, 1, 0});
  const std::vector<int64_t> repeated{0, 0, 0, 1, 2, 2, 3};
  for (const auto metric : {&accuracy_score, &mean_squared_error, &mean_absolute_error, &r2_score}) {
    CHECK(metric(truth, guess, weights) ==
          doctest::Approx(metric(truth.take(repeated), guess.take(repeated), {})));
    check_error("a sample_weight for each of 5 rows", [&] { metric(truth, guess, weights.rows(0, 2)); });
    check_error("a sample_weight is -1", [&] { metric(truth, guess, Tensor::from({1, 1, -1, 1, 1})); });
  }
  CHECK(
      f1_score(truth, guess, {.average = Average::weighted, .sample_weight = weights}) ==
      doctest::Approx(f1_score(truth.take(repeated), guess.take(repeated), {.average = Average::weighted})));
}

TEST_CASE("texts are numbered by their sorted union, and NaN leaves a class out of an average") {
  const Table truth = Table::of_texts("y", {"yes", "yes"}), guess = Table::of_texts("y", {"yes", "no"});
  CHECK(recall_score(truth, guess) == 0.5);
  check_close(confusion_matrix(truth, guess), {0, 0, 1, 1}, 0);

  const Tensor labels = Tensor::from({0, 0, 0, 1, 2}), predicted = Tensor::from({0, 0, 1, 1, 1});
  CHECK(precision_score(labels, predicted, {.average = Average::macro, .zero_division = NAN}) ==
        doctest::Approx(2.0 / 3));
  CHECK(precision_score(labels, predicted, {.average = Average::weighted, .zero_division = NAN}) ==
        doctest::Approx(5.0 / 6));
  const ClassScores scores = precision_recall_fscore_support(labels, predicted, NAN);
  check_close(Tensor::from(scores.precision), {1, 1.0 / 3, NAN});
  check_close(Tensor::from(scores.recall), {2.0 / 3, 1, 0});
  check_close(Tensor::from(scores.f1), {0.8, 0.5, 0});
  CHECK(scores.support == std::vector<double>{3, 1, 1});
}

}  // namespace
}  // namespace weft::testing
