// A model as a function: its sizes, its weights, its errors and ops of the caller's.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support/comparison.h"
#include "text_model.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;
using doctest::Contains;

namespace {

const char* const affine = R"((float[batch,2] x) => (float[batch,1] y)
    <float[2,1] w = {1.0, 2.0}, float[1] b = {0.5}, float two = {2.0}> {
  product = MatMul(x, w)
  shifted = Add(product, b)
  y = Mul(shifted, two)
})";

doctest::String import_error(const TextModel& model, const weft::onnx::GraphOptions& options = {}) {
  return error_of([&] { model.load().graph(options); }).c_str();
}

}  // namespace

TEST_CASE("the sizes of a batch are entries that serve any number of rows") {
  Context context(compile(TextModel{affine}.load().graph({.dims = {{"batch", {1, 2}}}})));
  CHECK(context.executable().entries().size() == 2);
  CHECK(mismatch(context.run({floats({1, 0, 0, 1, 1, 1}, {3, 2})})[0], floats({3, 5, 7}, {3, 1})) == "");
}

TEST_CASE("a padded axis takes shorter inputs") {
  const auto model = TextModel{"(float[n] x) => (float y) { y = ReduceProd<keepdims = 0>(x) }"}.load();
  Context context(compile(model.graph({.dims = {{"n", {4}}}, .padded = {"n"}, .pad_values = {{"x", 1}}})));
  CHECK(context.run({floats({2, 3})})[0].item<float>() == 6);
}

TEST_CASE("open and misspelt sizes say what to write") {
  CHECK(import_error({affine}) == Contains("x: f32[batch,2]\nBind them with --dim batch=N"));
  CHECK(import_error({affine}, {.dims = {{"bacth", {1}}}}) == Contains("did you mean 'batch'"));
  CHECK(import_error({affine}, {.shapes = {{"x", {1, 3}}}}) == Contains("f32[batch,2], found f32[1,3]"));
}

TEST_CASE("shape arithmetic folds") {
  const auto model =
      TextModel{R"((float[a,b,c] x) => (float[a,?] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
    sizes = Shape(x)
    rows = Gather(sizes, first)
    shape = Concat<axis = 0>(rows, rest)
    y = Reshape(x, shape)
  })"}
          .load();
  const Graph graph = model.graph({.shapes = {{"x", {2, 3, 4}}}});
  CHECK(inspect(graph, Stage::graph).find("i64") == std::string::npos);
  CHECK(compile(graph).entries()[0].outputs[0].type.shape == Shape{2, 12});
}

TEST_CASE("an input that decides a shape is named, and can be fixed") {
  const TextModel model{R"((float[4] x, int64[2] half) => (float[?,?] y) {
    shape = Add(half, half)
    y = Reshape(x, shape)
  })"};
  CHECK(import_error(model) ==
        Contains("If the data of 'half' are always the same, fix them with --constant"));
  const Executable fixed = compile(model.load().graph({.constants = {{"half", integers({1, 1})}}}));
  CHECK(mismatch(Context(fixed).run({floats({1, 2, 3, 4})})[0], floats({1, 2, 3, 4}, {2, 2})) == "");
}

TEST_CASE("all that cannot be imported is one error, with node, op and opset") {
  const doctest::String message = import_error({R"((float[2] x, float[3] z) => (float[2] y) {
    a = local.Mystery(x)
    b = StringSplit(a)
    c = Relu<slope = 1.0>(x)
    d = Add(x, z)
    y = Sum(b, c, d)
  })"});
  CHECK(message == Contains("node 'a' (local.Mystery, opset 1): weft lacks this op"));
  CHECK(message == Contains("node 'b' (StringSplit, opset 17): weft looks text up, but does not edit it"));
  CHECK(message == Contains("node 'c' (Relu, opset 17): weft does not know its attribute 'slope'"));
  CHECK(message == Contains("node 'd' (Add, opset 17)"));
  CHECK(message != Contains("Sum"));
}

TEST_CASE("a caller's lowering adds an op, or replaces one") {
  const TextModel model{"(float[2] x) => (float[2] y) { a = local.Scale<by = 3.0>(x)  y = Relu(a) }"};
  weft::onnx::ImportOptions options;
  options.lowerings["local.Scale"] = [](const weft::onnx::Node& node) { return node[0] * node.number("by"); };
  CHECK(mismatch(run(model.load(options), {floats({1, -2})})[0], floats({3, 0})) == "");
  options.lowerings["Relu"] = [](const weft::onnx::Node& node) { return abs(node[0]); };
  CHECK(mismatch(run(model.load(options), {floats({1, -2})})[0], floats({3, 6})) == "");
}

TEST_CASE("a function that calls itself is an error") {
  CHECK(import_error({R"((float x) => (float y) { y = local.Again(x) }
    <domain: "local", opset_import: ["local" : 1]> Again (a) => (b) { b = local.Again(a) })"}) ==
        Contains("nested more than 64 deep"));
}

TEST_CASE("any value can be the output") {
  const auto model = TextModel{affine}.load();
  const Tensor product = evaluate([&] { return model({floats({1, 1}, {1, 2})}, {"product"})[0]; });
  CHECK(product.item<float>() == 3);
  CHECK(import_error({affine}, {.dims = {{"batch", {1}}}, .outputs = {"prodcut"}}) ==
        Contains("did you mean 'product'"));
}

TEST_CASE("weights are variables that can be trained, and a formula's numbers are not") {
  const auto model = TextModel{affine}.load();
  REQUIRE(model.parameters().size() == 2);
  const optim::SGD sgd(model.parameters(), {.lr = 0.25});
  jit([&](Value x) {
    const Value loss = sum(model({x})[0]);
    sgd.minimize(loss);
    return loss;
  })(floats({1, 2, 3, 4}, {2, 2}));
  CHECK(mismatch(model.variable("w").value(), floats({1 - 2, 2 - 3}, {2, 1})) == "");
  CHECK(mismatch(model.variable("b").value(), floats({0.5 - 1})) == "");
  CHECK(run(model, {floats({1, 1}, {1, 2})})[0].item<float>() == -5);
}

TEST_CASE("masks and tables that a formula made are frozen") {
  constexpr int side = 8;
  const auto trains = [](const char* name, const char* op, const std::function<double(int, int)>& element) {
    std::vector<double> numbers(size_t{side} * side);
    for (int i = 0; i < side * side; ++i) numbers[i] = element(i / side, i % side);
    return TextModel{fmt::format("(float[8,8] x) => (float[8,8] y) <float[8,8] {0} = {{{1:.8f}}}> {{ "
                                 "p = MatMul(x, x)  y = {2}(p, {0}) }}",
                                 name, fmt::join(numbers, ", "), op)}
        .load()
        .variable(name)
        .trainable();
  };
  const auto angle = [](int position, int frequency) { return position * std::pow(0.1, frequency); };
  const auto learned = [](int i, int j) { return std::sin(7.3 * i * j + i + 2 * j); };
  const auto diagonal = [](int i, int j) { return i == j ? 1 : 0; };

  CHECK_FALSE(trains("t", "Add", [](int i, int j) { return j > i ? -1e4 : 0; }));
  CHECK_FALSE(trains("t", "Add", [](int, int j) { return j < 2 ? -1e4 : 0; }));
  CHECK_FALSE(trains("t", "Add", [](int i, int j) { return i / 4 != j / 4 ? -100 : 0; }));
  CHECK_FALSE(trains("t", "Add", [](int i, int j) { return j > i ? -1e4 : (j - i) / 8.0; }));
  CHECK_FALSE(trains("bias", "Mul", [](int i, int j) { return j > i ? 0 : 1; }));
  CHECK_FALSE(trains("t", "Add", [&](int i, int j) {
    return j % 2 == 0 ? std::sin(angle(i, j / 2)) : std::cos(angle(i, j / 2));
  }));
  CHECK_FALSE(trains("weight", "Add", [&](int i, int j) {
    return i == 1 ? 0 : j < 4 ? std::cos(angle(i + 2, j)) : std::sin(angle(i + 2, j - 4));
  }));
  CHECK_FALSE(trains("t", "Mul", [&](int i, int j) { return std::cos(angle(i, j % 4)); }));

  CHECK(trains("t", "Add", learned));
  CHECK(trains("t", "Mul", learned));
  CHECK(trains("t", "Add", [](int, int) { return 0; }));
  CHECK(trains("t", "Mul", [](int, int) { return 1; }));
  CHECK(trains("t", "MatMul", diagonal));
  CHECK(trains("weight", "Mul", diagonal));
}

TEST_CASE("every float initializer is a variable, which can be set and thawed") {
  const auto model = TextModel{R"((float[2] x) => (float[4] y)
      <float gain = {3.0}, float p = {2.0}, float[1] root = {1.0}, int64[1] first = {0}> {
    raised = Pow(x, p)
    scaled = Mul(raised, gain)
    unit = Sqrt(root)
    scales = Add(unit, root)
    y = Resize(scaled, , scales)
  })"}
                         .load();
  REQUIRE(model.variables().size() == 3);
  CHECK(model.parameters().empty());
  const Variable gain = model.variable("gain"), p = model.variable("p");
  const Tensor x = floats({1, 2});

  gain.set(Tensor::scalar(5.0F));
  Context compiled(compile(model.graph()));
  CHECK(mismatch(compiled.run({x})[0], floats({5, 5, 20, 20})) == "");

  const auto forward = jit([&](Value v) { return model({v})[0]; });
  CHECK(mismatch(forward(x), floats({5, 5, 20, 20})) == "");
  p.set(Tensor::scalar(3.0F));
  CHECK(mismatch(forward(x), floats({5, 5, 40, 40})) == "");

  gain.set_trainable(true);
  p.set_trainable(true);
  const optim::SGD sgd(model.parameters(), {.lr = 1.0 / 64});
  jit([&](Value v) {
    const Value loss = sum(model({v})[0]);
    sgd.minimize(loss);
    return loss;
  })(x);
  CHECK(gain.value().item<float>() == 5 - 18.0F / 64);
  CHECK(p.value().item<float>() == doctest::Approx(3 - 80 * std::log(2) / 64));
}

TEST_CASE("a weight that is quantised on its way to a product trains, and its scale does not") {
  const auto model =
      TextModel{R"((float[1,2] x) => (float[1,1] y) <float[2,1] w = {1.1, 2.2}, float s = {0.5}> {
    q = QuantizeLinear(w, s)
    rounded = DequantizeLinear(q, s)
    y = MatMul(x, rounded)
  })"}
          .load();
  REQUIRE(model.parameters().size() == 1);
  const auto slope = jit([&](Value x) { return grad(model({x})[0], model.variable("w")); });
  CHECK(mismatch(slope(floats({3, 4}, {1, 2})), floats({3, 4}, {2, 1})) == "");
}

TEST_CASE("running statistics are variables, but no parameters") {
  const auto model = TextModel{R"((float[1,2] x) => (float[1,2] y)
      <float[2] g = {1.0, 1.0}, float[2] b = {0.0, 0.0}, float[2] m = {1.0, 2.0}, float[2] v = {1.0, 4.0}> {
    y = BatchNormalization(x, g, b, m, v)
  })"}
                         .load();
  CHECK(model.variables().size() == 4);
  CHECK(model.parameters().size() == 2);
  CHECK_FALSE(model.variable("m").trainable());
}

TEST_CASE("a failed check names its node") {
  const auto model =
      TextModel{"(float[2] x, int64[1] i) => (float[1] picked) { picked = Gather(x, i) }"}.load();
  CHECK_THROWS_WITH(run(model, {floats({1, 2}), integers({2})}), Contains("picked"));
}
