#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("each of these is one kernel, with nothing in the arena") {
  const Variable b("b", noise({1024}, 1)), w("w", noise({1024, 96}, 2));
  const std::map<std::string, std::function<Value(Value, Value)>> cases{
      {"chain", [&](Value x, Value r) { return gelu(x + b, Gelu::tanh) * 0.5 + r; }},
      {"norm", [&](Value x, Value r) { return layer_norm(x + r, b, b); }},
      {"softmax", [](Value x, Value) { return softmax(x, -1); }},
      {"softmax across rows", [](Value x, Value) { return softmax(x, 0); }},
      {"softmax and its gradient", [](Value x, Value r) { return grad(softmax(x, -1), x, r); }},
      {"argmax", [](Value x, Value r) { return argmax(x * r, 1); }},
      {"movement", [](Value x, Value r) { return flip(transpose(concat({x, slice(r, 0, 1, 9)})), 1) + 1; }},
      {"dense layer", [&](Value x, Value r) { return gelu(matmul(x, w) + 1) + slice(r, 1, 0, 96); }},
      {"transposed operands", [](Value x, Value r) { return relu(matmul(transpose(x), r)); }},
  };
  for (const auto& entry : cases) {
    CAPTURE(entry.first);
    Graph graph;
    const Value x = graph.input("x", f32, {4096, 1024});
    graph.output("y", entry.second(x, graph.input("r", f32, {4096, 1024})));
    const EntryStatistics statistics = compile(graph).statistics();
    CHECK(statistics.kernels == 1);
    CHECK(statistics.copies == 0);
    CHECK(statistics.arena_bytes == 0);
  }
}

TEST_CASE("a narrow matmul scales its own operand by the factors of squeeze-and-excite") {
  const auto excited = [](Value x, Value w) { return matmul(x * sigmoid(mean(x, 0, true)), w); };
  const Tensor x = noise({50, 96}, 1), narrow = noise({96, 24}, 2);
  const Graph graph = jit(excited).graph(x, narrow);
  CHECK(compile(graph).statistics().kernels == 2);
  check_values(Context(compile(graph)).run({x, narrow})[0], interpret(graph, {x, narrow})[0], 1e-5);
}

TEST_CASE("a scan does not clear its outputs first") {
  Graph graph;
  const Value x = graph.input("x", f32, {64, 1000});
  graph.output(
      "y", std::get<1>(scan([](Value sum, Value row) { return std::pair{sum + row, sum * row}; }, x[0], x)));
  CHECK(count_in(inspect(graph, Stage::fused), "dense<0.000000e+00> : tensor<64x1000xf32>") == 0);
  const Tensor rows = noise({64, 1000}, 1);
  check_values(Context(compile(graph)).run({rows})[0], interpret(graph, {rows})[0], 1e-5);
}

TEST_CASE("keys that are scaled after their transposes need no kernel of their own") {
  const auto attend = [](Value x, Value w, Value b, Value q) {
    const Value keys = permute(reshape(matmul(x, w) + b, {20, 2, 16}), {1, 2, 0}) * 0.25;
    return matmul(softmax(matmul(q, keys), -1), q);
  };
  const std::vector<Tensor> inputs{noise({20, 32}, 1), noise({32, 32}, 2), noise({32}, 3),
                                   noise({2, 20, 16}, 4)};
  const Graph graph = jit(attend).graph(inputs[0], inputs[1], inputs[2], inputs[3]);
  CHECK(count_in(inspect(graph, Stage::fused), "kernel map") == 0);
  check_values(Context(compile(graph)).run(inputs)[0], interpret(graph, inputs)[0], 1e-5);
}

TEST_CASE("equal kernels compile once") {
  Graph graph;
  Value x = graph.input("x", f32, {8, 32});
  for (int layer = 0; layer < 10; ++layer) x = tanh(matmul(x, Variable("w", noise({32, 32}, layer))));
  graph.output("y", x);
  CHECK(compile(graph).statistics().kernels == 10);
  CHECK(count_in(inspect(graph, Stage::kernel), "func.func") == 2);  // the layer, and packing its weight
}

TEST_CASE("kernels use the registers of their processor") {
  Graph graph;
  const Value x = graph.input("x", f32, {64, 64});
  graph.output("y", exp(matmul(x, x)));
  const std::string narrow = inspect(graph, Stage::assembly, {.cpu = "x86-64-v3"});
  CHECK(count_in(narrow, "%ymm") > 0);
  CHECK(count_in(narrow, "%zmm") == 0);
  CHECK(count_in(inspect(graph, Stage::assembly, {.cpu = "x86-64-v4"}), "%zmm") > 0);
}

TEST_CASE("a cache's update computes what it writes, in place") {
  const Variable cache("cache", Tensor(f32, {4, 512, 8}));
  Graph graph;
  const Value x = graph.input("x", f32, {4, 1, 8});
  assign(cache, dynamic_update(cache, 1, scalar(3), x * graph.input("cosines", f32, {8}) + flip(x, 2)));
  const EntryStatistics statistics = compile(graph).statistics();
  CHECK(statistics.kernels == 1);
  CHECK(statistics.copies == 0);
}
