// What weft makes of each row, written as a user would.

#include "rows.h"

#include <map>
#include <memory>

#include "models.h"
#include "weft/data.h"
#include "weft/onnx.h"
#include "weft/optim.h"
#include "weft/runtime/fail.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using Build = std::function<Workload(const TensorMap& arrays, const Settings& settings)>;

/// A row's arrays in a graph: inputs where it names them, and otherwise variables.
struct Arrays {
  Value operator[](const std::string& name) const { return values.at(name); }
  std::map<std::string, Value> values;
};
using Formula = Value (*)(const Arrays&);
using Network = nn::Sequential (*)();

/// A compiled graph with outputs of its own to run into.
struct Runner {
  Runner(const Graph& graph, const Settings& settings)
      : context(compile(graph, {.cpu = settings.cpu, .cache = false}), {settings.threads}) {
    for (const Port& port : context.executable().entries()[0].outputs)
      outputs.emplace_back(port.type.dtype, port.type.shape);
  }
  const Tensor& run(const std::vector<Tensor>& inputs) {
    context.run_into(inputs, outputs);
    return outputs[0];
  }

  Context context;
  std::vector<Tensor> outputs;
};

Workload repeated(const Graph& graph, std::vector<Tensor> inputs, const Settings& settings) {
  return {[runner = std::make_shared<Runner>(graph, settings),
           inputs = std::move(inputs)]() -> const Tensor& { return runner->run(inputs); }};
}

Build inference(Formula formula, std::vector<std::string> names) {
  return [=](const TensorMap& arrays, const Settings& settings) {
    Graph graph;
    Arrays declared;
    std::vector<Tensor> inputs;
    for (const auto& [name, tensor] : arrays) {
      const bool is_input = std::ranges::count(names, name) > 0;
      declared.values[name] =
          is_input ? graph.input(name, tensor.dtype(), tensor.shape()) : Value(Variable(name, tensor));
      if (is_input) inputs.push_back(tensor);
    }
    graph.output("out", formula(declared));
    return repeated(graph, inputs, settings);
  };
}

Build inference(Network network) {
  return [=](const TensorMap& arrays, const Settings& settings) {
    const nn::Sequential model = network();
    load_weights(model, arrays);
    model.eval();
    const Tensor& x = arrays.at("x");
    Graph graph;
    graph.output("out", model(graph.input("x", x.dtype(), x.shape())));
    return repeated(graph, {x}, settings);
  };
}

/// Adam on the cross-entropy for "x" and the labels "y", whose first axis counts the batches.
Build training(Network network) {
  return [=](const TensorMap& arrays, const Settings& settings) -> Workload {
    const data::Dataset all{arrays.at("x"), arrays.at("y")};
    std::vector<std::vector<Tensor>> batches;
    batches.reserve(all.size());
    for (int64_t number = 0; number < all.size(); ++number)
      batches.push_back({all.get(number).input, all.get(number).target});

    const nn::Sequential model = network();
    load_weights(model, arrays);
    const optim::Adam adam(model.parameters(), {.lr = 1e-3});
    Graph graph;
    const Value x = graph.input("x", f32, batches[0][0].shape()),
                y = graph.input("y", i64, batches[0][1].shape());
    const Value loss = nn::cross_entropy(model(x), y);
    adam.minimize(loss);
    graph.output("loss", loss);

    const State state{{"model", model}, {"optimizer", adam}};
    const auto steps = std::make_shared<size_t>(0);
    return {[=, runner = std::make_shared<Runner>(graph, settings)]() -> const Tensor& {
              return runner->run(batches[(*steps)++ % batches.size()]);
            },
            [=, initial = state.read()] {
              *steps = 0;
              state.load(initial);
            }};
  };
}

Value gemm(const Arrays& v) { return matmul(v["a"], v["b"]); }

Value attention(const Arrays& v) {
  return scaled_dot_product_attention(v["q"], v["k"], v["v"], {.is_causal = true});
}

}  // namespace

Workload build_row(std::string_view name, const TensorMap& arrays, const Settings& settings) {
  const std::map<std::string_view, Build> rows{
      {"gemm_f32", inference(gemm, {"a", "b"})},
      {"gemm_f64", inference(gemm, {"a", "b"})},
      {"gemm_small", inference([](const Arrays& v) { return gelu(matmul(v["x"], v["w"]) + v["b"]); }, {"x"})},
      {"chain", inference([](const Arrays& v) { return gelu(v["x"] + v["b"], Gelu::tanh) * 0.5 + v["r"]; },
                          {"x", "r"})},
      {"norm", inference([](const Arrays& v) { return layer_norm(v["x"] + v["r"], v["gamma"], v["beta"]); },
                         {"x", "r"})},
      {"softmax", inference([](const Arrays& v) { return softmax(v["x"], -1); }, {"x"})},
      {"attention_f32", inference(attention, {"q", "k", "v"})},
      {"attention_f64", inference(attention, {"q", "k", "v"})},
      {"mlp_b1", inference(mlp)},
      {"resnet18", inference([] { return resnet18(false); })},
      {"minilm", inference(minilm)},
      {"mlp_train", training(mlp)},
      {"cnn_train", training(small_cnn)},
      {"resnet18_train", training([] { return resnet18(true); })},
      {"encoder_train", training(encoder)},
      {"lstm_train", training(lstm)},
  };
  const auto found = rows.find(name);
  if (found == rows.end()) fail("there is no row named '{}'", name);
  return found->second(arrays, settings);
}

Workload import_row(const std::filesystem::path& file, const TensorMap& arrays, const Settings& settings) {
  const auto model = onnx::Model::load(file);
  std::vector<Tensor> inputs;
  inputs.reserve(model.inputs().size());
  for (const onnx::Declaration& input : model.inputs()) {
    if (!arrays.contains(input.name)) fail("there is no array for the input '{}'", input.name);
    inputs.push_back(arrays.at(input.name));
  }
  return repeated(model.graph(), inputs, settings);
}

}  // namespace weft::bench
