#include "frontend/expect.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

Graph counter(const Variable& weight, const Variable& calls) {
  Graph graph("predict");
  graph.output("y", softmax(matmul(graph.input("x", f32, {3, 20}), weight) + noise({17}, 9), -1));
  assign(calls, calls + 1);
  graph.add_entry("calls");
  graph.output("calls", calls);
  return graph;
}

}  // namespace

TEST_CASE("entries share variables, in memory and through both kinds of file") {
  const Variable weight("weight", noise({20, 17}, 1)), calls("calls.count", Tensor::scalar(0));
  const Graph graph = counter(weight, calls);
  const Tensor x = noise({3, 20}, 2), expected = interpret(graph, {x}, "predict")[0];
  const Executable executable = compile(graph);
  const Tensor found = Context(executable).run("predict", {x})[0];
  check_values(found, expected);
  CHECK(calls.value().item<int>() == 2);

  const TemporaryFolder folder;
  executable.save(folder / "model.weft");
  graph.save(folder / "model.mlir");
  for (const Executable& copy :
       {Executable::load(folder / "model.weft"), compile(Graph::load(folder / "model.mlir"))}) {
    Context context(copy);
    CHECK(identical(context.run("predict", {x})[0], found));
    CHECK(context.run("calls", {})[0].item<int>() == 3);
  }
  CHECK(calls.value().item<int>() == 2);
}

TEST_CASE("saving a loaded graph gives the same text, with its locations") {
  const TemporaryFolder folder;
  counter(Variable("weight", noise({20, 17}, 1)), Variable("n", Tensor::scalar(0))).save(folder / "a.mlir");
  Graph::load(folder / "a.mlir").save(folder / "b.mlir");
  const auto text = [&](const char* name) {
    std::ifstream file(folder / name);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  CHECK(text("a.mlir") == text("b.mlir"));
  CHECK(count_in(text("b.mlir"), "graph_test.cpp") > 0);
}

TEST_CASE("saving a graph replaces its own weights, and no others") {
  const TemporaryFolder folder;
  const Graph graph = counter(Variable("weight", noise({20, 17}, 1)), Variable("n", Tensor::scalar(0)));
  graph.save(folder / "own.mlir");
  CHECK_NOTHROW(graph.save(folder / "own.mlir"));

  save_safetensors(folder / "model.safetensors", {{"pretrained", Tensor::scalar(1)}});
  folder.write("damaged.safetensors", "no header");
  for (const char* name : {"model.mlir", "damaged.mlir"}) {
    CHECK_THROWS_WITH_AS(graph.save(folder / name), doctest::Contains("holds something else"), Error);
    CHECK(!exists(folder / name));
  }
  CHECK(load_safetensors(folder / "model.safetensors").contains("pretrained"));
}

TEST_CASE("a graph's text does not grow with its data") {
  Graph graph;
  graph.output("y", graph.input("x", f32, {100'000}) * noise({100'000}, 1));
  CHECK(inspect(graph, Stage::graph).size() < 1000);
}

TEST_CASE("a graph can grow after it was compiled") {
  Graph graph;
  const Value x = graph.input("x", f32, {});
  graph.output("a", x + 1);
  const Executable first = compile(graph);
  graph.output("b", x + 2);
  CHECK(Context(first).run({Tensor::scalar(1.0F)}).size() == 1);
  CHECK(Context(compile(graph)).run({Tensor::scalar(1.0F)})[1].item<float>() == 3);
}

TEST_CASE("bad compile options are refused") {
  Graph graph;
  graph.output("y", scalar(1));
  check_error("there is no target named 'tpu'", [&] { compile(graph, {.target = "tpu"}); });
  check_error("'z80' is not an x86-64 processor", [&] { compile(graph, {.cpu = "z80"}); });
  check_error("nehalem lacks them", [&] { compile(graph, {.cpu = "nehalem"}); });
}
