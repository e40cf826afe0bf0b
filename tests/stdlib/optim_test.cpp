#include "optim_fixtures.h"

using namespace weft;
using namespace weft::optim;
using namespace weft::testing;

namespace {

struct Descent : TwoParameters {
  using TwoParameters::TwoParameters;

  Value loss(const Value& x) const { return sum(a * sin(a * x)) + sum(b * b * x) * square(select(a, 0, 0)); }
  Value both() const { return concat({a, flatten(b)}); }

  /// `update` adds a step to the graph, and `between` runs after each call.
  void follow(
      const std::string& name, const std::function<Value(Value)>& update,
      const std::function<void()>& between = [] {}) const {
    INFO("the case ", name, " in ", name_of(a.dtype()));
    const Tensor path = optim_fixture(name);
    const auto step = jit(update);
    for (int64_t i = 0; i < path.shape()[0]; ++i) {
      INFO("step ", i, ", expected ", to_string(path.rows(i, i + 1)));
      check_values(step(Tensor::full({a.dtype(), {}}, 1 + 0.5 * std::sin(i))),
                   path.rows(i, i + 1).to_vector<double>(), a.dtype() == f64 ? 1e-10 : 2e-5);
      between();
    }
    CHECK(step.specializations() == 1);
  }
  void follow(
      const std::string& name, const Optimizer& optimizer,
      const std::function<void()>& between = [] {}) const {
    follow(name, [&](Value x) { return optimizer.minimize(loss(x)), both(); }, between);
  }

  AdamW two_groups() const {
    const AdamW adam({a}, {0.05, 0.8, 0.9, 0.01, 0.1});
    adam.add_group({b}, {0.01, 0.9, 0.999, 1e-8, 1e-2});
    return adam;
  }
};

template <class Options>
void check_path(const std::string& name, const Options& options, const GradientOptions& gradients = {}) {
  for (const DType dtype : {f64, f32}) {
    const Descent descent(dtype);
    descent.follow(name, OptimizerOf<Options>({descent.a, descent.b}, options, gradients));
  }
}

}  // namespace

TEST_CASE("first-order optimisers follow PyTorch's path") {
  check_path("SGD", SGDOptions{});
  check_path("SGD momentum", SGDOptions{.lr = 0.05, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.1});
  check_path("SGD nesterov", SGDOptions{.lr = 0.02, .momentum = 0.8, .nesterov = true});
  check_path("Adam", AdamOptions{});
  check_path("Adam options", AdamOptions{0.05, 0.8, 0.9, 0.01, 0.1, true});
  check_path("AdamW", AdamWOptions{});
  check_path("AdamW options", AdamWOptions{0.05, 0.8, 0.9, 0.01, 0.1, true});
  check_path("NAdam", NAdamOptions{});
  check_path("NAdam options", NAdamOptions{0.05, 0.8, 0.9, 0.01, 0.1, 0.5});
  check_path("NAdam decoupled", NAdamOptions{0.05, 0.8, 0.9, 0.01, 0.1, 4e-3, true});
  check_path("RAdam", RAdamOptions{});
  check_path("RAdam options", RAdamOptions{0.05, 0.8, 0.9, 0.01, 0.1});
  check_path("RAdam decoupled", RAdamOptions{0.05, 0.8, 0.9, 0.01, 0.1, true});
  check_path("Adamax", AdamaxOptions{});
  check_path("Adamax options", AdamaxOptions{0.05, 0.8, 0.9, 0.01, 0.1});
  check_path("RMSprop", RMSpropOptions{});
  check_path("RMSprop options", RMSpropOptions{0.02, 0.9, 0.01, 0.1, 0.5, true});
  check_path("Adagrad", AdagradOptions{});
  check_path("Adagrad options", AdagradOptions{0.2, 0.1, 0.1, 0.5, 0.01});
  check_path("Adadelta", AdadeltaOptions{});
  check_path("Adadelta options", AdadeltaOptions{0.5, 0.8, 0.01, 0.1});
  check_path("Rprop", RpropOptions{});
  check_path("Rprop options", RpropOptions{0.05, 0.3, 1.5, 0.01, 0.1});
}

TEST_CASE("so do groups, clipping and accumulation") {
  const Descent grouped;
  grouped.follow("groups", grouped.two_groups());
  check_path("clipped", SGDOptions{.lr = 0.05}, {.clip_value = 1.5, .clip_norm = 2});
  check_path("accumulated", AdamOptions{.lr = 0.05}, {.accumulate = 3, .clip_value = 1.5, .clip_norm = 2});
  for (const bool by_sum : {false, true}) {
    const Descent descent;
    const SGD sgd({descent.a, descent.b}, {.lr = 0.05});
    descent.follow(by_sum ? "clipped by the sum" : "clipped by the largest", [&](Value x) {
      std::vector<Value> gradients = sgd.gradients(descent.loss(x));
      clip_grad_norm(gradients, by_sum ? 3 : 1, by_sum ? 1 : HUGE_VAL);
      sgd.apply(gradients);
      return descent.both();
    });
  }
}

TEST_CASE("a schedule of rates and momenta reaches the compiled step, which is compiled once") {
  const Descent first, second;
  const AdamW adam = first.two_groups();
  const OneCycleLR one_cycle(adam, 0.1, 24);
  first.follow("Adam one cycle", adam, [&] { one_cycle.step(); });
  const SGD sgd({second.a, second.b});
  const CyclicLR cyclic(sgd, 0.001, 0.02, {.step_size_up = 5});
  second.follow("SGD cyclic", sgd, [&] { cyclic.step(); });
}

TEST_CASE("LBFGS follows PyTorch's path down a Rosenbrock function") {
  constexpr auto wolfe = LineSearch::strong_wolfe;
  const std::pair<const char*, LBFGSOptions> cases[] = {
      {"LBFGS", {}},
      {"LBFGS options", {.lr = 0.3, .max_iter = 2, .max_eval = 5, .history_size = 3}},
      {"LBFGS wolfe", {.line_search = wolfe}},
      {"LBFGS wolfe short",
       {.lr = 0.02, .max_iter = 1, .max_eval = 8, .history_size = 4, .line_search = wolfe}},
      {"LBFGS wolfe long", {.lr = 9, .max_iter = 2, .max_eval = 4, .line_search = wolfe}}};
  for (const auto& [name, options] : cases) {
    const Descent descent;
    const LBFGS lbfgs({descent.a, descent.b}, options);
    descent.follow(name, [&](Value) {
      const Value loss = lbfgs.minimize([&] {
        const Value head = slice(descent.both(), 0, 0, -1), tail = slice(descent.both(), 0, 1);
        return sum(3 * square(tail - square(head)) + square(1 - head));
      });
      return concat({descent.both(), unsqueeze(loss, 0)});
    });
  }
}

TEST_CASE("a line search backs away from a loss that is NaN, and leaves a frozen parameter alone") {
  const Variable x("x", Tensor::scalar(0.5F)), frozen("frozen", Tensor::scalar(2.0F), {.trainable = false});
  const LBFGS lbfgs({x, frozen},
                    {.lr = 100, .max_iter = 50, .max_eval = 500, .line_search = LineSearch::strong_wolfe});
  evaluate([&] { return lbfgs.minimize([&] { return 5 * frozen * x - log(x); }); });
  check_values(x.value(), {0.1}, 1e-3);
  CHECK(frozen.value().item<float>() == 2);
}

TEST_CASE("a group that is added later is updated, from its own first step") {
  const Descent descent;
  const Adam adam({descent.a}, {.lr = 0.1});
  const auto step = jit([&] { adam.minimize(sum(descent.both())); });
  const State state = adam;
  step();
  adam.add_group({descent.b}, {.lr = 0.01});
  step();
  check_values(descent.a.value(), {0.8, -2.2, 0.3});
  check_values(descent.b.value(), {0.29, -0.71, 1.49, 0.09});
  CHECK(state.read().contains("1.0.exp_avg"));
}

TEST_CASE("the options that a group leaves out are the optimiser's") {
  // So two groups follow the path of one.
  const auto check_split = []<class Options>(const std::string& name, const Options& options) {
    const Descent descent;
    const OptimizerOf<Options> optimizer({descent.a}, options);
    optimizer.add_group({descent.b}, {});
    descent.follow(name, optimizer);
  };
  check_split("SGD momentum", SGDOptions{.lr = 0.05, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.1});
  check_split("NAdam options", NAdamOptions{0.05, 0.8, 0.9, 0.01, 0.1, 0.5});
  check_split("Adadelta options", AdadeltaOptions{0.5, 0.8, 0.01, 0.1});

  const Descent descent;
  AdamWOptions options{.lr = 2e-5, .beta1 = 0.5, .weight_decay = 1000};
  const AdamW adam({descent.a}, options);
  check_error("it may have been left out",
              [&] { adam.add_group({descent.b}, AdamWOptions{.weight_decay = 0}); });
  adam.add_group({descent.b}, {.weight_decay = 0});
  CHECK(adam.groups()[1].lr() == 2e-5);
  CHECK(adam.groups()[1].momentum() == 0.5);
  evaluate([&] { adam.minimize(sum(descent.b)); });
  check_values(descent.b.value(), {0.3 - 2e-5, -0.7 - 2e-5, 1.5 - 2e-5, 0.1 - 2e-5}, 1e-10);
  options.lr = 0.5;
  adam.add_group({Variable("c", Tensor(f32, {}))}, options);
  CHECK(adam.groups()[2].lr() == 0.5);
}

TEST_CASE("a parameter that the loss does not use is skipped, with its momentum, decay and count") {
  const GradientOptions every_kind{.loss_scaling = LossScaling{}, .clip_value = 9, .clip_norm = 9};
  for (const GradientOptions& options : {GradientOptions{}, every_kind}) {
    const Descent descent;
    const SGD sgd({descent.a, descent.b}, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1}, options);
    evaluate([&] { sgd.minimize(sum(descent.both())); });
    const Tensor a = descent.a.value(), b = descent.b.value();
    evaluate([&] { sgd.minimize(sum(descent.a) * sum(stop_gradient(descent.b))); });
    evaluate([&] {
      std::vector<Value> gradients = grad(sum(descent.a), sgd.parameters());
      clip_grad_value(gradients, 1);
      clip_grad_norm(gradients, 1);
      sgd.apply(gradients);
    });
    CHECK_FALSE(identical(descent.a.value(), a));
    CHECK(identical(descent.b.value(), b));
    CHECK(sgd.state().read().at("0.steps").to_vector<int>() == std::vector{3, 1});

    // A gradient that happens to be zero is one all the same.
    evaluate([&] { sgd.minimize(sum(0 * descent.b)); });
    CHECK_FALSE(identical(descent.b.value(), b));
  }
}

TEST_CASE("an accumulated update has the parameters that any of its calls used") {
  const Variable a("a", Tensor::scalar(1.0)), b("b", Tensor::scalar(1.0)), idle("idle", Tensor::scalar(1.0));
  const SGD sgd({a, b, idle}, {.lr = 0.1, .weight_decay = 1}, {.accumulate = 2});
  const auto of_a = jit([&] { sgd.minimize(2 * a); });
  const auto of_b = jit([&] { sgd.minimize(4 * b); });
  const auto all = [&] { return evaluate([&] { return stack({a, b, idle}); }); };
  of_a();
  of_b();
  check_values(all(), {0.8, 0.7, 1}, 1e-12);
  of_b();
  of_b();
  check_values(all(), {0.8, 0.23, 1}, 1e-12);
  CHECK(sgd.state().read().at("0.steps").to_vector<int>() == std::vector{1, 2, 0});
}

TEST_CASE("a rate cannot be read on the host while a step is traced") {
  const Variable w("w", Tensor(f32, {}));
  const Adam adam({w}, {.lr = 0.5});
  check_error("lr() within a jit function would happen only when that is traced; use lr_value()",
              [&] { jit([&] { return w * adam.lr(); })(); });
  check_error("momentum() within a jit", [&] { jit([&] { adam.groups()[0].momentum(); })(); });
  check_error("loss_scale() within a jit", [&] { jit([&] { adam.loss_scale(); })(); });
  const auto rate = jit([&] { return adam.lr_value(); });
  CHECK(rate().item<float>() == 0.5);
  adam.set_lr(2);
  CHECK(rate().item<float>() == 2);
}

TEST_CASE("a step without f64 parameters needs no f64, and keeps the state of narrow ones in f32") {
  const Descent descent(bf16);
  const AdamW adam({descent.a, descent.b}, {.lr = 0.25}, {.clip_norm = 1});
  const auto step = jit([&] { adam.minimize(sum(descent.both())); });
  CHECK(count_in(inspect(step.graph(), Stage::optimized), "f64>") == 0);
  step();
  check_values(descent.a.value(), {0.75, -2.25, 0.25}, 4e-3);
  CHECK(adam.state().read().at("0.0.exp_avg_sq").dtype() == f32);
}

TEST_CASE("optimisers refuse bad options") {
  const Variable w("w", Tensor(f32, {2})), n("n", Tensor(i32, {2}));
  check_error("at least one parameter", [] { SGD(std::vector<Variable>()); });
  check_error("'w' is given to the optimiser twice", [&] { SGD({w, w}); });
  check_error("'w' is given to the optimiser twice", [&] { SGD({w}).add_group({w}, {}); });
  check_error("'n' is i32[2], but must be floats", [&] { Adam({n}); });
  check_error("the learning rate is -1", [&] { Adam({w}, {.lr = -1}); });
  check_error("beta1 is 1, but must be in [0, 1)", [&] { Adam({w}, {.beta1 = 1}); });
  check_error("nesterov needs momentum", [&] { SGD({w}, {.nesterov = true}); });
  check_error("accumulate is 0, but must be positive", [&] { SGD({w}, {}, {.accumulate = 0}); });
  check_error("'w' was assigned after the output was computed from it", [&] {
    evaluate([&] {
      const Value outside = sum(square(w));
      return LBFGS({w}).minimize([&] { return Value(outside); });
    });
  });
  check_error("the closure must return one number, found f32[2]",
              [&] { evaluate([&] { return LBFGS({w}).minimize([&] { return w * 2; }); }); });
}
