// A small GPT learns a text, byte by byte.

#include <cmath>
#include <numeric>

#include "bench/gpu/networks.h"
#include "gpu/devices.h"
#include "support/source_file.h"
#include "weft/optim.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr bench::TransformerSize size{.vocabulary = 128, .tokens = 32, .layers = 2, .width = 64};
constexpr int64_t batch = 4, steps = 160;

/// The bytes of a step's windows of the text, from `shift` bytes into each.
Tensor windows(const std::string& text, int64_t step, int64_t shift) {
  Tensor ids(i64, {batch, size.tokens});
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t start = (step * batch + row) * 977 % (std::ssize(text) - size.tokens);
    std::copy_n(text.begin() + start + shift, size.tokens, ids.data<int64_t>() + row * size.tokens);
  }
  return ids;
}

/// That of the best model that sees no context.
double byte_entropy(const std::string& text) {
  double entropy = 0;
  for (int byte = 0; byte < size.vocabulary; ++byte)
    if (const double share = static_cast<double>(std::ranges::count(text, byte)) / text.size(); share > 0)
      entropy -= share * std::log(share);
  return entropy;
}

std::vector<double> losses_of_training(const std::string& text, const CompileOptions& options) {
  manual_seed(0);
  const bench::Gpt model(size);
  // Low enough for a smooth descent. Where the loss spikes, any rounding leads to another path.
  const optim::AdamW optimizer(model.parameters(), {.lr = 1e-3});
  const auto step = jit(
      [&](Value ids, Value next) {
        const Value loss = nn::cross_entropy(flatten(model(ids), 0, 1), flatten(next));
        optimizer.minimize(loss);
        return loss;
      },
      {options});
  if (options.target == "cuda")
    CHECK(tensor_core_rounding(step.graph(windows(text, 0, 0), windows(text, 0, 1)), options) > 0);
  std::vector<double> losses(steps);
  for (int64_t i = 0; i < steps; ++i)
    losses[i] = step(windows(text, i, 0), windows(text, i, 1)).item<double>();
  return losses;
}

}  // namespace

TEST_CASE("a GPT trains on CUDA in bf16, and its loss follows that of the CPU") {
  const std::optional<Device> device = cuda_device();
  if (!device) return;
  const std::string text = files::read(source_file("tests/language_models/text.txt"));
  CompileOptions mixed = device->options;
  mixed.mixed_precision = bf16;
  const std::vector<double> expected = losses_of_training(text, {.mixed_precision = bf16}),
                            found = losses_of_training(text, mixed);
  double furthest = 0;
  for (int64_t i = 0; i < steps; ++i) {
    INFO("step ", i);
    // One unit in the last place of bf16.
    CHECK(std::abs(found[i] - expected[i]) <= 0x1p-7 * expected[i]);
    furthest = std::max(furthest, std::abs(found[i] - expected[i]));
  }
  const double last = std::reduce(found.end() - 10, found.end()) / 10;
  MESSAGE("the loss fell from ", found.front(), " to ", last, ", within ", furthest, " of the CPU's");
  CHECK(last < byte_entropy(text) - 0.2);
  const std::vector<double> wide = losses_of_training(text, {});
  const double last_in_f32 = std::reduce(wide.end() - 10, wide.end()) / 10;
  MESSAGE("in f32 it fell to ", last_in_f32);
  CHECK(std::abs(last - last_in_f32) <= 0.02 * last_in_f32);
}
