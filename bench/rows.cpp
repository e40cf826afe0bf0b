// What weft makes of each row, written as a user would.

#include "rows.h"

#include <map>
#include <memory>

#include "models.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/runtime/fail.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using Build = std::function<Workload(const TensorMap& arrays, int threads)>;

/// A row's arrays in a graph: inputs where it names them, and otherwise variables.
struct Arrays {
  Value operator[](const std::string& name) const { return values.at(name); }
  bool has(const std::string& name) const { return values.contains(name); }

  Weights weights() const {
    return [this](const std::string& name, const Shape&) { return variables.at(name); };
  }

  std::map<std::string, Value> values;
  std::map<std::string, Variable> variables;
};
using Formula = Value (*)(const Arrays&);

/// A compiled graph with outputs of its own to run into.
struct Runner {
  Runner(const Graph& graph, int threads) : context(compile(graph, {.cache = false}), {threads}) {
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

Arrays declare(Graph& graph, const TensorMap& arrays, const TensorMap& inputs) {
  Arrays declared;
  for (const auto& [name, tensor] : inputs)
    declared.values[name] = graph.input(name, tensor.dtype(), tensor.shape());
  for (const auto& [name, tensor] : arrays) {
    if (inputs.contains(name)) continue;
    const Variable variable(name, tensor, {.trainable = name.find(".running_") == std::string::npos});
    declared.values[name] = declared.variables.emplace(name, variable).first->second;
  }
  return declared;
}

std::vector<Tensor> in_order(const TensorMap& tensors) {
  std::vector<Tensor> list;
  for (const auto& [name, tensor] : tensors) list.push_back(tensor);
  return list;
}

Build inference(Formula formula, std::vector<std::string> names) {
  return [=](const TensorMap& arrays, int threads) -> Workload {
    TensorMap inputs;
    for (const std::string& name : names) inputs[name] = arrays.at(name);
    Graph graph;
    graph.output("out", formula(declare(graph, arrays, inputs)));
    return {[runner = std::make_shared<Runner>(graph, threads), list = in_order(inputs)]() -> const Tensor& {
      return runner->run(list);
    }};
  };
}

/// Adam on the cross-entropy for "x" and the labels "y", whose first axis counts the batches.
Build training(Formula classify) {
  return [=](const TensorMap& arrays, int threads) -> Workload {
    const auto batch = [&](int64_t number) {
      TensorMap inputs;
      for (const char* name : {"x", "y"}) {
        const Tensor& all = arrays.at(name);
        inputs[name] = all.rows(number, number + 1).reshape({all.shape().begin() + 1, all.shape().end()});
      }
      return inputs;
    };
    std::vector<std::vector<Tensor>> batches;
    for (int64_t number = 0; number < arrays.at("x").shape()[0]; ++number)
      batches.push_back(in_order(batch(number)));

    Graph graph;
    std::vector<Variable> parameters;
    const Arrays declared = declare(graph, arrays, batch(0));
    for (const auto& [name, variable] : declared.variables)
      if (variable.trainable()) parameters.push_back(variable);
    const Value loss = nn::cross_entropy(classify(declared), declared["y"]);
    optim::Adam(parameters, {.lr = 1e-3}).minimize(loss);
    graph.output("loss", loss);

    std::vector<std::pair<Variable, Tensor>> initial;
    for (const Variable& variable : graph.variables()) initial.emplace_back(variable, variable.value());
    const auto steps = std::make_shared<size_t>(0);
    return {[=, runner = std::make_shared<Runner>(graph, threads)]() -> const Tensor& {
              return runner->run(batches[(*steps)++ % batches.size()]);
            },
            [=] {
              *steps = 0;
              for (const auto& [variable, value] : initial) variable.set(value);
            }};
  };
}

Value gemm(const Arrays& v) { return matmul(v["a"], v["b"]); }

Value attention(const Arrays& v) {
  return scaled_dot_product_attention(v["q"], v["k"], v["v"], {.causal = true});
}

Value mlp(const Arrays& v) {
  Value x = v["x"];
  for (int layer = 0; v.has(fmt::format("w{}", layer)); ++layer)
    x = matmul(layer > 0 ? relu(x) : x, transpose(v[fmt::format("w{}", layer)])) +
        v[fmt::format("b{}", layer)];
  return x;
}

}  // namespace

Workload build_row(std::string_view name, const TensorMap& arrays, int threads) {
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
      {"mlp_b1", inference(mlp, {"x"})},
      {"resnet18",
       inference([](const Arrays& v) { return resnet18(v.weights(), v["x"], false, false); }, {"x"})},
      {"minilm", inference([](const Arrays& v) { return minilm(v.weights(), v["x"]); }, {"x"})},
      {"mlp_train", training(mlp)},
      {"cnn_train", training([](const Arrays& v) { return small_cnn(v.weights(), v["x"]); })},
      {"resnet18_train", training([](const Arrays& v) { return resnet18(v.weights(), v["x"], true, true); })},
      {"encoder_train", training([](const Arrays& v) { return encoder(v.weights(), v["x"]); })},
  };
  const auto found = rows.find(name);
  if (found == rows.end()) fail("there is no row named '{}'", name);
  return found->second(arrays, threads);
}

}  // namespace weft::bench
