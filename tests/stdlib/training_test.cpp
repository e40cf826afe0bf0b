#include "frontend/expect.h"
#include "support/devices.h"
#include "support/temporary.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// The network of the demo, on a batch that it can learn by heart.
struct Training {
  Training() {
    for (int64_t i = 0; i < labels.size(); ++i) labels.set(i, i % 10);
  }
  Value step(const Value& x, const Value& y) const {
    Value loss = nn::cross_entropy(model(x), y);
    adam.minimize(loss);
    return loss;
  }
  auto compiled() const {
    return jit([this](Value x, Value y) { return step(x, y); });
  }

  nn::Sequential model{nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 64), nn::ReLU(), nn::Linear(64, 10)};
  optim::Adam adam{model.parameters(), {.lr = 2e-3}};
  Tensor images = noise({128, 784}, 1), labels{i64, {128}};
};

std::vector<Tensor> snapshot(const Graph& graph) {
  std::vector<Tensor> values;
  for (const Variable& variable : graph.variables()) values.push_back(variable.value());
  return values;
}

}  // namespace

TEST_CASE_FIXTURE(Training, "a training step is a few kernels, and updates in place") {
  const EntryStatistics statistics = compile(compiled().graph(images, labels)).statistics();
  CHECK(statistics.kernels <= 16);
  CHECK(statistics.copies <= 1);
  CHECK(statistics.arena_bytes <
        784 * 256 * sizeof(float) / 2);  // so no gradient of the first weight is stored
}

TEST_CASE_FIXTURE(Training, "an evaluation function sees the weights that training just wrote") {
  const auto train = compiled();
  const auto loss = jit([&](Value x, Value y) { return nn::cross_entropy(model(x), y); });
  for (int i = 0; i < 30; ++i) {
    const Tensor before = loss(images, labels);
    check_values(train(images, labels), before, 1e-5);
  }
  CHECK(loss(images, labels).item<float>() < 0.05);
  CHECK(loss.specializations() == 1);
}

TEST_CASE_FIXTURE(Training, "a bad label changes no weight, moment or count") {
  const auto train = compiled();
  train(images, labels);
  const Graph graph = train.graph(images, labels);
  const std::vector<Tensor> before = snapshot(graph);
  for (const int label : {10, -1}) {
    labels.set(127, label);
    check_error(
        fmt::format("cross_entropy: an index is outside [0, 10); input 'input1' has {} at [127]", label),
        [&] { train(images, labels); });
    CHECK(std::ranges::equal(snapshot(graph), before, identical));
  }
}

TEST_CASE("an artifact's error shows a bad label or token, and passes over an ignored one") {
  const nn::Embedding scores(5, 3);
  Graph graph;
  const Value tokens = graph.input("tokens", u8, {2, 2}), labels = graph.input("labels", i32, {4});
  graph.output("loss", nn::cross_entropy(reshape(scores(tokens), {4, 3}), labels));
  const TemporaryFolder folder;
  compile(graph).save(folder / "loss.weft");
  Context context(Executable::load(folder / "loss.weft"));
  const Tensor good = Tensor::from<uint8_t>({0, 1, 4, 3}, {2, 2}),
               bad = Tensor::from<uint8_t>({0, 1, 200, 3}, {2, 2});
  check_error("[0, 3); input 'labels' has 7 at [2]",
              [&] { context.run({good, Tensor::from<int>({-100, 2, 7, 9})}); });
  check_error("[0, 5); input 'tokens' has 200 at [1,0]", [&] { context.run({bad, Tensor(i32, {4})}); });
}

TEST_CASE_FIXTURE(Training, "a call that only accumulates touches no weight and no moment") {
  const optim::Adam patient(model.parameters(), {}, {.accumulate = 2});
  const auto step = jit([&](Value x, Value y) { patient.minimize(nn::cross_entropy(model(x), y)); });
  const Executable executable = compile(step.graph(images, labels));
  CHECK(executable.statistics().arena_bytes < 784 * 256 * sizeof(float) / 2);  // so nothing is set aside

  Context context(executable);
  const auto bytes_of_next_call = [&] {
    double bytes = 0;
    for (const Profile::Kernel& kernel : context.profile("", {images, labels}).kernels)
      bytes += kernel.bytes * kernel.calls;
    context.run({images, labels});
    return bytes;
  };
  const double accumulating = bytes_of_next_call(), updating = bytes_of_next_call();
  CHECK(updating - accumulating > 6 * 784 * 256 * sizeof(float));
}

TEST_CASE_FIXTURE(Training, "a frozen parameter stays, and a new learning rate compiles nothing") {
  const auto train = compiled();
  const Variable first = model.parameters()[0], last = model.parameters().back();
  adam.set_lr(0);
  const Tensor first_before = first.value(), last_before = last.value();
  train(images, labels);
  CHECK(identical(last.value(), last_before));
  adam.set_lr(0.1);
  train(images, labels);
  CHECK_FALSE(identical(first.value(), first_before));
  CHECK(train.specializations() == 1);

  first.set_trainable(false);
  const Tensor frozen = first.value(), free = last.value();
  train(images, labels);
  CHECK(identical(first.value(), frozen));
  CHECK_FALSE(identical(last.value(), free));
}

TEST_CASE_FIXTURE(Training, "parameters and errors carry the path of their layer") {
  std::string names;
  for (const Variable& parameter : model.parameters()) names += parameter.name() + " ";
  CHECK(names == "0.weight 0.bias 2.weight 2.bias 4.weight 4.bias ");
  check_error("(0): Linear: cannot contract f32[2,5] with f32[784,256]",
              [&] { evaluate([&] { return model(zeros({2, 5})); }); });
  check_error("cross_entropy: the scores f32[128,10] need integer labels of the shape [128]",
              [&] { compiled()(images, images); });
}

TEST_CASE("a model of many kinds of layer trains alike on every device") {
  const auto losses_on = [](const CompileOptions& options) {
    manual_seed(1);
    const nn::Sequential front(
        nn::Embedding(7, 4), nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 8, .batch_first = true}));
    const nn::GRU back(4, 3, {.batch_first = true});
    const optim::AdamW adam(front.parameters(), {.lr = 0.05}, {.accumulate = 2, .clip_norm = 1});
    adam.add_group(back.parameters(), {.lr = 0.1});
    const auto step = jit(
        [&](Value ids) {
          Value loss = nn::cross_entropy(select(back(front(ids)).state, 0, 0), arange(2));
          adam.minimize(loss);
          return loss;
        },
        {options});
    std::vector<float> losses(6);
    for (float& loss : losses) loss = step(Tensor::from<int>({1, 2, 3, 6, 5, 0}, {2, 3})).item<float>();
    return Tensor::from(losses);
  };
  const Tensor expected = losses_on({});
  CHECK(expected.get(5).as<float>() < expected.get(0).as<float>());
  for (const Device& device : devices()) {
    if (device.name != "opencl" && device.name != "cuda") continue;
    INFO(device.name);
    check_values(losses_on(device.options), expected, 1e-4);
  }
}

TEST_CASE("on every device, the forms of a function see what training wrote to the weights they share") {
  for (const Device& device : devices()) {
    if (device.name != "host" && device.name != "opencl" && device.name != "cuda") continue;
    INFO(device.name);
    const Variable w("w", Tensor(f32, {4, 4}));
    const optim::SGD sgd({w}, {.lr = 1});
    const auto step = jit([&] { sgd.minimize(-sum(w)); }, {device.options});
    const auto total = jit([&](Value x) { return sum(matmul(x, exp(w))); }, {device.options});
    for (int steps = 0; steps < 3; ++steps, step())
      for (const int64_t rows : {2 + steps % 2, 3 - steps % 2})
        check_values(total(Tensor::full({f32, {rows, 4}}, 1)), {16 * rows * std::exp(steps)}, 1e-5);
  }
}

TEST_CASE("a loss that reaches no parameter of its optimiser is an error") {
  const nn::Linear model(2, 1), other(2, 1);
  const optim::SGD sgd(other.parameters());
  Graph graph;
  const Value loss = sum(model(graph.input("x", f32, {3, 2})));
  CHECK(depends_on(loss, {other.weight, model.weight}));
  check_error(here("minimize: the loss is computed from none of"), [&] { sgd.minimize(loss); });
  check_error("is computed from none of", [&] { sgd.minimize(loss * sum(stop_gradient(other.weight))); });
}

TEST_CASE("index_add trains the rows of a batch as SGD does the table, in place") {
  const Tensor start = noise({5000, 8}, 1), ids = Tensor::from<int64_t>({7, 4999, 7, 0}, {2, 2});
  const Variable dense("dense", start), sparse("sparse", start);
  const optim::SGD sgd({dense}, {.lr = 0.1});
  evaluate([&] { sgd.minimize(sum(square(index_select(dense, 0, ids)))); });

  Graph graph;
  const Value batch = graph.input("ids", i64, {2, 2}), rows = index_select(sparse, 0, batch);
  assign(sparse, index_add(sparse, 0, batch, -0.1 * grad(sum(square(rows)), rows)));
  check_error("index_add: the updates are f32[4,8], but the slices are [2,2,8]",
              [&] { index_add(sparse, 0, batch, ones({4, 8})); });
  const Executable step = compile(graph);
  CHECK(step.statistics().arena_bytes < start.bytes() / 10);
  CHECK(step.statistics().copies == 0);
  Context(step).run({ids});
  check_values(sparse.value(), dense.value());
  CHECK(!identical(sparse.value(), start));
}

TEST_CASE("a batch that overflows leaves the running statistics of its channel as they were") {
  const nn::BatchNorm1d norm(2);
  jit([&](Value x) { return norm(x); })(Tensor::from<float>({INFINITY, 1, 0, 3}, {2, 2}));
  const TensorMap state = norm.state().read();
  check_values(state.at("running_mean"), {0, 0.2}, 1e-6);
  check_values(state.at("running_var"), {1, 1.1}, 1e-6);
}
