#include <atomic>
#include <thread>

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("jit compiles once for each set of types and shapes") {
  const auto twice = jit([](Value x) { return x + x; });
  check_values(twice(Tensor::from<float>({1, 2})), {2, 4});
  check_values(twice(Tensor::from<float>({3, 4})), {6, 8});
  CHECK(twice.specializations() == 1);
  check_values(twice(Tensor::from<float>({1, 2, 3})), {2, 4, 6});
  CHECK(twice(Tensor::from<int>({1, 2})).dtype() == i32);
  CHECK(twice(2.5).item<double>() == 5);
  CHECK(twice.specializations() == 4);
}

TEST_CASE("a double does not widen the tensors beside it") {
  const auto scaled = jit([](Value x, Value factor) { return x * factor; });
  CHECK(scaled(Tensor::from<float>({1, 2}), 0.1).dtype() == f32);
  CHECK(scaled(Tensor::from<double>({1}), 0.1).item<double>() == 0.1);
}

TEST_CASE("jit returns the structure that its function does") {
  const Tensor x = Tensor::from<float>({1, 2});
  const auto [total, same, again] = jit([](Value v) { return std::tuple{sum(v), v, v}; })(x);
  CHECK(total.item<float>() == 3);
  CHECK(identical(same, x));
  CHECK(identical(again, x));
  CHECK(same.raw() != x.raw());
  const auto list =
      jit([](const std::vector<Value>& in) { return split(in[0] * in[1], 1); })(std::vector{x, x});
  REQUIRE(list.size() == 2);
  CHECK(list[1].item<float>() == 4);
  check_values(evaluate([&] { return matmul(x, x) + 1; }), {6});
}

TEST_CASE("captured tensors are constants, and variables stay live") {
  const Tensor offset = Tensor::from<float>({1, 2});
  const Variable scale("scale", Tensor::scalar(2.0F));
  const auto f = jit([&](Value x) { return x * exp(scale - 2) * scale + offset; });
  check_values(f(1.0F), {3, 4});
  offset.set(0, 100);
  scale.set(Tensor::scalar(0.0F));
  check_values(f(1.0F), {1, 2});
  CHECK(f.specializations() == 1);
}

TEST_CASE("a function is traced again when a mode that it read has changed") {
  const Mode loud(false), unread(false);
  const auto f = jit([&](Value x) { return loud.get() ? x * 10 : x; });
  CHECK(f(1).item<int>() == 1);
  unread.set(true);
  CHECK(f(1).item<int>() == 1);
  CHECK(f.specializations() == 1);
  loud.set(true);
  CHECK(f(1).item<int>() == 10);
  loud.set(false);
  CHECK(f(1).item<int>() == 1);
  CHECK(f.specializations() == 2);
}

TEST_CASE("a jit function called on values is inlined") {
  const auto inner = jit([](Value x) { return x * x; });
  const auto outer = jit([&](Value x) { return grad(sum(inner(x)), x); });
  check_values(outer(Tensor::from<float>({1, 3})), {2, 6});
  CHECK(inner.specializations() == 0);
}

TEST_CASE("a trace that throws leaves the function usable") {
  const auto f = jit([](Value a, Value b) { return matmul(a, b); });
  check_error("cannot contract", [&] { f(Tensor(f32, {2}), Tensor(f32, {3})); });
  check_error("no graph is being built", [] { zeros({1}); });
  CHECK(f(Tensor(f32, {2}), Tensor(f32, {2})).item<float>() == 0);
}

TEST_CASE("threads share a jit function") {
  const auto f = jit([](Value x) { return sum(x); });
  std::vector<int> wrong(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(wrong.size());
    for (int number = 0; number < 4; ++number) {
      threads.emplace_back([&, number] {
        const int size = 100'000 + number % 2;
        const Tensor x = Tensor::full({i32, {size}}, number);
        for (int call = 0; call < 50; ++call) wrong[number] += f(x).item<int>() != size * number;
      });
    }
  }
  CHECK(wrong == std::vector<int>(4));
  CHECK(f.specializations() == 2);
}

TEST_CASE("assignments are seen by later reads, and happen as if at once") {
  const Variable a("a", Tensor::from<float>({1, 2, 3, 4}, Shape{2, 2})), b("b", Tensor(f32, {2, 2}));
  const auto [before, after] = evaluate([&] {
    const Value old = a;
    assign(a, b);
    assign(b, transpose(old));
    return std::pair{old, Value(b)};
  });
  check_values(before, {1, 2, 3, 4});
  check_values(after, {1, 3, 2, 4});
  check_values(a.value(), {0, 0, 0, 0});
  check_values(b.value(), {1, 3, 2, 4});
}

TEST_CASE("a failed check changes no variable") {
  const Variable count("count", Tensor::scalar(0)), last("last", Tensor(f32, {1000}));
  const auto f = jit([&](Value x) {
    assign(count, count + 1);
    assign(last, x);
    check(sum(x + cast(count, f32)) < 5000, "too much");
  });
  f(Tensor::full({f32, {1000}}, 1));
  check_error(": too much", [&] { f(Tensor::full({f32, {1000}}, 9)); });
  CHECK(count.value().item<int>() == 1);
  CHECK(identical(last.value(), Tensor::full({f32, {1000}}, 1)));
}

TEST_CASE("subnormals are flushed on every thread if that is asked for, and only during the run") {
  const Tensor tiny = Tensor::full({f32, {1 << 20}}, 0x1p-140);
  const auto doubled = [&](bool flush) {
    return jit([](Value x) { return x * 2; }, {.threads = 2, .flush_subnormals = flush})(tiny);
  };
  CHECK(identical(doubled(true), Tensor(f32, tiny.shape())));
  CHECK(identical(doubled(false), Tensor::full(tiny.type(), 0x1p-139)));
}

TEST_CASE("a variable cannot be read or set on the host while a function is traced") {
  const Variable scale("scale", Tensor::scalar(2.0F));
  check_error(
      "value() of the variable 'scale' within a jit function would happen only when that is traced; use the "
      "variable itself",
      [&] { jit([&](Value x) { return x * scale.value(); })(1.0F); });
  check_error("write assign(variable, value)", [&] { jit([&] { scale.set(Tensor::scalar(3.0F)); })(); });
  check_error("a call on tensors that uses the variable 'scale'",
              [&] { jit([&](Value x) { return x * evaluate([&] { return exp(scale); }); })(1.0F); });
  check_error("'scale' within a jit function", [&] {
    jit([&](Value x) { return x * evaluate([&] { return constant(scale.value()); }); })(1.0F);
  });
  Context compiled(compile(jit([&] { return exp(scale); }).graph()));
  check_error("a call on tensors that uses the variable 'scale'",
              [&] { jit([&](Value x) { return x * compiled.run({})[0]; })(1.0F); });
  CHECK(scale.value().item<float>() == 2);

  // None of these can go stale.
  CHECK(evaluate([&] { return constant(scale.value()); }).item<float>() == 2);
  const auto own = jit([](Value x) {
    const Variable local("local", Tensor(f32, {}));
    local.set(evaluate([] { return scalar(5.0F); }));
    return x * local.value();
  });
  CHECK(own(1.0F).item<float>() == 5);
}

TEST_CASE("threads take turns in functions that assign, and others see whole updates") {
  const Variable counts("counts", Tensor(i32, {20'000}));
  const auto add = jit([&](Value ones) { assign(counts, counts + cast(sum(ones), i32)); }, {.threads = 1});
  const auto add_two = jit([&] { assign(counts, counts + 2); }, {.threads = 1});
  const auto spread = jit([&] { return max(counts) - min(counts); }, {.threads = 1});
  std::atomic<int> torn = 0;
  {
    const auto often = [](auto call) {
      return std::jthread([=] {
        for (int i = 0; i < 3000; ++i) call();
      });
    };
    const std::jthread threads[] = {often([&] { add(1); }), often([&] { add(1); }),
                                    often([&] { add(Tensor::from<int>({1, 1, 1})); }),
                                    often([&] { add_two(); }), often([&] { torn += spread().item<int>(); })};
  }
  CHECK(identical(counts.value(), Tensor::full(counts.type(), 7 * 3000)));
  CHECK(torn == 0);
}

TEST_CASE("a context refuses to assign what another's run is assigning") {
  const Variable counts("counts", Tensor(i32, {1 << 20}));
  const Executable add = compile(jit([&] { assign(counts, counts + 1); }).graph());
  Context second(add, {.threads = 1});
  const auto interrupted = [&](int64_t count, const auto& job) {
    check_error("another thread's run is assigning the variable 'counts'", [&] { second.run({}); });
    for (int64_t i = 0; i < count; ++i) job(i);
  };
  Context(add, {.threads = 2, .parallel_for = interrupted}).run({});
  second.run({});
  CHECK(identical(counts.value(), Tensor::full(counts.type(), 2)));
}

TEST_CASE("forms that share prepared weights all see a change, and no other variable's") {
  const Variable first("w", noise({64, 48}, 1)), second("w", noise({64, 48}, 2));
  const auto product = [](const Variable& weight) {
    return jit([=](Value x) { return matmul(x, weight); }, {.max_specializations = 2});
  };
  const auto by_first = product(first), by_second = product(second);
  const auto by_double = jit([&](Value x) { return matmul(x, 2 * first); });
  for (const int64_t rows : {3, 9, 3, 17, 9}) {
    const Tensor x = noise({rows, 64}, rows);
    first.set(noise({64, 48}, rows));
    check_values(by_first(x), evaluate([&] { return matmul(x, first); }), 1e-5);
    check_values(by_second(x), evaluate([&] { return matmul(x, second); }), 1e-5);
    check_values(by_double(x), evaluate([&] { return 2 * matmul(x, first); }), 1e-5);
  }
}
