// Gives an imported image classifier a new head, fine-tunes all of it on Fashion-MNIST, and exports it again.

#include <fmt/core.h>
#include <weft/data.h>
#include <weft/nn.h>
#include <weft/onnx.h>
#include <weft/optim.h>
#include <weft/progress.h>
#include <weft/weft.h>

#include "common/classifier.h"

using namespace weft;

namespace {

struct Settings {
  std::string model, features;
  std::string data = example::fashion_mnist_folder;
  std::string output = "fine_tuned.onnx";
  std::string device = "cpu";
  int64_t steps = 100, batch = 16, size = 224;
  double lr = 1e-4;
};

/// Grey images as colour ones of another size, spread about as ImageNet's are.
Value enlarged(const Value& images, int64_t size) {
  return expand((interpolate(images, {.size = size}) - 0.45) / 0.225, {images.shape(0), 3, size, size});
}

void fine_tune(const Settings& settings) {
  const auto pretrained = onnx::Model::load(settings.model);
  for (const char* suffix : {"", ".data"}) expect_not_an_input(settings.output + suffix, pretrained.files());
  const std::string cut = settings.features.empty() ? pretrained.outputs()[0].name : settings.features;
  const auto features = [&](const Value& images) {
    return flatten(pretrained({enlarged(images, settings.size)}, {cut})[0], 1);
  };
  const int64_t width = [&] {
    Graph probe;
    return features(probe.input("images", f32, {1, 1, 28, 28})).shape(1);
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

  const auto [train, test] = example::load_images("fashion-mnist", settings.data);
  const data::DataLoader loader(train, {.batch_size = settings.batch, .shuffle = true});
  int64_t done = 0;
  for (ProgressBar bar("fine-tuning", settings.steps); done < settings.steps;)
    for (const auto& [images, labels] : loader) {
      bar.set("loss", step(images, labels).item<double>());
      bar.advance();
      schedule.step();
      if (++done == settings.steps) break;
    }

  constexpr int64_t tested = 500, rows = 20;
  int64_t right = 0;
  for (int64_t i = 0; i < tested; i += rows)
    right += count_right(test.inputs.rows(i, i + rows), test.targets.rows(i, i + rows)).item<int64_t>();
  fmt::print("accuracy on {} test images: {:.1f}%\n", tested, 100.0 * right / tested);

  Graph graph;
  graph.output("logits", head(features(graph.input("images", f32, {1, 1, 28, 28}))));
  onnx::save(graph, settings.output);
  fmt::print("wrote {}\n", settings.output);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(
      argc, argv, "Fine-tunes an ONNX image classifier on Fashion-MNIST.",
      {{"model", &settings.model,
        "It takes f32[batch,3,size,size]; `tools/check-models resnet18 --prepare` makes one"},
       {"--features", &settings.features, "The value that the new head reads, if not the model's output"},
       {"--size", &settings.size, "The side of the model's images"},
       {"--data", &settings.data, "The folder with the four IDX files"},
       {"--output", &settings.output, "Where to save the fine-tuned model"},
       {"--device", &settings.device, "cpu, cuda, hip or opencl"},
       {"--steps", &settings.steps, "Updates to make"},
       {"--batch", &settings.batch, "Examples in a step"},
       {"--lr", &settings.lr, "The first learning rate"}},
      [&] { fine_tune(settings); });
}
