// Trains ResNet-18 on Fashion-MNIST or CIFAR-10.
// Under mpirun, the ranks share each batch.

#include <fmt/core.h>
#include <weft/communicator.h>
#if __has_include(<weft/mpi.h>)
#include <weft/mpi.h>
#endif

#include "common/classifier.h"
#include "common/resnet.h"

using namespace weft;

namespace {

optim::Optimizer optimizer_for(const nn::Module& model, const std::string& name,
                               const example::Settings& settings) {
  const double lr = settings.lr;
  if (name == "adam")
    return optim::Adam(model.parameters(), {.lr = lr > 0 ? lr : 1e-3}, settings.gradient_options());
  if (name != "sgd") throw Error("the optimiser must be adam or sgd, not " + name);
  return optim::SGD(model.parameters(),
                    {.lr = lr > 0 ? lr : 0.05, .momentum = 0.9, .weight_decay = 5e-4, .nesterov = true},
                    settings.gradient_options());
}

}  // namespace

int main(int argc, char** argv) {
  example::Settings settings{.epochs = 2, .lr = 0};
  std::string dataset = "fashion-mnist", folder = example::fashion_mnist_folder, optimizer = "adam",
              checkpoint, batch_norm = "local";
  int64_t stem = 7;
  const auto flags = settings.flags(
      {{"--dataset", &dataset, "fashion-mnist, or cifar-10, which is cropped and flipped at random"},
       {"--data", &folder, "The folder with its files"},
       {"--optimizer", &optimizer, "adam or sgd, for which an --lr of 0 means 0.001 or 0.05"},
       {"--stem", &stem, "The size of the first filter: 7, or 3 to keep the size of the image"},
       {"--batch-norm", &batch_norm, "Under mpirun: local, or synchronized over the ranks"},
       {"--checkpoint", &checkpoint, "A file to save to after each epoch, and to resume from"}});
  return example::run(argc, argv, "Trains ResNet-18 on Fashion-MNIST or CIFAR-10.", flags, [&] {
#if __has_include(<weft/mpi.h>)
    const mpi::Job job;
#endif
    if (batch_norm != "local" && batch_norm != "synchronized")
      throw Error("the batch norm must be local or synchronized, not " + batch_norm);
    const example::Splits splits = example::load_images(dataset, folder);
    manual_seed(settings.seed);
    const nn::Sequential model = example::resnet18(splits.train.inputs.shape()[1], stem, 10);
    model.synchronize_batch_norms(batch_norm == "synchronized");
    example::Extras extras{.checkpoint = checkpoint};
    if (dataset == "cifar-10")
      extras.augment = data::compose({data::random_crop(32, 32, 4), data::random_horizontal_flip()});
    const double accuracy =
        example::train_classifier(model, optimizer_for(model, optimizer, settings), splits, settings, extras);
    if (Communicator::world()->rank() == 0) fmt::print("test accuracy: {:.1f}%\n", accuracy);
  });
}
