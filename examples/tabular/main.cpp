// Cross-validates a pipeline on a CSV file, and saves it for `weft run`. The files beside this one are made
// up.
//
//     tabular customers.csv --output model.weft
//     weft run model.weft --input x=new_customers.csv --output-dir results

#include <fmt/format.h>
#include <weft/data.h>
#include <weft/ml.h>
#include <weft/weft.h>

#include <numeric>

#include "common/command.h"

using namespace weft;

namespace {

ml::Step last_step(const std::string& name, bool has_classes) {
  if (name == "linear") return has_classes ? ml::Step(ml::LogisticRegression()) : ml::Ridge();
  if (name == "forest")
    return has_classes ? ml::Step(ml::RandomForestClassifier()) : ml::RandomForestRegressor();
  throw Error("the model must be linear or forest, not " + name);
}

ml::ColumnTransformer preparation() {
  const ml::Pipeline numbers(
      {ml::SimpleImputer({.strategy = ml::ImputeStrategy::median}), ml::StandardScaler()});
  const ml::OneHotEncoder texts({.handle_unknown = ml::HandleUnknown::ignore});
  return ml::ColumnTransformer({{"numbers", numbers, ml::ColumnSelection::numeric()},
                                {"texts", texts, ml::ColumnSelection::categorical()}});
}

}  // namespace

int main(int argc, char** argv) {
  std::string file, target, task = "auto", kind = "forest", output = "model.weft";
  int64_t folds = 5;
  const std::vector<example::Flag> flags{
      {"csv", &file, "A table of numbers and texts, which may have gaps"},
      {"--target", &target, "The column to predict, if not the last"},
      {"--task", &task, "classification, regression, or auto, where texts are classes and numbers are not"},
      {"--model", &kind, "linear or forest"},
      {"--folds", &folds, "For cross-validation"},
      {"--output", &output, "An artifact, or with the extension .mlir a graph for `weft compile`"}};
  return example::run(argc, argv, "Fits a pipeline to a CSV file.", flags, [&] {
    set_log_callback([](LogLevel level, std::string_view message) {
      if (level == LogLevel::warning) fmt::print(stderr, "warning: {}\n", message);
    });
    const ml::Table table(data::read_csv(file));
    if (target.empty()) target = table.columns.back().name;
    const ml::Table x = table.drop({target}), y = table.column(target);
    if (task != "auto" && task != "classification" && task != "regression")
      throw Error("the task must be auto, classification or regression, not " + task);
    const bool has_classes = task == "auto" ? !y.columns[0].categories.empty() : task == "classification";
    ml::Pipeline model({preparation(), last_step(kind, has_classes)});

    // Files are often sorted, so the folds are shuffled.
    const ml::KFoldOptions splits{.n_splits = folds, .shuffle = true};
    const std::vector<double> scores = ml::cross_val_score(
        model, x, y,
        {.folds = has_classes ? ml::StratifiedKFold(splits).split(y) : ml::KFold(splits).split(x)});
    fmt::print("{} for {}: {:.3f} (folds: {:.3f})\n", has_classes ? "accuracy" : "R2", target,
               std::reduce(scores.begin(), scores.end()) / folds, fmt::join(scores, ", "));

    const Graph graph = model.fit(x, y).graph();
    output.ends_with(".mlir") ? graph.save(output) : compile(graph).save(output);
    fmt::print("saved {}\n", output);
  });
}
