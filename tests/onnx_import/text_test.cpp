// Text in columns and labels, as scikit-learn's converter spells it.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>

#include "support/comparison.h"
#include "text_model.h"

using namespace weft;
using namespace weft::testing;
using doctest::Contains;

namespace {

using Texts = std::vector<std::string>;

doctest::String import_error(const std::string& text) {
  return error_of([&] { TextModel{text, 19}.load().graph(); }).c_str();
}

/// The first output, which is one column of text.
Texts texts_of(const TextModel& model, const std::vector<Tensor>& inputs) {
  const Executable executable = compile(model.load().graph());
  const Texts categories = executable.entries()[0].outputs[0].columns.at(0).categories;
  Texts texts;
  for (const size_t position : Context(executable).run(inputs)[0].to_vector<size_t>())
    texts.push_back(categories.at(position));
  return texts;
}

}  // namespace

TEST_CASE("each column has the categories that it is looked up among") {
  const auto model =
      TextModel{R"((string[4,1] size, string[4,1] colour) => (float[4,1,2] hot, int64[4,1] rank)
      <int64[1] zero = {0}, int64[1] one = {1}> {
    both = Concat<axis = 1>(size, colour)
    fill = ai.onnx.ml.LabelEncoder<keys_int64s = [0], values_strings = ["red"]>(zero)
    given = ai.onnx.ml.ArrayFeatureExtractor(both, one)
    gap = ai.onnx.ml.LabelEncoder<keys_strings = [""], values_int64s = [1], default_int64 = 0>(given)
    is_gap = Cast<to = 9>(gap)
    filled = Where(is_gap, fill, given)
    first = Gather<axis = 1>(both, zero)
    again = Concat<axis = 1>(first, filled)
    second = Gather<axis = 1>(again, one)
    hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["red", "blue"]>(second)
    rank = ai.onnx.ml.CategoryMapper<cats_strings = ["small", "nan", "large"], cats_int64s = [1, 2, 3], default_int64 = -7>(first)
  })"}
          .load();
  const std::vector<Port> ports = model.graph().entries()[0].inputs;
  CHECK(ports[0].columns == std::vector<ColumnInfo>{{"size", {"large", "nan", "small"}}});
  CHECK(ports[1].columns == std::vector<ColumnInfo>{{"colour", {"", "blue", "red"}}});
  const Tensor sizes = floats({0, 2, unseen_category, NAN}, {4, 1});
  const std::vector<Tensor> found = run(model, {sizes, floats({1, 2, unseen_category, NAN}, {4, 1})});
  CHECK(mismatch(found[0], floats({0, 1, 1, 0, 0, 0, 1, 0}, {4, 1, 2})) == "");
  CHECK(mismatch(found[1], integers({3, 1, -7, 2}, {4, 1})) == "");
  for (const float wrong : {3.0F, -2.0F, 0.5F})
    CHECK_THROWS_WITH(run(model, {sizes, floats({0, 0, 0, wrong}, {4, 1})}),
                      Contains("'colour' is not a position"));
}

TEST_CASE("columns that are reshaped together share their categories") {
  const auto model = TextModel{R"((string[1,2] x) => (int64[2] y) <int64[1] flat = {-1}> {
    all = Reshape(x, flat)
    y = ai.onnx.ml.LabelEncoder<keys_strings = ["b", "a"], values_int64s = [5, 6]>(all)
  })"}
                         .load();
  CHECK(model.inputs()[0].columns == std::vector<ColumnInfo>{{"0", {"a", "b"}}, {"1", {"a", "b"}}});
  CHECK(mismatch(run(model, {floats({1, 0}, {1, 2})})[0], integers({5, 6})) == "");
}

TEST_CASE("an encoder that forbids unknown categories fails the run") {
  const auto model = TextModel{R"((string[1] x) => (float[1,2] y) {
    y = ai.onnx.ml.OneHotEncoder<cats_strings = ["a", "b"], zeros = 0>(x) })"}
                         .load();
  CHECK(mismatch(run(model, {floats({1})})[0], floats({0, 1}, {1, 2})) == "");
  CHECK_THROWS_WITH(run(model, {floats({unseen_category})}), Contains("a category is unknown"));
}

TEST_CASE("text may be compared with a constant") {
  const auto model =
      TextModel{R"((string[2] x) => (bool[2] y) <string[1] yes = {"yes"}> { y = Equal(x, yes) })", 19}.load();
  CHECK(run(model, {floats({0, unseen_category})})[0].to_vector<int64_t>() == Shape{1, 0});
}

TEST_CASE("labels are text, whichever nodes pick them") {
  const auto model = [](const char* nodes) {
    return TextModel{fmt::format(R"((float[2,2] x) => (string[2] y)
        <string[2] names = {{"up", "down"}}, int64[1] flat = {{-1}}> {{ best = ArgMax<axis = 1, keepdims = 0>(x)  {} }})",
                                 nodes)};
  };
  for (
      const char* nodes :
      {R"(y, s = ai.onnx.ml.LinearClassifier<classlabels_strings = ["up", "down"], coefficients = [1.0, 0.0, 0.0, 1.0]>(x))",
       R"(y, s = ai.onnx.ml.SVMClassifier<classlabels_strings = ["up", "down"], coefficients = [1.0, 0.0, 0.0, 1.0], rho = [0.0]>(x))",
       R"(picked = ai.onnx.ml.ArrayFeatureExtractor(names, best)
           same = Cast<to = 8>(picked)  y = Reshape(same, flat))",
       "y = Gather(names, best)",
       R"(y = ai.onnx.ml.LabelEncoder<keys_int64s = [0], values_strings = ["up"], default_string = "down">(best))",
       R"(y = ai.onnx.ml.LabelEncoder<classes_strings = ["up", "down"]>(best))",
       R"(y = ai.onnx.ml.CategoryMapper<cats_int64s = [1, 0], cats_strings = ["down", "up"]>(best))"}) {
    CAPTURE(nodes);
    CHECK(texts_of(model(nodes), {floats({0, 1, 1, 0}, {2, 2})}) == Texts{"down", "up"});
  }
}

TEST_CASE("a cast of a label reads its number, not its position") {
  const TextModel model{R"((int64[2] i) => (int64[2] y) <string[2] names = {"70", "-3"}> {
    label = Gather(names, i)  y = Cast<to = 7>(label) })"};
  CHECK(mismatch(run(model.load(), {integers({1, 0})})[0], integers({-3, 70})) == "");
}

TEST_CASE("the columns of a ZipMap are named by its labels") {
  const TextModel model{R"((float[1,2] x) => (float[1,2] y) {
    map = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(x)  y = Identity(map) })"};
  CHECK(model.load().graph().entries()[0].outputs[0].columns == std::vector<ColumnInfo>{{"no"}, {"yes"}});
}

TEST_CASE("what would need the text of an input itself is refused") {
  const std::pair<const char*, const char*> cases[] = {
      {"(string[1] x) => (string[1] y) { y = Identity(x) }", "keeps only what the model looks up"},
      {"(string[1] a, string[1] b) => (bool[1] y) { y = Equal(a, b) }", "only with a constant"},
      {"(string[1] x) => (float[1] y) { y = Cast<to = 1>(x) }", "export that column as numbers"},
      {"(string[1] x) => (float[1] y) { y = Neg(x) }", "only moves, compares and encodes text"},
      {"(string[1] a, float[1] b) => (float[2] y) { y = Concat<axis = 0>(a, b) }",
       "its input 1 must be text"},
      {"(string[1,1,1] x) => (int64[3] y) { y = Shape(x) }", "must be a vector, or a matrix"},
      {R"((string[1] x) => (int64[1] y) { y = local.Code(x) }
          <domain: "local", opset_import: ["ai.onnx.ml" : 3]>
          Code (a) => (b) { b = ai.onnx.ml.LabelEncoder<keys_strings = ["a"], values_int64s = [1]>(a) })",
       "only outside functions"}};
  for (const auto& [text, message] : cases) CHECK(import_error(text) == Contains(message));
}
