// RNN, GRU and LSTM: one product for all of the inputs, then a scan.

#include "ops/recurrent.h"

namespace weft::onnx {
namespace {

using Activation = std::function<Value(const Value&)>;

/// Those of all directions. Each that has parameters takes the next of the node's alphas and betas.
std::vector<Activation> activations_of(const Node& node, const std::vector<std::string>& names) {
  struct Known {
    Value (*function)(const Value&, double, double);
    std::vector<double> defaults;
  };
  using V = const Value&;
  static const std::map<std::string, Known> all{
      {"relu", {[](V x, double, double) { return relu(x); }}},
      {"tanh", {[](V x, double, double) { return tanh(x); }}},
      {"sigmoid", {[](V x, double, double) { return sigmoid(x); }}},
      {"softsign", {[](V x, double, double) { return softsign(x); }}},
      {"softplus", {[](V x, double, double) { return softplus(x, 1, 40); }}},
      {"affine", {[](V x, double a, double b) { return a * x + b; }, {1, 0}}},
      {"scaledtanh", {[](V x, double a, double b) { return a * tanh(b * x); }, {1, 1}}},
      {"hardsigmoid", {[](V x, double a, double b) { return clip(a * x + b, 0, 1); }, {0.2, 0.5}}},
      {"leakyrelu", {[](V x, double a, double) { return leaky_relu(x, a); }, {0.01}}},
      {"thresholdedrelu", {[](V x, double a, double) { return where(x >= a, x, 0); }, {1}}},
      {"elu", {[](V x, double a, double) { return elu(x, a); }, {1}}}};
  const std::array given{node.numbers("activation_alpha"), node.numbers("activation_beta")};
  std::array<size_t, 2> next{};
  std::vector<Activation> activations;
  for (std::string name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (!all.contains(name)) fail("there is no activation '{}'", name);
    const Known& known = all.at(name);
    std::array<double, 2> parameters{};
    for (size_t i = 0; i < known.defaults.size(); ++i)
      parameters[i] = next[i] < given[i].size() ? given[i][next[i]++] : known.defaults[i];
    activations.emplace_back(
        [&known, parameters](V x) { return known.function(x, parameters[0], parameters[1]); });
  }
  return activations;
}

Value float_product(const Node& node, size_t input, int64_t direction, const Value& x) {
  return matmul(x, transpose(select(widened(node[input]), 0, direction)));
}

/// One direction of a layer.
struct Cell {
  const Node& node;
  int64_t direction;
  std::span<const Activation> activations;
  GateProduct product;

  Value weights(size_t input) const { return select(widened(node[input]), 0, direction); }
  /// The states' weights have it on one of their last axes, and a multiple on the other.
  int64_t hidden() const { return std::min(of_rank(node[2], 3).shape(1), node[2].shape(2)); }
  /// The bias of the input's product, or with 1 of the state's.
  Value bias(int64_t half) const {
    return node.has_input(3)
               ? select(reshape(weights(3), {2, -1}), 0, half)
               : zeros({std::max(node[2].shape(1), node[2].shape(2))}, widened(node[0]).dtype());
  }
  Value gate(size_t activation, const Value& x) const {
    return activations[activation](node.has("clip") ? clip(x, -node.number("clip"), node.number("clip")) : x);
  }
  /// Gates from `first` up to `end` of the state's product.
  Value recur(const Value& state, int64_t first, int64_t end) const {
    const auto rows = [&](const Value& x) { return slice(x, 0, first * hidden(), end * hidden()); };
    const Value biases = bias(1);
    const bool is_whole = (end - first) * hidden() == biases.size();
    return (is_whole ? product(node, 2, direction, state) : matmul(state, transpose(rows(weights(2))))) +
           rows(biases);
  }
  Values gates(const Value& x, size_t count) const { return split(x, Shape(count, hidden()), -1); }
};

// From the input's product and the states, to the next states.
using Step = Values (*)(const Cell&, const Value&, const Values&);

Values plain_step(const Cell& cell, const Value& input, const Values& state) {
  return {cell.gate(0, input + cell.recur(state[0], 0, 1))};
}

Values gru_step(const Cell& cell, const Value& input, const Values& state) {
  const Value& h = state[0];
  const bool resets_last = cell.node.integer("linear_before_reset", 0) != 0;
  const Values x = cell.gates(input, 3),
               r = cell.gates(cell.recur(h, 0, resets_last ? 3 : 2), resets_last ? 3 : 2);
  const Value update = cell.gate(0, x[0] + r[0]), reset = cell.gate(0, x[1] + r[1]);
  const Value candidate = cell.gate(1, x[2] + (resets_last ? reset * r[2] : cell.recur(reset * h, 2, 3)));
  return {(1 - update) * candidate + update * h};
}

// The gates are in the order input, output, forget, cell.
Values lstm_step(const Cell& cell, const Value& input, const Values& state) {
  const Values sums = cell.gates(input + cell.recur(state[0], 0, 4), 4);
  const auto gate = [&](size_t i, const Value& memory) {
    return cell.gate(0,
                     cell.node.has_input(7) ? sums[i] + cell.gates(cell.weights(7), 3)[i] * memory : sums[i]);
  };
  const Value admit = gate(0, state[1]),
              keep = cell.node.integer("input_forget", 0) != 0 ? 1 - admit : gate(2, state[1]);
  const Value memory = keep * state[1] + admit * cell.gate(1, sums[3]);
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

Values layer(const Node& node, Step step, size_t states, const std::vector<std::string>& defaults,
             GateProduct product = float_product) {
  const size_t way = choice(node, "direction", {"forward", "reverse", "bidirectional"}),
               directions = way == 2 ? 2 : 1;
  std::vector<std::string> names = node.texts("activations");
  for (size_t i = 0; i < directions && !node.has("activations"); ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  if (names.size() < directions * defaults.size())
    fail("expected {} activations, found {}", directions * defaults.size(), names.size());
  const std::vector<Activation> activations = activations_of(node, names);
  const bool is_batch_first = node.integer("layout", 0) != 0;
  const auto turned = [&](const Value& x) { return is_batch_first ? transpose(x, 0, 1) : x; };
  const Value x = turned(widened(of_rank(node[0], 3)));

  std::vector<Values> outputs(1 + states);  // by direction
  for (size_t direction = 0; direction < directions; ++direction) {
    const Cell cell{node, static_cast<int64_t>(direction),
                    std::span(activations).subspan(direction * defaults.size()), product};
    Values initial;
    for (size_t input = 5; input < 5 + states; ++input)
      initial.push_back(node.has_input(input) ? select(turned(widened(node[input])), 0, direction)
                                              : zeros({x.shape(1), cell.hidden()}, x.dtype()));
    const auto advance = [&](const Values& state, const std::pair<Value, Value>& now) {
      Values next = step(cell, now.first, state);
      if (!node.has_input(4)) return std::pair{next, next[0]};
      const Value is_running = now.second < unsqueeze(node[4], 1), output = where(is_running, next[0], 0);
      for (size_t i = 0; i < states; ++i) next[i] = where(is_running, next[i], state[i]);
      return std::pair{next, output};
    };
    const auto [last, all] = scan(
        advance, initial, std::pair{product(node, 1, cell.direction, x) + cell.bias(0), arange(x.shape(0))},
        {.reverse = way == 1 || direction == 1});
    outputs[0].push_back(turned(all));
    for (size_t i = 0; i < states; ++i) outputs[1 + i].push_back(last[i]);
  }
  Values results;
  for (const Values& each : outputs)
    results.push_back(as(stack(each, (results.empty() ? 1 : 0) + (is_batch_first ? 1 : 0)), node[0].dtype()));
  return results;
}

}  // namespace

Results lstm(const Node& node, GateProduct product) {
  return layer(node, lstm_step, 2, {"sigmoid", "tanh", "tanh"}, product);
}

Ops recurrent_ops() {
  using N = const Node&;
  return {
      {"RNN", "activation_alpha activation_beta activations clip direction hidden_size layout",
       [](N n) { return layer(n, plain_step, 1, {"tanh"}); }},
      {"GRU",
       "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset",
       [](N n) { return layer(n, gru_step, 1, {"sigmoid", "tanh"}); }},
      {"LSTM", "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
       [](N n) { return lstm(n, float_product); }},
  };
}

}  // namespace weft::onnx
