#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("gradients are ordinary values, which can be differentiated again") {
  const auto [first, second, third] = jit([](Value x) {
    const Value a = grad(x * x * x * x, x), b = grad(a, x);
    return std::tuple{a, b, grad(b, x)};
  })(2.0);
  CHECK(first.item<double>() == 32);
  CHECK(second.item<double>() == 48);
  CHECK(third.item<double>() == 48);
}

TEST_CASE("a gradient may be asked for a variable, a value on the way, or one that is not used") {
  const Variable w("w", Tensor::scalar(3.0F));
  const auto found = jit([&](Value x) {
    const Value middle = x * w, twin = x * w;  // equal, but each has a gradient of its own
    return grad(middle * middle + twin, {w, middle, twin, x + 1});
  })(2.0F);
  check_values(found[0], {26});
  check_values(found[1], {12});
  check_values(found[2], {1});
  check_values(found[3], {0});
}

TEST_CASE("stop_gradient makes a value a constant") {
  CHECK(jit([](Value x) { return grad(x * stop_gradient(x * x), x); })(3.0).item<double>() == 9);
}

TEST_CASE("a custom gradient replaces that of the ops") {
  const auto [y, slope, curve] = jit([](Value x) {
    const Value out = custom_gradient(round(x), {x}, [&](Value, Value g) { return std::vector{g * x * x}; });
    const Value first = grad(out, x);
    return std::tuple{out, first, grad(first, x)};
  })(1.5);
  CHECK(y.item<double>() == 2);
  CHECK(slope.item<double>() == 2.25);
  CHECK(curve.item<double>() == 3);
}

TEST_CASE("checkpoint gives the same gradient from less memory") {
  const Tensor x = noise({512, 32}, 1), w = noise({32, 32}, 2);
  const auto measure = [&](bool recompute) {
    Graph graph;
    const Value weight = graph.input("w", f32, w.shape());
    const auto block = [&](Value h) {
      for (int layer = 0; layer < 6; ++layer) h = tanh(matmul(h, weight) * 0.3);
      return h;
    };
    Value h = constant(x);
    for (int i = 0; i < 6; ++i) h = recompute ? checkpoint(block)(h) : block(h);
    graph.output("g", grad(sum(h), weight));
    const Executable executable = compile(graph);
    return std::tuple{Context(executable).run({w})[0], executable.statistics().arena_bytes,
                      count_in(inspect(graph, Stage::optimized), "weft.tanh")};
  };
  const auto [plain, plain_bytes, plain_ops] = measure(false);
  const auto [saving, saving_bytes, saving_ops] = measure(true);
  check_values(saving, plain, 1e-5);
  CHECK(saving_ops > plain_ops + 29);  // the copies were not merged with the originals
  CHECK(saving_bytes < plain_bytes / 2);
}

TEST_CASE("checkpoint draws the same random numbers again") {
  const auto [y, slope] = jit([](Value x) {
    const Value out = checkpoint([](Value v) { return v * uniform(v.shape()); })(x);
    return std::pair{out, grad(sum(out), x)};
  })(Tensor::full({f32, {50}}, 1));
  CHECK(identical(y, slope));
}

TEST_CASE("only what leads to a gradient is differentiated") {
  Graph graph;
  const Value x = graph.input("x", f32, {4, 5}), w = graph.input("w", f32, {5, 6});
  graph.output("g", grad(sum(square(matmul(x, w))), w));
  CHECK(count_in(inspect(graph, Stage::autodiff), "weft.matmul") == 2);
}

TEST_CASE("index_add has a gradient for both operands, along any axis") {
  const Tensor columns = Tensor::from<int64_t>({2, 0, 2});
  check_gradient([&](Value x) { return index_add(square(x), 1, columns, sin(x)); }, noise({4, 3}, 1, f64));
  check_values(
      evaluate([&] { return index_add(zeros({1, 3}), -1, columns, Tensor::from<float>({1, 2, 4}, {1, 3})); }),
      {2, 0, 5});
}

TEST_CASE("the zeros for an input that the output does not depend on are known as such") {
  Graph graph;
  const Value x = graph.input("x", f32, {2}), y = graph.input("y", f32, {2}), z = graph.input("z", f32, {2}),
              w = graph.input("w", f32, {2});
  const std::vector<Value> g = grad(sum(0 * x + stop_gradient(y) + cast(z > 0, f32)), {x, y, z, w});
  CHECK(is_connected(g) == std::vector{true, false, false, false});
  CHECK(is_connected({g[1] * sum(g[0]), clip(g[1], -1, 1), cast(g[1] + g[2], f64) / 2}) ==
        std::vector(3, false));
  CHECK(is_connected({g[1] + g[0], g[1] + y, zeros_like(x), g[0] / (1 + sum(g[1]))}) == std::vector(4, true));
}
