// Trains a 784-256-64-10 network on Fashion-MNIST, and saves its graph for the `weft` command.

#include <fmt/core.h>
#include <weft/data.h>
#include <weft/nn.h>
#include <weft/optim.h>
#include <weft/progress.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <chrono>

using namespace weft;

namespace {

struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string output = "fashion_mnist.mlir";
  std::string device = "cpu";
  int epochs = 10;
  int64_t batch = 128;
  double lr = 2e-3;
  uint64_t seed = 0;
};

void train(const Settings& settings) {
  data::DataLoader loader(data::load_mnist(settings.data, data::Split::train),
                          {.batch_size = settings.batch, .seed = settings.seed});
  const data::Dataset test = data::load_mnist(settings.data, data::Split::test);

  manual_seed(settings.seed);
  const nn::Sequential model(nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 64), nn::ReLU(),
                             nn::Linear(64, 10));
  const optim::Adam adam(model.parameters(), {.lr = settings.lr});
  optim::CosineAnnealingLR schedule(adam, settings.epochs * loader.size());

  const JitOptions options{.compile = {.target = settings.device}};
  const auto step = jit(
      [&](Value images, Value labels) {
        Value loss = nn::cross_entropy(model(flatten(images, 1)), labels);
        adam.minimize(loss);
        return loss;
      },
      options);
  const auto score = jit(
      [&](Value images, Value labels) { return 100 * mean(argmax(model(flatten(images, 1)), 1) == labels); },
      options);

  float accuracy = 0;
  for (int epoch = 1; epoch <= settings.epochs; ++epoch) {
    const std::string label = fmt::format("epoch {:2}/{}", epoch, settings.epochs);
    const auto start = std::chrono::steady_clock::now();
    double total = 0;
    for (ProgressBar bar(label, loader.size()); const auto& [images, labels] : loader) {
      const auto loss = step(images, labels).item<double>();
      schedule.step();
      total += loss;
      bar.set("loss", loss);
      bar.advance();
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    accuracy = score(test.inputs, test.targets).item<float>();
    fmt::print("{}  loss {:.4f}  accuracy {:.1f}%  {:.2f} s\n", label, total / loader.size(), accuracy,
               time.count());
  }

  Graph graph;
  graph.output("probabilities", softmax(model(graph.input("x", f32, {1, 784})), -1));
  graph.save(settings.output);
  fmt::print("saved the graph; try: weft inspect {} --stage fused\n", settings.output);
  fmt::print("test accuracy: {:.1f}%\n", accuracy);
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Trains a small network on Fashion-MNIST.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", settings.data, "The folder with the four IDX files");
  app.add_option("--output", settings.output, "Where to save the trained graph");
  app.add_option("--device", settings.device, "cpu, cuda or opencl");
  app.add_option("--epochs", settings.epochs, "Passes over the training set")->check(CLI::PositiveNumber);
  app.add_option("--batch", settings.batch, "Examples in a step")->check(CLI::PositiveNumber);
  app.add_option("--lr", settings.lr, "The first learning rate");
  app.add_option("--seed", settings.seed, "For the first weights and the order of the examples");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  train(settings);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fashion_mnist: %s\n", error.what());
  return 1;
}
