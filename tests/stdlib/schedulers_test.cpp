#include "optim_fixtures.h"

using namespace weft;
using namespace weft::optim;
using namespace weft::testing;

namespace {

SGD two_groups() {
  const TwoParameters parameters;
  const SGD sgd({parameters.a}, {.lr = 0.5, .momentum = 0.6});
  sgd.add_group({parameters.b}, {.lr = 0.03, .momentum = 0.6});
  return sgd;
}

/// Before every step, the state moves to a new optimiser and scheduler, so that none can be left out of it.
void check_rates(const std::string& name, const auto& make) {
  const Tensor expected = optim_fixture(name);
  TensorMap saved;
  for (int64_t i = 0; i < expected.shape()[0]; ++i) {
    const SGD sgd = two_groups();
    const auto scheduler = make(sgd);
    const State state{{"optimizer", sgd}, {"scheduler", scheduler}};
    if (i > 0) state.load(saved);
    std::vector<double> found;
    for (const Group& group : sgd.groups())
      found.insert(found.end(), {group.lr(), group.momentum().value_or(0)});
    INFO("the case ", name, " at step ", i, ", expected ", to_string(expected.rows(i, i + 1)));
    check_values(Tensor::from(found), expected.rows(i, i + 1).to_vector<double>(), 1e-14);
    if constexpr (requires { scheduler.step(); })
      scheduler.step();
    else
      scheduler.step(2 + std::cos(i) / (1 + i / 4.0));
    saved = state.read();
  }
}

std::vector<Scheduler> parts(const SGD& o) {
  return {LinearLR(o), CosineAnnealingLR(o, 40), StepLR(o, 4, 0.5)};
}

}  // namespace

TEST_CASE("schedulers give PyTorch's rates and momenta, and resume at any step") {
  using O = const SGD&;
  check_rates("LambdaLR", [](O o) { return LambdaLR(o, [](int64_t epoch) { return 1.0 / (2 + epoch); }); });
  check_rates("StepLR", [](O o) { return StepLR(o, 10); });
  check_rates("StepLR gamma", [](O o) { return StepLR(o, 3, 0.7); });
  check_rates("MultiStepLR", [](O o) { return MultiStepLR(o, {5, 20}); });
  check_rates("MultiStepLR gamma", [](O o) { return MultiStepLR(o, {9, 0, 4, 4}, 0.7); });
  check_rates("ExponentialLR", [](O o) { return ExponentialLR(o, 0.9); });
  check_rates("CosineAnnealingLR", [](O o) { return CosineAnnealingLR(o, 48); });
  check_rates("CosineAnnealingLR past its end", [](O o) { return CosineAnnealingLR(o, 9, 0.01); });
  check_rates("LinearLR", [](O o) { return LinearLR(o); });
  check_rates("LinearLR options", [](O o) { return LinearLR(o, {0.9, 0.2, 30}); });
  check_rates("PolynomialLR", [](O o) { return PolynomialLR(o); });
  check_rates("PolynomialLR options", [](O o) { return PolynomialLR(o, 30, 2.5); });
  check_rates("ChainedScheduler", [](O o) { return ChainedScheduler(parts(o)); });
  check_rates("SequentialLR", [](O o) { return SequentialLR(o, parts(o), {7, 25}); });
  check_rates("CyclicLR", [](O o) { return CyclicLR(o, 0.01, 0.1); });
  check_rates("CyclicLR halving", [](O o) {
    return CyclicLR(o, {0.01, 0.02}, {0.1, 0.3}, {3, 7, Cycle::triangular2, 1, true, {0.5, 0.6}, 0.7});
  });
  check_rates("CyclicLR fading",
              [](O o) { return CyclicLR(o, 0.01, 0.1, {4, {}, Cycle::exp_range, 0.9, false}); });
  check_rates("OneCycleLR", [](O o) { return OneCycleLR(o, 0.1, 48); });
  check_rates("OneCycleLR options", [](O o) {
    return OneCycleLR(o, {0.1, 0.2}, 48, {0.2, Anneal::linear, true, 0.5, {0.7, 0.8}, 10, 5, true});
  });
  check_rates("ReduceLROnPlateau", [](O o) { return ReduceLROnPlateau(o); });
  check_rates("ReduceLROnPlateau options",
              [](O o) { return ReduceLROnPlateau(o, {Goal::max, 0.5, 2, 0.1, false, 3, {0.05, 0}, 1e-3}); });
}

TEST_CASE("schedulers refuse bad options") {
  const SGD sgd = two_groups(), other = two_groups();
  check_error("step_size is 0, but must be positive", [&] { StepLR(sgd, 0); });
  check_error("max_lr has 3 numbers, but the optimiser has 2 groups",
              [&] { OneCycleLR(sgd, {1, 2, 3}, 10); });
  check_error("has no momentum; pass .cycle_momentum = false",
              [&] { CyclicLR(Adagrad(sgd.parameters()), 0.1, 1); });
  check_error("a scheduler has another optimiser", [&] { SequentialLR(sgd, parts(other), {1, 2}); });
  check_error("found 1 for 3", [&] { SequentialLR(sgd, parts(sgd), {1}); });
  const OneCycleLR cycle(sgd, 1, 2);
  check_error("a scheduler's step within a jit function", [&] { jit([&] { cycle.step(); })(); });
  check_error("last_epoch() within a jit function", [&] { jit([&] { cycle.last_epoch(); })(); });
  cycle.step();
  cycle.step();
  check_error("this is step 3, but total_steps is 2", [&] { cycle.step(); });
}
