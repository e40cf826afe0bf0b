#include "weft/optim.h"

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// [1, -2] after four steps down `sum(w * sin(w))`, under a cosine schedule.
template <class Optimizer, class Options>
Tensor descend(const Options& options) {
  const Variable w("w", Tensor::from<double>({1, -2}));
  const Optimizer optimizer({w}, options);
  optim::CosineAnnealingLR schedule(optimizer, 5, 0.01);
  const auto step = jit([&] { optimizer.minimize(sum(w * sin(w))); });
  for (int i = 0; i < 4; ++i) {
    step();
    schedule.step();
  }
  return w.value();
}

}  // namespace

TEST_CASE("optimisers give the numbers of PyTorch 2.14") {
  const auto sgd = descend<optim::SGD, optim::SGDOptions>;
  const auto adam = descend<optim::Adam, optim::AdamOptions>;
  check_values(sgd({.lr = 0.1}), {0.610486229986571, -1.9692259022766}, 1e-13);
  check_values(sgd({.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.05}),
               {0.289174494997571, -1.8808545079391}, 1e-13);
  check_values(sgd({.lr = 0.1, .momentum = 0.9, .nesterov = true}), {0.053443256972722, -1.89273705467475},
               1e-13);
  check_values(adam({.lr = 0.1}), {0.699152551058482, -1.71922037054994}, 1e-13);
  check_values(adam({.lr = 0.1, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01, .weight_decay = 0.05}),
               {0.701376005728234, -1.7170545986127}, 1e-13);
}

TEST_CASE("optimisers refuse bad options") {
  const Variable w("w", Tensor(f32, {2})), n("n", Tensor(i32, {2}));
  check_error("at least one parameter", [] { optim::SGD(std::vector<Variable>()); });
  check_error("'w' is given to the optimiser twice", [&] { optim::SGD({w, w}); });
  check_error("'n' is i32[2], but must be floats", [&] { optim::Adam({n}); });
  check_error("the learning rate is -1", [&] { optim::Adam({w}, {.lr = -1}); });
  check_error("beta1 is 1, but must be in [0, 1)", [&] { optim::Adam({w}, {.beta1 = 1}); });
  check_error("nesterov needs momentum", [&] { optim::SGD({w}, {.nesterov = true}); });
}
