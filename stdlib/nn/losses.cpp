#include "weft/nn/losses.h"

#include <numbers>

#include "loss_call.h"
#include "weft/grad.h"

namespace weft::nn {
namespace {

/// Unlike `relu`, it has a gradient at 0, so that a model whose scores all tie still learns.
Value hinge(const Value& x) { return where(x < 0, 0, x); }

Value smooth_l1(const Value& error, double beta) {
  if (beta == 0) return abs(error);
  // Clipped, so that the branch that is not taken has a finite gradient.
  return where(abs(error) < beta, square(clip(error, -beta, beta)) * (0.5 / beta), abs(error) - 0.5 * beta);
}

Value label_loss(const LossCall& call, const Value& log_probabilities, const Operand& target,
                 const CrossEntropyOptions& options) {
  const int64_t axis = call.class_axis();
  // Labels in the padding of the scores do not count, whatever they are.
  const Value labels = call.labels(target), counts = labels != options.ignore_index,
              indices = where(counts, labels, 0);
  const Value weights = call.class_weights(options.weight),
              own_weight =
                  options.weight ? gather(weights, axis, indices) : ones_like(cast(indices, call.x.dtype()));
  Value losses = -gather(log_probabilities, axis, indices) * own_weight;
  if (const double share = options.label_smoothing; share > 0)
    losses = (1 - share) * losses - share * mean(log_probabilities * weights, axis, true);
  return call.reduce(squeeze(where(counts, losses, 0), axis), options.reduction,
                     sum(where(counts, own_weight, 0)));
}

/// The `p`-norm of each row. Its gradient at 0 is 0.
Value row_norm(const Value& x, double p) {
  if (p == 1) return sum(abs(x), -1);
  if (std::isinf(p)) return max(abs(x), -1);
  const Value total = sum(p == 2 ? square(x) : pow(abs(x), p), -1), safe = where(total == 0, 1, total);
  return where(total == 0, 0, p == 2 ? sqrt(safe) : pow(safe, 1 / p));
}

}  // namespace

Value mse_loss(const Operand& input, const Operand& target, const LossOptions& options) {
  const LossCall call("mse_loss", input);
  return call.reduce(square(call.x - call.target(target)), options.reduction);
}

Value l1_loss(const Operand& input, const Operand& target, const LossOptions& options) {
  const LossCall call("l1_loss", input);
  return call.reduce(abs(call.x - call.target(target)), options.reduction);
}

Value smooth_l1_loss(const Operand& input, const Operand& target, const SmoothL1Options& options) {
  const LossCall call("smooth_l1_loss", input);
  if (options.beta < 0) call.fail(fmt::format("beta is {}, but must be 0 or more", options.beta));
  return call.reduce(smooth_l1(call.x - call.target(target), options.beta), options.reduction);
}

Value huber_loss(const Operand& input, const Operand& target, const HuberOptions& options) {
  const LossCall call("huber_loss", input);
  if (options.delta <= 0) call.fail(fmt::format("delta is {}, but must be positive", options.delta));
  return call.reduce(options.delta * smooth_l1(call.x - call.target(target), options.delta),
                     options.reduction);
}

Value cross_entropy(const Operand& logits, const Operand& target, const CrossEntropyOptions& options) {
  const LossCall call("cross_entropy", logits);
  const double share = options.label_smoothing;
  if (share < 0 || share > 1) call.fail(fmt::format("label_smoothing is {}, but must be in [0, 1]", share));
  const int64_t axis = call.class_axis();
  const Value log_probabilities = log_softmax(call.x, axis);
  if (!is_float(target.type().dtype) || target.type().shape != call.x.shape())
    return label_loss(call, log_probabilities, target, options);
  const Value probabilities =
      (1 - share) * call.target(target) +
      (is_bounded(call.x, axis) ? Operand(share / cast(count_along(call.x, axis, true), call.x.dtype()))
                                : Operand(share / call.x.shape(axis)));
  return call.reduce(-sum(log_probabilities * probabilities * call.class_weights(options.weight), axis),
                     options.reduction);
}

Value nll_loss(const Operand& log_probabilities, const Operand& labels, const NLLOptions& options) {
  const LossCall call("nll_loss", log_probabilities);
  return label_loss(call, call.x, labels, {options.weight, options.ignore_index, options.reduction});
}

Value binary_cross_entropy(const Operand& probabilities, const Operand& target, const BCEOptions& options) {
  const LossCall call("binary_cross_entropy", probabilities);
  const Value p = call.x, y = call.target(target);
  check(p >= 0 && p <= 1 && y >= 0 && y <= 1, call.label("a probability or a target is outside [0, 1]"));
  const Value of_yes = maximum(log(p), -100), of_no = maximum(log1p(-p), -100);
  // The formula's own derivative would be NaN at 0 and 1.
  const Value losses = custom_gradient(-(y * of_yes + (1 - y) * of_no), {p, y}, [=](Value, Value cotangent) {
    return std::vector{cotangent * (p - y) / maximum(p * (1 - p), 1e-12F), cotangent * (of_no - of_yes)};
  });
  return call.reduce(call.weighted(losses, options.weight), options.reduction);
}

Value binary_cross_entropy_with_logits(const Operand& logits, const Operand& target,
                                       const BCEWithLogitsOptions& options) {
  const LossCall call("binary_cross_entropy_with_logits", logits);
  const Value y = call.target(target), positive = call.weighted(y * logsigmoid(call.x), options.pos_weight);
  return call.reduce(call.weighted(-(positive + (1 - y) * logsigmoid(-call.x)), options.weight),
                     options.reduction);
}

Value kl_div(const Operand& log_probabilities, const Operand& target, const KLDivOptions& options) {
  const LossCall call("kl_div", log_probabilities);
  const Value y = call.target(target);
  return call.reduce(options.log_target ? exp(y) * (y - call.x) : y * (log(where(y == 0, 1, y)) - call.x),
                     options.reduction);
}

Value poisson_nll_loss(const Operand& input, const Operand& target, const PoissonNLLOptions& options) {
  const LossCall call("poisson_nll_loss", input);
  const Value y = call.target(target);
  Value losses = options.log_input ? exp(call.x) - y * call.x : call.x - y * log(call.x + options.eps);
  if (options.full) {
    const Value n = maximum(y, 1);
    losses += where(y > 1, n * log(n) - n + 0.5 * log(2 * std::numbers::pi * n), 0);
  }
  return call.reduce(losses, options.reduction);
}

Value gaussian_nll_loss(const Operand& input, const Operand& target, const Operand& variance,
                        const GaussianNLLOptions& options) {
  const LossCall call("gaussian_nll_loss", input);
  const bool lacks_axis =
      variance.number() == nullptr && std::ssize(variance.type().shape) == call.x.rank() - 1;
  const Value given = call.broadcast(lacks_axis ? Operand(unsqueeze(variance, -1)) : variance);
  check(!(given < 0), call.label("a variance is negative"));
  // A variance below the floor still gets a gradient, so that it can grow again.
  const Value floored = custom_gradient(maximum(given, options.eps), {given},
                                        [](Value, Value cotangent) { return std::vector{cotangent}; });
  const double constant_term = options.full ? std::log(2 * std::numbers::pi) : 0;
  return call.reduce(0.5 * (log(floored) + square(call.x - call.target(target)) / floored + constant_term),
                     options.reduction);
}

Value margin_ranking_loss(const Operand& first, const Operand& second, const Operand& target,
                          const MarginOptions& options) {
  const LossCall call("margin_ranking_loss", first);
  const Value lead = call.x - call.shaped("a second input", second, call.x.shape());
  return call.reduce(hinge(options.margin - call.target(target) * lead), options.reduction);
}

Value cosine_embedding_loss(const Operand& first, const Operand& second, const Operand& target,
                            const MarginOptions& options) {
  const LossCall call("cosine_embedding_loss", first);
  const Value a = call.x, b = call.shaped("a second input", second, a.shape());
  const Value cosine = sum(a * b, -1) * rsqrt(sum(square(a), -1) + 1e-12) * rsqrt(sum(square(b), -1) + 1e-12);
  const Value y = call.shaped("a target", target, cosine.shape());
  check(abs(y) == 1, call.label("a target is neither 1 nor -1"));
  return call.reduce(where(y == 1, 1 - cosine, hinge(cosine - options.margin)), options.reduction);
}

Value hinge_embedding_loss(const Operand& distances, const Operand& target,
                           const HingeEmbeddingOptions& options) {
  const LossCall call("hinge_embedding_loss", distances);
  const Value y = call.target(target);
  check(abs(y) == 1, call.label("a target is neither 1 nor -1"));
  return call.reduce(where(y == 1, call.x, hinge(options.margin - call.x)), options.reduction);
}

Value triplet_margin_loss(const Operand& anchor, const Operand& positive, const Operand& negative,
                          const TripletMarginOptions& options) {
  const LossCall call("triplet_margin_loss", anchor);
  if (options.p <= 0) call.fail(fmt::format("p is {}, but must be positive", options.p));
  const Value near = call.shaped("a positive", positive, call.x.shape()),
              far = call.shaped("a negative", negative, call.x.shape());
  const auto distance = [&](const Value& a, const Value& b) {
    return row_norm(a - b + options.eps, options.p);
  };
  const Value to_negative =
      options.swap ? minimum(distance(call.x, far), distance(near, far)) : distance(call.x, far);
  return call.reduce(hinge(options.margin + distance(call.x, near) - to_negative), options.reduction);
}

Value multi_margin_loss(const Operand& scores, const Operand& labels, const MultiMarginOptions& options) {
  const LossCall call("multi_margin_loss", scores);
  if (options.p != 1 && options.p != 2) call.fail(fmt::format("p is {}, but must be 1 or 2", options.p));
  if (call.x.rank() > 2)
    call.fail(fmt::format("expected [examples, classes] or [classes], found {}", to_string(scores.type())));
  const Value indices = call.labels(labels);
  Value hinges = where(arange(call.x.shape(-1)) == indices, 0,
                       relu(options.margin - gather(call.x, -1, indices) + call.x));
  if (options.p == 2) hinges = square(hinges);
  if (options.weight) hinges *= gather(call.class_weights(options.weight), -1, indices);
  return call.reduce(mean(hinges, -1), options.reduction);
}

}  // namespace weft::nn
