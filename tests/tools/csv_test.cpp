// Inputs from CSV files.

#include "sandbox.h"

namespace weft::testing {
namespace {

TEST_CASE_FIXTURE(Sandbox, "a CSV file takes the type and the shape of its input") {
  output_of("run layer.mlir --input x=x.npy --output-dir plain");
  write("x.csv", "Title\r\na;b\r\n1,0;4\r\n9;-1\r\n");
  output_of("run layer.mlir --input x=x.csv --output-dir table");
  CHECK((files::read(path() / "plain/y.npy") == files::read(path() / "table/y.npy")));

  write("x.csv", "0,1\n1,4\n9,-1\n");
  check_parts(run("run layer.mlir --input x=x.csv --output-dir told").err, {"line 1", "--csv header=yes"});
  output_of("run layer.mlir --input x=x.csv --csv header=yes --output-dir told");
  CHECK((files::read(path() / "plain/y.npy") == files::read(path() / "told/y.npy")));

  std::string labels = "label\n";
  for (int i = 0; i < 64; ++i) labels += "2\n";
  write("labels.txt", labels);
  check_parts(output_of("run step.mlir --input labels=labels.txt --output-dir out"), {"before: i64[3]"});
}

TEST_CASE_FIXTURE(Sandbox, "names and labels that look like formulas stay text") {
  write("labels.mlir",
        R"mlir(func.func @main(%x: tensor<8xi64> {weft.name = "x"}) -> (tensor<8xi64> {weft.name = "y",
      weft.columns = [["@SUM(A1)", "=1+1", "+A1", "-2+3", " =A1", "=F(\22a\22,1)", "a;=1", "-1", "+"]]}) {
    return %x : tensor<8xi64>
  })mlir");
  save_npy(path() / "all.npy", Tensor::from<int64_t>({0, 1, 2, 3, 4, 5, 6, 7}));
  output_of("run labels.mlir --input x=all.npy --output-dir out");
  CHECK(files::read(path() / "out/y.csv") ==
        "'@SUM(A1)\n'=1+1\n'+A1\n'-2+3\n' =A1\n\"'=F(\"\"a\"\",1)\"\n\"a;=1\"\n-1\n+\n");
}

TEST_CASE_FIXTURE(Sandbox, "a CSV file that does not fit is refused with its line") {
  const struct {
    const char *arguments, *contents, *message;
  } cases[] = {{"step.mlir --input labels", "1\n1.5\n",
                "in.csv: line 2: the column '0' has 1.5, which i64 cannot hold"},
               {"step.mlir --input labels", "1,1\n2,2\n",
                "2 rows of 2 columns do not fill the input 'labels', which is [64]"},
               {"step.mlir --input label", "1\n", "did you mean 'labels'?"},
               {"layer.mlir --input x", "a,b\n1,cat\n2,dog\n", "line 2: the column 'b' has the text 'cat'"},
               {"layer.mlir --input x", "1,5,3\n", "does not take 'x' as f32[1,3]"},
               {"layer.mlir --input x", "a,b\n", "names, but no rows"}};
  for (const auto& [arguments, contents, message] : cases) {
    write("in.csv", contents);
    const Outcome outcome = run(fmt::format("run {}=in.csv --output-dir out", arguments));
    CHECK(outcome.status == 1);
    check_parts(outcome.err, {message});
  }
}

}  // namespace
}  // namespace weft::testing
