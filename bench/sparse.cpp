#include "sparse.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

constexpr int64_t rows = 5'000'000, width = 32, batch = 4096;
// A multiple of the calls between two updates.
constexpr int calls_in_turn = 8;

/// Returns a function that gives the mean milliseconds of a few steps, each on other rows.
std::function<double()> trainer(bool is_sparse, const optim::GradientOptions& options, int threads) {
  const nn::Embedding items(
      Variable::adopt("items", Tensor::full({f32, {rows, width}}, 0.5), {.sparse = is_sparse}));
  const nn::Linear head(width, 1);
  const optim::Adam adam(nn::Sequential(items, head).parameters(), {}, options);
  // Memory that was never written costs a page fault at its first use, which a long training soon has behind
  // it.
  for (const auto& [name, tensor] : adam.state().view())
    if (tensor.shape() == items.weight.shape()) std::ranges::fill(tensor.span<float>(), 0);
  const auto step = jit(
      [=](Value ids) {
        Value loss = mean(square(head(items(ids)) - 1));
        adam.minimize(loss);
        return loss;
      },
      {.threads = threads});
  auto turn = [step, engine = std::mt19937_64(std::random_device()())]() mutable {
    std::chrono::duration<double, std::milli> total{};
    for (int call = 0; call < calls_in_turn; ++call) {
      const Tensor ids(i64, {batch});
      for (int64_t& id : ids.span<int64_t>()) id = engine() % rows;
      const auto start = std::chrono::steady_clock::now();
      step(ids);
      total += std::chrono::steady_clock::now() - start;
    }
    return total.count() / calls_in_turn;
  };
  turn();
  return turn;
}

std::string share(std::string_view name, const optim::GradientOptions& options, int rounds, int threads) {
  const auto sparse = trainer(true, options, threads), dense = trainer(false, options, threads);
  std::vector<std::array<double, 3>> turns(rounds);
  for (auto& [percent, sparse_ms, dense_ms] : turns) {
    sparse_ms = sparse();
    dense_ms = dense();
    percent = 100 * sparse_ms / dense_ms;
  }
  std::ranges::sort(turns);
  const auto [percent, sparse_ms, dense_ms] = turns[rounds / 2];
  return fmt::format("{}, % of the dense step\t{:.2f} ({:.2f} to {:.2f}): {:.2f} ms of {:.0f}\n", name,
                     percent, turns.front()[0], turns.back()[0], sparse_ms, dense_ms);
}

}  // namespace

std::string sparse_steps(int rounds, int threads) {
  std::string lines = share("Adam", {}, rounds, threads);
  lines += share("Adam with clip_norm", {.clip_norm = 1}, rounds, threads);
  return lines + share("Adam with accumulate = 4", {.accumulate = 4}, rounds, threads);
}

}  // namespace weft::bench
