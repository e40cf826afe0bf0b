// In mixed precision a step leaves the rounded copy of each weight for the next. It must never be stale.

#include <numeric>

#include "frontend/expect.h"
#include "gpu/devices.h"
#include "runtime/expect.h"
#include "support/cases.h"
#include "support/temporary.h"
#include "weft/inspect.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// `step` multiplies by the weight and then doubles it, `negate` changes it without a product.
Graph graph_with(const Variable& weight) {
  Graph graph("step");
  const Value rows = graph.input("rows", i64, {16});
  graph.output("y", matmul(index_select(eye(16), 0, rows), weight));
  assign(weight, weight * 2);
  graph.add_entry("negate");
  assign(weight, -weight);
  return graph;
}

}  // namespace

TEST_CASE("a step reads the weight as it is, whatever changed it last") {
  std::vector<int64_t> order(16);
  std::iota(order.begin(), order.end(), 0);
  const Tensor rows = Tensor::from(order), start = noise({16, 16}, 1);
  for (const Device& device : gpus()) {
    INFO(device.name);
    CompileOptions options = device.options;
    options.mixed_precision = bf16;
    const Variable weight("w", start);
    const Graph graph = graph_with(weight);
    if (device.name == "cuda")
      CHECK(count_in(inspect(graph, Stage::optimized, options), "weft.assign @w.rounded") == 2);
    const Executable executable = compile(graph, options);
    Context context(executable), other(executable);
    const auto check_step = [&](Context& on) {
      const Tensor before = on.variable("w").value().to(bf16).to(f32);
      CHECK(identical(on.run("step", {rows})[0], before));
    };
    for (int i = 0; i < 3; ++i) check_step(context);
    weight.set(noise({16, 16}, 2));
    check_step(context);
    context.run("negate", {});
    check_step(context);
    check_step(other);
    check_step(context);
    jit([&] { assign(weight, weight + 1); })();
    check_step(context);

    Tensor wrong = rows.clone();
    wrong.set(3, 99);
    CHECK_THROWS_AS(context.run("step", {wrong}), Error);
    check_step(context);
    weight.set(start);
    CHECK_THROWS_AS(context.run("step", {wrong}), Error);
    check_step(context);

    // Queued runs follow one another without the host.
    weight.set(start);
    context.enqueue("step", {rows});
    context.enqueue("negate", {});
    check_values(context.enqueue("step", {rows})[0].to("cpu"),
                 jit([](Value x) { return cast(cast(x, bf16), f32) * -2; })(start), 0);

    const TemporaryFolder folder;
    executable.save(folder / "step.weft");
    Context loaded(Executable::load(folder / "step.weft"));
    for (int i = 0; i < 2; ++i) check_step(loaded);
    loaded.reset();
    check_step(loaded);
  }
}
