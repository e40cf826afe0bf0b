// What optimisers keep: copies of narrow parameters, and nothing for those that do not train.

#include "optim_fixtures.h"

using namespace weft;
using namespace weft::optim;
using namespace weft::testing;

namespace {

size_t bytes_of(const State& state) {
  size_t bytes = 0;
  for (const auto& [name, tensor] : state.view()) bytes += tensor.bytes();
  return bytes;
}

/// A small parameter that trains, between two large ones that start frozen.
struct FineTuning {
  FineTuning() { front.set_trainable(false), back.set_trainable(false); }
  Value loss() const { return sum(cosh(head - 1)) + mean(cosh(front - 2)) + mean(cosh(back - 3)); }
  std::vector<Variable> parameters() const { return {front, head, back}; }

  Variable front{"front", Tensor(f32, {1000})}, head{"head", noise({3}, 1)}, back{"back", noise({1000}, 2)};
};

struct WithAdam : FineTuning {
  void step() const { adam.minimize(loss()); }
  State optimizer() const { return adam; }
  Adam adam{parameters(), {.lr = 0.1}, {.accumulate = 2}};
};

struct WithLbfgs : FineTuning {
  void step() const {
    lbfgs.minimize([&] { return loss(); });
  }
  State optimizer() const { return lbfgs; }
  LBFGS lbfgs{parameters(), {.lr = 0.1, .max_iter = 2, .history_size = 3}};
};

State state_of(const auto& run) {
  State state = run.optimizer();
  for (const Variable& parameter : run.parameters()) state.add(parameter.name(), parameter);
  return state;
}

}  // namespace

TEST_CASE("a narrow parameter follows the path of an f32 one, rounded") {
  for (const DType dtype : {bf16, f16}) {
    const Variable narrow("narrow", Tensor::full({dtype, {2}}, 1)), wide("wide", Tensor::full({f32, {2}}, 1));
    const Adam adam({narrow, wide}, {.lr = dtype == bf16 ? 1e-3 : 1e-4});
    const auto step = jit([&] { adam.minimize(sum(cast(narrow, f32) + wide)); });
    for (int i = 0; i < 100; ++i) step();
    CHECK(narrow.value().get(0).as<float>() < 0.995);
    CHECK(identical(narrow.value(), wide.value().to(dtype)));
    CHECK(identical(adam.state().read().at("0.0.master_weight"), wide.value()));

    // What is loaded or set later wins over the copy.
    narrow.set(Tensor::from<float>({8, 0}).to(dtype));
    step();
    check_values(adam.state().read().at("0.0.master_weight"), {8 - adam.lr(), -adam.lr()});
  }
}

TEST_CASE("so it does under LBFGS") {
  const Variable x("x", Tensor::full({bf16, {}}, 1));
  const LBFGS lbfgs({x}, {.lr = 1e-3, .max_iter = 1});
  const auto step = jit([&] { lbfgs.minimize([&] { return cast(x, f32); }); });
  for (int i = 0; i < 100; ++i) step();
  check_values(x.value(), {0.9}, 2e-3);
}

TEST_CASE_TEMPLATE("state is kept only for what trains, and resumes whatever is frozen", Run, WithAdam,
                   WithLbfgs) {
  const Run straight;
  const auto step = jit([&] { straight.step(); });
  for (int i = 0; i < 3; ++i) step();
  CHECK(bytes_of(straight.optimizer()) < 1000);
  const TensorMap before_thaw = state_of(straight).read();
  straight.back.set_trainable(true);
  for (int i = 0; i < 2; ++i) step();
  const TensorMap after_thaw = state_of(straight).read();
  for (int i = 0; i < 2; ++i) step();
  CHECK(identical(straight.front.value(), Tensor(f32, {1000})));
  CHECK_FALSE(identical(straight.back.value(), noise({1000}, 2)));

  // The flag is the wrong one at the time of each load.
  const Run resumed;
  const auto resume = [&, step = jit([&] { resumed.step(); })](const TensorMap& saved, int steps) {
    state_of(resumed).load(saved);
    resumed.back.set_trainable(true);
    for (int i = 0; i < steps; ++i) step();
    CHECK(identical(resumed.head.value(), straight.head.value()));
    CHECK(identical(resumed.back.value(), straight.back.value()));
  };
  resume(after_thaw, 2);
  resume(before_thaw, 4);
}

TEST_CASE("a state with slots for frozen parameters and no copies of narrow ones loads") {
  const Variable narrow("narrow", Tensor::full({bf16, {2}}, 1)),
      frozen("frozen", Tensor(f32, {1000}), {.trainable = false});
  const Adam adam({narrow, frozen}, {.lr = 0.125}, {.accumulate = 2});
  const auto step = jit([&] { adam.minimize(sum(narrow)); });
  step(), step();
  TensorMap saved = adam.state().read();
  REQUIRE(saved.erase("0.0.master_weight") == 1);
  for (const char* name : {"0.1.exp_avg", "0.1.exp_avg_sq", "accumulated.1"})
    REQUIRE(saved.emplace(name, Tensor(f32, {1000})).second);
  adam.state().load(saved);
  CHECK(bytes_of(adam) < 1000);
  step(), step();
  check_values(narrow.value(), {0.75, 0.75});

  saved.erase("0.0.exp_avg");
  check_error("missing: 0.0.exp_avg", [&] { adam.state().load(saved); });
}

TEST_CASE("a compiled LBFGS step goes on from a state that has zeros for frozen parameters") {
  const FineTuning model;
  const LBFGS lbfgs(model.parameters(), {.lr = 0.1, .max_iter = 2, .history_size = 3});
  Graph graph;
  graph.output("loss", lbfgs.minimize([&] { return model.loss(); }));
  Context context(compile(graph));
  context.run({});
  TensorMap saved = lbfgs.state().read();
  const Tensor head = model.head.value();
  context.run({});
  const Tensor expected = model.head.value();

  saved.erase("covered");
  for (const char* name : {"moves", "changes", "last_move", "last_gradient"})
    saved[name] = evaluate([&] { return pad(saved[name], {1000, 1000}); });
  lbfgs.state().load(saved);
  model.head.set(head);
  context.run({});
  CHECK(identical(model.head.value(), expected));
  check_error("computed from none",
              [&] { evaluate([&] { return lbfgs.minimize([] { return scalar(1.0F); }); }); });
}

TEST_CASE("an update within a branch trains what was used before the branch") {
  const Variable outer("outer", Tensor::scalar(2.0F)), inner("inner", Tensor::scalar(3.0F));
  const SGD sgd({outer, inner}, {.lr = 0.125});
  jit([&](Value flag) {
    const Value hidden = 2 * outer;
    cond(flag, [&] { sgd.minimize(hidden * inner); }, [] {});
  })(Tensor::scalar(true));
  check_values(outer.value(), {1.25});
  check_values(inner.value(), {2.5});
}

TEST_CASE("a number that a narrow variable cannot hold is not loaded") {
  const Variable narrow("narrow", Tensor(f16, {2}));
  State state;
  state.add("narrow", narrow);
  check_error("too large: narrow has a number that f16 cannot hold",
              [&] { state.load({{"narrow", Tensor::from({1.0F, 1e5F})}}); });
  check_values(narrow.value(), {0, 0});
}
