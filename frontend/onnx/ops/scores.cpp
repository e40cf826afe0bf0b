#include "ops/scores.h"

#include <numbers>

namespace weft::onnx {
namespace {

/// The quantile of the normal distribution: Winitzki's estimate of the inverse of erf, then Newton's steps.
Value probit(const Value& probability) {
  constexpr double a = 0.147;
  const Value y = 2 * probability - 1, logarithm = log((1 - y) * (1 + y)),
              middle = 2 * std::numbers::inv_pi / a + logarithm / 2;
  const Value estimate = sign(y) * sqrt(sqrt(square(middle) - logarithm / a) - middle);
  Value x = estimate;
  for (int step = 0; step < 2; ++step) x -= (erf(x) - y) * exp(square(x)) / (2 * std::numbers::inv_sqrtpi);
  return where(abs(y) == 1, y * infinity, x * std::numbers::sqrt2);
}

}  // namespace

Value features_of(const Node& node) {
  const Value x = widened(node[0]);
  return x.rank() == 1 ? unsqueeze(x, 0) : of_rank(x, 2);
}

std::vector<double> numbers_or_tensor(const Node& node, const std::string& attribute) {
  return node.has(attribute + "_as_tensor") ? node.tensor(attribute + "_as_tensor").to_vector<double>()
                                            : node.numbers(attribute);
}

PostTransform post_transform_of(const Node& node) {
  return static_cast<PostTransform>(
      choice(node, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value transformed(const Value& scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::none: return scores;
    case PostTransform::softmax: return softmax(scores, 1);
    case PostTransform::logistic: return sigmoid(scores);
    case PostTransform::softmax_zero:
      return where(scores == 0, 0, softmax(where(scores == 0, -infinity, scores), 1));
    case PostTransform::probit: return probit(scores);
  }
  fail("there is no post transform {}", static_cast<int>(transform));
}

Shape labels_of(const Node& node, const std::string& integer_attribute) {
  const std::vector<std::string> names = node.texts("classlabels_strings");
  return names.empty() ? node.integers(integer_attribute) : count_up(0, std::ssize(names));
}

Data with_text_labels(const Node& node, const Lowering& classifier) {
  Data results = Invocation::of(node).importer.lower(classifier, Invocation::of(node));
  const std::vector<std::string> names = node.texts("classlabels_strings");
  if (!names.empty() && !results.empty()) results[0].text = std::make_shared<const Text>(Text{names});
  return results;
}

Results classified(const Node& node, Value scores, const Shape& labels, bool is_probability) {
  const PostTransform transform = post_transform_of(node);
  if (scores.shape(1) == 1 && labels.size() == 2)
    scores =
        concat({is_probability && transform != PostTransform::logistic ? 1 - scores : -scores, scores}, 1);
  if (scores.shape(1) != std::ssize(labels))
    fail("it has {} scores for {} labels", scores.shape(1), labels.size());
  return {index_select(Tensor::from(labels), 0, argmax(scores, 1)), as(transformed(scores, transform), f32)};
}

}  // namespace weft::onnx
