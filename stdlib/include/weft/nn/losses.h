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
  batchmean,  ///< the sum over the extent of the first axis
};

struct LossOptions {
  Reduction reduction = Reduction::mean;
};
Value mse_loss(const Operand& input, const Operand& target, const LossOptions& options = {});
Value l1_loss(const Operand& input, const Operand& target, const LossOptions& options = {});

struct SmoothL1Options {
  Reduction reduction = Reduction::mean;
  /// The error at which it turns from a parabola to a line.
  double beta = 1;
};
Value smooth_l1_loss(const Operand& input, const Operand& target, const SmoothL1Options& options = {});

struct HuberOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};
/// `delta` times `smooth_l1_loss` with that `beta`.
Value huber_loss(const Operand& input, const Operand& target, const HuberOptions& options = {});

struct CrossEntropyOptions {
  /// [classes]. A mean then divides by the sum of the labels' weights.
  std::optional<Operand> weight;
  /// A label that adds no loss and does not count in a mean.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
};
/// Minus the log-probability that `logits`, [examples, classes, ...] or [classes], give to `target`: integer
/// labels, which lack the axis of classes, or probabilities in the shape of the logits. A label out of range
/// fails the run, which then changes no variable.
Value cross_entropy(const Operand& logits, const Operand& target, const CrossEntropyOptions& options = {});

struct NLLOptions {
  std::optional<Operand> weight;
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};
/// `cross_entropy` of what already are log-probabilities.
Value nll_loss(const Operand& log_probabilities, const Operand& labels, const NLLOptions& options = {});

struct BCEOptions {
  /// Broadcast to the input.
  std::optional<Operand> weight;
  Reduction reduction = Reduction::mean;
};
/// Each logarithm is at least -100. A probability outside [0, 1] fails the run.
Value binary_cross_entropy(const Operand& probabilities, const Operand& target,
                           const BCEOptions& options = {});

struct BCEWithLogitsOptions {
  /// Broadcast to the input.
  std::optional<Operand> weight;
  Reduction reduction = Reduction::mean;
  /// A factor for the positive term, broadcast to the input.
  std::optional<Operand> pos_weight;
};
Value binary_cross_entropy_with_logits(const Operand& logits, const Operand& target,
                                       const BCEWithLogitsOptions& options = {});

struct KLDivOptions {
  /// `batchmean` gives the divergence of a batch of distributions.
  Reduction reduction = Reduction::mean;
  /// Whether the target is logarithms too.
  bool log_target = false;
};
Value kl_div(const Operand& log_probabilities, const Operand& target, const KLDivOptions& options = {});

struct PoissonNLLOptions {
  /// Whether the input is the logarithm of the rate.
  bool log_input = true;
  /// Whether to add Stirling's approximation of `log(target!)`.
  bool full = false;
  double eps = 1e-8;
  Reduction reduction = Reduction::mean;
};
Value poisson_nll_loss(const Operand& input, const Operand& target, const PoissonNLLOptions& options = {});

struct GaussianNLLOptions {
  /// Whether to add the constant term.
  bool full = false;
  /// The least variance.
  double eps = 1e-6;
  Reduction reduction = Reduction::mean;
};
/// `variance` has the input's shape, lacks its last axis, or broadcasts. A negative one fails the run.
Value gaussian_nll_loss(const Operand& input, const Operand& target, const Operand& variance,
                        const GaussianNLLOptions& options = {});

struct MarginOptions {
  double margin = 0;
  Reduction reduction = Reduction::mean;
};
/// A target of 1 asks for `first` to be the larger, and -1 for `second`.
Value margin_ranking_loss(const Operand& first, const Operand& second, const Operand& target,
                          const MarginOptions& options = {});
/// A target of 1 asks for a pair of rows to point the same way, and -1 for a cosine of at most the margin.
Value cosine_embedding_loss(const Operand& first, const Operand& second, const Operand& target,
                            const MarginOptions& options = {});

struct HingeEmbeddingOptions {
  double margin = 1;
  Reduction reduction = Reduction::mean;
};
/// A target of 1 asks for a small distance, and -1 for one of at least the margin.
Value hinge_embedding_loss(const Operand& distances, const Operand& target,
                           const HingeEmbeddingOptions& options = {});

struct TripletMarginOptions {
  double margin = 1;
  /// Distances are the `p`-norm of `difference + eps` along the last axis.
  double p = 2, eps = 1e-6;
  /// Whether the negative's distance is from the nearer of the anchor and the positive.
  bool swap = false;
  Reduction reduction = Reduction::mean;
};
Value triplet_margin_loss(const Operand& anchor, const Operand& positive, const Operand& negative,
                          const TripletMarginOptions& options = {});

struct MultiMarginOptions {
  /// The power of each hinge: 1 or 2.
  int p = 1;
  double margin = 1;
  /// [classes]
  std::optional<Operand> weight;
  Reduction reduction = Reduction::mean;
};
/// The hinge loss of [examples, classes] or [classes], for integer labels.
Value multi_margin_loss(const Operand& scores, const Operand& labels, const MultiMarginOptions& options = {});

/// A loss with its options.
///
///     const nn::CrossEntropyLoss criterion({.label_smoothing = 0.1});
template <auto function, class Options>
class Loss {
 public:
  Loss() = default;
  explicit Loss(Options options) : options_(std::move(options)) {}
  Value operator()(const Operand& first, const auto&... rest) const {
    return function(first, rest..., options_);
  }

 private:
  Options options_;
};
using MSELoss = Loss<mse_loss, LossOptions>;
using L1Loss = Loss<l1_loss, LossOptions>;
using SmoothL1Loss = Loss<smooth_l1_loss, SmoothL1Options>;
using HuberLoss = Loss<huber_loss, HuberOptions>;
using CrossEntropyLoss = Loss<cross_entropy, CrossEntropyOptions>;
using NLLLoss = Loss<nll_loss, NLLOptions>;
using BCELoss = Loss<binary_cross_entropy, BCEOptions>;
using BCEWithLogitsLoss = Loss<binary_cross_entropy_with_logits, BCEWithLogitsOptions>;
using KLDivLoss = Loss<kl_div, KLDivOptions>;
using PoissonNLLLoss = Loss<poisson_nll_loss, PoissonNLLOptions>;
using GaussianNLLLoss = Loss<gaussian_nll_loss, GaussianNLLOptions>;
using MarginRankingLoss = Loss<margin_ranking_loss, MarginOptions>;
using CosineEmbeddingLoss = Loss<cosine_embedding_loss, MarginOptions>;
using HingeEmbeddingLoss = Loss<hinge_embedding_loss, HingeEmbeddingOptions>;
using TripletMarginLoss = Loss<triplet_margin_loss, TripletMarginOptions>;
using MultiMarginLoss = Loss<multi_margin_loss, MultiMarginOptions>;

}  // namespace weft::nn
