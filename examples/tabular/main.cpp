// Cross-validates a pipeline on a CSV file, and saves it for `weft run`. The files beside this one are made
// up.
//
//     tabular customers.csv --output model.weft
//     weft run model.weft --input x=new_customers.csv --output-dir results

#include <fmt/format.h>
#include <weft/data.h>
#include <weft/ml.h>
#include <weft/printable.h>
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

ml::ColumnTransformer preparation(ml::HandleUnknown unseen) {
  const ml::Pipeline numbers(
      {ml::SimpleImputer({.strategy = ml::ImputeStrategy::median}), ml::StandardScaler()});
  const ml::OneHotEncoder texts({.handle_unknown = unseen});
  return ml::ColumnTransformer({{"numbers", numbers, ml::ColumnSelection::numeric()},
                                {"texts", texts, ml::ColumnSelection::categorical()}});
}

/// The names in a list such as `id,"Name, first"`.
std::vector<std::string> names_in(const std::string& list) {
  std::vector<std::string> names;
  if (list.empty()) return names;
  const data::Table header = data::parse_csv(list, {.delimiter = ',', .header = true, .skip_lines = 0});
  for (const data::Column& column : header.columns) names.push_back(column.name);
  return names;
}

/// Each text becomes a feature or a class, so a column of identifiers costs the square of the rows and
/// teaches nothing.
void expect_few_texts(const ml::Table& table, int64_t most, std::string_view remedy) {
  constexpr int64_t always_few = 20, never_few = 1000;
  if (most == 0) most = std::clamp(table.rows() / 2, always_few, never_few);
  for (const auto& [name, categories] : table.columns)
    if (std::ssize(categories) > most)
      throw Error(fmt::format(
          "the column '{}' has {} different texts in {} rows, too many for categories; {}, or raise "
          "--max-categories",
          printable(name), categories.size(), table.rows(), remedy));
}

/// "Plus" and "plus" are most often one category, but "mW" and "MW" are two.
void expect_one_spelling(const ml::Table& table) {
  for (const auto& [name, categories] : table.columns)
    for (const data::NameIndex index(categories); const std::string& text : categories)
      if (index.is_ambiguous(text))
        throw Error(fmt::format(
            "the column '{}' has '{}' in more than one letter case; make them alike, or rename one",
            printable(name), printable(text)));
}

data::CsvOptions csv_options(const std::string& settings, const std::vector<std::string>& dropped) {
  data::CsvOptions options{.text_columns = dropped};
  for (const std::string& setting : names_in(settings)) {
    const size_t sign = setting.find('=');
    if (sign == std::string::npos)
      throw Error(fmt::format("--csv: expected OPTION=VALUE, found '{}'", printable(setting)));
    options.set(setting.substr(0, sign), setting.substr(sign + 1));
  }
  return options;
}

}  // namespace

int main(int argc, char** argv) {
  std::string file, target, drop, settings, task = "auto", unseen = "error", kind = "forest",
                                            output = "model.weft";
  int64_t folds = 5, max_categories = 0;
  const std::vector<example::Flag> flags{
      {"table", &file, "A CSV file of numbers and texts, which may have gaps"},
      {"--target", &target, "The column to predict, if not the last"},
      {"--drop", &drop, "Columns to leave out, such as identifiers, with commas between them"},
      {"--max-categories", &max_categories, "The most texts in a column; 0 is half the rows, up to 1000"},
      {"--csv", &settings, "How to read the file, as in skip_footer=1,missing=-"},
      {"--task", &task, "classification, regression, or auto, where texts and True/False are classes"},
      {"--unseen", &unseen, "What the saved model makes of a category that the table lacks: error or ignore"},
      {"--model", &kind, "linear or forest"},
      {"--folds", &folds, "For cross-validation"},
      {"--output", &output, "An artifact, or with the extension .mlir a graph for `weft compile`"}};
  return example::run(argc, argv, "Fits a pipeline to a CSV file.", flags, [&] {
    set_log_callback([](LogLevel level, std::string_view message) {
      if (level == LogLevel::warning) fmt::print(stderr, "warning: {}\n", message);
    });
    if (task != "auto" && task != "classification" && task != "regression")
      throw Error("the task must be auto, classification or regression, not " + task);
    if (unseen != "error" && unseen != "ignore")
      throw Error("--unseen must be error or ignore, not " + unseen);
    expect_not_an_input(output, {file});

    const std::vector<std::string> dropped = names_in(drop);
    const data::Table csv = data::read_csv(file, csv_options(settings, dropped));
    const ml::Table table = ml::Table(csv).drop(dropped);
    if (table.columns.size() < 2) throw Error(file + ": expected a target and another column");
    if (target.empty()) target = table.columns.back().name;
    const ml::Table x = table.drop({target});
    ml::Table y = table.column(target);
    if (csv[target].is_boolean && task != "regression") y.columns[0].categories = {"False", "True"};
    expect_few_texts(x, max_categories, "leave it out with --drop");
    expect_few_texts(y, max_categories, "choose another --target");
    expect_one_spelling(table);
    const bool has_classes = task == "auto" ? !y.columns[0].categories.empty() : task == "classification";
    const auto pipeline = [&](ml::HandleUnknown handling) {
      return ml::Pipeline({preparation(handling), last_step(kind, has_classes)});
    };

    // Files are often sorted, so the folds are shuffled. A rare category may be in one fold only.
    const ml::KFoldOptions splits{.n_splits = folds, .shuffle = true};
    std::vector<double> scores;
    try {
      scores = ml::cross_val_score(
          pipeline(ml::HandleUnknown::ignore), x, y,
          {.folds = has_classes ? ml::StratifiedKFold(splits).split(y) : ml::KFold(splits).split(x)});
    } catch (const Error& error) {
      throw Error(fmt::format("{}\nThe target is the column '{}'; --target chooses another.", error.what(),
                              printable(target)));
    }
    fmt::print("{} for {}: {:.3f} (folds: {:.3f})\n", has_classes ? "accuracy" : "R2", printable(target),
               std::reduce(scores.begin(), scores.end()) / folds, fmt::join(scores, ", "));

    ml::Pipeline model = pipeline(unseen == "error" ? ml::HandleUnknown::error : ml::HandleUnknown::ignore);
    const Graph graph = model.fit(x, y).graph();
    output.ends_with(".mlir") ? graph.save(output) : compile(graph).save(output);
    fmt::print("saved {}\n", output);
  });
}
