// Ranks that would come to hold other weights are stopped.

#include "distributed/models.h"
#include "frontend/expect.h"
#include "weft/collectives.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

int rank() { return Communicator::world()->rank(); }
int ranks() { return Communicator::world()->size(); }

JitOptions in_parallel(CompileOptions options = {}) {
  options.data_parallel = true;
  options.verify_passes = true;
  return {.compile = options, .threads = 1};
}

Tensor one_example(double value) { return Tensor::full({f32, {1}}, value); }

}  // namespace

TEST_CASE("an update that the NaN loss of an empty shard would skip fails on all ranks") {
  const Variable w("w", one_example(1));
  const optim::Adam adam({w}, {.lr = 0.25});
  const auto step = jit(
      [&](Value x) {
        const Value loss = mean(x * w);
        const std::vector<Value> gradients = adam.gradients(loss);
        cond(isfinite(loss), [&] { adam.apply(gradients); }, [] {});
      },
      in_parallel());
  const State state{{"optimizer", adam}};
  const TensorMap before = state.read();
  check_error("the ranks differ on the condition of this branch",
              [&] { step(rank() == 1 ? Tensor(f32, {0}) : one_example(1)); });
  check_values(w.value(), {1}, 0);
  for (const auto& [name, tensor] : state.read()) CHECK(identical(tensor, before.at(name)));

  step(one_example(NAN));
  check_values(w.value(), {1}, 0);
  step(one_example(rank() + 1));
  check_values(w.value(), {0.75}, 1e-6);
}

TEST_CASE("the ranks must agree on each loop and branch that decides a weight") {
  const Variable w("w", one_example(1)), rate("rate", one_example(1), {.trainable = false});
  const auto repeat = [&](Value count, Value gradient) {
    const auto descend = [&](Value round) {
      assign(w, w - gradient);
      return round + 1;
    };
    while_loop([&](Value round) { return round < count; }, descend, zeros_like(count));
  };
  const auto nest = [&](Value count, Value gradient) {
    const auto inner = [&] { cond(count > 1, [&] { assign(w, w - gradient); }, [] {}); };
    cond(count > -1, inner, [] {});
  };
  const auto schedule = [&](Value count, Value gradient) {
    assign(w, w - rate * gradient);
    cond(count < 2, [&] { assign(rate, rate / 2); }, [] {});
  };
  const struct {
    std::function<void(Value, Value)> update;
    const char* error;
    double weight;
  } cases[] = {{repeat, "the condition of this loop", -3},
               {nest, "the condition of this branch", -1},
               {schedule, "the condition of this branch", -1}};
  for (const auto& each : cases) {
    w.set(one_example(1));
    const auto step = jit([&](Value x) { each.update(sum(x), grad(mean(x * w), w)); }, in_parallel());
    for (const int odd : {0, 1}) {
      check_error(each.error, [&] { step(one_example(rank() == 1 ? odd : 2)); });
      check_values(w.value(), {1}, 0);
      check_values(rate.value(), {1}, 0);
    }
    step(one_example(2));
    check_values(w.value(), std::vector{each.weight}, 1e-6);
  }
}

TEST_CASE("the ranks must agree on the length of a scan that decides a weight") {
  const Variable w("w", one_example(1));
  const auto step = jit(
      [&](Value x) {
        const Value gradient = grad(mean(x * w), w);
        const auto descend = [&](Value weight, Value) { return std::pair(weight - gradient, weight); };
        assign(w, scan(descend, Value(w), x).first);
      },
      in_parallel());
  check_error("the length of this scan", [&] { step(Tensor::full({f32, {rank() == 1 ? 3 : 2}}, 1)); });
  check_values(w.value(), {1}, 0);
  step(Tensor::full({f32, {2}}, 1));
  check_values(w.value(), {-1}, 1e-6);
}

TEST_CASE("loops and branches of the forward pass may differ between ranks") {
  const Variable w("w", one_example(1)), seen("seen", one_example(0), {.trainable = false});
  const auto step = jit(
      [&](Value x) {
        const Value count = sum(x);
        const Value rounds = while_loop([&](Value round) { return round < count; },
                                        [](Value round) { return round + 1; }, zeros_like(count));
        const Value loss = cond(count > 1, [&] { return sum(w * rounds); }, [&] { return sum(w * -1); });
        const Value gradient = grad(loss, w);
        const auto update = [&] {
          assign(w, w - gradient);
          cond(count > 1, [&] { assign(seen, seen + 1); }, [] {});
        };
        cond(isfinite(loss), update, [] {});
      },
      in_parallel());
  step(one_example(rank() + 1));
  const double total = ranks() * (ranks() + 1) / 2.0 - 2;  // -1 + 2 + 3 + ...
  check_values(w.value(), {1 - total / ranks()}, 1e-6);
  check_values(seen.value(), std::vector{rank() == 0 ? 0.0 : 1.0}, 0);
}

TEST_CASE("ranks with other constants or precision options are told so") {
  const Variable w("w", Tensor::full({f32, {2}}, 1));
  const auto run = [&](bool is_swapped, const CompileOptions& options) {
    Tensor class_weights = Tensor::full({f32, {2}}, 1);
    class_weights.set(is_swapped ? 0 : 1, 2);
    return jit([&](Value x) { return grad(sum(x * w * constant(class_weights)), w); },
               in_parallel(options))(one_example(1));
  };
  const bool is_odd = rank() == 1;
  const char* error = "rank 0 and rank 1 have other ops, constants or precision options";
  check_error(error, [&] { run(is_odd, {}); });
  check_error(error, [&] { run(false, {.mixed_precision = is_odd ? std::optional(bf16) : std::nullopt}); });
  check_error(error, [&] { run(false, {.mixed_precision = is_odd ? bf16 : f16}); });
  check_error(error, [&] { run(false, {.weights = is_odd ? WeightType::int8 : WeightType::unchanged}); });
  check_values(run(false, {}), {1, 2}, 1e-6);
}

TEST_CASE("a rank's own value that reaches a weight fails on all ranks, before any update") {
  const Tensor ones = Tensor::full({f32, {2}}, 1);
  const Variable w("w", ones), rate("rate", Tensor::scalar(1.0F), {.trainable = false});
  using Update = std::function<void(Value x, Value gradient)>;
  const std::pair<const char*, Update> cases[] = {
      {"'w'", [&](Value x, Value g) { assign(w, where(sum(x) > 3, w, w - g)); }},
      {"'w'", [&](Value x, Value g) { assign(w, w - g + sum(x, 0)); }},
      {"'w'", [&](Value, Value g) { assign(w, w - g * (this_rank() + 1)); }},
      {"'w'", [&](Value, Value g) { assign(w, w - g + uniform({2})); }},
      {"'w'", [&](Value x, Value g) { cond(sum(g) > 0, [&] { assign(w, w - g * max(x)); }, [] {}); }},
      {"'rate'",
       [&](Value x, Value g) {
         assign(w, w - rate * g);
         assign(rate, 1 / sum(x));
       }},
  };
  for (const auto& [name, update] : cases) {
    const auto step = jit([&](Value x) { update(x, grad(mean(x * w), w)); }, in_parallel());
    check_error(fmt::format("a value that differs between the ranks reaches the variable {}", name),
                [&] { step(Tensor::full({f32, {1, 2}}, rank() == 1 ? 2 : 1)); });
    check_values(w.value(), ones, 0);
    check_values(rate.value(), {1}, 0);
  }
}

TEST_CASE("inputs and own values that the ranks agree on may reach a weight") {
  const Variable w("w", Tensor::full({f32, {2}}, 1));
  const auto step = jit(
      [&](Value x, Value rate, Value pull) {
        const Value loss = mean(x * w);
        assign(w, where(isfinite(loss), w - rate * grad(loss, w) + pull, w));
      },
      in_parallel());
  step(Tensor::full({f32, {rank() + 1, 2}}, 2), 0.5F, Tensor::from({1.0F, 2.0F}));
  check_values(w.value(), {1.5, 2.5}, 1e-6);
}

TEST_CASE("a rank's own number of examples may not reach a weight") {
  const Variable w("w", one_example(1));
  const auto step = jit([&](Value x) { assign(w, w - grad(mean(x * w), w) / x.shape(0)); }, in_parallel());
  check_error("rank 0 and rank 1 update their weights with other constants",
              [&] { step(Tensor::full({f32, {rank() == 1 ? 3 : 2}}, 1)); });
  check_values(w.value(), {1}, 0);
}

TEST_CASE("a rank's own value that another function has stored becomes rank 0's") {
  const Variable v("v", one_example(1)), w("w", one_example(1));
  const Variable rate("rate", one_example(1), {.trainable = false});
  jit(
      [&](Value x) {
        assign(v, v - grad(mean(x * v), v));
        assign(rate, x);
      },
      in_parallel())(one_example(rank() + 0.5));
  jit([&](Value x) { assign(w, w - rate * grad(mean(x * w), w)); }, in_parallel())(one_example(1));
  check_values(w.value(), {0.5}, 1e-6);
}

TEST_CASE("a step that trains alone refuses a shard") {
  const nn::Sequential model = small_mlp(0, f32);
  const optim::Adam adam(model.parameters());
  const data::Dataset all = examples({8, 5}, f32);
  const Tensor before = model.parameters()[0].value();
  const auto step = training_step(model, adam, {.threads = 1});
  for (const auto& [x, y] : data::DataLoader(all, {.batch_size = 8, .sharding = data::Sharding::uneven})) {
    check_error("has given this rank its part of a batch", [&] { step(x, y); });
    check_error("compile it with data_parallel", [&] { step(x.clone(), y.clone()); });
    const Variable w("w", one_example(1));
    jit([&](Value v) {
      assign(w, w - all_mean(grad(sum(v * 0 + 1) * sum(w), w)) / all_mean(sum(v * 0 + 1)));
    })(x);
    check_values(w.value(), {0}, 1e-6);
  }
  CHECK(identical(model.parameters()[0].value(), before));
  step(all.inputs, all.targets);
  CHECK(!identical(model.parameters()[0].value(), before));
}

TEST_CASE("a rank's own total stays its own through several steps") {
  const Variable v("v", one_example(1)), w("w", one_example(1)),
      total("total", one_example(0), {.trainable = false});
  const auto step_of = [&](const Variable& weight) {
    return jit(
        [=](Value x) {
          assign(weight, weight - grad(mean(x * weight), weight));
          assign(total, total + x);
        },
        in_parallel());
  };
  const auto first = step_of(v), second = step_of(w);
  for (int i = 0; i < 2; ++i) first(one_example(rank())), second(one_example(rank()));
  check_values(total.value(), {4.0 * rank()}, 0);
}

TEST_CASE("a cross-entropy that ignores labels has the gradient of the whole batch's") {
  const Variable w("w", noise({3}, 1));
  const auto slope = [&](Value x, Value y) { return grad(nn::cross_entropy(x * w, y), w); };
  const Tensor x = noise({4 * ranks(), 3}, 2), y(i64, {4 * ranks()});
  for (int64_t i = 0; i < y.size(); ++i) y.set(i, i < 3 || (i >= 4 && i < 8) ? -100 : i % 3);
  const int64_t first = 4 * rank();
  check_values(jit(slope, in_parallel())(x.rows(first, first + 4), y.rows(first, first + 4)),
               jit(slope)(x, y), 1e-6);
}

TEST_CASE("sharded loaders must make the same batches") {
  const data::Dataset all = examples({8, 5}, f32);
  const bool is_odd = rank() == 1;
  const auto begin = [](const data::Dataset& dataset, uint64_t seed, int64_t batch, int64_t epoch) {
    const data::DataLoader loader(
        dataset, {.batch_size = batch, .shuffle = true, .seed = seed, .sharding = data::Sharding::uneven});
    loader.set_epoch(epoch);
    return *loader.begin();
  };
  check_error("rank 0 has the seed 0, but rank 1 has the seed 1", [&] { begin(all, is_odd ? 1 : 0, 4, 0); });
  check_error("rank 1 has uneven batches of 5", [&] { begin(all, 0, is_odd ? 5 : 4, 0); });
  check_error("rank 1 is at example 0 of epoch 2", [&] { begin(all, 0, 4, is_odd ? 2 : 0); });
  check_error("rank 1 has 7 examples", [&] { begin(examples({is_odd ? 7 : 8, 5}, f32), 0, 4, 0); });
  check_error("has examples with the hash",
              [&] { begin({noise({8, 5}, is_odd ? 1 : 2), all.targets}, 0, 4, 0); });
  CHECK(begin(all, 3, ranks(), 1).size() == 1);
}
