// Every loss gives PyTorch's results and gradients, under each reduction.

#include "nn_fixtures.h"

using namespace weft;
using namespace weft::nn;
using namespace weft::testing;

namespace {

/// `fixed` is a last operand that the case does not hold.
template <auto function, class Options>
void check_loss(const std::string& name, Loss<function, Options>, std::type_identity_t<Options> options = {},
                const std::optional<Tensor>& fixed = {}) {
  check_module(name, Module(), [&](Values x) {
    if (fixed) x.push_back(constant(*fixed));
    Values results;
    for (const Reduction reduction :
         {Reduction::none, Reduction::mean, Reduction::sum, Reduction::batchmean}) {
      if (reduction == Reduction::batchmean && !std::same_as<Options, KLDivOptions>) break;
      options.reduction = reduction;
      const Loss<function, Options> loss(options);
      if constexpr (std::invocable<decltype(function), Value, Value, Options>)
        results.push_back(loss(x[0], x[1]));
      else
        results.push_back(loss(x[0], x[1], x[2]));
    }
    return results;
  });
}

}  // namespace

TEST_CASE("losses agree with PyTorch") {
  const Tensor weight = Tensor::from<double>({0.5, 2, 1.25});
  check_loss("MSE", MSELoss());
  check_loss("L1", L1Loss());
  check_loss("SmoothL1", SmoothL1Loss());
  check_loss("SmoothL1 beta", SmoothL1Loss(), {.beta = 2.5});
  check_loss("SmoothL1 sharp", SmoothL1Loss(), {.beta = 0});
  check_loss("Huber", HuberLoss());
  check_loss("Huber delta", HuberLoss(), {.delta = 2.5});
  check_loss("CrossEntropy", CrossEntropyLoss());
  check_loss("CrossEntropy single", CrossEntropyLoss());
  check_loss("CrossEntropy options", CrossEntropyLoss(),
             {.weight = weight, .ignore_index = 1, .label_smoothing = 0.25});
  check_loss("CrossEntropy soft", CrossEntropyLoss(), {.weight = weight, .label_smoothing = 0.25});
  check_loss("NLL", NLLLoss());
  check_loss("NLL options", NLLLoss(), {.weight = weight, .ignore_index = 0});
  check_loss("BCE", BCELoss());
  check_loss("BCE weight", BCELoss(), {.weight = weight});
  check_loss("BCE ends", BCELoss(), {}, Tensor::from<double>({0, 1, 0, 1}));
  check_loss("BCEWithLogits", BCEWithLogitsLoss());
  check_loss("BCEWithLogits options", BCEWithLogitsLoss(),
             {.weight = weight, .pos_weight = Tensor::from<double>({1.25, 2, 0.5})});
  check_loss("KLDiv", KLDivLoss());
  check_loss("KLDiv zeros", KLDivLoss(), {}, Tensor::from<double>({0, 0, 1, 1}));
  check_loss("KLDiv log", KLDivLoss(), {.log_target = true});
  check_loss("PoissonNLL", PoissonNLLLoss());
  check_loss("PoissonNLL options", PoissonNLLLoss(), {.log_input = false, .full = true, .eps = 0.1});
  check_loss("GaussianNLL", GaussianNLLLoss());
  check_loss("GaussianNLL options", GaussianNLLLoss(), {.full = true, .eps = 0.5});
  check_loss("MarginRanking", MarginRankingLoss());
  check_loss("MarginRanking margin", MarginRankingLoss(), {.margin = 2});
  check_loss("MarginRanking tie", MarginRankingLoss());
  check_loss("HingeEmbedding", HingeEmbeddingLoss());
  check_loss("HingeEmbedding margin", HingeEmbeddingLoss(), {.margin = 5});
  check_loss("CosineEmbedding", CosineEmbeddingLoss());
  check_loss("CosineEmbedding margin", CosineEmbeddingLoss(), {.margin = -0.9});
  check_loss("TripletMargin", TripletMarginLoss());
  check_loss("TripletMargin options", TripletMarginLoss(), {.margin = 2, .p = 3, .eps = 0.1, .swap = true});
  check_loss("MultiMargin", MultiMarginLoss());
  check_loss("MultiMargin options", MultiMarginLoss(), {.p = 2, .margin = 2, .weight = weight});
}

TEST_CASE("a batch of ignored labels has no mean, and no gradient") {
  const auto [loss, gradient] = jit([](Value logits) {
    const Value mean = cross_entropy(logits, full({2}, -100));
    return std::pair{mean, grad(mean, logits)};
  })(noise({2, 3}, 1));
  CHECK(std::isnan(loss.item<float>()));
  check_values(gradient, Tensor(f32, {2, 3}), 0);
}

TEST_CASE("a mean of narrow floats does not overflow on the way") {
  const Tensor loss =
      jit([](Value x) { return mse_loss(x, zeros_like(x)); })(Tensor::full({f16, {100'000}}, 16));
  CHECK(loss.dtype() == f16);
  CHECK(loss.item<float>() == 256);
}

TEST_CASE("losses refuse what does not fit") {
  const auto refuses = [](const std::string& message, const std::function<Value()>& loss) {
    check_error(message, [&] { evaluate(loss); });
  };
  refuses("mse_loss: the input [4,1] needs a target of the shape [4,1], found f32[4]",
          [] { return MSELoss()(zeros({4, 1}), zeros({4})); });
  refuses(here("mse_loss"), [] { return MSELoss()(zeros({4, 1}), zeros({4})); });
  refuses("expected an input of floats, found i64[2]", [] { return l1_loss(arange(2), arange(2)); });
  refuses("needs a weight of the shape [3], found f32[2]",
          [] { return cross_entropy(zeros({2, 3}), arange(2), {.weight = ones({2})}); });
  refuses("a probability or a target is outside [0, 1]",
          [] { return binary_cross_entropy(full({2}, 1.5), ones({2})); });
  refuses("a variance is negative", [] { return gaussian_nll_loss(ones({2}), ones({2}), -1.0); });
  refuses("a target is neither 1 nor -1", [] { return hinge_embedding_loss(ones({2}), arange(2)); });
  refuses("multi_margin_loss: an index is outside [0, 3)",
          [] { return multi_margin_loss(zeros({4, 3}), arange(4)); });
}
