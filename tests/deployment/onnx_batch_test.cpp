// An ONNX axis named `batch` is split only if the model's rows are independent at every size.

#include <doctest/doctest.h>

#include "frontend/expect.h"
#include "onnx_import/text_model.h"

using namespace weft;
using namespace weft::testing;

namespace {

weft::onnx::Model model_of(const std::string& nodes) {
  return TextModel{R"((float[batch,3] x) => (float[batch,3] y)
      <int64 zero = {0}, int64 one = {1}, int64 three = {3}, int64[1] second = {1}, int64[3] order = {2, 0, 1},
       float[1,3] row = {1.0, 2.0, 3.0}, int64[2] single = {1, 3}, int64 eight = {8},
       int64[4] as_image = {-1, 1, 1, 3}, int64[4] as_grid = {-1, 1, 3, 2}> {
    shape = Shape(x)
    rows = Gather(shape, zero)
    )" + nodes + "}"}
      .load();
}

Tensor rows_of(int64_t count) {
  const Tensor x(f32, {count, 3});
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, i * i % 7 - 2.5);
  return x;
}

doctest::String refusal_of(Context& context) {
  return error_of([&] { context.run({rows_of(5)}); }).c_str();
}

}  // namespace

TEST_CASE("an ONNX model whose rows are independent is split, though it computes with its shape") {
  for (const char* nodes : {
           "y = Softmax<axis = 1>(x)",
           R"(image = Reshape(x, as_image)
              pairs = Concat<axis = 1>(x, x)
              grid = Reshape(pairs, as_grid)
              sampled = GridSample(image, grid)
              y = Flatten(sampled))",
           R"(best = ArgMax<axis = 1>(x)
              picked = GatherND<batch_dims = 1>(x, best)
              column = Unsqueeze(picked, second)
              y = Add(x, column))",
           "all = Expand(row, shape)  y = Add(x, all)",
           // As exporters write mask[arange(batch)[:, None], columns].
           R"(numbers = Range(zero, rows, one)
              starts = Mul(numbers, three)
              column = Unsqueeze(starts, second)
              places = Add(column, order)
              wide = Flatten<axis = 0>(x)
              flat = Squeeze(wide)
              y = Gather(flat, places))",
       }) {
    INFO(std::string(nodes));
    const weft::onnx::Model model = model_of(nodes);
    for (const std::vector<int64_t>& sizes : {std::vector<int64_t>{1}, {1, 4}}) {
      Context context(compile(model.graph({.dims = {{"batch", sizes}}})));
      check_values(context.run({rows_of(7)})[0], run(model, {rows_of(7)})[0], 1e-6);
    }
  }
}

TEST_CASE("any other ONNX model runs at its compiled sizes, and names the node at others") {
  const std::pair<const char*, const char*> cases[] = {
      {"y = Softmax<axis = 0>(x)", "node 'y' (Softmax), softmax combines the rows"},
      {"centre = ReduceMean<axes = [0]>(x)  y = Sub(x, centre)", "node 'centre' (ReduceMean), sum combines"},
      {"q, scale, offset = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, scale, offset)",
       "node 'q' (DynamicQuantizeLinear)"},
      {"count = Cast<to = 1>(rows)  y = Div(x, count)",
       "node 'y' (Div), div depends on the size of the batch"},
      {R"(is_large = Greater(rows, eight)
          y = If(is_large) <then_branch = a () => (float[?,3] r) { r = Neg(x) },
                            else_branch = b () => (float[?,3] s) { s = Abs(x) }>)",
       "an If chooses its branch by that size"},
      {R"(numbers = Range(zero, rows, one)
          column = Unsqueeze(numbers, second)
          offsets = Cast<to = 1>(column)
          y = Add(x, offsets))",
       "node 'y' (Add), add has an operand that differs with a row's position"},
  };
  for (const auto& [nodes, message] : cases) {
    INFO(std::string(nodes));
    const weft::onnx::Model model = model_of(nodes);
    for (const std::vector<int64_t>& sizes : {std::vector<int64_t>{1}, {1, 4}}) {
      // The verdict is part of the graph's text.
      const TemporaryFolder folder;
      model.graph({.dims = {{"batch", sizes}}}).save(folder / "model.mlir");
      Context context(compile(Graph::load(folder / "model.mlir")));
      const Tensor x = rows_of(sizes.back());
      CHECK(context.run({x})[0].to_vector<float>() == run(model, {x})[0].to_vector<float>());
      CHECK(refusal_of(context) == doctest::Contains(message));
    }
  }
  Context context(compile(model_of("y = Reshape(x, single)").graph({.dims = {{"batch", {1}}}})));
  CHECK(refusal_of(context) == doctest::Contains("the model does not take a batch of every size"));
}

TEST_CASE("a table that is repeated for each row is proved, whether or not it is small enough to fold") {
  for (const int64_t width : {512, 1024, 4096}) {
    const auto model = TextModel{fmt::format(R"((float[batch,{0}] x) => (float[batch,{0}] y)
        <float zero = {{0.0}}, float one = {{1.0}}, float end = {{{0}.0}}, int64[1] first = {{0}}, int64[1] once = {{1}}> {{
      numbers = Range(zero, end, one)
      row = Unsqueeze(numbers, first)
      rows = Shape<end = 1>(x)
      repeats = Concat<axis = 0>(rows, once)
      table = Tile(row, repeats)
      y = Add(x, table)
    }})",
                                             width)}
                           .load();
    const Tensor x = noise({7, width}, 1);
    check_values(Context(compile(model.graph({.dims = {{"batch", {4}}}}))).run({x})[0], run(model, {x})[0]);
  }
}
