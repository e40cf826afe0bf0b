#include "precision.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "models.h"
#include "weft/optim.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

constexpr int64_t side = 2048;
constexpr std::chrono::milliseconds turn{500};

class Timed {
 public:
  Timed(const Graph& graph, std::optional<DType> mixed, std::vector<Tensor> inputs, int threads)
      : context_(compile(graph, {.mixed_precision = mixed, .cache = false}), {threads}),
        inputs_(std::move(inputs)),
        outputs_(context_.run(inputs_)) {}

  double runs_per_second() {
    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    int runs = 0;
    for (; Clock::now() < start + turn; ++runs) context_.run_into(inputs_, outputs_);
    return runs / std::chrono::duration<double>(Clock::now() - start).count();
  }

 private:
  Context context_;
  std::vector<Tensor> inputs_, outputs_;
};

Timed product(DType left, DType right, int threads) {
  const auto numbers = [](DType dtype) {
    return evaluate([&] { return cast(uniform({side, side}, 0, 100), dtype); });
  };
  const std::vector inputs{numbers(left), numbers(right)};
  const DType sums = is_float(left) ? f32 : i32;
  Graph graph;
  const Value a = graph.input("a", left, {side, side}), b = graph.input("b", right, {side, side});
  graph.output("c", matmul(cast(a, sums), cast(b, sums)));
  return {graph, std::nullopt, inputs, threads};
}

Timed encoder_step(std::optional<DType> mixed, int threads) {
  const std::vector inputs{evaluate([] { return randn({8, 128, 256}); }), Tensor(i64, {8})};
  const nn::Sequential model = encoder();
  Graph graph;
  const Value scores = model(graph.input("x", f32, inputs[0].shape()));
  const Value loss = nn::cross_entropy(scores, graph.input("y", i64, inputs[1].shape()));
  // On one batch, a real rate would let the gradients sink to subnormals.
  optim::Adam(model.parameters(), {.lr = 1e-9}).minimize(loss);
  graph.output("loss", loss);
  return {graph, mixed, inputs, threads};
}

std::string gain(std::string_view name, Timed narrow, Timed& plain, int rounds) {
  std::vector<double> ratios(rounds);
  for (double& ratio : ratios) {
    ratio = narrow.runs_per_second();
    ratio /= plain.runs_per_second();
  }
  std::ranges::sort(ratios);
  return fmt::format("{}, speed over f32\t{:.2f} ({:.2f} to {:.2f})\n", name, ratios[rounds / 2],
                     ratios.front(), ratios.back());
}

}  // namespace

std::string precision_gains(int rounds, int threads) {
  Timed gemm = product(f32, f32, threads), step = encoder_step(std::nullopt, threads);
  std::string lines = gain("gemm in bf16", product(bf16, bf16, threads), gemm, rounds);
  lines += gain("gemm in i8", product(i8, i8, threads), gemm, rounds);
  lines += gain("gemm in u8 and i8", product(u8, i8, threads), gemm, rounds);
  return lines + gain("encoder_train in bf16", encoder_step(bf16, threads), step, rounds);
}

}  // namespace weft::bench
