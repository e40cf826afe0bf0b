// A fitted pipeline as an artifact, through `weft run`, and as an object in a C program.

#include "ml/fixtures.h"
#include "support/shell.h"
#include "weft/c_api.h"
#include "weft/data.h"
#include "weft/weft.h"

namespace weft::testing {
namespace {

using namespace ml;

const std::string customers = EXAMPLE_FOLDER "/customers.csv",
                  new_customers = EXAMPLE_FOLDER "/new_customers.csv";

Pipeline fitted(HandleUnknown handle_unknown = HandleUnknown::ignore) {
  const Table table(data::read_csv(customers));
  const ColumnTransformer columns(
      {{"numbers", Pipeline({SimpleImputer(), StandardScaler()}), ColumnSelection::numeric()},
       {"texts", OneHotEncoder({.handle_unknown = handle_unknown}), ColumnSelection::categorical()}});
  Pipeline model({columns, PCA({.n_components = 6}), RandomForestClassifier({.n_estimators = 20})});
  return model.fit(table.drop({"outcome"}), table.column("outcome"));
}

/// The name of the target, then a line for each row.
std::string predictions(const Estimator& model, const std::string& file) {
  std::string text = "outcome\n";
  for (const size_t label : model.predict(Table(data::read_csv(file))).to_vector<size_t>())
    text += model.target().categories.at(label) + "\n";
  return text;
}

std::string run_on(const std::string& file) {
  return "'" WEFT "' run m.weft --output-dir out --input 'x=" + file + "'";
}

TEST_CASE("weft run takes the columns of a CSV file by name, and writes labels") {
  const TemporaryFolder folder;
  const Pipeline model = fitted(HandleUnknown::error);
  compile(model.graph({.rows = {8}}), {.cpu = "x86-64-v3"}).save(folder / "m.weft");
  const auto shuffled = folder.write(
      "shuffled.csv", "plan,note,tickets,hours,payment,months\nteam,a,0,39,,50\nbasic,b,6,,card,1\n");
  CHECK(output_of(folder, run_on(shuffled)).find("out/predict.csv") != std::string::npos);
  CHECK(files::read(folder / "out/predict.csv") == predictions(model, shuffled));
  const Table probabilities(data::read_csv(folder / "out/predict_proba.csv"));
  CHECK(probabilities.columns == Columns{{"leaves"}, {"stays"}, {"upgrades"}});
  check_close(probabilities.values, model.predict_proba(Table(data::read_csv(shuffled))));

  const auto shouted =
      folder.write("shouted.csv", "PLAN,Tickets,HOURS,Payment,Months\nTEAM,0,39,,50\nBasic,6,,Card,1\n");
  const std::string expected = files::read(folder / "out/predict_proba.csv");
  output_of(folder, run_on(shouted));
  CHECK(files::read(folder / "out/predict_proba.csv") == expected);
  check_close(probabilities.values, model.predict_proba(Table(data::read_csv(shouted))));

  const std::string names = "months,hours,tickets,plan,payment\n";
  for (const auto& [contents, message] :
       {std::pair{names + "1,2,3,gold,card\n", "column 'plan' has a category that fit did not see"},
        {names + "1,2,3,team,card\n1,2,3,gold,card\n",
         "bad.csv: line 3: the column 'plan' has 'gold', which is not"},
        {names + "1,2,3,,card\n", "bad.csv: line 2: the column 'plan' has a missing value"},
        {names + "1,inf,3,team,\n", "bad.csv: line 2: the column 'hours' has an infinity"},
        {names + "1,2,3,7,card\n", "column 'plan' has a category that fit did not see"},
        {names + "1,many,3,team,card\n", "line 2: the column 'hours' has the text 'many'"},
        {"month,hours,tickets,plan,payment\n1,2,3,team,card\n", "there is no column 'months'"}}) {
    const Outcome outcome = run_in(folder, run_on(folder.write("bad.csv", contents)));
    INFO(outcome.err);
    CHECK(outcome.status == 1);
    CHECK(outcome.err.find(message) != std::string::npos);
  }
  std::filesystem::copy_file(shuffled, folder / "out/predict.csv",
                             std::filesystem::copy_options::overwrite_existing);
  CHECK(run_in(folder, run_on("out/predict.csv")).err.find("would replace this input") != std::string::npos);

  CHECK(output_of(folder, "'" WEFT "' bench m.weft --seconds 0.01 --json").find("median_ms") !=
        std::string::npos);

  weft_executable* executable = nullptr;
  const weft_entry* entries = nullptr;
  size_t count = 0;
  REQUIRE(weft_executable_load((folder / "m.weft").c_str(), 0, &executable) == WEFT_OK);
  REQUIRE(weft_executable_entries(executable, &entries, &count) == WEFT_OK);
  REQUIRE(entries->inputs->column_count == 5);
  const weft_column& plan = entries->inputs->columns[3];
  CHECK(ColumnInfo{plan.name, {plan.categories, plan.categories + plan.category_count}} ==
        ColumnInfo{"plan", {"basic", "plus", "team"}});
  weft_executable_free(executable);
}

TEST_CASE("a C program with a run-time row count reproduces predict") {
  const TemporaryFolder folder;
  const Pipeline model = fitted();
  model.graph({.rows = {1, 16}}).save(folder / "m.mlir");
  output_of(folder, "'" WEFT "' compile m.mlir -o m.o --emit object --cpu x86-64-v3 2>&1");
  output_of(folder,
            "'" CC "' -std=c11 -Wall -Wextra -Werror -I. '" WEFT_ML_FIXTURES "/predict.c' m.o -o predict");
  CHECK(output_of(folder, "'" WEFT "' inspect m.mlir --stage graph")
            .find(R"(["outcome", "leaves", "stays", "upgrades"])") != std::string::npos);
  const std::string unseen =
      folder.write("unseen.csv", "plan,payment,hours,tickets,months\ntrial,card,22.4,2,24\n");
  for (const std::string& file : {customers, new_customers, unseen})
    CHECK(output_of(folder, "sed 's/$/,/' '" + file + "' | ./predict") == predictions(model, file));
  CHECK(output_of(folder, "echo months, | ./predict") == "outcome\n");
}

TEST_CASE("histogram boosting takes a table's texts and gaps as they are, in an artifact and in an object") {
  const TemporaryFolder folder;
  const Table table(data::read_csv(customers));
  HistGradientBoostingClassifier model({.max_iter = 10});
  model.fit(table.drop({"outcome"}), table.column("outcome"));
  CHECK(std::ranges::any_of(model.estimators(), [](const Tree& tree) { return !tree.categories.empty(); }));
  model.graph({.rows = {1, 16}}).save(folder / "m.mlir");
  output_of(folder, "'" WEFT "' compile m.mlir -o m.weft 2>&1");
  output_of(folder, "'" WEFT "' compile m.mlir -o m.o --emit object --cpu x86-64-v3 2>&1");
  output_of(folder,
            "'" CC "' -std=c11 -Wall -Wextra -Werror -I. '" WEFT_ML_FIXTURES "/predict.c' m.o -o predict");
  const std::string unseen =
      folder.write("unseen.csv", "plan,payment,hours,tickets,months\ntrial,card,,2,24\nteam,,3,0,1\n");
  for (const std::string& file : {customers, unseen}) {
    CHECK(output_of(folder, "sed 's/$/,/' '" + file + "' | ./predict") == predictions(model, file));
    output_of(folder, run_on(file));
    CHECK(files::read(folder / "out/predict.csv") == predictions(model, file));
  }
}

TEST_CASE("the example's artifact applies to another file") {
  const TemporaryFolder folder;
  const std::string report =
      output_of(folder, "'" TABULAR "' '" + customers + "' --model linear --folds 2 --output m.weft");
  REQUIRE(report.starts_with("accuracy for outcome: "));
  CHECK(std::stod(report.substr(report.find(':') + 1)) > 0.75);
  output_of(folder, run_on(new_customers));
  const data::Table results = data::read_csv(folder / "out/predict.csv", {.header = true});
  CHECK(results.rows() == 21);
  CHECK(results["outcome"].categories == std::vector<std::string>{"leaves", "stays", "upgrades"});

  const std::string unseen =
      folder.write("unseen.csv", "plan,payment,hours,tickets,months\ntrial,card,22.4,2,24\n");
  CHECK(run_in(folder, run_on(unseen)).err.find("line 2: the column 'plan' has 'trial'") !=
        std::string::npos);
  output_of(folder,
            "'" TABULAR "' '" + customers + "' --model linear --folds 2 --unseen ignore --output m.weft");
  CHECK(run_in(folder, run_on(unseen)).status == 0);
}

TEST_CASE("the example takes True and False as classes, and names what it cannot learn from") {
  const TemporaryFolder folder;
  std::string text = "\"id, old\",size,sold\n";
  for (int i = 0; i < 40; ++i)
    text += fmt::format("c{},{},{}\n", i, i + i / 20 * 50, i < 20 ? "False" : "True");
  folder.write("sales.csv", text);
  folder.write("gap.csv", "size,region\n1,EU\n2,EU\n3,NA\n4,AS\n5,AS\n");
  folder.write("cases.csv", "size,plan\n1,plus\n2,Plus\n3,free\n4,free\nTotal,\n");
  const std::string command = "'" TABULAR "' --model linear --folds 2 ",
                    dropping = R"(sales.csv --drop '"id, old"')";
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"sales.csv",
            "the column 'id, old' has 40 different texts in 40 rows, too many for categories; leave it out "
            "with --drop"},
           {"sales.csv --target 'id, old'", "choose another --target"},
           {"cases.csv --csv header=yes,skip_footer=1",
            "the column 'plan' has 'Plus' in more than one letter case"},
           {"sales.csv --drop di", "there is no column 'di'"},
           {"gap.csv", "missing value (NaN) in line 4 of gap.csv"},
           {dropping + " --output sales.csv", "sales.csv: an output would replace this input"}}) {
    const Outcome outcome = run_in(folder, command + arguments);
    INFO(outcome.err);
    CHECK(outcome.status == 1);
    CHECK(outcome.err.find(message) != std::string::npos);
  }
  CHECK(output_of(folder, command + dropping + " --output m.weft").starts_with("accuracy for sold: 1.000"));
  output_of(folder, run_on(folder.write("new.csv", "size\n3\n80\n")));
  CHECK(files::read(folder / "out/predict.csv") == "sold\nFalse\nTrue\n");
}

TEST_CASE("the example takes numbers as classes if it is told to") {
  const TemporaryFolder folder;
  folder.write("bits.csv", "size,sold\n1,0\n2,0\n3,0\n4,0\n11,1\n12,1\n13,1\n14,1\n");
  const std::string command = "'" TABULAR "' bits.csv --model linear --folds 2 --output m.mlir";
  CHECK(output_of(folder, command).starts_with("R2 for sold: "));
  CHECK(output_of(folder, command + " --task classification").starts_with("accuracy for sold: 1.000"));
  CHECK(run_in(folder, command + " --task ranking").status == 1);
}

}  // namespace
}  // namespace weft::testing
