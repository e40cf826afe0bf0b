#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr std::tuple<> none;

Value recurrent(const Value& weight, const Value& inputs, bool reverse = false) {
  const auto [last, states] = scan(
      [&](Value h, Value x) {
        const Value next = tanh(matmul(h, weight) + x);
        return std::pair{next, next * h};
      },
      ones_like(select(inputs, 0, 0)), inputs, {.reverse = reverse});
  return states + last;
}

}  // namespace

TEST_CASE("scan carries state and stacks outputs, in either direction") {
  const auto running = [](bool reverse, const Tensor& xs) {
    return jit([&](Value v) {
      return scan([](Value total, Value x) { return std::pair{total + x, total}; }, scalar(10.0), v,
                  {.reverse = reverse});
    })(xs);
  };
  const Tensor xs = Tensor::from<float>({1, 2, 3});
  check_values(running(false, xs).first, {16});
  check_values(running(false, xs).second, {10, 11, 13});
  check_values(running(true, xs).second, {15, 13, 10});
  const auto [last, stacked] = running(false, Tensor(f32, {0}));
  check_values(last, {10});
  CHECK(stacked.shape() == Shape{0});
}

TEST_CASE("a loop's state may be swapped") {
  const auto [a, b] = evaluate([] {
    const auto step = [](std::pair<Value, Value> s, std::tuple<>) {
      return std::pair{std::pair{s.second, s.first + s.second}, none};
    };
    return scan(step, std::pair{scalar(0), scalar(1)}, none, {.length = 50}).first;
  });
  CHECK(a.item<int64_t>() == 12'586'269'025);
  CHECK(b.item<int64_t>() == 20'365'011'074);
}

TEST_CASE("while_loop runs as long as the data says, and may assign variables") {
  const Variable steps("steps", Tensor::scalar(0));
  const auto collatz = jit([&](Value start) {
    return while_loop([](Value n) { return n != 1; },
                      [&](Value n) {
                        assign(steps, steps + 1);
                        return cond(
                            n % 2 == 0, [&] { return floor_divide(n, 2); }, [&] { return 3 * n + 1; });
                      },
                      start);
  });
  CHECK(collatz(1).item<int>() == 1);
  CHECK(steps.value().item<int>() == 0);
  CHECK(collatz(27).item<int>() == 1);
  CHECK(steps.value().item<int>() == 111);
}

TEST_CASE("cond runs only the branch that is taken") {
  const Variable taken("taken", Tensor::scalar(0));
  const Tensor table = Tensor::from<float>({5, 6});
  const auto f = jit([&](Value i) {
    return cond(
        i < 2, [&] { return index_select(table, 0, i); },
        [&] {
          assign(taken, taken + 1);
          return scalar(-1.0);
        });
  });
  CHECK(f(1).item<float>() == 6);
  CHECK(taken.value().item<int>() == 0);
  CHECK(f(7).item<float>() == -1);
  CHECK(taken.value().item<int>() == 1);
  check_error("index_select: an index is outside [0, 2)", [&] { f(-1); });
}

TEST_CASE("a failed check ends a loop that would not end, and changes no variable") {
  const Variable total("total", Tensor::scalar(0.0F));
  const auto f = jit([&](Value table) {
    return while_loop([](Value i) { return i >= 0; },
                      [&](Value i) {
                        assign(total, total + index_select(table, 0, i));
                        return i + 1;
                      },
                      scalar(0));
  });
  check_error("outside [0, 2)", [&] { f(Tensor::from<float>({1, 2})); });
  CHECK(total.value().item<float>() == 0);
}

TEST_CASE("random numbers are fresh in each step of a loop") {
  const Generator generator(1);
  const Tensor draws = evaluate([&] {
    const auto step = [&](std::tuple<>, std::tuple<>) { return std::pair{none, random_bits({}, generator)}; };
    return scan(step, none, none, {.length = 3}).second;
  });
  generator.manual_seed(1);
  const auto draw = jit([&] { return random_bits({}, generator); });
  for (const uint32_t each : draws.span<uint32_t>()) CHECK(draw().item<uint32_t>() == each);
  CHECK(draws.span<uint32_t>()[0] != draws.span<uint32_t>()[1]);
}

TEST_CASE("loops stay loops, forward and backward") {
  const auto size = [](int64_t steps) {
    Graph graph;
    const Value weight = graph.input("w", f32, {8, 8});
    graph.output("g", grad(sum(recurrent(weight, graph.input("x", f32, {steps, 4, 8}))), weight));
    return std::pair{compile(graph).statistics().kernels, count_in(inspect(graph, Stage::autodiff), "\n")};
  };
  CHECK(size(5'000) == size(50'000));
}

TEST_CASE("scan differentiates through its carries, sequences and captures") {
  const Tensor weight = noise({3, 3}, 3, f64), inputs = noise({5, 2, 3}, 4, f64);
  for (const bool reverse : {false, true}) {
    check_gradient([&](Value w) { return recurrent(w, constant(inputs), reverse); }, weight);
    check_gradient([&](Value x) { return recurrent(constant(weight), x, reverse); }, inputs);
  }
  SUBCASE("twice") {
    check_gradient([&](Value w) { return grad(sum(square(recurrent(w, constant(inputs)))), w); }, weight);
  }
  SUBCASE("nested, with a variable as state") {
    const Variable state("state", Tensor(f64, {3, 3}));
    check_gradient(
        [&](Value w) {
          assign(state, w);
          const auto step = [&](std::tuple<>, Value x) {
            assign(state, sin(state) + mean(recurrent(state, x), {0, 1}));
            return std::pair{none, none};
          };
          scan(step, none, constant(noise({2, 4, 2, 3}, 5, f64)));
          return Value(state);
        },
        weight);
  }
}

TEST_CASE("a recurrent weight is packed before the loops, and its gradient is one matmul after them") {
  const Tensor weight = noise({20, 20}, 3, f64), inputs = noise({5, 2, 20}, 4, f64);
  for (const bool reverse : {false, true}) {
    for (const bool is_transposed : {false, true}) {
      const auto f = [&](Value w) {
        const auto step = [&](Value h, Value x) {
          const Value next = tanh(matmul(h, is_transposed ? transpose(w, 0, 1) : w) * 0.2 + x);
          return std::pair{next, next};
        };
        return scan(step, ones({2, 20}, f64), constant(inputs), {.reverse = reverse}).second;
      };
      check_gradient(f, weight);
      const std::string text =
          inspect(jit([&](Value w) { return grad(sum(f(w)), w); }).graph(weight), Stage::optimized);
      CHECK(count_in(text, "(tensor<20x10xf64>, tensor<10x20xf64>)") == 1);
      CHECK(count_in(text, "weft.matmul") == 3);
      CHECK(count_in(text, "weft.pack") == 2);
    }
  }
}

TEST_CASE("a scan keeps no history that is larger than its sequences by far") {
  const Tensor weight = noise({20, 20}, 3, f64);
  const auto f = [&](Value w) {
    const auto step = [&](Value total, Value x) {
      return std::pair{total + matmul(sin(x * ones({20, 2}, f64)), cos(x * slice(w, 0, 0, 2))), x};
    };
    return scan(step, w, constant(noise({50}, 4, f64))).first;
  };
  CHECK(count_in(inspect(jit(f).graph(weight), Stage::optimized), "100x20xf64") == 0);
  check_gradient(f, weight);
}

TEST_CASE("cond differentiates, and the other branch cannot spoil the gradient") {
  for (const double sign : {1, -1}) {
    check_gradient(
        [](Value x) { return cond(sum(x) > 0, [&] { return log(x); }, [&] { return x * sin(x); }); },
        Tensor::from<double>({0.5 * sign, 2 * sign}));
  }
  const auto slope =
      jit([](Value x) { return grad(cond(x > 0, [&] { return sqrt(x); }, [&] { return -x; }), x); });
  CHECK(slope(0.0).item<double>() == -1);
}

TEST_CASE("a branch assigns in place, and a side that assigns nothing copies nothing") {
  const Variable total("total", Tensor(f32, {1000})), kept("kept", Tensor(f32, {1000}));
  Graph graph;
  const Value x = graph.input("x", f32, {}), flushes = graph.input("flushes", boolean, {});
  check(x >= 0, "x is negative");
  assign(total, total + x);
  cond(flushes, [&] { assign(kept, kept + total), assign(total, total / 3); }, [] {});
  const Executable executable = compile(graph);
  CHECK(executable.statistics().copies == 0);
  CHECK(executable.statistics().arena_bytes < 1000);

  Context context(executable);
  const auto run = [&](float step, bool flush) {
    context.run({Tensor::scalar(step), Tensor::scalar(flush)});
    return std::pair{total.value().get(999).as<int>(), kept.value().get(999).as<int>()};
  };
  CHECK(run(1, false) == std::pair{1, 0});
  CHECK(run(2, true) == std::pair{1, 3});
  check_error("x is negative", [&] { run(-1, true); });
  CHECK(run(4, false) == std::pair{5, 3});
}

TEST_CASE("branches that move values between variables assign as if at once") {
  for (int choice = 0; choice < 4; ++choice) {
    const auto results = [&](bool is_compiled) {
      const Variable a("a", noise({9, 9}, 1)), b("b", noise({9, 9}, 2)), c("c", noise({9, 9}, 3));
      Graph graph;
      const Value outer = graph.input("outer", boolean, {}), inner = graph.input("inner", boolean, {});
      const Value old_a = a;
      assign(c, matmul(c, b));
      Value product = c;
      const auto swap = [&] { assign(a, b), assign(b, old_a); };
      const auto turn = [&] { assign(a, transpose(a) + c), assign(c, transpose(c)); };
      const auto nested = [&] {
        cond(inner, swap, turn);
        return product;
      };
      graph.output("y", cond(outer, nested, [&] { return assign(b, product), old_a * 2; }));
      const std::vector inputs{Tensor::scalar(choice / 2 == 1), Tensor::scalar(choice % 2 == 1)};
      const Tensor y = (is_compiled ? Context(compile(graph)).run(inputs) : interpret(graph, inputs))[0];
      return std::array{y, a.value(), b.value(), c.value()};
    };
    const auto found = results(true), expected = results(false);
    for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-5);
  }
}
