// ONNX models on the command line: text in CSV files, cuts, defaults, and the advice of errors.

#include <onnx/onnx_pb.h>

#include <regex>

#include "onnx_import/text_model.h"
#include "sandbox.h"

namespace weft::testing {
namespace {

// "yes" if the size is above 0, and the colour is not red.
const TextModel pipeline{R"((float[?,1] size_cm, string[?,1] colour) => (string[?] label, float[?,2] scores)
    <int64[2] rows = {-1, 3}> {
  hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["blue", "red", "7"], zeros = 0>(colour)
  flat = Reshape(hot, rows)
  features = Concat<axis = 1>(size_cm, flat)
  label, raw = ai.onnx.ml.LinearClassifier<classlabels_strings = ["no", "yes, sure"], coefficients = [1.0, 0.0, -9.0, 0.0]>(features)
  scores = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes, sure"]>(raw)
})"};

std::string stored_texts(const std::vector<std::string>& texts, const Shape& shape) {
  ::onnx::TensorProto tensor;
  tensor.set_data_type(::onnx::TensorProto::STRING);
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  tensor.mutable_string_data()->Assign(texts.begin(), texts.end());
  return tensor.SerializeAsString();
}

TEST_CASE_FIXTURE(Sandbox, "a pipeline takes and gives text, also as an artifact for any number of rows") {
  write("m.onnx", pipeline.bytes());
  write("t.csv", "id,colour,Size cm\n1,blue,2\n2,red,2\n3,7,-1\n");
  output_of("compile m.onnx --dim batch=1,2 -o m.weft");
  for (const char* arguments : {"m.onnx --table t.csv", "m.weft --table t.csv",
                                "m.onnx --input size_cm=t.csv --input colour=t.csv"}) {
    CAPTURE(arguments);
    std::filesystem::remove_all(path() / "out");
    output_of(fmt::format("run {} --output-dir out", arguments));
    CHECK(files::read(path() / "out/label.csv") == "label\n\"yes, sure\"\nno\nno\n");
    CHECK(files::read(path() / "out/scores.csv") == "no,\"yes, sure\"\n-2,2\n7,-7\n1,-1\n");
  }
  write("t.csv", "colour,size_cm\nblue,1\nmauve,1\n");
  check_parts(run("run m.weft --table t.csv --output-dir out").err,
              {"a category is unknown", "line 3: the column 'colour' has 'mauve'"});
  write("t.csv", "colour\nred\n");
  check_parts(run("run m.onnx --table t.csv --output-dir out").err, {"there is no column 'size_cm'"});
  check_parts(output_of("run m.onnx --table t.csv --output flat --output-dir out"), {"flat: f32[1,3]"});
}

TEST_CASE_FIXTURE(Sandbox, "a model is quantised from the samples in files") {
  write("m.onnx", TextModel{R"((float[n,2] x, float[n,2] shift) => (float[n,2] y)
      <float[2,2] first = {0.31, -0.7, 0.9, 0.43}, float[2,2] second = {1.1, 0.2, -0.57, 0.8}> {
    a = MatMul(x, first)  b = Relu(a)  c = MatMul(b, second)  y = Add(c, shift) })"}
                      .bytes());
  const Tensor rows = floats({0.1, 0.2, -0.3, 0.1, 0.2, 0.3, -2, 1, 0.7, -0.4, 3, 2}, {6, 2});
  save_npy(path() / "rows.npy", rows);
  save_npy(path() / "stacked.npy", rows.reshape({3, 2, 2}));
  save_npy(path() / "last.npy", floats({0.7, -0.4, 3, 2}, {2, 2}));
  const std::string command = "compile m.onnx --dim n=2 -o m.weft --calibrate x=rows.npy ";
  const std::string report = output_of(command + "--calibrate shift=stacked.npy");
  check_parts(report, {"own error", "first", "second", "output y"});
  CHECK(output_of(command + "--calibrate shift=rows.npy") == report);
  // The last sample has the largest numbers, which a range from the first alone would clamp.
  const auto result = [&](const char* model) {
    output_of(fmt::format("run {} --input x=last.npy --input shift=last.npy --output-dir out", model));
    return load_npy(path() / "out/y.npy").to_vector<float>();
  };
  const std::vector<float> exact = result("m.onnx"), found = result("m.weft");
  CHECK(found != exact);
  for (size_t i = 0; i < exact.size(); ++i) CHECK(std::abs(found[i] - exact[i]) < 0.05);

  CHECK(output_of(command + "--calibrate shift=rows.npy --keep-float second").find("second") ==
        std::string::npos);
  check_parts(run(command).err, {"'shift'", "--calibrate shift=FILE.npy"});
  check_parts(run(command + "--calibrate shift=last.npy").err, {"'x' has 3 samples, but 'shift' has 1"});
  check_parts(run(command + "--calibrate shif=rows.npy").err, {"'shif'", "shift"});
  check_parts(run("compile m.onnx --dim n=4 -o m.weft --calibrate x=rows.npy").err, {"no whole number"});
  CHECK(
      run("compile m.onnx --dim n=2 -o rows.npy --calibrate x=rows.npy --calibrate shift=rows.npy").status ==
      1);
  CHECK(load_npy(path() / "rows.npy").shape() == rows.shape());
}

TEST_CASE_FIXTURE(Sandbox, "a model with a batch axis is quantised, and still takes batches of any size") {
  write("m.onnx", TextModel{R"((float[batch,2] x) => (float[batch,2] y)
      <float[2,2] w = {0.31, -0.7, 0.9, 0.43}> { y = MatMul(x, w) })"}
                      .bytes());
  save_npy(path() / "x.npy", floats({0.1, 0.2, -0.3, 0.1, 0.2, 0.3, -2, 1, 3, 2}, {5, 2}));
  const auto result = [&](const std::string& model) {
    output_of("run " + model + " --input x=x.npy --output-dir out");
    return load_npy(path() / "out/y.npy").to_vector<float>();
  };
  const std::vector<float> exact = result("m.onnx");
  for (const std::string sizes : {"1", "2", "1,4", "1..8"}) {
    CAPTURE(sizes);
    output_of("compile m.onnx -o m.weft --calibrate x=x.npy --dim batch=" + sizes);
    const std::vector<float> found = result("m.weft");
    REQUIRE(found.size() == exact.size());
    CHECK(found != exact);
    for (size_t i = 0; i < exact.size(); ++i) CHECK(std::abs(found[i] - exact[i]) < 0.05);
  }
}

TEST_CASE_FIXTURE(Sandbox, "a matrix of text goes by position, and a header is not taken for a row") {
  write("m.onnx", TextModel{R"((string[?,2] x) => (int64[?,2] y) {
    y = ai.onnx.ml.LabelEncoder<keys_strings = ["a", "b"], values_int64s = [1, 2]>(x) })"}
                      .bytes());
  write("plain.csv", "a,z\nb,a\n");
  write("named.csv", "left,right\na,z\nb,a\n");
  check_parts(run("run m.onnx --input x=named.csv --output-dir out").err, {"line 1", "--csv header=yes"});
  for (const char* input : {"plain.csv", "named.csv --csv header=yes"}) {
    output_of(fmt::format("run m.onnx --input x={} --output-dir out", input));
    CHECK(load_npy(path() / "out/y.npy").to_vector<int64_t>() == Shape{1, -1, 2, 1});
  }
}

TEST_CASE_FIXTURE(Sandbox, "categories with spaces at their ends are found") {
  write("m.onnx", TextModel{R"((string[?] job) => (int64[?] y) {
    y = ai.onnx.ml.LabelEncoder<keys_strings = [" Private", " ?", "a", " a", "a "], values_int64s = [1, 2, 3, 4, 5]>(job) })"}
                      .bytes());
  write("t.csv", "age,job\n1, Private\n2,Private\n3, ?\n4,a\n5, a\n6,a \n7, \" a\"\n8, a \n");
  output_of("run m.onnx --table t.csv --output-dir out");
  CHECK(load_npy(path() / "out/y.npy").to_vector<int64_t>() == Shape{1, 1, 2, 3, 4, 5, 4, -1});
}

TEST_CASE_FIXTURE(Sandbox, "test cases may have tensors of strings") {
  create_directories(path() / "case/test_data_set_0");
  write("case/model.onnx", TextModel{R"((string[2] x) => (string[2] y) {
    y = ai.onnx.ml.LabelEncoder<keys_strings = ["a"], values_strings = ["first"], default_string = "other">(x) })"}
                               .bytes());
  write("case/test_data_set_0/input_0.pb", stored_texts({"A", "a"}, {2}));
  write("case/test_data_set_0/output_0.pb", stored_texts({"other", "first"}, {2}));
  CHECK(output_of("check --onnx-cases case") == "1 passed, 0 failed\n");
  write("case/test_data_set_0/output_0.pb", stored_texts({"first", "other"}, {2}));
  check_parts(run("check --onnx-cases case").out,
              {"at 0, expected 'first', found 'other'", "0 passed, 1 failed"});
}

TEST_CASE_FIXTURE(Sandbox, "an input with a default may be given") {
  write("m.onnx",
        TextModel{"(float[2,2] x, float gain) => (float[2,2] y) <float gain = {3.0}> { y = Mul(x, gain) }"}
            .bytes());
  write("gain.csv", "5\n");
  output_of("compile m.onnx --shape gain=scalar -o m.weft");
  for (const auto& [arguments, gain] : {std::pair{"m.onnx", 3},
                                        {"m.onnx --input gain=gain.csv", 5},
                                        {"m.onnx --constant gain=gain.csv", 5},
                                        {"m.weft --input gain=gain.csv", 5}}) {
    output_of(fmt::format("run {} --input x=x.npy --output-dir out", arguments));
    CHECK(load_npy(path() / "out/y.npy").get(0).as<int>() == gain);
  }
}

TEST_CASE_FIXTURE(Sandbox, "the flags that an error advises make every subcommand work") {
  const auto name_axes = [](::onnx::ModelProto& model) {
    auto& shape =
        *model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape();
    shape.mutable_dim(0)->set_dim_param("floor(it's/2)");
    shape.mutable_dim(1)->set_dim_param("-1");
  };
  write("m.onnx", TextModel{R"((float[a,b] x, float[?,3] w, int64[1] axes, int64[1] count)
      => (float[?,?] total, float[?] zeros, float[?,3] y) {
    total = ReduceSum(x, axes)
    zeros = ConstantOfShape(count)
    y = Relu(w)
  })",
                            17, name_axes}
                      .bytes());
  save_npy(path() / "one.npy", Tensor::from<int64_t>({1}));
  const std::string message = run("inspect m.onnx").err;
  const auto advice = [&](const char* pattern) {
    std::smatch match;
    REQUIRE_MESSAGE(std::regex_search(message, match, std::regex(pattern)), message);
    return " " + std::regex_replace(std::regex_replace(match.str(1), std::regex("=N"), "=2"),
                                    std::regex("FILE"), "one.npy");
  };
  const std::string flags = advice("Bind them with (.*), or in") + advice("fix them with (.*), or");
  for (const char* command : {"inspect", "compile -o m.weft", "check", "bench --seconds 0.01"})
    output_of(fmt::format("{} m.onnx{}", command, flags));
  save_npy(path() / "w.npy", Tensor(f32, {2, 3}));
  output_of("run m.onnx --input x=x.npy --input w=w.npy --input axes=one.npy --output-dir out" + flags);
}

TEST_CASE_FIXTURE(Sandbox, "a model is cut in every subcommand, where its error advises") {
  write("m.onnx", TextModel{R"((float[2,2] x, float[n] rest) => (float[2,2] y) {
    a = Relu(x)  b = Neg(a)  y = local.Mystery(b, rest) })"}
                      .bytes());
  check_parts(run("inspect m.onnx").err, {"local.Mystery", "--dim n=N", "--output b,"});
  for (const char* command : {"inspect", "compile -o m.weft", "check", "bench --seconds 0.01"})
    output_of(fmt::format("{} --output b m.onnx", command));
  check_parts(output_of("run m.onnx --output b --output a --input x=x.npy --output-dir out"),
              {"b: f32[2,2]", "a: f32[2,2]", "!y:"});
  CHECK(load_npy(path() / "out/b.npy").to_vector<float>() == std::vector<float>{-1, -4, -9, 0});
  check_parts(run("inspect m.weft --output b").err, {"are for ONNX models"});
}

}  // namespace
}  // namespace weft::testing
