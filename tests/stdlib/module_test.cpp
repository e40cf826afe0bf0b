// Modules: their names, state, modes and first values.

#include "nn_fixtures.h"
#include "support/temporary.h"
#include "weft/data/random.h"

using namespace weft;
using namespace weft::nn;
using namespace weft::testing;

namespace {

struct Block : Layer {
  Linear up = child("up", Linear(3, 1000));
  BatchNorm1d norm = child("norm", BatchNorm1d(1000));
  Variable scale = parameter("scale", Tensor::scalar(2.0F));
  Variable table = buffer("table", Tensor(f32, {2}), Saved::never);
  Value forward(Value x) const override { return scale * norm(up(x)); }
};

std::string names_in(const auto& named) {
  std::string names;
  for (const auto& [name, value] : named) names += name + " ";
  return names;
}

bool same_state(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && identical(x.second, y.second); });
}

/// The mean and the standard deviation.
std::pair<double, double> moments(const Tensor& tensor) {
  double total = 0, squares = 0;
  for (const double x : tensor.to_vector<double>()) total += x, squares += x * x;
  total /= tensor.size();
  return {total, std::sqrt(squares / tensor.size() - total * total)};
}

}  // namespace

TEST_CASE("a module of a few lines has PyTorch's names, and a summary") {
  const Block block;
  const Sequential model(block, ReLU(), Linear(block.up.weight));
  CHECK(names_in(model.named_parameters()) == "0.scale 0.up.weight 0.up.bias 0.norm.weight 0.norm.bias ");
  CHECK(names_in(block.named_buffers()) ==
        "table norm.running_mean norm.running_var norm.num_batches_tracked ");
  CHECK(model.state_dict().contains("2.weight"));
  CHECK_FALSE(model.state_dict().contains("0.table"));
  CHECK(block.up.weight.name() == "0.up.weight");
  block.norm.freeze();
  CHECK(model.summary() ==
        "Sequential              6,001\n"
        "  0: Block              6,001  scale f32[]\n"
        "    up: Linear          4,000  weight f32[1000,3], bias f32[1000]\n"
        "    norm: BatchNorm1d   2,000  weight f32[1000] (frozen), bias f32[1000] (frozen)\n"
        "  1: ReLU\n"
        "  2: Linear             3,000  weight f32[1000,3] (tied)\n"
        "6,001 parameters, 2,000 frozen, 0.0 MB\n");
}

TEST_CASE("a state that does not match is listed in full, and changes nothing") {
  const Block block, other;
  const TensorMap before = block.state_dict();
  TensorMap given = other.state_dict();
  given.erase("scale");
  given.erase("norm.bias");
  given.erase("norm.num_batches_tracked");
  given["head.weight"] = given["up.bias"] = Tensor(f32, {7});
  given["norm.running_var"] = Tensor(i32, {1000});
  CHECK(error_of([&] { block.load_state_dict(given); }) ==
        "the state does not match, so nothing was loaded:\n"
        "  missing: scale\n"
        "  missing: norm.bias\n"
        "  extra: head.weight\n"
        "  misshapen: up.bias is f32[7], but must be f32[1000]\n"
        "  misshapen: norm.running_var is i32[1000], but must be f32[1000]");
  CHECK(same_state(block.state_dict(), before));

  given.erase("up.bias");
  given.erase("norm.running_var");
  const LoadResult result = block.load_state_dict(given, {.strict = false});
  CHECK(result.missing.size() == 4);
  CHECK(result.extra == std::vector<std::string>{"head.weight"});
  CHECK(identical(block.up.weight.value(), other.up.weight.value()));
}

TEST_CASE("tied weights load from either name, but not from two that differ") {
  const Embedding embedding(3, 2);
  const Sequential model(embedding, Linear(embedding.weight));
  model.load_state_dict({{"1.weight", noise({3, 2}, 1)}});
  CHECK(identical(embedding.weight.value(), noise({3, 2}, 1)));
  check_error("0.weight and 1.weight are tied, but differ", [&] {
    model.load_state_dict({{"0.weight", noise({3, 2}, 1)}, {"1.weight", noise({3, 2}, 2)}});
  });
}

TEST_CASE("a model of any float type loads the same file and gives nearly the same numbers") {
  const auto make = [](DType dtype) {
    const DefaultDType type(dtype);
    return in_eval(Sequential(Conv1d(2, 3, 2), GroupNorm(1, 3), BatchNorm1d(3), PReLU(),
                              TransformerEncoderLayer(4, 2, {.dim_feedforward = 8}), RMSNorm(4)));
  };
  const TemporaryFolder folder;
  const Sequential exact = make(f64);
  exact.state().save_file(folder / "model.safetensors");
  const Tensor x = noise({2, 2, 5}, 1, f64), expected = evaluate([&] { return exact(x); });
  for (const auto& [dtype, tolerance] : {std::pair{f32, 1e-5}, {f16, 1e-2}, {bf16, 8e-2}}) {
    const Sequential model = make(dtype);
    model.state().load_file(folder / "model.safetensors");
    const Tensor y = jit(model)(x.to(dtype));
    CHECK(y.dtype() == dtype);
    check_values(y, expected, tolerance);
  }
  CHECK(default_dtype() == f32);
}

TEST_CASE("a change of mode or of layers never runs a stale trace") {
  Sequential model(Dropout(0.25));
  const auto run = jit([&](Value x) { return model(x); });
  const Tensor x = Tensor::full({f32, {10'000}}, 3);
  for (int round = 0; round < 2; ++round) {
    model.train();
    const Tensor y = run(x);
    CHECK(std::ranges::count(y.span<float>(), 0) + std::ranges::count(y.span<float>(), 4) == y.size());
    CHECK(moments(y).first == doctest::Approx(3).epsilon(0.02));
    CHECK_FALSE(identical(run(x), y));
    model.eval();
    CHECK(identical(run(x), x));
  }
  CHECK(run.specializations() == 2);
  model.append(ReLU6());
  model.append(Hardtanh());
  CHECK(moments(run(x)).first == 1);
}

TEST_CASE(
    "a child is replaced in the parameters, the state and the compiled code, and never merely assigned") {
  struct Network : Layer {
    Linear head = child("head", Linear(2, 3));
    ModuleList<Sequential> tail = child("tail", ModuleList<Sequential>());
    Value forward(Value x) const override {
      x = head(x);
      for (const Sequential& each : tail) x = each(x);
      return x;
    }
  } model;
  const State state = model;
  const auto run = jit([&](Value x) { return model(x); });
  const auto width = [&] { return run(Tensor(f32, {2})).size(); };
  CHECK(width() == 3);
  check_error("'head' is part of a module", [&] { model.head = Linear(2, 4); });
  model.head = model.replace("head", Linear(2, 4));
  CHECK(width() == 4);
  CHECK(model.parameters()[0].is(model.head.weight));
  Sequential last{Linear(4, 5)};
  model.tail.append(last);
  CHECK(width() == 5);
  last.replace("0", Linear(4, 6));
  CHECK(width() == 6);
  CHECK(state.read().at("tail.0.0.bias").size() == 6);
}

TEST_CASE("every layer with dropout drops in training mode alone") {
  const TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 8});
  const MultiHeadAttention attention(4, 2, {.dropout = 0.5});
  const RNN rnn(4, 4, {.num_layers = 2, .dropout = 0.5});
  const RReLU slopes;
  const auto run = jit([&](Value x) { return Values{layer(x), attention(x), rnn(x).output, slopes(x)}; });
  const Tensor x = noise({8, 2, 4}, 1);
  for (const bool is_training : {true, false}) {
    for (const Module& module : std::initializer_list<Module>{layer, attention, rnn, slopes})
      module.train(is_training);
    const auto first = run(x), second = run(x);
    for (size_t i = 0; i < first.size(); ++i) CHECK(identical(first[i], second[i]) == !is_training);
  }
}

TEST_CASE("initialisers have PyTorch's spreads, and follow the seed") {
  const Variable w("w", Tensor(f32, {60, 50, 4}));
  const auto spread = [&](double expected, bool is_uniform) {
    const auto [mean, deviation] = moments(w.value());
    CHECK(std::abs(mean) < expected / 30);
    CHECK(std::abs(deviation / expected - 1) < 0.02);
    CHECK((std::ranges::max(w.value().to_vector<double>()) < 1.74 * expected) == is_uniform);
  };
  manual_seed(1);
  init::xavier_uniform(w, 2);
  spread(2 * std::sqrt(2.0 / 440), true);
  init::xavier_normal(w);
  spread(std::sqrt(2.0 / 440), false);
  init::kaiming_uniform(w, {.a = 1});
  spread(std::sqrt(1.0 / 200), true);
  init::kaiming_normal(w, {.mode = init::Fan::out, .nonlinearity = init::Nonlinearity::tanh});
  spread(5 / std::sqrt(240) / 3, false);
  w.set(Conv1d(50, 60, 4).weight.value());
  spread(std::sqrt(1.0 / 600), true);

  const auto seeded = [](uint64_t seed) { return manual_seed(seed), LSTM(2, 3).state_dict(); };
  CHECK(same_state(seeded(5), seeded(5)));
  CHECK_FALSE(same_state(seeded(5), seeded(6)));
  CHECK(Embedding(3, 2, {.padding_idx = 1}).weight.value().rows(1, 2).to_vector<float>() ==
        std::vector<float>{0, 0});
}

TEST_CASE("orthogonal gives orthonormal rows, or columns") {
  for (const Shape& shape : {Shape{4, 3, 2}, Shape{6, 4}}) {
    const Variable w("w", Tensor(f64, shape));
    init::orthogonal(w, 2);
    const Tensor errors = evaluate([&] {
      const Value rows = shape[0] == 4 ? flatten(w, 1) : transpose(w);
      return matmul(rows, transpose(rows)) - 4 * eye(4, 4, f64);
    });
    check_values(errors, Tensor(f64, {4, 4}), 1e-14);
  }
}

TEST_CASE("layers refuse what does not fit, at the caller's line") {
  const auto refuses = [](const std::string& message, const std::function<Value()>& call) {
    check_error(message, [&] { evaluate(call); });
  };
  refuses("BatchNorm2d: expected [batch, 3, ...] of rank 4, found f32[2,3]",
          [] { return BatchNorm2d(3)(zeros({2, 3})); });
  refuses("LayerNorm: expected a shape that ends in [4], found f32[4,3]",
          [] { return LayerNorm(4)(zeros({4, 3})); });
  refuses("LSTM: expected [steps, batch, 2] or [steps, 2], found f32[5,1,3]",
          [] { return LSTM(2, 3)(zeros({5, 1, 3})).output; });
  refuses(here("LayerNorm"), [] { return LayerNorm(4)(zeros({4, 3})); });
  refuses(here("LSTM"), [] { return LSTM(2, 3)(zeros({5, 1, 3})).output; });
  refuses("expected the state h as f32[1,2,3], found f32[2,3]",
          [] { return GRU(2, 3)(zeros({5, 2, 2}), {zeros({2, 3})}).output; });
  refuses("expected a key_padding_mask of [2,5], found bool[5,2]",
          [] { return MultiHeadAttention(4, 2)(zeros({5, 2, 4}), {zeros({5, 2}, boolean)}); });
  refuses("Embedding: an index is outside [0, 3)", [] { return Embedding(3, 2)(arange(4)); });
  check_error("embed_dim is 6, but must be a multiple of num_heads, which is 4",
              [] { MultiHeadAttention(6, 4); });
  check_error("Conv2d: in_channels is 3, but must be a multiple of groups, which is 2",
              [] { Conv2d(3, 4, 1, {.groups = 2}); });
  check_error("the probability of dropout is 1.5", [] { Dropout(1.5); });
  check_error("the parameter 'weight' is i32[1,1], but must be floats", [] { Linear(1, 1, {.dtype = i32}); });
  Sequential model{ReLU()};
  check_error("a module has two parts named '0'", [&] { model.append("0", ReLU()); });
  check_error("a module cannot contain itself", [&] { model.append(model); });
}

TEST_CASE("a large variable is initialised in blocks, as one stream") {
  const Variable large("large", Tensor::zeros({f32, {9 << 20}}));
  CHECK(std::ranges::count(large.storage().span<float>(), 0) == large.size());
  manual_seed(5);
  init::normal(large);
  data::Random stream = data::Random(5).fork(0);
  CHECK(std::ranges::all_of(large.storage().span<float>(),
                            [&](float found) { return found == static_cast<float>(stream.normal()); }));
}

TEST_CASE("a part of several is loaded by its name, which the error suggests") {
  const Linear saved(2, 2), model(2, 2);
  const TensorMap tensors = State{{"model", saved}, {"other", Linear(1, 1)}}.read();
  check_error("State{{\"model\", part}}", [&] { model.state().load(tensors); });
  State{{"model", model}}.load(tensors, {.strict = false});
  CHECK(identical(model.weight.value(), saved.weight.value()));
  check_error("ModuleList: there is no module 0 among 0", [] { ModuleList<Linear>()[0]; });
}
