// Files as converters leave them: unsorted, of a newer opset, with defaults, in f16; and cuts of them.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>

#include "support/comparison.h"
#include "text_model.h"

using namespace weft;
using namespace weft::testing;
using doctest::Contains;

namespace {

doctest::String import_error(const TextModel& model, const weft::onnx::GraphOptions& options = {}) {
  return error_of([&] { model.load().graph(options); }).c_str();
}

void check_result(const TextModel& model, const std::vector<Tensor>& inputs, const Tensor& expected) {
  CAPTURE(model.text);
  CHECK(mismatch(run(model.load(), inputs)[0], expected, {4, 1}) == "");
}

}  // namespace

TEST_CASE("nodes may come in any order, also in branches and functions") {
  const TextModel model{R"((float[2] x, bool c) => (float[2] y) {
    y = If<then_branch = a () => (float[2] t) { t = Neg(u)  u = Add(late, late) },
           else_branch = b () => (float[2] e) { e = Identity(x) }>(c)
    late = local.Twice(r)
    r = Relu(x)
  }
  <domain: "local", opset_import: ["" : 17]> Twice (a) => (b) { b = Add(k, k)  k = Identity(a) })"};
  check_result(model, {floats({1, -2}), Tensor::scalar(true)}, floats({-4, 0}));
}

TEST_CASE("a cycle is an error that names its nodes") {
  CHECK(import_error({"(float x) => (float y) { y = Neg(a)  a = Add(x, b)  b = Neg(a) }"}) ==
        Contains("form a cycle, in which each reads the next: 'a', 'b', 'a'"));
  CHECK(import_error({R"((bool c) => (float y) {
    y = If<then_branch = a () => (float t) { t = Neg(y) }, else_branch = b () => (float e) { e = Neg(y) }>(c)
  })"}) == Contains("form a cycle"));
}

TEST_CASE("opsets 28 and 29 have their own meaning") {
  const auto binary = [](const char* type, const char* op) {
    return TextModel{fmt::format("({0}[n] a, {0}[n] b) => ({0}[n] y) {{ y = {1}(a, b) }}", type, op), 29};
  };
  check_result(binary("int64", R"(BitShift<direction = "RIGHT">)"),
               {integers({-8, -8, -8, 8}), integers({1, 64, -1, 70})}, integers({-4, -1, -1, 0}));
  check_result(binary("int64", R"(BitShift<direction = "LEFT">)"),
               {integers({-3, 1, 1}), integers({2, 64, -1})}, integers({-12, 0, 0}));
  check_result(binary("float", "Mod"), {floats({-5.5, 5.5, 3, -3}), floats({2, -2, INFINITY, INFINITY})},
               floats({0.5, -0.5, 3, INFINITY}));
  check_result(binary("float", "SwiGLU<alpha = 0.0>"), {floats({2, -4}), floats({3, 5})}, floats({3, -10}));
  check_result(binary("float", "GeGLU"), {floats({1, 0}), floats({2, 5})}, floats({1.6826895F, 0}));
  check_result({"(float[1] x) => (float[1] y) { a = Expm1(x)  y = Log1p(a) }", 29}, {floats({1e-8F})},
               floats({1e-8F}));
  check_result(
      {R"((float[1,2,2,2] x) => (float[1,8,1,1] y) { y = SpaceToDepth<blocksize = 2, mode = "CRD">(x) })",
       28},
      {floats({0, 1, 2, 3, 4, 5, 6, 7}, {1, 2, 2, 2})}, floats({0, 1, 2, 3, 4, 5, 6, 7}, {1, 8, 1, 1}));
  const char* const window = "() => (float[2] y) <int64 n = {2}> { y = HammingWindow(n) }";
  check_result({window, 28}, {}, floats({4.0F / 46, 1}));
  check_result({window, 29}, {}, floats({0.08F, 1}));
}

TEST_CASE("in an opset that weft does not know, only ops without defaults import") {
  check_result({"(float[2] x) => (float[2] y) { a = Relu(x)  y = Add(a, x) }", 40}, {floats({1, -2})},
               floats({2, -2}));
  const doctest::String message =
      import_error({"(float[2] x) => (float[2] y) { a = Relu(x)  b = Softmax(a)  y = Neg(b, x) }", 40});
  CHECK(message == Contains("node 'b' (Softmax, opset 40): weft knows this op up to opset 29"));
  CHECK(message == Contains("node 'y' (Neg, opset 40)"));
  CHECK(message != Contains("Relu"));
}

TEST_CASE("an input with a default may be given or left out") {
  const auto model =
      TextModel{"(float[2] x, float[1] gain) => (float[2] y) <float[1] gain = {3.0}> { y = Mul(x, gain) }"}
          .load();
  REQUIRE(model.inputs().size() == 1);
  REQUIRE(model.optional_inputs().size() == 1);
  const Tensor x = floats({1, 2}), gain = floats({5});
  CHECK(mismatch(Context(compile(model.graph())).run({x})[0], floats({3, 6})) == "");
  CHECK(mismatch(Context(compile(model.graph({.shapes = {{"gain", {1}}}}))).run({x, gain})[0],
                 floats({5, 10})) == "");
  CHECK(mismatch(Context(compile(model.graph({.constants = {{"gain", gain}}}))).run({x})[0],
                 floats({5, 10})) == "");
  CHECK(mismatch(jit([&](Value a, Value b) { return model({a, b})[0]; })(x, gain), floats({5, 10})) == "");
  CHECK(mismatch(jit([&](Value a) { return model({a})[0]; })(x), floats({3, 6})) == "");
}

TEST_CASE("a pool's window may be larger than its image by less than a stride") {
  const auto pool = [](const char* op, const char* more) {
    return TextModel{fmt::format(
        "(float[1,1,n] x) => (float[1,1,?] y) {{ y = {}<kernel_shape = [4], strides = [2]{}>(x) }}", op,
        more)};
  };
  const Tensor x = floats({-1, -2, -6}, {1, 1, 3}), few = floats({1, 2}, {1, 1, 2});
  for (const auto& [model, expected] : {std::pair{pool("AveragePool", ""), -3.0F},
                                        {pool("AveragePool", ", count_include_pad = 1"), -2.25F},
                                        {pool("MaxPool", ""), -1.0F},
                                        {pool("LpPool", ", p = 1"), 9.0F}}) {
    check_result(model, {x}, floats({expected}, {1, 1, 1}));
    Context bounded(compile(model.load().graph({.bounds = {{"n", {1, 9}}}})));
    CHECK(mismatch(bounded.run({x})[0], floats({expected}, {1, 1, 1}), {4, 1}) == "");
    CHECK_THROWS_WITH(bounded.run({few}), Contains("does not fit"));
    CHECK_THROWS_WITH(run(model.load(), {few}), Contains("at least a stride more than the 2"));
  }
}

TEST_CASE("a cut leaves out the nodes and the inputs that it does not need") {
  const auto model = TextModel{R"((float[2] x, float[n] extra, complex64[1] odd) => (float[2] y) {
    a = Relu(x)
    y = local.Mystery(a, extra, odd)
  })"}
                         .load();
  const Executable cut = compile(model.graph({.outputs = {"a"}}));
  CHECK(mismatch(Context(cut).run({floats({1, -2})})[0], floats({1, 0})) == "");
  CHECK(model.inputs_of({"a"}).size() == 1);
  CHECK(model.graph({.dims = {{"n", {1, 2}}}, .outputs = {"a"}}).entries().size() == 1);
  CHECK(model.graph({.shapes = {{"extra", {3}}}, .outputs = {"a"}}).entries()[0].inputs.size() == 2);
}

TEST_CASE("the batch stands for first axes that have no name") {
  const auto model =
      TextModel{"(float[?,1] a, float[?] b) => (float[?,1] y, float[?] z) { y = Neg(a)  z = Abs(b) }"}.load();
  Context context(compile(model.graph({.dims = {{"batch", {1, 2}}}})));
  const std::vector<Tensor> found = context.run({floats({1, 2, 3}, {3, 1}), floats({-4, 5, -6})});
  CHECK(mismatch(found[0], floats({-1, -2, -3}, {3, 1})) == "");
  CHECK(mismatch(found[1], floats({4, 5, 6})) == "");
}

TEST_CASE("f16 results may stay f32 between nodes, but a cast rounds") {
  const TextModel model{R"((float[1] big, float[1] small) => (float[1] y, float[1] back, float16[1] total) {
    a = Cast<to = 10>(big)
    b = Cast<to = 10>(small)
    total = Add(a, b)
    rest = Sub(total, a)
    y = Cast<to = 1>(rest)
    back = Cast<to = 1>(a)
  })"};
  const std::vector inputs{floats({2048.5}), floats({0.25})};
  CHECK(run(model.load(), inputs)[0].item<float>() == 0);
  const std::vector<Tensor> wide = run(model.load({.widen_f16 = true}), inputs);
  CHECK(wide[0].item<float>() == 0.25);
  CHECK(wide[1].item<float>() == 2048);
  CHECK(mismatch(wide[2], floats({2048}).to(f16)) == "");
}
