// The stock layers and losses on a batch whose examples have lengths of their own.

#include "frontend/expect.h"
#include "weft/nn.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr int64_t longest = 7, width = 8;
constexpr std::array<int64_t, 3> counts = {5, 2, 6};

Tensor example(size_t row) { return noise({1, counts[row], width}, row, f64); }

/// The examples with NaN behind them.
Tensor batch() {
  Tensor all = Tensor::full({f64, {counts.size(), longest, width}}, NAN);
  for (size_t row = 0; row < counts.size(); ++row) {
    const Tensor own = example(row);
    for (int64_t i = 0; i < own.size(); ++i)
      all.set(static_cast<int64_t>(row) * longest * width + i, own.get(i));
  }
  return all;
}

/// The function's result, and the gradient of each parameter and of the input.
std::vector<Tensor> evaluate_on(const Tensor& x, bool is_ragged, const std::function<Value(Value)>& function,
                                const std::vector<Variable>& parameters) {
  Graph graph;
  const Value input = graph.input(
      "x", f64, x.shape(),
      {.axes = is_ragged ? std::vector<std::string>{"", "tokens", ""} : std::vector<std::string>{}});
  const Value total = sum(
      sin(function(is_ragged ? with_lengths(input, 1, Tensor::from(std::vector(counts.begin(), counts.end())))
                             : input) +
          1));
  graph.output("total", total);
  graph.output("input", sum(square(grad(total, input))));
  for (int i = 0; const Variable& parameter : parameters)
    graph.output(fmt::format("g{}", i++), grad(total, parameter));
  return is_ragged ? Context(compile(graph)).run({x}) : interpret(graph, {x});
}

/// Each example must give what it gives by itself.
void check_apart(const std::function<Value(Value)>& function, const std::vector<Variable>& parameters) {
  const std::vector<Tensor> found = evaluate_on(batch(), true, function, parameters);
  std::vector<std::vector<double>> sums(found.size());
  for (size_t row = 0; row < counts.size(); ++row) {
    const std::vector<Tensor> own = evaluate_on(example(row), false, function, parameters);
    for (size_t i = 0; i < own.size(); ++i) {
      sums[i].resize(own[i].size());
      std::ranges::transform(sums[i], own[i].to_vector<double>(), sums[i].begin(), std::plus());
    }
  }
  for (size_t i = 0; i < found.size(); ++i) check_values(found[i], sums[i], 1e-10);
}

/// The batch must give what one example of all its tokens gives.
void check_together(const std::function<Value(Value)>& function,
                    const std::vector<Variable>& parameters = {}) {
  const Tensor tokens = evaluate([] { return concat({example(0), example(1), example(2)}, 1); });
  const std::vector<Tensor> found = evaluate_on(batch(), true, function, parameters),
                            expected = evaluate_on(tokens, false, function, parameters);
  for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-10);
}

}  // namespace

TEST_CASE("attention sees only each example's own tokens") {
  const nn::TransformerLayerOptions options{.dim_feedforward = 12,
                                            .dropout = 0,
                                            .batch_first = true,
                                            .num_kv_heads = 1,
                                            .rope = nn::RoPEOptions{},
                                            .dtype = f64};
  const nn::TransformerEncoderLayer encoder(width, 2, options);
  check_apart([&](const Value& x) { return mean(encoder(x), 1); }, encoder.parameters());
  const nn::TransformerDecoderLayer decoder(width, 2, options);
  check_apart([&](const Value& x) { return decoder(slice(x, 1, 1), x, {.tgt = {.is_causal = true}}); },
              decoder.parameters());
}

TEST_CASE("a recurrent layer ends, and starts backwards, at each example's own end") {
  const nn::LSTM lstm(width, 3, {.num_layers = 2, .batch_first = true, .bidirectional = true, .dtype = f64});
  check_apart([&](const Value& x) { return lstm(x).output; }, lstm.parameters());
  const nn::GRU gru(width, 3, {.bidirectional = true, .dtype = f64});
  check_apart([&](const Value& x) { return gru(transpose(x, 0, 1)).state; }, gru.parameters());
}

TEST_CASE("convolutions and norms along the tokens") {
  const nn::Sequential model(
      nn::Conv1d(width, 4, 3, {.padding = 2, .dtype = f64}), nn::GroupNorm(2, 4, {.dtype = f64}),
      nn::Conv1d(4, 4, 3, {.padding = 1, .padding_mode = PadMode::reflect, .dtype = f64}),
      nn::InstanceNorm1d(4, {.dtype = f64}), nn::MaxPool1d(2), nn::AdaptiveAvgPool1d(1));
  check_apart([&](const Value& x) { return model(transpose(x)); }, model.parameters());
}

TEST_CASE("batch norm counts only real tokens") {
  const auto statistics = [](bool is_ragged) {
    const nn::BatchNorm1d norm(width, {.dtype = f64});
    const Tensor tokens = evaluate([] { return concat({example(0), example(1), example(2)}, 1); });
    evaluate_on(is_ragged ? batch() : tokens, is_ragged, [&](const Value& x) { return norm(transpose(x)); },
                {});
    return norm.state_dict();
  };
  const TensorMap found = statistics(true);
  for (const auto& [name, tensor] : statistics(false)) check_values(found.at(name), tensor, 1e-10);
  const nn::BatchNorm1d norm(width, {.dtype = f64});
  check_together([&](const Value& x) { return norm(transpose(x)); }, norm.parameters());
}

TEST_CASE("a loss is the mean over the real tokens") {
  check_together([](const Value& x) { return nn::mse_loss(x, cos(x)); });
  check_together([](const Value& x) { return nn::huber_loss(x * 3, cos(x)); });
  check_together([](const Value& x) { return nn::binary_cross_entropy_with_logits(x, sigmoid(flip(x, 2))); });
  check_together(
      [](const Value& x) { return nn::cross_entropy(transpose(x), argmin(x, 2), {.label_smoothing = 0.1}); });
  check_together(
      [](const Value& x) { return nn::cross_entropy(reshape(x, {-1, width}), flatten(argmin(x, 2))); });
  check_together([](const Value& x) {
    return nn::mse_loss(flatten(x, 0, 1), flatten(cos(x), 0, 1), {nn::Reduction::batchmean});
  });
  check_apart(
      [](const Value& x) {
        return nn::cross_entropy(x, softmax(cos(x), 1),
                                 {.reduction = nn::Reduction::none, .label_smoothing = 0.2});
      },
      {});
  // Labels need no lengths of their own, and those in the padding may be anything.
  check_together([](const Value& x) {
    const Value labels = argmin(x, 2);
    return nn::nll_loss(transpose(x), is_bounded(x) ? padded(labels, 999) : labels);
  });
}

TEST_CASE("a layer's own checks go by the length, not by the bound") {
  const JitOptions options{.axes = {{"", "", "n"}}, .bounds = {{"n", 9}}};
  const nn::InstanceNorm1d norm(2);
  check_error("more than one element",
              [&] { jit([&](Value x) { return norm(x); }, options)(Tensor(f32, {2, 2, 1})); });
  const nn::GRU gru(2, 2, {.batch_first = true});
  const auto run = jit(
      [&](Value x) { return gru(transpose(x), {.lengths = Tensor::from<int64_t>({2, 7})}).output; }, options);
  CHECK(run(Tensor(f32, {2, 2, 7})).shape() == Shape{2, 7, 2});
  check_error("past the last step", [&] { run(Tensor(f32, {2, 2, 4})); });
}

TEST_CASE("a key-value cache takes prompts of any length") {
  const auto attend = [](bool is_bounded) {
    const nn::KeyValueCache cache(2, 12, 4, {.dtype = f64});
    const auto step =
        jit([&](Value x, Value position) { return cache.attend(x, cos(x), sin(x), position); },
            is_bounded ? JitOptions{.axes = {{"", "tokens"}}, .bounds = {{"tokens", 8}}} : JitOptions{});
    std::vector<Tensor> results;
    for (int64_t position = 0; const int64_t tokens : {5, 1, 4, 2})
      results.push_back(step(noise({2, tokens, 4}, tokens, f64),
                             Tensor::scalar(std::exchange(position, position + tokens))));
    return results;
  };
  const std::vector<Tensor> found = attend(true), expected = attend(false);
  for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-12);
}
