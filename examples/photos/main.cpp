// Fine-tunes ResNet-18 on a folder of photos, logs its curves for TensorBoard, and saves it both for
// classify.py and for the page in web/. docs/images.md has the commands.

#include <fmt/core.h>
#include <weft/data.h>
#include <weft/media.h>
#include <weft/optim.h>
#include <weft/progress.h>
#include <weft/tensorboard.h>
#include <weft/weft.h>

#include "common/command.h"
#include "common/resnet.h"

using namespace weft;
namespace fs = std::filesystem;

namespace {

constexpr int64_t side = 224;

/// The pretrained weights expect ImageNet's mean and spread. Within the graph, no caller has to know them.
Value logits(const nn::Sequential& model, const Value& images) {
  const Tensor centre = Tensor::from<float>({0.485, 0.456, 0.406}, {3, 1, 1});
  const Tensor spread = Tensor::from<float>({0.229, 0.224, 0.225}, {3, 1, 1});
  return model((images - centre) / spread);
}

/// All but the head comes from the file.
nn::Sequential pretrained(const fs::path& weights, int64_t classes) {
  const nn::Sequential model = example::resnet18(3, 7, classes);
  TensorMap tensors = load_safetensors(weights);
  const TensorMap fresh = model.state_dict();
  for (const char* name : {"fc.weight", "fc.bias"}) tensors[name] = fresh.at(name);
  model.load_state_dict(tensors);
  // The batch norms keep their statistics in training too, since a few steps could not estimate new ones.
  model.eval();
  return model;
}

void train(const nn::Sequential& model, const media::ImageFolder& photos, const SummaryWriter& log,
           const example::Settings& settings) {
  const auto [seen, held_out] = photos.random_split(0.8, settings.seed);
  if (held_out.size() == 0) throw Error("there are too few photos to hold a fifth of them out");
  const data::Transform augment = data::compose(
      {data::random_resized_crop(side, side, {.least_area = 0.5}), data::random_horizontal_flip()});
  const data::DataLoader batches(seen, {.batch_size = settings.batch,
                                        .shuffle = true,
                                        .seed = settings.seed,
                                        .transform = augment,
                                        .prefetch = 1});
  const data::DataLoader tests(held_out, {.transform = data::resize(side, side), .prefetch = 1});

  // The head is new, so it learns faster than the layers that only need adjusting.
  std::vector<Variable> body, head;
  for (const auto& [name, parameter] : model.named_parameters())
    (name.starts_with("fc.") ? head : body).push_back(parameter);
  const optim::AdamW optimizer(body, {.lr = settings.lr}, settings.gradient_options());
  optimizer.add_group(head, {.lr = 50 * settings.lr});
  const optim::CosineAnnealingLR schedule(optimizer, settings.epochs * batches.size());
  const auto step = jit(
      [&](Value images, Value labels) {
        Value loss = nn::cross_entropy(logits(model, images), labels);
        optimizer.minimize(loss);
        return loss;
      },
      settings.jit_options());
  const auto count_right =
      jit([&](Value images, Value labels) { return sum(argmax(logits(model, images), 1) == labels); },
          settings.jit_options());

  for (int64_t epoch = 1, steps = 0; epoch <= settings.epochs; ++epoch) {
    for (ProgressBar bar(fmt::format("epoch {}", epoch), batches.size());
         const auto& [images, labels] : batches) {
      log.add_scalar("loss", step(images, labels).item<double>(), ++steps);
      schedule.step();
      bar.advance();
    }
    double right = 0;
    for (const auto& [images, labels] : tests) right += count_right(images, labels).item<double>();
    log.add_scalar("accuracy", right / held_out.size(), steps);
    log.add_histogram("head", model.state_dict().at("fc.weight"), steps);
    fmt::print("epoch {}: {} of {} held-out photos right\n", epoch, right, held_out.size());
  }
}

/// Saves the model in both forms, and shows what they should say of the first photo.
void ship(const nn::Sequential& model, const media::ImageFolder& photos, const fs::path& folder) {
  std::vector<ColumnInfo> classes;
  for (const std::string& name : photos.classes()) classes.push_back({name});
  Graph graph;
  graph.output("classes", softmax(logits(model, graph.input("image", f32, {1, 3, side, side})), 1),
               {.columns = classes});
  const Executable executable = compile(graph);
  executable.save(folder / "classifier.weft");
  // Winograd's filters would make the download larger.
  compile_object(graph, folder / "classifier.o", {}, {.triple = "wasm32", .winograd = false});

  const Tensor image = (*data::DataLoader(photos, {.transform = data::resize(side, side)}).begin()).inputs;
  const std::vector<float> shares = Context(executable).run({image})[0].to_vector<float>();
  fmt::print("{}\n", photos.path(0).string());
  for (size_t i = 0; i < shares.size(); ++i) fmt::print("{:.6f} {}\n", shares[i], classes[i].name);
}

}  // namespace

int main(int argc, char** argv) {
  example::Settings settings{.epochs = 3, .batch = 16, .lr = 1e-4};
  std::string weights, photos, output;
  const auto flags =
      settings.flags({{"weights", &weights, "A safetensors file of ResNet-18, as timm's resnet18.a1_in1k"},
                      {"photos", &photos, "A folder with a subfolder of JPEG or PNG files for each class"},
                      {"output", &output, "The folder for the curves and the model"}});
  return example::run(argc, argv, "Fine-tunes an image classifier, for Python and for the web.", flags, [&] {
    manual_seed(settings.seed);
    const media::ImageFolder folder(photos);
    const nn::Sequential model = pretrained(weights, std::ssize(folder.classes()));
    train(model, folder, SummaryWriter(output), settings);
    ship(model, folder, output);
  });
}
