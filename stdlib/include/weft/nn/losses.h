#pragma once

// PyTorch's losses, as functions and as objects that hold their options. A target has the shape of its input:
// one that would only broadcast, as [n] does to [n,1], is an error. Narrow floats are computed in f32.

#include <optional>

#include "weft/value.h"

namespace weft::nn {

/// How the losses of the elements become the result.
enum class Reduction : uint8_t {
  none,
  mean,
  sum,
  batchmean,  ///< the sum, divided by the extent of the first axis
};

/// The options of `mse_loss` and `l1_loss`.
struct LossOptions {
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// `(input - target)^2`.
Value mse_loss(const Operand& input, const Operand& target, const LossOptions& options = {});
/// `abs(input - target)`.
Value l1_loss(const Operand& input, const Operand& target, const LossOptions& options = {});

/// The options of `smooth_l1_loss`.
struct SmoothL1Options {
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
  double beta = 1;                        ///< The error at which it turns from a parabola to a line.
};
/// For an error `e = abs(input - target)`: `e^2 / (2 * beta)` below `beta`, and `e - beta / 2` from there on.
Value smooth_l1_loss(const Operand& input, const Operand& target, const SmoothL1Options& options = {});

/// The options of `huber_loss`.
struct HuberOptions {
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
  double delta = 1;  ///< The error at which it turns from a parabola to a line; positive.
};
/// `delta` times `smooth_l1_loss` with that `beta`.
Value huber_loss(const Operand& input, const Operand& target, const HuberOptions& options = {});

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  std::optional<Operand> weight;  ///< [classes]. A mean then divides by the sum of the labels' weights.
  int64_t ignore_index = -100;    ///< A label that adds no loss and does not count in a mean.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
  double label_smoothing = 0;  ///< The share of each target that is spread evenly over the classes.
};
/// Minus the log-probability that `logits`, [examples, classes, ...] or [classes], give to `target`: integer
/// labels, which lack the axis of classes, or probabilities in the shape of the logits. A label out of range
/// fails the run, which then changes no variable.
Value cross_entropy(const Operand& logits, const Operand& target, const CrossEntropyOptions& options = {});

/// The options of `nll_loss`.
struct NLLOptions {
  std::optional<Operand> weight;  ///< [classes]. A mean then divides by the sum of the labels' weights.
  int64_t ignore_index = -100;    ///< A label that adds no loss and does not count in a mean.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// `cross_entropy` of what already are log-probabilities.
Value nll_loss(const Operand& log_probabilities, const Operand& labels, const NLLOptions& options = {});

/// The options of `binary_cross_entropy`.
struct BCEOptions {
  std::optional<Operand> weight;          ///< Broadcast to the input.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// `-(target * log(p) + (1 - target) * log(1 - p))`, where each logarithm is at least -100.
/// A probability or a target outside [0, 1] fails the run.
Value binary_cross_entropy(const Operand& probabilities, const Operand& target,
                           const BCEOptions& options = {});

/// The options of `binary_cross_entropy_with_logits`.
struct BCEWithLogitsOptions {
  std::optional<Operand> weight;          ///< Broadcast to the input.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
  std::optional<Operand> pos_weight;      ///< A factor for the positive term, broadcast to the input.
};
/// The binary cross-entropy of `sigmoid(logits)`, which stays exact for large logits.
Value binary_cross_entropy_with_logits(const Operand& logits, const Operand& target,
                                       const BCEWithLogitsOptions& options = {});

/// The options of `kl_div`.
struct KLDivOptions {
  Reduction reduction = Reduction::mean;  ///< `batchmean` gives the divergence of a batch of distributions.
  bool log_target = false;                ///< Whether the target is logarithms too.
};
/// `target * (log(target) - log_probabilities)`, and 0 where the target is 0.
Value kl_div(const Operand& log_probabilities, const Operand& target, const KLDivOptions& options = {});

/// The options of `poisson_nll_loss`.
struct PoissonNLLOptions {
  bool log_input = true;                  ///< Whether the input is the logarithm of the rate.
  bool full = false;                      ///< Whether to add Stirling's approximation of `log(target!)`.
  double eps = 1e-8;                      ///< Added to the rate inside the logarithm, unless `log_input`.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// `rate - target * log(rate)`, for counts as the target.
Value poisson_nll_loss(const Operand& input, const Operand& target, const PoissonNLLOptions& options = {});

/// The options of `gaussian_nll_loss`.
struct GaussianNLLOptions {
  bool full = false;                      ///< Whether to add the constant term.
  double eps = 1e-6;                      ///< The least variance.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// `(log(variance) + (input - target)^2 / variance) / 2`.
/// `variance` has the input's shape, lacks its last axis, or broadcasts. A negative one fails the run.
Value gaussian_nll_loss(const Operand& input, const Operand& target, const Operand& variance,
                        const GaussianNLLOptions& options = {});

/// The options of `margin_ranking_loss` and `cosine_embedding_loss`.
struct MarginOptions {
  double margin = 0;  ///< The least lead, or the largest cosine of an unlike pair, that costs nothing.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// A target of 1 asks for `first` to be the larger, and -1 for `second`.
Value margin_ranking_loss(const Operand& first, const Operand& second, const Operand& target,
                          const MarginOptions& options = {});
/// A target of 1 asks for a pair of rows to point the same way, and -1 for a cosine of at most the margin.
Value cosine_embedding_loss(const Operand& first, const Operand& second, const Operand& target,
                            const MarginOptions& options = {});

/// The options of `hinge_embedding_loss`.
struct HingeEmbeddingOptions {
  double margin = 1;                      ///< The least distance of an unlike pair that costs nothing.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// A target of 1 asks for a small distance, and -1 for one of at least the margin.
Value hinge_embedding_loss(const Operand& distances, const Operand& target,
                           const HingeEmbeddingOptions& options = {});

/// The options of `triplet_margin_loss`.
struct TripletMarginOptions {
  double margin = 1;         ///< How much further than the positive the negative should be.
  double p = 2, eps = 1e-6;  ///< Distances are the `p`-norm of `difference + eps` along the last axis.
  bool swap = false;  ///< Whether the negative's distance is from the nearer of the anchor and the positive.
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// `max(distance(anchor, positive) - distance(anchor, negative) + margin, 0)` for each row.
Value triplet_margin_loss(const Operand& anchor, const Operand& positive, const Operand& negative,
                          const TripletMarginOptions& options = {});

/// The options of `multi_margin_loss`.
struct MultiMarginOptions {
  int p = 1;                              ///< The power of each hinge: 1 or 2.
  double margin = 1;                      ///< How far the label's score should be above each other score.
  std::optional<Operand> weight;          ///< [classes]
  Reduction reduction = Reduction::mean;  ///< How the losses become the result.
};
/// The hinge loss of [examples, classes] or [classes], for integer labels.
Value multi_margin_loss(const Operand& scores, const Operand& labels, const MultiMarginOptions& options = {});

/// The options of `ctc_loss`.
struct CTCOptions {
  int64_t blank = 0;  ///< The class that stands for no label.
  /// A mean first divides each example's loss by the length of its target.
  Reduction reduction = Reduction::mean;
  /// Whether an example that is too short for its target has a loss of 0, and not of infinity.
  bool zero_infinity = false;
};
/// Connectionist temporal classification: minus the log-probability of all the paths through
/// `log_probabilities`, [time, examples, classes] or [time, classes], that spell the target once repeats and
/// blanks are removed. `targets` has a padded row of labels for each example, or all labels in one vector.
/// The run fails if a length or a label is out of range, or a label is the blank.
Value ctc_loss(const Operand& log_probabilities, const Operand& targets, const Operand& input_lengths,
               const Operand& target_lengths, const CTCOptions& options = {});

/// A loss with its options.
///
///     const nn::CrossEntropyLoss criterion({.label_smoothing = 0.1});
template <auto function, class Options>
class Loss {
 public:
  Loss() = default;
  explicit Loss(Options options) : options_(std::move(options)) {}
  /// Calls `function` with these operands and the options.
  Value operator()(const Operand& first, const auto&... rest) const {
    return function(first, rest..., options_);
  }

 private:
  Options options_;
};
/// `mse_loss` with its options.
using MSELoss = Loss<mse_loss, LossOptions>;
/// `l1_loss` with its options.
using L1Loss = Loss<l1_loss, LossOptions>;
/// `smooth_l1_loss` with its options.
using SmoothL1Loss = Loss<smooth_l1_loss, SmoothL1Options>;
/// `huber_loss` with its options.
using HuberLoss = Loss<huber_loss, HuberOptions>;
/// `cross_entropy` with its options.
using CrossEntropyLoss = Loss<cross_entropy, CrossEntropyOptions>;
/// `nll_loss` with its options.
using NLLLoss = Loss<nll_loss, NLLOptions>;
/// `binary_cross_entropy` with its options.
using BCELoss = Loss<binary_cross_entropy, BCEOptions>;
/// `binary_cross_entropy_with_logits` with its options.
using BCEWithLogitsLoss = Loss<binary_cross_entropy_with_logits, BCEWithLogitsOptions>;
/// `kl_div` with its options.
using KLDivLoss = Loss<kl_div, KLDivOptions>;
/// `poisson_nll_loss` with its options.
using PoissonNLLLoss = Loss<poisson_nll_loss, PoissonNLLOptions>;
/// `gaussian_nll_loss` with its options.
using GaussianNLLLoss = Loss<gaussian_nll_loss, GaussianNLLOptions>;
/// `margin_ranking_loss` with its options.
using MarginRankingLoss = Loss<margin_ranking_loss, MarginOptions>;
/// `cosine_embedding_loss` with its options.
using CosineEmbeddingLoss = Loss<cosine_embedding_loss, MarginOptions>;
/// `hinge_embedding_loss` with its options.
using HingeEmbeddingLoss = Loss<hinge_embedding_loss, HingeEmbeddingOptions>;
/// `triplet_margin_loss` with its options.
using TripletMarginLoss = Loss<triplet_margin_loss, TripletMarginOptions>;
/// `multi_margin_loss` with its options.
using MultiMarginLoss = Loss<multi_margin_loss, MultiMarginOptions>;
/// `ctc_loss` with its options.
using CTCLoss = Loss<ctc_loss, CTCOptions>;

}  // namespace weft::nn
