#include "weft/calibrate.h"

#include "frontend/expect.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

double distance(const Tensor& found, const Tensor& expected) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    error += std::pow(found.get(i).as<double>() - expected.get(i).as<double>(), 2);
    size += std::pow(expected.get(i).as<double>(), 2);
  }
  return std::sqrt(error / size);
}

Tensor run(const Graph& graph, const std::vector<Tensor>& inputs) {
  return Context(compile(graph)).run(inputs)[0];
}

std::string names(const QuantizedGraph& quantized) {
  std::string text;
  for (const QuantizationError& layer : quantized.layers) text += layer.name + " ";
  return text;
}

struct Network {
  Value operator()(const Value& image) const {
    const Value x = max_pool2d(relu(conv2d(image, stem, {.padding = 1})), 2);
    const Value y = conv2d(relu(conv2d(x, depthwise, {.padding = 1, .groups = 32})), project) * 0.2 + x;
    return matmul(mean(conv_transpose2d(y, enlarge, {.stride = 2}), {2, 3}), transpose(head));
  }
  Graph graph(const std::vector<int64_t>& batches = {2}) const {
    Graph graph;
    for (const int64_t batch : batches) {
      graph.add_entry("main");
      graph.output("y",
                   (*this)(graph.input("x", f32, {batch, 3, 16, 16}, {.axes = {batch_axis, "", "", ""}})),
                   {.axes = {batch_axis, ""}});
    }
    return graph;
  }

  Variable stem{"stem", noise({32, 3, 3, 3}, 1)}, depthwise{"depthwise", noise({32, 1, 3, 3}, 2)},
      project{"project", noise({32, 32, 1, 1}, 3)}, enlarge{"enlarge", noise({32, 16, 2, 2}, 4)},
      head{"head", noise({10, 16}, 5)};
};

}  // namespace

TEST_CASE("a calibrated network is near the float one, and the report says how near") {
  const Network network;
  const Graph graph = network.graph({1, 2});
  const Tensor samples = noise({6, 3, 16, 16}, 6), other = noise({3, 3, 16, 16}, 7);
  const QuantizedGraph quantized = calibrate(graph, {{samples}});
  CHECK(names(quantized) == "stem depthwise project enlarge head ");
  for (const QuantizationError& layer : quantized.layers)
    CHECK((layer.own > 1e-4 && layer.own < 0.02 && layer.total < 0.04));
  CHECK(quantized.layers[0].own == doctest::Approx(quantized.layers[0].total));
  CHECK(quantized.outputs.at(0).total ==
        doctest::Approx(distance(run(quantized.graph, {samples}), run(graph, {samples})))
            .epsilon(0.1)
            .scale(0));
  CHECK(distance(run(quantized.graph, {other}), run(graph, {other})) < 0.03);
  CHECK(count_in(to_string(quantized), "calibrate_test.cpp") == 5);

  // Both entries share one copy of the codes, and no float weight is left.
  CHECK(quantized.graph.variables().size() == 10);
  const std::string kernels = inspect(quantized.graph.with_entries({0}), Stage::fused);
  CHECK(count_in(kernels, "xi32>\n") >= 4);
  CHECK(count_in(kernels, "-> tensor<1x16x16x32xf32> {") == 0);

  const TemporaryFolder folder;
  quantized.graph.save(folder / "quantized.mlir");
  check_values(run(Graph::load(folder / "quantized.mlir"), {other}), run(quantized.graph, {other}), 0);
}

TEST_CASE("a layer may stay floats") {
  const Network network;
  const Tensor samples = noise({2, 3, 16, 16}, 6);
  const QuantizedGraph quantized = calibrate(network.graph(), {{samples}}, {.keep_float = {"stem", "head"}});
  CHECK(names(quantized) == "depthwise project enlarge ");
  check_error("there is no layer 'stam' to keep; did you mean 'stem'?",
              [&] { calibrate(network.graph(), {{samples}}, {.keep_float = {"stam"}}); });
}

TEST_CASE("samples of zeros give no range") {
  check_error("the input of the layer 'stem' is 0 on every sample",
              [] { calibrate(Network().graph(), {{Tensor::zeros({f32, {2, 3, 16, 16}})}}); });
}

TEST_CASE("padding does not widen a range, and embeddings and recurrent weights are quantised") {
  const Variable table("table", noise({1024, 64}, 1)), mix("mix", noise({64, 64}, 2)),
      step("step", noise({64, 64}, 3));
  Graph graph;
  const Value ids = graph.input("ids", i64, {12}, {.axes = {"tokens"}});
  // The padding of `scales` starts as zeros, so that of the quotient is infinite.
  const Value x = matmul(
      index_select(table, 0, ids) / graph.input("scales", f32, {12, 1}, {.axes = {"tokens", ""}}), mix);
  const auto body = [&](const Value& state, const Value& /*turn*/) {
    return std::pair{tanh(matmul(state, transpose(step)) * 0.1), std::tuple()};
  };
  graph.output("y", scan(body, mean(x, {0}, true), arange(3)).first);
  const std::vector<Tensor> sample{Tensor::from<int64_t>({3, 900, 17, 40, 5}),
                                   Tensor::full({f32, {5, 1}}, 2)};
  const QuantizedGraph quantized = calibrate(graph, {sample});
  CHECK(names(quantized) == "table mix step ");
  CHECK(distance(run(quantized.graph, sample), run(graph, sample)) < 0.03);
  for (const QuantizationError& layer : quantized.layers) CHECK((layer.own > 1e-4 && layer.total < 0.02));
}

TEST_CASE("calibrating changes no variable, and the result still assigns") {
  const Variable weight("weight", noise({8, 8}, 1)), calls("calls", Tensor::scalar<int64_t>(0));
  Graph graph;
  graph.output("y", matmul(graph.input("x", f32, {4, 8}), weight));
  assign(calls, calls + 1);
  const QuantizedGraph quantized = calibrate(graph, {{noise({4, 8}, 2)}, {noise({4, 8}, 3)}});
  CHECK(calls.value().item<int64_t>() == 0);
  run(quantized.graph, {noise({4, 8}, 2)});
  CHECK(calls.value().item<int64_t>() == 1);
}

TEST_CASE("what cannot be calibrated is an error that says why") {
  const Network network;
  const Tensor samples = noise({2, 3, 16, 16}, 6);
  check_error("expected at least one sample", [&] { calibrate(network.graph(), {}); });
  check_error("calibrate: sample 1: ",
              [&] { calibrate(network.graph(), {{samples}, {noise({2, 3, 8, 8}, 1)}}); });
  check_error("takes 1 inputs, found 2", [&] { calibrate(network.graph(), {{samples, samples}}); });
  check_error("the input of the layer 'stem' holds an infinity or a NaN",
              [&] { calibrate(network.graph(), {{Tensor::full(samples.type(), std::nan(""))}}); });
  check_error("the graph takes a gradient",
              [&] { calibrate(network.graph().with_gradients(), {{samples}}); });
  Graph plain;
  plain.output("y", relu(plain.input("x", f32, {2, 3, 16, 16})));
  check_error("nothing to quantise", [&] { calibrate(plain, {{samples}}); });
  network.head.set(Tensor::full(network.head.type(), std::numeric_limits<double>::infinity()));
  check_error("the weight 'head' holds an infinity or a NaN",
              [&] { calibrate(network.graph(), {{samples}}); });
}
