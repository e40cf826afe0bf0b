// Chains of ops whose results are too large for a cache run in a loop over pieces of the batch.

#include "frontend/expect.h"
#include "weft/nn.h"
#include "weft/report.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Model = std::function<std::vector<Value>(Value)>;

Graph graph_of(const Model& model, const Shape& shape) {
  Graph graph;
  for (int i = 0; const Value& y : model(graph.input("x", f32, shape))) graph.output(std::to_string(i++), y);
  return graph;
}

size_t loops_in(const Graph& graph) { return count_in(inspect(graph, Stage::optimized), "weft.while"); }

/// One example is too small for a loop.
void check_against_single_examples(const Model& model, const Shape& shape) {
  Shape one = shape;
  one[0] = 1;
  const Graph whole = graph_of(model, shape), single = graph_of(model, one);
  CHECK(loops_in(whole) > 0);
  CHECK(loops_in(single) == 0);
  const Tensor x = noise(shape, 0);
  const std::vector<Tensor> found = Context(compile(whole)).run({x});
  Context alone(compile(single));
  for (const int64_t i : {int64_t{0}, shape[0] / 2, shape[0] - 1}) {
    const std::vector<Tensor> expected = alone.run({x.rows(i, i + 1)});
    for (size_t j = 0; j < found.size(); ++j) check_values(found[j].rows(i, i + 1), expected[j], 1e-5);
  }
}

}  // namespace

TEST_CASE("an inverted residual block takes a few examples at a time") {
  const nn::Conv2d expand(8, 96, 1), depthwise(96, 96, 3, {.padding = 1, .groups = 96}), squeeze(96, 96, 1),
      project(96, 8, 1);
  const Model block = [&](Value x) {
    const Value wide = relu6(depthwise(relu6(expand(x)))),
                scales = sigmoid(squeeze(mean(wide, {2, 3}, true)));
    const Value y = x + project(wide * scales);
    return std::vector{y, mean(y, {2, 3}), scales};
  };
  for (const int64_t batch : {12, 13}) check_against_single_examples(block, {batch, 8, 40, 40});
  CHECK(report(compile(graph_of(block, {64, 8, 40, 40}))).entries[0].arena_bytes < 64 * 96 * 40 * 40 * 4 / 2);
}

TEST_CASE("so do a dense convolution and a feed-forward layer") {
  const nn::Conv2d first(16, 64, 3, {.padding = 1}), second(64, 8, 3, {.stride = 2});
  check_against_single_examples([&](Value x) { return std::vector{second(relu(first(x)))}; },
                                {10, 16, 48, 48});
  const nn::Linear up(32, 512), down(512, 32);
  check_against_single_examples([&](Value x) { return std::vector{x + down(gelu(up(x)))}; }, {6, 700, 32});
}

TEST_CASE("the products of a chain's first reduction are not stored") {
  const Variable filter("filter", noise({32, 1, 7, 7}, 1, bf16));
  const nn::Conv2d project(32, 8, 1);
  const Model block = [&](Value x) {
    return std::vector{project(cast(conv2d(cast(x, bf16), filter, {.padding = 3, .groups = 32}), f32))};
  };
  const Graph graph = graph_of(block, {64, 32, 40, 40});
  CHECK(loops_in(graph) == 1);
  CHECK(report(compile(graph)).entries[0].arena_bytes < 32 << 20);
}

TEST_CASE(
    "a chain stays whole if its large results are needed later, its weights are large, or its rows do not "
    "divide") {
  const nn::Linear up(32, 512), down(512, 32), wide(1024, 1024);
  CHECK(loops_in(graph_of([&](Value x) { return std::vector{down(gelu(up(x)))}; }, {4201, 32})) == 0);
  CHECK(loops_in(graph_of([&](Value x) { return grad(sum(down(gelu(up(x)))), down.parameters()); },
                          {4200, 32})) == 0);
  CHECK(loops_in(graph_of([&](Value x) { return std::vector{sum(wide(gelu(wide(x))), 1)}; }, {4200, 1024})) ==
        0);
}
