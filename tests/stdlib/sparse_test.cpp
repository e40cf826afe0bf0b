// Sparse variables in the optimisers. The dense steps, which follow PyTorch, are their judge.

#include "frontend/expect.h"
#include "support/devices.h"
#include "weft/inspect.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr int64_t rows = 40, width = 3;

Tensor ids(const std::vector<int64_t>& list) { return Tensor::from(list); }

/// A table and a dense weight, with a loss that looks rows up twice.
struct Training {
  Training(bool is_sparse, const optim::Rule& rule, const optim::GradientOptions& options = {},
           const JitOptions& how = {}, DType dtype = f64)
      : table("table", noise({rows, width}, 1, dtype), {.sparse = is_sparse}),
        weight("weight", noise({width}, 2, dtype)),
        optimizer({table, weight}, rule, options),
        step(jit(
            [table = table, weight = weight, optimizer = optimizer](Value picks) {
              const Value bag = embedding_bag(picks, table, zeros({1}, i64));
              optimizer.minimize(sum(square(index_select(table, 0, picks) * weight + bag - 1)));
            },
            how)) {}

  State state() const {
    State all{{"optimizer", optimizer}};
    all.add("table", table);
    all.add("weight", weight);
    return all;
  }

  Variable table, weight;
  optim::Optimizer optimizer;
  std::function<void(Tensor)> step;
};

/// Runs each batch. After every `period` of them, the rows that none of those has used are put back as they
/// were in a dense training, which must then agree with the sparse one.
void check_lazy(const optim::Rule& rule, const optim::GradientOptions& options, const JitOptions& how = {},
                DType dtype = f64, double tolerance = 1e-12) {
  const Training sparse(true, rule, options, how, dtype), dense(false, rule, options, {}, dtype);
  const std::vector<std::vector<int64_t>> batches{{0, 7, 7, 39}, {7, 2, 3, 3}, {5, 5, 5, 5},
                                                  {39, 2, 1, 9}, {4, 1, 8, 0}, {4, 1, 2, 3}};
  for (size_t first = 0; first < batches.size(); first += options.accumulate) {
    const TensorMap before = dense.state().read();
    std::vector<bool> is_used(rows);
    for (const auto& batch : std::span(batches).subspan(first, options.accumulate)) {
      for (const int64_t row : batch) is_used[row] = true;
      sparse.step(ids(batch));
      dense.step(ids(batch));
    }
    const TensorMap expected = dense.state().read(), found = sparse.state().read();
    for (const auto& [name, tensor] : expected) {
      INFO(name, " after batch ", first);
      for (int64_t i = 0; tensor.shape() == Shape{rows, width} && i < tensor.size(); ++i)
        if (!is_used[i / width]) tensor.set(i, before.at(name).get(i));
      check_values(found.at(name), tensor, tolerance);
    }
    dense.state().load(expected);
  }
}

const optim::Rule adam = optim::rule(optim::AdamOptions{.lr = 0.1});

}  // namespace

TEST_CASE("a sparse step is the dense one on the rows that it uses, and leaves the others alone") {
  check_lazy(adam, {});
  check_lazy(optim::rule(optim::AdamWOptions{.lr = 0.1, .weight_decay = 0.5, .amsgrad = true}), {});
  check_lazy(optim::rule(optim::NAdamOptions{}), {});
  check_lazy(optim::rule(optim::SGDOptions{.lr = 0.01, .momentum = 0.9}), {.clip_value = 0.5});
  check_lazy(optim::rule(optim::AdagradOptions{.initial_accumulator_value = 1}), {.clip_norm = 0.5});
  check_lazy(optim::rule(optim::SGDOptions{.lr = 0.01}), {}, {}, bf16, 0x1p-6);
}

TEST_CASE("so it is with accumulation, clipping and loss scaling, on every device and with a bounded batch") {
  const optim::GradientOptions all{.loss_scaling = optim::LossScaling{}, .accumulate = 3, .clip_norm = 0.5};
  for (const Device& device : devices()) {
    if (device.name != "cuda" && device.name != "opencl" && &device != &devices().front()) continue;
    INFO(device.name);
    check_lazy(adam, all, {.compile = device.options}, f32, 1e-5);
  }
  check_lazy(adam, {.accumulate = 2}, {.axes = {{"batch"}}, .bounds = {{"batch", 50}}});
  check_lazy(adam, {}, {.compile = {.data_parallel = true}});
}

TEST_CASE("Rprop gives a row its first step whenever that is used") {
  const Training training(true, optim::rule(optim::RpropOptions{.lr = 0.25}));
  const Tensor before = training.table.value();
  training.step(ids({1}));
  training.step(ids({2}));
  CHECK(std::abs(training.table.value()[{2, 0}].item<double>() - before[{2, 0}].item<double>()) ==
        doctest::Approx(0.25));
}

TEST_CASE("a step neither copies the table nor passes over it") {
  constexpr int64_t many = 1'000'000;
  const optim::GradientOptions all{.loss_scaling = optim::LossScaling{}, .accumulate = 4, .clip_norm = 1};
  for (const optim::GradientOptions& options : {optim::GradientOptions{}, {.accumulate = 4}, all}) {
    for (const auto& [target, dtype] : {std::pair{"cpu", f32}, {"cuda", bf16}}) {
      INFO(std::string(target), " with accumulate = ", options.accumulate);
      const nn::Sequential model(
          nn::Embedding(Variable::adopt("items", Tensor(dtype, {many, 8}), {.sparse = true})),
          nn::Linear(8, 1));
      Graph graph;
      const Value loss = mean(square(model(graph.input("ids", i64, {32, 4}))));
      optim::Adam(model.parameters(), {}, options).minimize(loss);
      graph.output("loss", loss);
      const Report::Program program = report(graph, {.target = target}).entries.front();
      CHECK(program.arena_bytes < many);
      CHECK(program.bytes < many);
    }
  }
}

TEST_CASE("batches of any size accumulate, and a training resumes between two updates") {
  const optim::GradientOptions options{.accumulate = 3, .clip_norm = 0.5};
  const Training whole(true, adam, options), resumed(true, adam, options), dense(false, adam, options);
  for (const Training* training : {&whole, &dense}) {
    training->step(ids({1}));
    training->step(ids({2, 3, 4, 5, 6, 7, 8, 9}));
  }
  resumed.state().load(whole.state().read());
  for (const Training* training : {&whole, &resumed, &dense}) training->step(ids({10}));
  CHECK(identical(resumed.table.value(), whole.table.value()));
  check_values(whole.table.value(), dense.table.value(), 1e-12);

  // Without accumulation, a table may change between dense and sparse.
  const Training plain(false, adam), lazy(true, adam);
  CHECK_NOTHROW(lazy.state().load(plain.state().read()));
  CHECK_NOTHROW(plain.state().load(lazy.state().read()));
}

TEST_CASE("an entry refuses to update from fewer rows than another has accumulated") {
  const nn::Embedding items(rows, width, {.sparse = true});
  const optim::SGD sgd(items.parameters(), {}, {.accumulate = 2});
  const auto entry = [&](int64_t batch) {
    Graph graph;
    sgd.minimize(sum(items(graph.input("ids", i64, {batch}))));
    return compile(graph);
  };
  Context small(entry(1)), large(entry(4));
  large.run({ids({1, 2, 3, 4})});
  check_error("build the entry with the largest batch first", [&] { small.run({ids({5})}); });
}

TEST_CASE("a function that does not use the table applies what another has accumulated") {
  const Training training(true, adam, {.accumulate = 2});
  const auto other = jit([&] { training.optimizer.minimize(sum(square(training.weight))); });
  other();
  other();
  const Tensor before = training.table.value();
  training.step(ids({3}));
  other();
  const Tensor after = training.table.value();
  CHECK(!identical(after[3], before[3]));
  CHECK(identical(after[Slice{4}], before[Slice{4}]));
}

TEST_CASE("the gradient of a sparse variable can be changed before it is applied") {
  const nn::Embedding items(rows, 1, {.padding_idx = 0, .sparse = true});
  const optim::SGD sgd(items.parameters(), {.lr = 1});
  const auto step = jit([&](Value picks) {
    std::vector<Value> gradients = sgd.gradients(sum(items(picks)));
    Value norm = optim::clip_grad_norm(gradients, 100);
    sgd.apply({gradients[0] * 2});
    return norm;
  });
  const Tensor before = items.weight.value();
  check_values(step(ids({4, 0, 4, 4, 9, 9, 9, 9})), {5});
  Tensor expected = before.clone();
  expected.set(4, before.get(4).as<float>() - 6);
  expected.set(9, before.get(9).as<float>() - 8);
  check_values(items.weight.value(), expected);

  expected = items.weight.value();
  check_error("an index is outside", [&] { step(ids({4, 0, 4, 4, 9, 9, 9, rows})); });
  CHECK(identical(items.weight.value(), expected));
}

TEST_CASE("what cannot be sparse is refused") {
  const nn::Embedding items(rows, width, {.sparse = true});
  const optim::Adam optimizer(items.parameters());
  const auto refuses = [](std::string_view reason, auto function) {
    check_error(reason, [&] { jit(function)(ids({1, 2})); });
  };
  refuses("may only look up its rows",
          [&](Value x) { optimizer.minimize(sum(nn::linear(items(x), items.weight))); });
  refuses("may only look up its rows",
          [&](Value x) { optimizer.minimize(sum(checkpoint([&] { return items(x); })())); });
  refuses("its gradient must be the rows",
          [&](Value x) { optimizer.apply({grad(sum(items(x)), items.weight)}); });
  refuses("add the losses instead", [&](Value x) {
    optimizer.apply({optimizer.gradients(sum(items(x)))[0] + optimizer.gradients(sum(items(x + 1)))[0]});
  });
  refuses("was assigned after", [&](Value x) {
    const Value loss = sum(items(x));
    optimizer.minimize(loss);
    optimizer.minimize(loss);
  });
  check_error("a sparse one needs rows", [] { Variable("number", Tensor(f32, {}), {.sparse = true}); });
}

TEST_CASE("a rule's norm of a sparse table counts each row in use once") {
  const Variable table("table", Tensor::from<float>({100, 100, 3, 4}, {2, 2}), {.sparse = true});
  const optim::Rule normalise{.lr = 1, .start = [](const optim::Progress&) -> optim::Rule::Update {
                                return [](const optim::Step& step) {
                                  return step.value / sqrt(sum(square(step.value)));
                                };
                              }};
  const optim::Optimizer optimizer({table}, normalise);
  jit([&](Value picks) { optimizer.minimize(sum(index_select(table, 0, picks))); })(ids({1, 1, 1}));
  check_values(table.value(), {100, 100, 0.6, 0.8}, 1e-6);
}
