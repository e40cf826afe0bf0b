// Every layer has constants of its own, so that no two kernels are alike and each is compiled.

#include "compile_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "weft/weft.h"

namespace weft::bench {
namespace {

struct Kind {
  const char* name;
  /// Ten ops.
  Value (*layer)(const Value& x, double constant);
  bool has_gradient = false;
};

Value elementwise(const Value& x, double constant) {
  const Value y = tanh(x * constant + 1);
  return maximum(y * y - x, 0) * 0.5 + abs(y - constant);
}

Value dense(const Value& x, double constant) {
  const Variable weight("weight", Tensor(f32, {64, 64}));
  const Value y = relu(matmul(x, weight) * constant + 1) + x;
  return (y - max(y, -1, true) * constant) * 0.5 + constant;
}

constexpr Kind kinds[] = {{"elementwise", elementwise},
                          {"matmuls and reductions", dense},
                          {"the same, with gradients", dense, true}};

double compile_ms(const Kind& kind, int ops) {
  const auto start = std::chrono::steady_clock::now();
  Graph graph;
  const Value input = graph.input("x", f32, {32, 64});
  Value x = input;
  for (int layer = 0; layer < ops / 10; ++layer) x = kind.layer(x, 1 / (layer + 3.0));
  graph.output("y", kind.has_gradient ? grad(sum(x), input) : x);
  compile(graph, {.cache = false});
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median_ms(const Kind& kind, int ops, int rounds) {
  std::vector<double> times(rounds);
  for (double& time : times) time = compile_ms(kind, ops);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

std::string compile_times(int rounds) {
  compile_ms(kinds[0], 10);  // LLVM sets itself up
  std::string lines;
  for (const Kind& kind : kinds)
    lines +=
        fmt::format("{}\t{}\t{}\n", kind.name, median_ms(kind, 1000, rounds), median_ms(kind, 10000, rounds));
  return lines;
}

}  // namespace weft::bench
