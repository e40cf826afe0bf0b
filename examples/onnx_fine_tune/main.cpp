// Gives an imported image classifier a new head, fine-tunes all of it on Fashion-MNIST, and exports it again.

#include <fmt/core.h>
#include <weft/data.h>
#include <weft/nn.h>
#include <weft/onnx.h>
#include <weft/optim.h>
#include <weft/progress.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>

using namespace weft;

namespace {

struct Settings {
  std::string model, features;
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string output = "fine_tuned.onnx";
  std::string device = "cpu";
  int64_t steps = 100, batch = 16, size = 224;
  double lr = 1e-4;
};

/// Grey images as colour ones of another size, spread about as ImageNet's are.
Value enlarged(const Value& images, int64_t size) {
  const Value nearest = floor_divide(arange(size) * images.shape(1), size);
  const Value large = index_select(index_select(images, 1, nearest), 2, nearest);
  return expand(unsqueeze((large - 0.45) / 0.225, 1), {images.shape(0), 3, size, size});
}

void fine_tune(const Settings& settings) {
  const auto pretrained = onnx::Model::load(settings.model);
  const std::string cut = settings.features.empty() ? pretrained.outputs()[0].name : settings.features;
  const auto features = [&](const Value& images) {
    return flatten(pretrained({enlarged(images, settings.size)}, {cut})[0], 1);
  };
  const int64_t width = [&] {
    Graph probe;
    return features(probe.input("images", f32, {1, 28, 28})).shape(1);
  }();
  const nn::Linear head(width, 10);

  std::vector<Variable> parameters = pretrained.parameters();
  for (const Variable& each : head.parameters()) parameters.push_back(each);
  const optim::Adam adam(parameters, {.lr = settings.lr});
  optim::CosineAnnealingLR schedule(adam, settings.steps);

  const JitOptions options{.compile = {.target = settings.device}};
  const auto step = jit(
      [&](Value images, Value labels) {
        Value loss = nn::cross_entropy(head(features(images)), labels);
        adam.minimize(loss);
        return loss;
      },
      options);
  const auto count_right = jit(
      [&](Value images, Value labels) { return sum(argmax(head(features(images)), 1) == labels); }, options);

  data::DataLoader loader(data::load_mnist(settings.data, data::Split::train),
                          {.batch_size = settings.batch, .drop_last = true});
  int64_t done = 0;
  for (ProgressBar bar("fine-tuning", settings.steps); done < settings.steps;)
    for (const auto& [images, labels] : loader) {
      bar.set("loss", step(images, labels).item<double>());
      bar.advance();
      schedule.step();
      if (++done == settings.steps) break;
    }

  constexpr int64_t tested = 500, rows = 20;
  const data::Dataset test = data::load_mnist(settings.data, data::Split::test);
  int64_t right = 0;
  for (int64_t i = 0; i < tested; i += rows)
    right += count_right(test.inputs.rows(i, i + rows), test.targets.rows(i, i + rows)).item<int64_t>();
  fmt::print("accuracy on {} test images: {:.1f}%\n", tested, 100.0 * right / tested);

  Graph graph;
  graph.output("logits", head(features(graph.input("images", f32, {1, 28, 28}))));
  onnx::save(graph, settings.output);
  fmt::print("wrote {}\n", settings.output);
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Fine-tunes an ONNX image classifier on Fashion-MNIST.");
  app.option_defaults()->always_capture_default();
  app.add_option("model", settings.model,
                 "It takes f32[batch,3,size,size]; `tools/check-models resnet18 --prepare` makes one")
      ->required();
  app.add_option("--features", settings.features,
                 "The value that the new head reads, if not the model's output");
  app.add_option("--size", settings.size, "The side of the model's images")->check(CLI::PositiveNumber);
  app.add_option("--data", settings.data, "The folder with the four IDX files");
  app.add_option("--output", settings.output, "Where to save the fine-tuned model");
  app.add_option("--device", settings.device, "cpu, cuda or opencl");
  app.add_option("--steps", settings.steps, "Updates to make")->check(CLI::PositiveNumber);
  app.add_option("--batch", settings.batch, "Examples in a step")->check(CLI::Range(1, 1024));
  app.add_option("--lr", settings.lr, "The first learning rate");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  fine_tune(settings);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "onnx_fine_tune: %s\n", error.what());
  return 1;
}
