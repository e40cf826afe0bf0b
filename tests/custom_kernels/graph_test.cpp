// A user's own kernel among other ops, on each device.

#include "custom_kernels/kernels.h"
#include "onnx_import/text_model.h"
#include "support/devices.h"
#include "weft/inspect.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// The compiled graph gives what the interpreter makes of the formulas.
void check_everywhere(const Graph& graph, const std::vector<std::vector<Tensor>>& calls) {
  for (const Device& device : devices()) {
    INFO(device.name);
    Context context(compile(graph, device.options));
    for (const std::vector<Tensor>& inputs : calls) {
      const std::vector<Tensor> expected = interpret(graph, inputs), found = context.run(inputs);
      for (size_t i = 0; i < expected.size(); ++i) check_values(found[i], expected[i], 1e-5);
    }
  }
}

}  // namespace

TEST_CASE("a device runs its implementation, and one without any runs the formula") {
  const Graph graph = graph_of(telltale());
  check_sums(interpret(graph, {one_to_six()}), 1);
  const Graph bare = graph_of({.name = "bare", .formula = telltale().formula});
  for (const Device& device : in_this_process(dealt_devices())) {
    INFO(device.name);
    check_sums(Context(compile(graph, device.options)).run({one_to_six()}));
    check_sums(Context(compile(bare, device.options)).run({one_to_six()}), 1);
  }
  check_sums(jit([](Value x) { return custom_kernel(telltale(), {x}); })(one_to_six()));
}

TEST_CASE("the formula costs nothing where the kernel runs") {
  const Report made = report(graph_of(running_sum()));
  REQUIRE(made.entries[0].steps.size() == 1);
  CHECK(made.entries[0].steps[0].name == "custom_0_running_sum");
  CHECK(count_in(inspect(graph_of(running_sum()), Stage::opencl), "plus(sum, input0[i])") == 1);
}

TEST_CASE("a kernel runs between other ops, twice, on a weight, in a loop and in a branch") {
  const Variable weight("weight", noise({9, 5}, 1));
  const auto sums = [](const Operand& x) { return custom_kernel(running_sum(), {x})[0]; };
  Graph graph;
  const Value x = graph.input("x", f32, {5, 9});
  graph.output("chain", sums(sums(transpose(tanh(x), 0, 1)) * sums(weight)) + 1);
  graph.output("total", custom_kernel(running_sum(), {x})[1]);
  graph.output("loop",
               while_loop([](Value y) { return max(abs(y)) < 50; }, [&](Value y) { return sums(y); }, x));
  graph.output("branch", cond(sum(x) > 0, [&] { return sums(x); }, [&] { return sums(-x); }));
  check_everywhere(graph, {{noise({5, 9}, 2)}, {noise({5, 9}, 3)}});
}

TEST_CASE("a kernel sees dense tensors of the run's sizes") {
  for (const std::vector<std::string>& axes : {std::vector<std::string>{"rows", ""},
                                               {"", "columns"},
                                               {"rows", "columns"},
                                               {std::string(batch_axis), "columns"}}) {
    Graph graph;
    const Value x = graph.input("x", f32, {6, 7}, {.axes = axes, .pad_value = NAN});
    const Values results = custom_kernel(running_sum(), {x * 2});
    graph.output("sums", results[0]);
    graph.output("totals", results[1]);
    graph.output("gradient", grad(sum(square(results[0])), x));
    std::vector<std::vector<Tensor>> calls{{noise({6, 7}, 1)}};
    for (const int64_t size : {1, 4})
      calls.push_back({noise({axes[0].empty() ? 6 : size + 1, axes[1].empty() ? 7 : size}, 2)});
    check_everywhere(graph, calls);
  }
}

TEST_CASE("a kernel sees a size that depends on data, and one of merged axes") {
  Graph graph;
  const Value x = graph.input("x", f32, {3, 8}, {.axes = {"", "columns"}});
  graph.output("chosen", custom_kernel(running_sum(), {unsqueeze(masked_select(x, x > 0), 0)})[0]);
  graph.output("merged", custom_kernel(running_sum(), {reshape(x, {1, -1})})[0]);
  check_everywhere(graph, {{noise({3, 5}, 1)}, {noise({3, 8}, 2)}});
}

TEST_CASE("the formula shows whether a batch may be split") {
  const Graph graph = graph_of(running_sum(), {.axes = {batch_axis, ""}}, {4, 3});
  check_values(Context(compile(graph)).run({Tensor::full({f32, {11, 3}}, 1)})[1], std::vector<double>(11, 3));
  Graph down;
  const Value x = down.input("x", f32, {4, 3}, {.axes = {batch_axis, ""}});
  down.output("y", transpose(custom_kernel(running_sum(), {transpose(x, 0, 1)})[0], 0, 1));
  check_everywhere(down, {{noise({3, 3}, 1)}});
  CHECK_THROWS_AS(Context(compile(down)).run({Tensor(f32, {11, 3})}), Error);
}

TEST_CASE("the gradient is the formula's, or the user's") {
  CustomKernel kernel = running_sum();
  const auto gradient = [&] {
    return jit([&](Value x) {
      const Values y = custom_kernel(kernel, {x});
      return grad(sum(y[0] * x) + sum(y[1]) * 100, x);
    })(one_to_six());
  };
  check_values(gradient(), {107, 108, 109, 119, 120, 121});
  kernel.gradient = [](const Values&, const Values&, const Values& g) {
    const Value later = flip(custom_kernel(running_sum(), {flip(g[0], 1)})[0], 1);
    return Values{later + unsqueeze(g[1], 1) * 2};
  };
  check_values(gradient(), {207, 208, 209, 219, 220, 221});
  kernel.gradient = [](const Values&, const Values&, const Values& g) { return Values{g[1]}; };
  check_error("returns (f32[2])", gradient);
}

TEST_CASE("a kernel takes integers, halves and numbers") {
  const auto function = +[](const weft_kernel_call* call) {
    const weft_tensor* in = call->inputs;
    const bool is_right = call->input_count == 3 && call->output_count == 1 && in[0].dtype == WEFT_I8 &&
                          in[1].dtype == WEFT_F16 && in[2].rank == 0 && call->outputs[0].shape[0] == 2;
    for (int i = 0; i < 2; ++i)
      static_cast<float*>(call->outputs[0].data)[i] =
          is_right ? static_cast<float>(static_cast<const int8_t*>(in[0].data)[i]) * 2 +
                         *static_cast<const float*>(in[2].data)
                   : 0;
  };
  const GpuKernel source{"output0[thread] = input0[thread] * from_half(input1[thread]) + *input2;", 1, 2};
  Graph graph;
  graph.output(
      "y", custom_kernel(
               {.name = "mixed",
                .formula = [](const Values& x) { return Values{cast(x[0], f32) * cast(x[1], f32) + x[2]}; },
                .cpu = CpuKernel{function},
                .cuda = source,
                .hip = source,
                .opencl = source},
               {graph.input("a", i8, {2}), graph.input("b", f16, {2}), 0.5f})[0]);
  check_everywhere(graph, {{Tensor::from<int8_t>({-3, 5}), Tensor::full({f16, {2}}, 2)}});
}

TEST_CASE("a failed check keeps a kernel's result out of a variable") {
  for (const Device& device : devices()) {
    INFO(device.name);
    const Variable state("state", one_to_six());
    Graph graph;
    check(graph.input("ok", boolean, {}), "refused");
    assign(state, custom_kernel(running_sum(), {state})[0]);
    Context context(compile(graph, device.options));
    check_error("refused", [&] { context.run({Tensor::scalar(false)}); });
    check_values(state.value(), one_to_six());
    context.run({Tensor::scalar(true)});
    check_values(state.value(), {1, 3, 6, 4, 9, 15});
  }
}

TEST_CASE("a formula may use a table of constants, also in a loop") {
  const CustomKernel kernel{"scaled",
                            [](const Values& x) { return Values{x[0] * Tensor::from<float>({2, 3})}; }};
  const auto grown = jit([&](Value x) {
    return while_loop([](Value y) { return max(y) < 5; },
                      [&](Value y) { return custom_kernel(kernel, {y})[0]; }, x);
  });
  check_values(grown(Tensor::from<float>({1, 1})), {4, 9});
}

TEST_CASE("check_finite tests what a kernel writes, and not the padding") {
  Graph graph;
  const Value x = graph.input("x", f32, {4, 5}, {.axes = {"rows", "columns"}});
  const Values results = custom_kernel(running_sum(), {x});
  graph.output("sums", log(results[0]));
  graph.output("totals", log(results[1]));
  check_values(Context(compile(graph, {.check_finite = true})).run({one_to_six()})[1],
               {std::log(6), std::log(15)});

  CustomKernel faulty = running_sum();
  faulty.name = "faulty";
  faulty.cpu = CpuKernel{[](const weft_kernel_call* call) {
                           weft_custom_running_sum(call);
                           *static_cast<float*>(call->outputs[1].data) = NAN;
                         },
                         1, 4};
  check_error("custom_kernel made a NaN",
              [&] { Context(compile(graph_of(faulty), {.check_finite = true})).run({one_to_six()}); });
}

TEST_CASE("empty tensors go to the formula") {
  check_values(Context(compile(graph_of(running_sum(), {}, {2, 0}))).run({Tensor(f32, {2, 0})})[1], {0, 0});
}

TEST_CASE("an ONNX lowering calls a kernel, and an export has the formula") {
  weft::onnx::ImportOptions options;
  options.lowerings["local.Sums"] = [](const weft::onnx::Node& node) {
    return custom_kernel(telltale(), {node[0]});
  };
  const TextModel text{"(float[2,3] x) => (float[2,3] y, float[2] z) { y, z = local.Sums(x) }"};
  check_sums(run(text.load(options), {one_to_six()}));
  const TextModel batched{
      "(float[batch,3] x) => (float[batch,3] y, float[batch] z) { y, z = local.Sums(x) }"};
  Context context(compile(batched.load(options).graph({.dims = {{"batch", {4}}}})));
  check_values(context.run({Tensor::full({f32, {11, 3}}, 1)})[1], std::vector<double>(11, 3));

  const TemporaryFolder folder;
  weft::onnx::save(graph_of(telltale()), folder / "m.onnx");
  check_sums(run(weft::onnx::Model::load(folder / "m.onnx"), {one_to_six()}), 1);
}

TEST_CASE("mistakes in a kernel's description are named") {
  const auto refused = [](std::string_view message, const std::function<void(CustomKernel&)>& spoil) {
    CustomKernel kernel = running_sum();
    spoil(kernel);
    check_error(message, [&] { graph_of(kernel); });
  };
  graph_of(running_sum());
  refused("letters, digits", [](CustomKernel& k) { k.name = "a b"; });
  refused("has no formula", [](CustomKernel& k) { k.formula = {}; });
  refused("returns nothing", [](CustomKernel& k) { k.formula = [](const Values&) { return Values(); }; });
  refused("0 tasks", [](CustomKernel& k) { k.cpu = CpuKernel{.tasks = 0}; });
  refused("-1 bytes", [](CustomKernel& k) { k.cpu = CpuKernel{.scratch_bytes = -1}; });
  refused("2048 threads", [](CustomKernel& k) { k.cuda = GpuKernel{";", 1, 2048}; });
  refused("source is empty", [](CustomKernel& k) { k.opencl = GpuKernel(); });
  refused("already has another function",
          [](CustomKernel& k) { k.cpu = CpuKernel{[](const weft_kernel_call*) {}}; });
  const Variable scale("scale", Tensor::scalar(2.0f));
  refused("not among its inputs",
          [&](CustomKernel& k) { k.formula = [&](const Values& x) { return Values{x[0] * scale}; }; });

  Graph graph;
  const Value ragged = with_lengths(graph.input("x", f32, {2, 3}), 1, graph.input("counts", i64, {2}));
  check_error("lengths of their own", [&] { custom_kernel(running_sum(), {ragged}); });
}

TEST_CASE("a mistake in a kernel's source is reported at its own line") {
  CustomKernel kernel = running_sum();
  kernel.opencl = GpuKernel{"\noutput0[0] = unknown;"};
  for (const Device& device : devices())
    if (device.name == "opencl")
      check_error("running_sum.source:2", [&] { Context(compile(graph_of(kernel), device.options)); });
}
