#include "deployment.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "models.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

double median_ms(int rounds, const std::function<void()>& work) {
  std::vector<double> times(rounds);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Executable network(const nn::Sequential& model, const TensorType& input, bool is_training) {
  model.train(is_training);
  Graph graph;
  Value y = model(graph.input("x", input.dtype, input.shape));
  if (is_training) {
    y = nn::cross_entropy(y, graph.input("labels", i64, {input.shape[0]}));
    optim::Adam(model.parameters()).minimize(y);
  }
  graph.output("y", y);
  return compile(graph, {.cache = false});
}

/// Beyond the time of a warm run, with the file in the page cache.
double load_ms(const std::filesystem::path& path, const LoadOptions& options, int rounds, int threads) {
  const Tensor image = Tensor::full({f32, {1, 3, 224, 224}}, 1);
  std::vector<double> times(3 * rounds);
  for (double& time : times) {
    std::optional<Context> context;
    time = median_ms(
        1, [&] { context.emplace(Executable::load(path, options), ContextOptions{threads}).run({image}); });
    time -= median_ms(3, [&] { context->run({image}); });
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double call_us(int rounds, int threads) {
  constexpr int calls = 100'000;
  Graph graph;
  graph.output("y", graph.input("x", f32, {4}) + 1);
  Context context(compile(graph), {threads});
  const Tensor inputs[] = {Tensor(f32, {4})}, outputs[] = {Tensor(f32, {4})};
  const auto call_often = [&] {
    for (int i = 0; i < calls; ++i) context.run_into(inputs, outputs);
  };
  return median_ms(rounds, call_often) * 1000 / calls;
}

}  // namespace

std::string deployment_costs(int rounds, int threads) {
  std::string lines = fmt::format("Call of a one-op executable, us\t{:.2f}\n", call_us(rounds, threads));
  const nn::Sequential resnet = resnet18(false), bert = minilm();
  const TensorType image{f32, {1, 3, 224, 224}};
  lines += fmt::format("Cold compile of resnet18, s\t{:.2f}\n",
                       median_ms(rounds, [&] { network(resnet, image, false); }) / 1000);
  lines += fmt::format("Cold compile of minilm, s\t{:.2f}\n",
                       median_ms(rounds, [&] { network(bert, {i64, {1, 128}}, false); }) / 1000);

  const auto path = std::filesystem::temp_directory_path() / fmt::format("weft-bench-{}.weft", getpid());
  const Executable inference = network(resnet, image, false);
  inference.save(path);
  lines += fmt::format("Load of resnet18 and first result, beyond a run, ms\t{:.1f}\n",
                       load_ms(path, {}, rounds, threads));
  lines += fmt::format("The same mapped, without the weights' checksums, ms\t{:.1f}\n",
                       load_ms(path, {.copy = false, .verify_weights = false}, rounds, threads));
  std::filesystem::remove(path);

  const std::pair<const char*, Executable> networks[] = {
      {"resnet18", inference},
      {"cnn_train", network(small_cnn(), {f32, {128, 1, 28, 28}}, true)},
      {"resnet18_train", network(resnet18(true), {f32, {32, 3, 32, 32}}, true)},
      {"encoder_train", network(encoder(), {f32, {8, 128, 256}}, true)}};
  for (const auto& [name, executable] : networks) {
    const EntryStatistics statistics = executable.statistics();
    lines += fmt::format("Arena over live values, {}\t{:.2f}\n", name,
                         static_cast<double>(statistics.arena_bytes) / statistics.live_bytes);
  }
  return lines;
}

}  // namespace weft::bench
