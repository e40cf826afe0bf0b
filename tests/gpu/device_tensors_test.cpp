// `jit` functions on tensors that stay on a GPU.

#include <optional>

#include "cuda/watch.h"
#include "gpu/devices.h"
#include "runtime/expect.h"
#include "weft/data.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/weft.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr int64_t features = 4, classes = 3, batch = 8;

data::Dataset examples(int64_t count) {
  data::Dataset all{Tensor(f32, {count, features}), Tensor(i64, {count})};
  for (int64_t i = 0; i < count; ++i) {
    all.inputs.set(i * features + i % classes, 1);
    all.targets.set(i, i % classes);
  }
  return all;
}

struct Classifier {
  auto step(const CompileOptions& options) const {
    return jit(
        [this](Value x, Value y) {
          const Value loss = nn::cross_entropy(matmul(x, weight), y);
          optimizer.minimize(loss);
          return loss;
        },
        {options});
  }

  Variable weight{"weight", Tensor(f32, {features, classes})};
  optim::Adam optimizer{std::vector{weight}, {.lr = 0.1}};
};

}  // namespace

TEST_CASE("training on a GPU's batches gives the bits of training on the host's") {
  for (const Device& device : gpus()) {
    CAPTURE(device.name);
    const auto train = [&](const std::string& place) {
      const Classifier model;
      const auto step = model.step(device.options);
      // The short last batch runs in another context.
      const data::DataLoader loader(examples(3 * batch + 2),
                                    {.batch_size = batch, .prefetch = 2, .device = place});
      while (loader.epoch() < 3) {
        model.optimizer.set_lr(0.1 / (1 + loader.epoch()));
        for (const auto [x, y] : loader) CHECK(step(x, y).device() == x.device());
      }
      return model.weight.value();
    };
    CHECK(identical(train(device.options.target), train("cpu")));
  }
}

TEST_CASE("a bad label stops the calls behind it, of any shape, and is shown at the next wait") {
  for (const Device& device : gpus()) {
    CAPTURE(device.name);
    const std::string& gpu = device.options.target;
    const Classifier model;
    const auto step = model.step(device.options);
    const auto [x, y] = examples(batch);
    const Tensor inputs = x.to(gpu), labels = y.to(gpu), bad = labels.clone();
    bad.set(5, 77);
    step(inputs, labels);
    const Tensor before = model.weight.value();
    step(inputs, bad);
    const Tensor stopped = step(inputs.rows(0, 2), labels.rows(0, 2));
    check_error("has 77", synchronize);
    CHECK(identical(model.weight.value(), before));
    check_error("the run was stopped", [&] { stopped.item<float>(); });
    CHECK(step(inputs, labels).item<float>() > 0);
  }
}

TEST_CASE("a function captures a GPU's tensor as a constant, and one for the CPU refuses it as an argument") {
  for (const Device& device : gpus()) {
    const Tensor there = Tensor::from<float>({1, 2}).to(device.options.target);
    const auto shift = jit([&](Value x) { return x + there; });
    CHECK(shift(there.to("cpu")).to_vector<float>() == std::vector<float>{2, 4});
    check_error("but the context runs on cpu", [&] { shift(there); });
  }
}

TEST_CASE("a training loop that sets its learning rate and reads an earlier loss never stalls the device") {
  if (lacks_stand_in()) return;
  using C = CudaCounters;
  const Classifier model;
  const auto step = model.step({.target = "cuda"});
  std::optional<Spending> warm;
  std::vector<float> losses;
  Tensor earlier;
  const data::DataLoader loader(examples(60 * batch), {.batch_size = batch, .device = "cuda"});
  for (int number = 0; const auto [x, y] : loader) {
    if (number == 20) warm.emplace();
    model.optimizer.set_lr(0.1 - 0.001 * number);
    const Tensor loss = step(x, y);
    if (++number % 10 == 0) losses.push_back(earlier.item<float>());
    earlier = loss;
  }
  const Spending spent = warm.value_or(Spending());
  CHECK(spent(&C::stalls) == 0);
  CHECK(spent(&C::allocator_calls) == 0);
  // A status word for each step, and four losses.
  CHECK(spent(&C::bytes_down) == 40 * 4 + 4 * 4);
  CHECK(losses.back() < losses.front());
}
