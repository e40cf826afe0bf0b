// ONNX models whose sizes vary, imported once and exported.

#include <onnx/onnx_pb.h>

#include "frontend/expect.h"
#include "onnx_import/text_model.h"

using namespace weft;
using namespace weft::testing;

namespace {

Context import(const std::string& text, const weft::onnx::GraphOptions& options) {
  return Context(compile(TextModel{text}.load().graph(options)));
}

/// Checks one import with bounds against an import at the exact size of each input.
void check_sizes(const std::string& text, const weft::onnx::GraphOptions& options,
                 const std::vector<std::vector<Shape>>& calls) {
  const weft::onnx::Model model = TextModel{text}.load();
  Context context(compile(model.graph(options)));
  for (const std::vector<Shape>& shapes : calls) {
    std::vector<Tensor> inputs;
    inputs.reserve(shapes.size());
    for (const Shape& shape : shapes) inputs.push_back(noise(shape, inputs.size()));
    const std::vector<Tensor> found = context.run(inputs), expected = run(model, inputs);
    for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-5);
  }
}

}  // namespace

TEST_CASE("Shape gives the true size to the ops that take one") {
  check_sizes(
      R"((float[2, n, 6] x) => (float[2, 3, n, 2] heads, float[n] ramp, float[m] ends, float[2, 6, k] wide) {
      size = Shape<start = 1, end = 2>(x)
      two = Constant<value = int64[1] {2}>()
      rest = Constant<value = int64[2] {3, 2}>()
      parted = Concat<axis = 0>(two, size, rest)
      split = Reshape(x, parted)
      heads = Transpose<perm = [0, 2, 1, 3]>(split)
      count = Squeeze(size)
      zero = Constant<value = int64 {0}>()
      one = Constant<value = int64 {1}>()
      steps = Range(zero, count, one)
      places = Cast<to = 1>(steps)
      ones = ConstantOfShape<value = float[1] {1}>(size)
      total = ReduceSum(ones)
      ramp = Div(places, total)
      half = Div(size, two)
      ends = Slice(ramp, half, size)
      channels = Transpose<perm = [0, 2, 1]>(x)
      scales = Constant<value = float[3] {1, 1, 1.5}>()
      wide = Resize<mode = "linear">(channels, , scales)
    })",
      {.bounds = {{"n", {1, 9}}}}, {{{2, 9, 6}}, {{2, 1, 6}}, {{2, 4, 6}}, {{2, 7, 6}}});
}

TEST_CASE("a decoder's past may be empty, and what follows from it is derived") {
  const std::string text =
      R"((float[1, s, 4] x, float[1, p, 4] past) => (float[1, s, 4] y, float[1, all, 4] present) {
      present = Concat<axis = 1>(past, x)
      keys = Transpose<perm = [0, 2, 1]>(present)
      scores = MatMul(x, keys)
      weights = Softmax(scores)
      y = MatMul(weights, present)
    })";
  check_sizes(text, {.bounds = {{"s", {1, 5}}, {"p", {0, 20}}}},
              {{{1, 3, 4}, {1, 0, 4}}, {{1, 1, 4}, {1, 3, 4}}, {{1, 5, 4}, {1, 20, 4}}});
  check_sizes(text, {.dims = {{"s", {2, 5}}, {"p", {20}}}, .padded = {"s", "p"}},
              {{{1, 1, 4}, {1, 3, 4}}, {{1, 4, 4}, {1, 7, 4}}});
}

TEST_CASE("a size may be an expression of others") {
  const auto name_sum = [](::onnx::ModelProto& model) {
    model.mutable_graph()
        ->mutable_input(2)
        ->mutable_type()
        ->mutable_tensor_type()
        ->mutable_shape()
        ->mutable_dim(0)
        ->set_dim_param("a + b");
  };
  const TextModel model{R"((float[a] x, float[b] y, float[sum] mask) => (float[c] z) {
      both = Concat<axis = 0>(x, y)
      z = Mul(both, mask)
    })",
                        17, name_sum};
  Context context(compile(model.load().graph({.bounds = {{"a", {0, 4}}, {"b", {1, 4}}}})));
  check_values(context.run({floats({1, 2}), floats({3}), floats({1, 0, 2})})[0], floats({1, 0, 6}));
  check_error("is not 'a + b' long", [&] { context.run({floats({1, 2}), floats({3}), floats({1, 0})}); });
}

TEST_CASE("the sides of an If may differ in size") {
  Context context = import(R"((bool twice, float[3] x) => (float[n] y) {
      z = If(twice) <then_branch = a () => (float[6] both) { both = Concat<axis = 0>(x, x) },
                     else_branch = b () => (float[3] same) { same = Neg(x) }>
      y = Softmax(z)
    })",
                           {});
  check_values(context.run({Tensor::scalar(true), floats({0, 0, 0})})[0], Tensor::full({f32, {6}}, 1.0 / 6));
  check_values(context.run({Tensor::scalar(false), floats({0, 0, 0})})[0], Tensor::full({f32, {3}}, 1.0 / 3));
}

TEST_CASE("a loop's state may grow up to the largest size") {
  const std::string text = R"((int64 steps, float[2] x) => (float[n] all, float[m, 1] sums) {
      go = Constant<value = bool {1}>()
      all, sums = Loop(steps, go, x) <body = b (int64 i, bool on, float[k] known) => (bool still, float[j] more, float[1] next) {
        still = Identity(on)
        next = ReduceSum(known)
        more = Concat<axis = 0>(known, next)
      }>
    })";
  Context context = import(text, {.max_size = 8});
  const auto grow = [&](int64_t steps) { return context.run({Tensor::scalar(steps), floats({1, 2})}); };
  check_values(grow(3)[0], floats({1, 2, 3, 6, 12}));
  check_values(grow(3)[1], floats({3, 6, 12}, {3, 1}));
  check_values(grow(0)[0], floats({1, 2}));
  check_error("bound of 8", [&] { grow(7); });
  check_error("max", [&] { import(text, {}); });
}

TEST_CASE("a loop collects a sequence from the slices of a bounded axis") {
  Context context =
      import(R"((float[n, 2] x, int64[n] counts) => (float[m, 2] y) <bool go = {1}, int64[1] two = {2}> {
      rows = SplitToSequence(x)
      times = SplitToSequence(counts)
      steps = Size(counts)
      none = SequenceEmpty()
      all = Loop(steps, go, none) <body = b (int64 i, bool on, float[?, 2] known) => (bool still, float[?, 2] more) {
        still = Identity(on)
        row = SequenceAt(rows, i)
        count = SequenceAt(times, i)
        shape = Concat<axis = 0>(count, two)
        repeated = Expand(row, shape)
        more = SequenceInsert(known, repeated)
      }>
      y = ConcatFromSequence<axis = 0>(all)
    })",
             {.bounds = {{"n", {1, 4}}}, .max_size = 6});
  const Tensor x = floats({1, 2, 3, 4, 5, 6}, {3, 2});
  check_values(context.run({x, integers({2, 0, 1})})[0], floats({1, 2, 1, 2, 5, 6}, {3, 2}));
  CHECK(context.run({x, integers({2, 3, 1})})[0].shape() == Shape{6, 2});
  check_error("bound of 6", [&] { context.run({x, integers({2, 3, 2})}); });
}

TEST_CASE("a slice of one position that the run chooses broadcasts") {
  Context context = import(R"((float[n] x, int64[1] i) => (float[n] y) <int64[1] one = {1}> {
      next = Add(i, one)
      picked = Slice(x, i, next)
      y = Div(x, picked)
    })",
                           {.bounds = {{"n", {1, 5}}}});
  check_values(context.run({floats({1, 2, 4}), integers({1})})[0], floats({0.5, 1, 2}));
  check_error("outside its axis", [&] { context.run({floats({1, 2, 4}), integers({3})}); });
}

TEST_CASE("NonZero, Compress, Unique and a TopK whose k is an input") {
  Context context = import(
      R"((float[n] x, int64[1] k) => (int64[1, a] places, float[b] kept, float[c] kinds, float[d] best) {
      places = NonZero(x)
      mask = Cast<to = 9>(x)
      kept = Compress(x, mask)
      kinds = Unique(x)
      best, where = TopK(x, k)
    })",
      {.bounds = {{"n", {1, 9}}}});
  const std::vector<Tensor> results = context.run({floats({-2, 0, -1, -2}), integers({2})});
  check_values(results[0], integers({0, 2, 3}, {1, 3}));
  check_values(results[1], floats({-2, -1, -2}));
  check_values(results[2], floats({-2, -1, 0}));
  check_values(results[3], floats({0, -1}));
}

TEST_CASE("a loop whose state is also its output keeps the lengths") {
  check_sizes(R"((float[n] start, float[3, n] x) => (float[n] last, float[3, n] all) {
      last, all = Scan<num_scan_inputs = 1, body = b (float[n] sum, float[n] row) => (float[n] next, float[n] same) {
        next = Add(sum, row)
        same = Identity(next)
      }>(start, x)
    })",
              {.bounds = {{"n", {1, 5}}}}, {{{2}, {3, 2}}});
}

TEST_CASE("SpaceToDepth takes a bound that its blocks do not divide") {
  check_sizes("(float[1, 2, h, w] x) => (float[1, 8, a, b] y) { y = SpaceToDepth<blocksize = 2>(x) }",
              {.bounds = {{"h", {2, 7}}, {"w", {2, 8}}}}, {{{1, 2, 4, 6}}, {{1, 2, 6, 2}}});
}

TEST_CASE("an imported batch may have a length for each example") {
  Context context = import(R"((float[b, n] x) => (float[b, n] y) { y = Softmax(x) })",
                           {.dims = {{"b", {2}}}, .bounds = {{"n", {1, 9}}}, .lengths = "n"});
  check_values(context.run({floats({1, 1, NAN, 2, 2, 2}, {2, 3}), integers({2, 3})})[0],
               {0.5, 0.5, 0, 1.0 / 3, 1.0 / 3, 1.0 / 3});
}

TEST_CASE("the length that examples have in common gives positions, but is no number to compute with") {
  const auto model = [](const std::string& last) {
    return import(fmt::format(R"((float[b, n] x) => (float[b, n] y) <int64 zero = {{0}}, int64 one = {{1}}> {{
        shape = Shape(x)
        count = Gather(shape, one)
        number = Cast<to = 1>(count)
        steps = Range(zero, count, one)
        places = Cast<to = 1>(steps)
        mean = ReduceMean(places)
        y = {} }})",
                              last),
                  {.dims = {{"b", {2}}}, .bounds = {{"n", {1, 9}}}, .lengths = "n"});
  };
  check_values(model("Add(x, places)").run({Tensor(f32, {2, 3}), integers({2, 3})})[0], {0, 1, 0, 0, 1, 2});
  for (const char* last : {"Div(x, number)", "Sub(x, mean)"})
    check_error("each example has its own", [&] { model(last); });
}

TEST_CASE("margins that keep the size follow the length, also with a stride") {
  for (const char* mode : {"SAME_UPPER", "SAME_LOWER"})
    check_sizes(
        fmt::format(
            R"((float[1, 1, n] x, float[1, 1, 4] w) => (float[1, 1, a] c, float[1, 1, a] m, float[1, 1, a] v) {{
        c = Conv<auto_pad = "{0}", strides = [3]>(x, w)
        m = MaxPool<auto_pad = "{0}", strides = [2], kernel_shape = [3]>(x)
        v = AveragePool<auto_pad = "{0}", strides = [2], kernel_shape = [4]>(x) }})",
            mode),
        {.bounds = {{"n", {1, 12}}}},
        {{{1, 1, 12}, {1, 1, 4}}, {{1, 1, 7}, {1, 1, 4}}, {{1, 1, 2}, {1, 1, 4}}});
}

TEST_CASE("a constant's axis and a Squeeze without axes are meant as they stand") {
  Context sum = import("(float[n] x) => (float[n] y) <float[3] c = {1, 2, 3}> { y = Add(x, c) }",
                       {.bounds = {{"n", {1, 3}}}});
  check_values(sum.run({floats({1, 1, 1})})[0], {2, 3, 4});
  check_error("lengths", [&] { sum.run({floats({1, 1})}); });
  Context squeezed =
      import("(float[1, n] x) => (float[n] y) { y = Squeeze(x) }", {.bounds = {{"n", {1, 3}}}});
  check_values(squeezed.run({floats({1, 2}, {1, 2})})[0], floats({1, 2}));
  check_error("its rank would depend", [&] { squeezed.run({floats({1}, {1, 1})}); });
}

TEST_CASE("an export has dynamic axes") {
  Graph graph;
  const Value x = graph.input("x", f32, {8, 3}, {.axes = {"tokens", ""}});
  graph.output("y", softmax(concat({x, flip(x, 0)}), 0));
  graph.output("positive", masked_select(x, x > 0));
  const TemporaryFolder folder;
  weft::onnx::save(graph, folder / "model.onnx");
  const auto model = weft::onnx::Model::load(folder / "model.onnx");
  CHECK(model.inputs().size() == 1);
  for (const int64_t tokens : {1, 5, 8}) {
    const Tensor input = noise({tokens, 3}, 1);
    const std::vector<Tensor> found = run(model, {input}), expected = interpret(graph, {input});
    for (size_t i = 0; i < expected.size(); ++i) check_values(found[i], expected[i]);
  }
}
