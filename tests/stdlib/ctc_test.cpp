// The edges of ctc_loss. The op table compares it with PyTorch.

#include "frontend/expect.h"
#include "weft/nn.h"

using namespace weft;
using namespace weft::testing;

namespace {

auto loss_and_gradient(const nn::CTCOptions& options, const JitOptions& how = {}) {
  return jit(
      [=](Value x, Value labels, Value steps, Value counts) {
        const Value loss = nn::CTCLoss(options)(x, labels, steps, counts);
        return std::pair{loss, grad(sum(loss), x)};
      },
      how);
}

}  // namespace

TEST_CASE("ctc_loss counts the paths that spell a target") {
  const Tensor even = Tensor::full({f64, {3, 2}}, std::log(0.5)), ones = Tensor::from({1, 1});
  const auto losses = loss_and_gradient({.reduction = nn::Reduction::none});
  const auto of = [&](int steps, int count) { return losses(even, ones, steps, count).first.item<double>(); };
  CHECK(of(3, 0) == doctest::Approx(-std::log(1 / 8.0)));
  CHECK(of(3, 1) == doctest::Approx(-std::log(6 / 8.0)));
  CHECK(of(3, 2) == doctest::Approx(-std::log(1 / 8.0)));
  CHECK(of(0, 0) == 0);
  CHECK(of(2, 2) == INFINITY);  // a repeated label needs a blank between
  const auto [zero, gradient] = loss_and_gradient({.zero_infinity = true})(even, ones, 2, 2);
  check_values(zero, {0});
  check_values(gradient, Tensor(f64, {3, 2}));

  check_error("an input's length", [&] { of(4, 1); });
  check_error("a target's length", [&] { of(3, 3); });
  check_error("a label is the blank", [&] { losses(even, Tensor::from({1, 0}), 3, 2); });
  check_error("is not one of the classes", [&] { losses(even, Tensor::from({2, 1}), 3, 2); });
  check_error("the blank is 2", [&] { loss_and_gradient({.blank = 2})(even, ones, 3, 1); });
}

TEST_CASE("ctc_loss reads nothing past its lengths, and its axes may be bounded") {
  const Tensor x = noise({5, 2, 4}, 1, f64), dirty = x.clone();
  dirty.set(x.size() - 1, NAN);
  const Tensor steps = Tensor::from({5, 4}), counts = Tensor::from({3, 1});
  const Tensor labels = Tensor::from({1, 2, 2, 3, -7, 99}, {2, 3});
  const auto [loss, gradient] = loss_and_gradient({})(x, Tensor::from({1, 2, 2, 3}), steps, counts);
  const JitOptions bounded{.axes = {{"time", "batch"}, {"batch", "labels"}, {"batch"}, {"batch"}},
                           .bounds = {{"time", 8}, {"batch", 3}, {"labels", 6}}};
  const auto [found, found_gradient] = loss_and_gradient({}, bounded)(dirty, labels, steps, counts);
  check_values(found, loss, 1e-14);
  check_values(found_gradient, gradient, 1e-14);
}
