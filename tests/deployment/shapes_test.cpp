#include "frontend/expect.h"
#include "support/temporary.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;

namespace {

Executable through_a_file(const Graph& graph, const CompileOptions& options = {}) {
  const TemporaryFolder folder;
  graph.save(folder / "model.mlir");
  compile(Graph::load(folder / "model.mlir"), options).save(folder / "model.weft");
  return Executable::load(folder / "model.weft");
}

}  // namespace

TEST_CASE("a batch of any size is split and padded over one copy of the weights") {
  const Variable weight("weight", noise({40, 33}, 1));
  Graph graph;
  for (const int64_t batch : {1, 4, 16}) {
    graph.add_entry("main");
    const Value x = graph.input("x", f32, {batch, 40}, {{batch_axis, ""}});
    graph.output("y", matmul(x, weight), {{batch_axis, ""}});
    graph.output("used", full({batch}, batch, i64), {{batch_axis}});
    graph.output("columns", transpose(x), {{"", batch_axis}});
  }
  const Executable executable = through_a_file(graph);
  CHECK(artifact::contents(executable).variables.size() == 1);
  Context context(executable);
  for (const int64_t rows : {0, 1, 2, 3, 4, 5, 9, 16, 17, 39}) {
    CAPTURE(rows);
    const Tensor x = noise({rows, 40}, rows);
    const std::vector<Tensor> results = context.run({x});
    check_values(results[0], evaluate([&] { return matmul(x, weight); }), 1e-5);
    check_values(results[2], evaluate([&] { return transpose(x); }));
  }
  const auto used = [&](int64_t rows) {
    return context.run({Tensor(f32, {rows, 40})})[1].to_vector<int64_t>();
  };
  CHECK(used(3) == std::vector<int64_t>{4, 4, 4});
  CHECK(used(5) == std::vector<int64_t>{4, 4, 4, 4, 1});
  CHECK(used(9) == std::vector<int64_t>(9, 16));
  check_error(
      "main: no entry takes (f32[2,41]); there are:\n  main(x: f32[batch=1,40])\n  main(x: f32[batch=4,40])",
      [&] { context.run({Tensor(f32, {2, 41})}); });
}

TEST_CASE("a named axis goes to the next entry, and its padding does not count") {
  Graph graph;
  for (const int64_t tokens : {8, 4}) {
    graph.add_entry("encode");
    const Value ids = graph.input("ids", i64, {2, tokens}, {{batch_axis, "tokens"}, 100});
    const Value mask = graph.input("mask", f32, {2, tokens}, {{batch_axis, "tokens"}, -0.5});
    graph.output("next", ids + 1, {{batch_axis, "tokens"}});
    graph.output("ids", sum(ids, 1), {{batch_axis}});
    graph.output("mask", sum(mask, 1), {{batch_axis}});
  }
  Context context(through_a_file(graph));
  // Longest first, so that what one call leaves in the padding would show in the next.
  for (const int64_t tokens : {8, 5, 4, 3, 1}) {
    CAPTURE(tokens);
    const auto results =
        context.run({Tensor::full({i64, {3, tokens}}, 1), Tensor::full({f32, {3, tokens}}, 1)});

    check_values(results[0], Tensor::full({i64, {3, tokens}}, 2));
    check_values(results[1], std::vector<double>(3, tokens));
    check_values(results[2], std::vector<double>(3, tokens));
  }
  check_error("encode(ids: i64[batch=2,tokens<=8]",
              [&] { context.run({Tensor(i64, {1, 9}), Tensor(f32, {1, 9})}); });
  check_error("no entry takes", [&] { context.run({Tensor(i64, {1, 2}), Tensor(f32, {1, 3})}); });
  check_error("no entry takes", [&] { context.run({Tensor(i64, {1, 2}), Tensor(f32, {2, 2})}); });
}

TEST_CASE("the rows that fill a batch pass every check that the caller's do") {
  Graph graph;
  const Value lengths = graph.input("lengths", i64, {2, 4}, {{"", batch_axis}});
  graph.output("last", gather(Tensor::from<float>({1, 2, 3, 4}, Shape{2, 2}), 1, lengths - 1),
               {{"", batch_axis}});
  check_values(Context(compile(graph)).run({Tensor::from<int64_t>({1, 2, 1, 2, 2, 1}, {2, 3})})[0],
               {1, 2, 1, 4, 4, 3});
}

TEST_CASE("an undeclared size is refused") {
  Graph graph;
  for (const int64_t size : {2, 5}) {
    graph.add_entry("main");
    graph.output("y", sum(graph.input("x", f32, {size})));
  }
  Context context(compile(graph));
  check_values(context.run({Tensor::full({f32, {5}}, 2)})[0], {10.0});
  check_error("there are:\n  main(x: f32[2])\n  main(x: f32[5])", [&] { context.run({Tensor(f32, {3})}); });
}

TEST_CASE("axes that cannot work are refused") {
  const auto refused = [](std::string_view message, const PortOptions& input, const PortOptions& output) {
    check_error(message, [&] {
      Graph graph;
      const Value x = graph.input("x", f32, {2, 3}, input);

      graph.output("y", x, output);
      compile(graph);
    });
  };

  refused("no input has an axis 'n'", {}, {{"n", ""}});
  refused("'n' is 2 elsewhere", {{"n", "n"}}, {});
}

TEST_CASE("an entry that assigns a variable takes a short batch, but splits no call") {
  const Variable total("total", Tensor(f32, {3}));
  Graph graph;
  const Value x = graph.input("x", f32, {4, 3}, {{batch_axis, ""}});
  assign(total, total + 1);
  graph.output("y", x);
  Context context(compile(graph));
  CHECK(context.run({Tensor(f32, {3, 3})})[0].shape() == Shape{3, 3});
  check_error("the entry assigns variables", [&] { context.run({Tensor(f32, {5, 3})}); });
  check_values(total.value(), {1, 1, 1});
}

TEST_CASE("a file carries each x86 level, and the same input gives the same bytes") {
  const auto levels = [](const CompileOptions& options) {
    const TemporaryFolder folder;
    for (const char* name : {"a.weft", "b.weft"}) {
      const Variable weight("weight", noise({20, 20}, 1));
      Graph graph;
      graph.output("y", softmax(matmul(graph.input("x", f32, {3, 20}), weight), -1));
      compile(graph, options).save(folder / name);
    }
    CHECK((files::read(folder / "a.weft") == files::read(folder / "b.weft")));
    const Executable loaded = Executable::load(folder / "a.weft");
    CHECK(artifact::contents(loaded).prepares.empty());
    std::string names;
    for (const artifact::Code& code : artifact::contents(loaded).code) names += code.level + " ";
    return names;
  };
  CHECK(levels({}) == "x86-64-v4 x86-64-v3 ");
  CHECK(levels({.cpu = "haswell"}) == "x86-64-v3 ");
  CHECK(levels({.triple = "aarch64-linux-gnu"}) == "aarch64 ");
}
