#include "distributed/models.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/temporary.h"
#include "weft/checkpoint.h"
#include "weft/collectives.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

int rank() { return Communicator::world()->rank(); }
int ranks() { return Communicator::world()->size(); }

constexpr data::Sharding uneven = data::Sharding::uneven;

/// With several buckets even for these models.
JitOptions in_parallel(CompileOptions options = {}) {
  options.data_parallel = true;
  options.averaging.bucket_bytes = 200;
  return {.compile = options, .threads = 1};
}

/// Checks that all ranks hold the same bits, and that those are close to what one process has.
void check_state(const State& found, const State& alone, double tolerance) {
  const TensorMap expected = alone.read();
  for (const auto& [name, tensor] : found.read()) {
    INFO(name);
    CHECK(identical(Communicator::world()->broadcast(tensor), tensor));
    check_values(tensor, expected.at(name), tolerance);
  }
}

/// Trains on shards and on whole batches. Each rank's model starts from a seed of its own.
void check_training(const std::function<nn::Sequential(uint64_t seed)>& make_model, const data::Dataset& all,
                    int64_t batch, const JitOptions& options, double tolerance) {
  const auto train = [&](const nn::Sequential& model, data::Sharding sharding, const JitOptions& how) {
    const optim::SGD sgd(model.parameters(), {.lr = 0.2, .momentum = 0.9, .weight_decay = 0.01},
                         {.clip_norm = 0.5});
    const auto step = training_step(model, sgd, how);
    const data::DataLoader loader(all, {.batch_size = batch, .shuffle = true, .sharding = sharding});
    while (loader.epoch() < 2)
      for (const auto& [x, y] : loader) step(x, y);
    return State{{"model", model}, {"optimizer", sgd}};
  };
  const nn::Sequential model = make_model(rank());
  model.synchronize_batch_norms();
  const State found = train(model, uneven, options);
  check_state(found, train(make_model(0), data::Sharding::none, {.threads = 1}), tolerance);
}

}  // namespace

// Batches of 7 are uneven for 2, 3 and 4 ranks, and the last, of 1, leaves all but one without an example.
TEST_CASE("training on shards matches one process on the whole batch") {
  check_training([](uint64_t seed) { return small_mlp(seed, f32); }, examples({15, 5}, f32), 7,
                 in_parallel({.verify_passes = true}), 1e-6);
}

TEST_CASE("so does training with synchronised batch norms") {
  const auto make_model = [](uint64_t seed) {
    const nn::DefaultDType precise(f64);
    manual_seed(seed);
    return nn::Sequential(nn::Conv2d(2, 3, 2), nn::BatchNorm2d(3), nn::ReLU(), nn::Flatten(),
                          nn::Linear(12, 3), nn::BatchNorm1d(3, {.momentum = {}}));
  };
  check_training(make_model, examples({6, 2, 3, 3}, f64), 3, in_parallel(), 1e-12);
}

TEST_CASE("so does a model with an embedding, attention and a scan" * doctest::test_suite("slow")) {
  struct Recurrent : nn::Layer {
    nn::GRU gru = child("gru", nn::GRU(4, 3, {.batch_first = true}));
    Value forward(Value x) const override { return mean(gru(x).output, 1); }
  };
  const auto make_model = [](uint64_t seed) {
    const nn::DefaultDType precise(f64);
    manual_seed(seed);
    return nn::Sequential(
        nn::Lambda([](Value x) { return cast(x * 2 + 1, i64); }), nn::Embedding(5, 4),
        nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 8, .dropout = 0, .batch_first = true}),
        Recurrent());
  };
  check_training(make_model, examples({4, 5}, f64), 3, in_parallel(), 1e-12);
}

TEST_CASE("so does a sparse embedding, also with accumulation") {
  const auto make_model = [](uint64_t seed) {
    const nn::DefaultDType precise(f64);
    manual_seed(seed);
    return nn::Sequential(nn::Lambda([](Value x) { return cast(x * 20 + 11, i64); }),
                          nn::Embedding(60, 3, {.sparse = true}),
                          nn::Lambda([](Value x) { return mean(x, 1); }));
  };
  for (const int64_t accumulate : {1, 2}) {
    const auto train = [&](const nn::Sequential& model, data::Sharding sharding, const JitOptions& how) {
      const optim::Adam adam(model.parameters(), {.lr = 0.1}, {.accumulate = accumulate, .clip_norm = 0.05});
      const auto step = training_step(model, adam, how);
      const data::DataLoader loader(examples({15, 2}, f64), {.batch_size = 7, .sharding = sharding});
      while (loader.epoch() < 2)
        for (const auto& [x, y] : loader) step(x, y);
      return State{{"model", model}, {"optimizer", adam.groups()[0]}};
    };
    check_state(train(make_model(rank()), uneven, in_parallel({.verify_passes = true})),
                train(make_model(0), data::Sharding::none, {.threads = 1}), 1e-10);
  }
}

TEST_CASE("gradients of gradients, of summed losses and in loops match one process") {
  const data::Dataset all = examples({7, 5}, f64);
  const auto gradients = [&](data::Sharding sharding, const JitOptions& options) {
    const Variable w("w", noise({5}, 1, f64)), unused("unused", noise({2}, 2, f64));
    const auto function = [&](Value x) {
      const auto loss = [&](const Value& weight) {
        const Value errors = square(sum(tanh(x * weight), 1));
        return options.compile.averaging.loss_is_sum ? sum(errors) : mean(errors);
      };
      std::vector<Value> results = grad(loss(w - 0.1 * grad(loss(w), w)), {w, unused});
      const auto descend = [&](Value round) {
        assign(w, w - 0.1 * grad(loss(w), w));
        return round + 1;
      };
      while_loop([](Value round) { return round < 2; }, descend, scalar(0));
      results.emplace_back(w);
      return results;
    };
    return jit(function,
               options)((*data::DataLoader(all, {.batch_size = 7, .sharding = sharding}).begin()).inputs);
  };
  for (const bool loss_is_sum : {false, true}) {
    const CompileOptions options{.averaging = {.loss_is_sum = loss_is_sum}};
    const std::vector<Tensor> found = gradients(uneven, in_parallel(options));
    const std::vector<Tensor> expected = gradients(data::Sharding::none, {options});
    for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-13);
  }
}

TEST_CASE("frozen weights, accumulated gradients and L-BFGS match one process") {
  const data::Dataset all = examples({12, 5}, f64);
  const auto train = [&](uint64_t seed, data::Sharding sharding, const JitOptions& options) {
    const nn::Sequential model = small_mlp(seed, f64);
    model.parameters()[0].set_trainable(false);  // which packs it before the step
    const optim::SGD sgd(model.parameters(), {.lr = 0.5}, {.accumulate = 2});
    const auto step = training_step(model, sgd, options);
    const auto [x, y] = *data::DataLoader(all, {.batch_size = 12, .sharding = sharding}).begin();
    for (int i = 0; i < 4; ++i) step(x, y);
    const optim::LBFGS lbfgs({model.parameters().back()}, {.max_iter = 3, .history_size = 2});
    jit(
        [&](Value inputs, Value labels) {
          return lbfgs.minimize([&] {
            const Value loss = nn::cross_entropy(model(inputs), labels);
            return options.compile.data_parallel ? all_mean(loss) : loss;
          });
        },
        options)(x, y);
    return model.state();
  };
  check_state(train(rank(), data::Sharding::even, in_parallel()), train(0, data::Sharding::none, {}), 1e-12);
}

TEST_CASE("with loss scaling, a gradient that overflows on one rank skips the update on all") {
  const Variable w("w", Tensor::full({f16, {2}}, 1));
  const optim::SGD sgd({w}, {.lr = 0.25}, {.loss_scaling = optim::LossScaling{.initial = 1024}});
  const auto step = jit([&](Value x) { sgd.minimize(mean(cast(cast(x, f16) * w, f32))); }, in_parallel());
  step(Tensor::full({f32, {1, 2}}, rank() == 1 ? 1000 : 1));
  check_values(w.value(), {1, 1}, 0);
  CHECK(sgd.loss_scale() == 512);
  step(Tensor::full({f32, {1, 2}}, 2));
  check_values(w.value(), {0.75, 0.75}, 0);
}

TEST_CASE("each rank draws its own random numbers, and rank 0 those of one process") {
  const auto draw = [](const JitOptions& options) {
    manual_seed(5);
    return evaluate([] { return nn::Dropout()(ones({256})); }, options);
  };
  const Tensor masks = Communicator::world()->all_gather(draw(in_parallel()));
  CHECK(identical(masks.rows(0, 1).reshape({256}), draw({})));
  for (int a = 0; a < ranks(); ++a)
    for (int b = 0; b < a; ++b) CHECK(!identical(masks.rows(a, a + 1), masks.rows(b, b + 1)));
}

TEST_CASE("ranks keep one state through a failed step, a variable that is set and a graph that differs") {
  const nn::Sequential model = small_mlp(rank(), f32);
  const optim::Adam adam(model.parameters());
  const auto step = training_step(model, adam, in_parallel());
  const State state{{"model", model}, {"optimizer", adam}};
  const auto [x, y] = examples({4, 5}, f32);
  step(x, y);

  const TensorMap before = state.read();
  check_error("on rank 1: ", [&] { step(x, rank() == 1 ? Tensor::full(y.type(), 3) : y); });
  for (const auto& [name, tensor] : state.read()) CHECK(identical(tensor, before.at(name)));

  const Variable bias = model.parameters().back();
  for (const int setter : {1, 0}) {
    if (rank() == setter) bias.set(Tensor::full(bias.type(), 9));
    step(x, y);
    check_state(state, state, 0);
    CHECK((bias.value().get(0).as<float>() > 8) == (setter == 0));
  }

  const auto differ = [&](const std::function<Value(Value)>& loss) {
    return error_of([&] { jit([&](Value input) { return grad(loss(input), bias); }, in_parallel())(x); });
  };
  CHECK(differ([&](Value input) { return sum(model(input)) * (rank() == 1 ? 2 : 3); }) ==
        "the ranks differ: in 'main', rank 0 and rank 1 have other ops, constants or precision options for "
        "the same input types");
  const Variable extra("extra", Tensor(f32, {rank() == 1 ? 2 : 3}));
  CHECK(differ([&](Value input) { return sum(extra) + sum(model(input)); }) ==
        "the ranks differ: rank 0 has the variable 'extra' of f32[3], but rank 1 has the variable 'extra' of "
        "f32[2]");
}

TEST_CASE("only rank 0 needs the file of a checkpoint") {
  const TemporaryFolder folder;  // each rank's own
  const nn::Sequential model = small_mlp(rank(), f32);
  const Checkpoint checkpoint(folder / "run.safetensors", {{"model", model}});
  CHECK(!checkpoint.resume());
  checkpoint.save();
  CHECK(std::filesystem::exists(folder / "run.safetensors") == (rank() == 0));
  model.parameters()[0].set(Tensor(f32, {24, 5}));
  CHECK(checkpoint.resume());
  check_state(model, small_mlp(0, f32), 0);

  const Checkpoint larger(folder / "run.safetensors", {{"model", model}, {"more", nn::Linear(1, 1)}});
  CHECK(larger.load({.strict = false}).missing.size() == 2);
  check_error("more.weight", [&] { larger.resume(); });
  Communicator::world()->barrier();
}

TEST_CASE("each kind of GPU trains on shards, and exchanges in loops" * doctest::test_suite("gpu")) {
  for (const Device& device : gpus()) {
    if (device.name.ends_with("-small")) continue;
    INFO(device.name);
    const JitOptions options = in_parallel(device.options);
    const auto make_model = [](uint64_t seed) {
      manual_seed(seed);
      return nn::Sequential(nn::Conv2d(4, 4, 2), nn::Tanh(), nn::Flatten(), nn::Linear(16, 3));
    };
    check_training(make_model, examples({12, 4, 3, 3}, f32), 4, options, 1e-5);

    const Variable total("total", Tensor(f32, {2}));
    const auto function = jit(
        [&](Value x, Value is_valid) {
          check(is_valid, "it is not valid");
          const Value grown =
              while_loop([](Value v) { return v < 5; }, [](Value v) { return all_reduce(v); }, x);
          assign(total, total + all_gather(grown + this_rank()) + broadcast_from(x, 1));
        },
        options);
    check_error("on rank 1: ", [&] { function(1.0F, rank() != 1); });
    function(rank() + 1.0F, true);
    check_values(total.value(), {8, 9}, 0);
  }
}
