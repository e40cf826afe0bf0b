// What ONNX's node cases leave out: older opsets, control flow, functions and the ops of ai.onnx.ml.

#include <cmath>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support/comparison.h"
#include "text_model.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Example {
  std::string name;
  TextModel model;
  std::vector<Tensor> inputs, expected;
};

void check_all(const std::vector<Example>& examples) {
  for (const Example& each : examples) {
    CAPTURE(each.name);
    const std::vector<Tensor> found = run(each.model.load(), each.inputs);
    REQUIRE(found.size() == each.expected.size());
    for (size_t i = 0; i < found.size(); ++i) CHECK(mismatch(found[i], each.expected[i], {4, 1}) == "");
  }
}

const char* const doubling = R"((int64 n, float[2] x) => (float[2] y) <bool yes = {1}> {
  y = Loop<body = step (int64 i, bool go, float[2] a) => (bool again, float[2] b) {
    again = Identity(go)
    b = Add(a, a)
  }>(n, yes, x)
})";

}  // namespace

TEST_CASE("each opset has its own meaning") {
  const char* const softmax = "(float[1,2,2] x) => (float[1,2,2] y) { y = Softmax<axis = 1>(x) }";
  const Tensor zeros(f32, {1, 2, 2}), row = floats({1, 2, 3, 4});
  check_all({
      {"Softmax 11 flattens", {softmax, 11}, {zeros}, {Tensor::full(zeros.type(), 0.25)}},
      {"Softmax 13 does not", {softmax, 13}, {zeros}, {Tensor::full(zeros.type(), 0.5)}},
      {"Clip 7",
       {"(float[4] x) => (float[4] y) { y = Clip<min = 2.0, max = 3.0>(x) }", 7},
       {row},
       {floats({2, 2, 3, 3})}},
      {"Slice 9",
       {"(float[4] x) => (float[2] y) { y = Slice<starts = [1], ends = [-1]>(x) }", 9},
       {row},
       {floats({2, 3})}},
      {"Pad 10",
       {"(float[4] x) => (float[5] y) { y = Pad<pads = [1, 0], value = 9.0>(x) }", 10},
       {row},
       {floats({9, 1, 2, 3, 4})}},
      {"Split 11",
       {"(float[4] x) => (float[1] a, float[3] b) { a, b = Split<split = [1, 3]>(x) }", 11},
       {row},
       {floats({1}), floats({2, 3, 4})}},
      {"Unsqueeze and ReduceSum 11",
       {"(float[4] x) => (float[1,1] y) { u = Unsqueeze<axes = [0]>(x)  y = ReduceSum<axes = [1]>(u) }", 11},
       {row},
       {floats({10}, {1, 1})}},
      {"TopK 9",
       {"(float[4] x) => (float[2] y, int64[2] i) { y, i = TopK<k = 2>(x) }", 9},
       {row},
       {floats({4, 3}), integers({3, 2})}},
      {"Upsample 7",
       {R"((float[2] x) => (float[4] y) { y = Upsample<scales = [2.0], mode = "linear">(x) })", 7},
       {floats({1, 3})},
       {floats({1, 2, 3, 3})}},
      {"Resize 11 samples between the pixels",
       {R"((float[2] x) => (float[4] y) <float[1] scales = {2.0}, float[2] roi = {0.0, 1.0}> {
          y = Resize<mode = "linear">(x, roi, scales) })",
        11},
       {floats({1, 3})},
       {floats({1, 1.5, 2.5, 3})}},
  });
}

TEST_CASE("branches, loops, scans and functions") {
  const char* const branch = R"((bool c, float[2] x) => (float[2] y) {
    y = If<then_branch = yes () => (float[2] a) { a = Neg(x) }, else_branch = no () => (float[2] b) { b = Mul(x, x) }>(c)
  })";
  const Tensor pair = floats({2, 3});
  check_all({
      {"then", {branch}, {Tensor::scalar(true), pair}, {floats({-2, -3})}},
      {"else", {branch}, {Tensor::scalar(false), pair}, {floats({4, 9})}},
      {"a count that is an input", {doubling}, {Tensor::scalar(int64_t{3}), pair}, {floats({16, 24})}},
      {"no trips", {doubling}, {Tensor::scalar(int64_t{0}), pair}, {pair}},
      {"a condition on data",
       {R"((float x) => (float y) <int64 most = {100}, bool yes = {1}, float limit = {20.0}> {
          y = Loop<body = step (int64 i, bool go, float a) => (bool again, float b) {
            b = Add(a, a)
            again = Less(b, limit)
          }>(most, yes, x) })"},
       {Tensor::scalar(3.0F)},
       {Tensor::scalar(24.0F)}},
      {"a state that grows",
       {R"((float[2] x) => (float[?] y) <int64 two = {2}, bool yes = {1}> {
          y = Loop<body = step (int64 i, bool go, float[?] a) => (bool again, float[?] b) {
            again = Identity(go)
            b = Concat<axis = 0>(a, x)
          }>(two, yes, x) })"},
       {pair},
       {floats({2, 3, 2, 3, 2, 3})}},
      {"a scan from the back of the second axis",
       {R"((float[1] start, float[1,3] x) => (float[1] total, float[3,1] sums) {
          total, sums = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            body = step (float[1] a, float[1] item) => (float[1] b, float[1] c) { b = Add(a, item)  c = Identity(b) }
          >(start, x) })"},
       {floats({10}), floats({1, 2, 3}, {1, 3})},
       {floats({16}), floats({13, 15, 16}, {3, 1})}},
      {"a function passes its attribute to another",
       {R"((float[2] x) => (float[2] y) { y = local.Outer<slope = 0.5>(x) }
          <domain: "local", opset_import: ["" : 17, "local" : 1]>
          Outer <slope> (a) => (b) { n = Neg(a)  b = local.Inner<factor: float = @slope>(n) }
          <domain: "local", opset_import: ["" : 17]>
          Inner <factor> (a) => (b) { b = LeakyRelu<alpha: float = @factor>(a) })"},
       {pair},
       {floats({-1, -1.5})}},
  });
}

TEST_CASE("a loop stays a loop, and differentiates if its count is known") {
  const auto model = TextModel{doubling}.load();
  const Graph long_loop = model.graph({.constants = {{"n", Tensor::scalar(int64_t{100'000})}}});
  CHECK(compile(long_loop).statistics().kernels < 10);
  const auto slope =
      jit([&](Value x) { return grad(sum(model({Tensor::scalar(int64_t{4}), x})[0]), {x})[0]; });
  CHECK(mismatch(slope(floats({1, 2})), floats({16, 16})) == "");
}

TEST_CASE("a loop that is too long to unroll needs a bound only if its state grows") {
  const auto message = [](const std::string& outputs, const std::string& stacked, const std::string& body) {
    const TextModel model{
        fmt::format(R"((float[1] x) => (float[?] y) <int64 n = {{1025}}, bool yes = {{1}}> {{
      {} = Loop<body = step (int64 i, bool go, float[?] a) => (bool again, float[?] b{}) {{ {} }}>(n, yes, x) }})",
                    outputs, stacked, body)};
    return doctest::String(error_of([&] { model.load().graph(); }).c_str());
  };
  CHECK(message("y", "", "again = Identity(go)  b = Concat<axis = 0>(a, x)") ==
        doctest::Contains("--max-size"));
  CHECK(message("last, y", ", float[1] c", "again = Less(i, n)  b = Neg(a)  c = Neg(a)") == "");
}

TEST_CASE("Resize with align_corners spreads the whole output between the corners") {
  const auto model = [](const char* scale) {
    return TextModel{fmt::format(R"((float[7] x) => (float[?] y) <float[1] s = {{{}}}> {{
      y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s) }})",
                                 scale)};
  };
  const Tensor ramp = floats({0, 3, 6, 9, 12, 15, 18});
  check_all({{"up", model("1.5"), {ramp}, {floats({0, 2, 4, 6, 8, 10, 12, 14, 16, 18})}},
             {"down", model("0.5"), {ramp}, {floats({0, 9, 18})}}});
}

TEST_CASE("nearest resizing by a scale that an f32 cannot hold takes the elements of the fraction") {
  for (const auto& [over, under] : {std::pair{1, 3}, {1, 6}, {2, 3}, {4, 3}}) {
    const float scale = static_cast<float>(over) / static_cast<float>(under);
    for (const bool is_centred : {false, true}) {
      const auto model = TextModel{fmt::format(
                                       R"((float[n] x) => (float[?] y) <float[1] s = {{{:.12f}}}> {{
            y = Resize<nearest_mode = "{}", coordinate_transformation_mode = "{}">(x, , s) }})",
                                       scale, is_centred ? "round_prefer_ceil" : "floor",
                                       is_centred ? "half_pixel" : "asymmetric")}
                             .load();
      for (int64_t extent = 7; extent <= 224; extent += 7) {
        INFO(extent, " by ", over, "/", under, is_centred ? ", centred" : "");
        const Tensor expected(f32, {extent * over / under});
        for (int64_t i = 0; i < expected.size(); ++i)
          expected.set(i, (2 * i + (is_centred ? 1 : 0)) * under / (2 * int64_t{over}));
        Graph graph;
        const Value x = cast(arange(extent), f32);
        graph.output("imported", model({x})[0]);
        graph.output("built", flatten(interpolate(reshape(x, {1, 1, extent}),
                                                  {.scale_factor = {static_cast<double>(over) / under},
                                                   .mode = is_centred ? Interpolation::nearest_exact
                                                                      : Interpolation::nearest})));
        for (const Tensor& found : interpret(graph, std::vector<Tensor>()))
          CHECK(mismatch(found, expected) == "");
      }
    }
  }
}

TEST_CASE("the indices of MaxUnpool are into its output shape") {
  check_all({{"an odd image, pooled and put back",
              {R"((float[1,1,3,3] x) => (float[1,1,3,3] y) {
                 best, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
                 shape = Shape(x)
                 y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(best, places, shape) })"},
              {floats({1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 1, 3, 3})},
              {floats({0, 0, 0, 0, 5, 0, 0, 0, 0}, {1, 1, 3, 3})}}});
}

TEST_CASE("a NaN reaches the results that read it, and no others") {
  const auto sampler = [](const char* mode) {
    return TextModel{fmt::format(R"((float[1,1,2,2] x, float[1,1,2,2] grid) => (float[1,1,1,2] y) {{
      y = GridSample<mode = "{}">(x, grid) }})",
                                 mode)};
  };
  const Tensor image = floats({NAN, NAN, INFINITY, NAN}, {1, 1, 2, 2}),
               grid = floats({-9, 9, 0, 0}, {1, 1, 2, 2}), sampled = floats({0, NAN}, {1, 1, 1, 2});
  check_all({
      {"Sign",
       {"(float[4] x) => (float[4] y) { y = Sign(x) }"},
       {floats({NAN, -3, 0, 2})},
       {floats({NAN, -1, 0, 1})}},
      {"bilinear GridSample", sampler("bilinear"), {image, grid}, {sampled}},
      {"bicubic GridSample", sampler("bicubic"), {image, grid}, {sampled}},
      {"nearest GridSample", sampler("nearest"), {image, grid}, {sampled}},
      {"RoiAlign outside the image",
       {"(float[1,1,2,2] x, float[1,4] r, int64[1] b) => (float[1,1,1,1] y) { y = RoiAlign<sampling_ratio = "
        "1>(x, r, b) }"},
       {image, floats({8, 8, 9, 9}, {1, 4}), integers({0})},
       {floats({0}, {1, 1, 1, 1})}},
      {"Resize with antialiasing",
       {R"((float[6] x) => (float[4] y) <int64[1] n = {4}> { y = Resize<mode = "linear", antialias = 1>(x, , , n) })",
        18},
       {floats({1, 1, 1, 1, 1, NAN})},
       {floats({1, 1, 1, NAN})}},
  });
}

TEST_CASE("gradients at singular points are the builder's") {
  struct Row {
    std::string name, text;
    Tensor x, slope;
  };
  const Tensor pairs = floats({0, 0, 3, 4}, {2, 2}), directions = floats({0, 0, 0.6, 0.8}, {2, 2});
  const Row rows[] = {
      {"ReduceL2", "(float[2,2] x) => (float[2,1] y) { y = ReduceL2<axes = [1]>(x) }", pairs, directions},
      {"a norm by Pow",
       R"((float[2,2] x) => (float[2,1] y) <float two = {2.0}, float half = {0.5}, int64[1] last = {1}> {
          squares = Pow(x, two)  total = ReduceSum(squares, last)  y = Pow(total, half) })",
       pairs, directions},
      {"GlobalLpPool", "(float[1,2,2] x) => (float[1,2,1] y) { y = GlobalLpPool(x) }",
       pairs.reshape({1, 2, 2}), directions.reshape({1, 2, 2})},
      {"a standard deviation",
       R"((float[2,2] x) => (float[2,1] y) { m = ReduceMean<axes = [1]>(x)  d = Sub(x, m)  s = Mul(d, d)
          v = ReduceMean<axes = [1]>(s)  y = Sqrt(v) })",
       floats({7, 7, 1, 3}, {2, 2}), floats({0, 0, -0.5, 0.5}, {2, 2})},
      {"atan2",
       R"((float[2,3] x) => (float[1,3] y) <float zero = {0.0}> { a, b = Split(x)  q = Div(a, b)  t = Atan(q)
          n = IsNaN(t)  y = Where(n, zero, t) })",
       floats({0, 2, 1, 0, 0, 1}, {2, 3}), floats({0, 0, 0.5, 0, -0.5, -0.5}, {2, 3})},
      {"MaxPool in a tie, also with its padding",
       "(float[1,1,4] x) => (float[1,1,2] y) { y = MaxPool<kernel_shape = [3], strides = [3], pads = [1, "
       "1]>(x) }",
       floats({-INFINITY, -INFINITY, 5, 5}, {1, 1, 4}), floats({1, 0, 1, 0}, {1, 1, 4})},
      {"GlobalMaxPool in a tie", "(float[1,1,3] x) => (float[1,1,1] y) { y = GlobalMaxPool(x) }",
       floats({1, 5, 5}, {1, 1, 3}), floats({0, 1, 0}, {1, 1, 3})},
      {"ReLU6",
       "(float[4] x) => (float[4] y) <float low = {0.0}, float high = {6.0}> { y = Clip(x, low, high) }",
       floats({0, 3, 6, 7}), floats({0, 1, 0, 0})},
      {"PRelu", "(float[2] x) => (float[2] y) <float[1] a = {0.25}> { y = PRelu(x, a) }", floats({0, 1}),
       floats({0.25, 1})},
      {"a quantise and dequantise pair",
       R"((float[4] x) => (float[4] y) <float s = {0.5}, uint8 z = {10}> {
          q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) })",
       floats({-6, -4.9, 0.3, 200}), floats({0, 1, 1, 0})},
      {"such a pair with fewer codes",
       R"((float[2] x) => (float[2] y) <float s = {0.5}, uint8 z = {0}, uint8 most = {127}> {
          q = QuantizeLinear(x, s, z)  c = Clip(q, z, most)  y = DequantizeLinear(c, s, z) })",
       floats({63.4, 70}), floats({1, 0})},
      {"a dynamic pair",
       "(float[3] x) => (float[3] y) { q, s, z = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, s, z) }",
       floats({0, 100, 255}), floats({1, 1, 1})},
  };
  for (const Row& row : rows) {
    CAPTURE(row.name);
    const auto model = TextModel{row.text}.load();
    const auto slope = jit([&](Value x) { return grad(sum(model({x})[0]), x); });
    CHECK(mismatch(slope(row.x), row.slope, {4, 1}) == "");
  }
}

TEST_CASE("the inverse Fourier transform") {
  check_all({{"of the spectrum of 1, 2, 3, 4",
              {"(float[1,4,2] x) => (float[1,4,2] y) { y = DFT<axis = 1, inverse = 1>(x) }"},
              {floats({10, 0, -2, 2, -2, 0, -2, -2}, {1, 4, 2})},
              {floats({1, 0, 2, 0, 3, 0, 4, 0}, {1, 4, 2})}}});
}

TEST_CASE("trees, linear models and scalers") {
  // x0 <= 1, or NaN, leads to the leaf 1; else x1 < 5 leads to the leaf 3; else to the leaf 4.
  const std::string tree = R"(nodes_treeids = [0, 0, 0, 0, 0], nodes_nodeids = [0, 1, 2, 3, 4],
      nodes_modes = ["BRANCH_LEQ", "LEAF", "BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [0, 0, 1, 0, 0],
      nodes_values = [1.0, 0.0, 5.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 3, 0, 0],
      nodes_falsenodeids = [2, 0, 4, 0, 0], nodes_missing_value_tracks_true = [1, 0, 0, 0, 0])";
  const Tensor rows = floats({1, 9, NAN, 9, 2, 4, 2, 5}, {4, 2});
  check_all({
      {"a regression tree",
       {"(float[4,2] x) => (float[4,1] y) { y = ai.onnx.ml.TreeEnsembleRegressor<" + tree +
        R"(, n_targets = 1, base_values = [0.5], target_treeids = [0, 0, 0], target_nodeids = [1, 3, 4],
           target_ids = [0, 0, 0], target_weights = [10.0, 20.0, 30.0]>(x) })"},
       {rows},
       {floats({10.5, 10.5, 20.5, 30.5}, {4, 1})}},
      {"a classification tree",
       {"(float[4,2] x) => (int64[4] label, float[4,3] p) { label, p = ai.onnx.ml.TreeEnsembleClassifier<" +
        tree +
        R"(, classlabels_int64s = [7, 8, 9], class_treeids = [0, 0, 0], class_nodeids = [1, 3, 4],
           class_ids = [2, 0, 1], class_weights = [1.0, 1.0, 1.0]>(x) })"},
       {rows},
       {integers({9, 9, 7, 8}), floats({0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0}, {4, 3})}},
      {"an imputer, a scaler and a linear classifier",
       {R"((float[2,2] x) => (int64[2] label, float[2,2] scores) {
          filled = ai.onnx.ml.Imputer<imputed_value_floats = [3.0, 3.0], replaced_value_float = -1.0>(x)
          scaled = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [2.0, 0.5]>(filled)
          label, scores = ai.onnx.ml.LinearClassifier<classlabels_ints = [4, 5], coefficients = [1.0, 0.0, 0.0, 1.0],
                                                      intercepts = [0.0, 1.0]>(scaled) })"},
       {floats({-1, 4, 1, -1}, {2, 2})},
       {integers({4, 5}), floats({4, 2, 0, 1.5}, {2, 2})}},
  });
}
