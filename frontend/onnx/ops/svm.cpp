// Support vector machines. Their attributes are laid out as LIBSVM's models are.

#include "ops/scores.h"

namespace weft::onnx {
namespace {

/// An attribute of floats, which must fill the shape.
Value numbers_of(const Node& node, const std::string& attribute, const Shape& shape, DType dtype) {
  const std::vector<double> numbers = node.numbers(attribute);
  if (std::ssize(numbers) != element_count(shape))
    fail("{} has {} elements, but must fill {}", attribute, numbers.size(), weft::to_string(shape));
  return constant(Tensor::from(numbers).to(dtype).reshape(shape));
}

/// The kernel of each row with each of `count` support vectors.
Value kernel_values(const Node& node, const Value& x, int64_t count) {
  enum Kind : uint8_t { linear, polynomial, radial, tangent };
  const auto kind = static_cast<Kind>(choice(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  std::vector<double> parameters = node.numbers("kernel_params");
  if (parameters.empty()) parameters.assign(3, 0);
  if (parameters.size() != 3) fail("kernel_params must be gamma, coef0 and the degree");
  const double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  const Value vectors = transpose(numbers_of(node, "support_vectors", {count, x.shape(1)}, x.dtype()));
  // As |x|^2 - 2 x.v + |v|^2, a distance would lose its digits where the features are not centred.
  if (kind == radial) return exp(-gamma * sum(square(unsqueeze(x, 2) - vectors), 1));
  Value products = matmul(x, vectors);
  if (kind == linear) return products;
  return kind == polynomial ? pow(gamma * products + offset, degree) : tanh(gamma * products + offset);
}

/// Of a model without support vectors, which has a row of coefficients for each score.
Value linear_scores(const Node& node, const Value& x, int64_t count) {
  const std::vector<double> rho = node.numbers("rho");
  return matmul(x, transpose(numbers_of(node, "coefficients", {count, x.shape(1)}, x.dtype()))) +
         numbers_of(node, "rho", {rho.size() == 1 ? 1 : count}, x.dtype());
}

Value regressor(const Node& node) {
  const Value x = features_of(node);
  const Value y = node.integer("n_supports", 0) == 0
                      ? linear_scores(node, x, 1)
                      : linear_scores(node, kernel_values(node, x, positive(node, "n_supports")), 1);
  if (node.integer("one_class", 0) != 0) return as(where(y > 0, 1, -1), f32);
  return as(transformed(y, post_transform_of(node)), f32);
}

/// One decision for each pair of classes i < j, in the order of i and then j. A positive one is for i.
Value pair_decisions(const Node& node, const Value& x, const Shape& counts) {
  const int64_t classes = std::ssize(counts), total = std::reduce(counts.begin(), counts.end());
  const Value coefficients = transpose(numbers_of(node, "coefficients", {classes - 1, total}, x.dtype())),
              rho = numbers_of(node, "rho", {classes * (classes - 1) / 2}, x.dtype()),
              kernels = kernel_values(node, x, total);
  // The vectors of a class have a coefficient against each other class.
  Values sums;
  for (int64_t first = 0; const int64_t count : counts) {
    sums.push_back(
        matmul(slice(kernels, 1, first, first + count), slice(coefficients, 0, first, first + count)));
    first += count;
  }
  Shape of_first, of_second;
  for (int64_t i = 0; i < classes; ++i)
    for (int64_t j = i + 1; j < classes; ++j) {
      of_first.push_back(i * (classes - 1) + j - 1);
      of_second.push_back(j * (classes - 1) + i);
    }
  const Value all = concat(sums, 1);
  return index_select(all, 1, Tensor::from(of_first)) + index_select(all, 1, Tensor::from(of_second)) + rho;
}

/// From the share of the first class in each pair, that of class i against class j at [row, i, j], with zeros
/// on the diagonal.
Value shares_of(const Value& pairs, int64_t classes) {
  const auto pair_at = [&](int64_t position) {
    const int64_t i = std::min(position / classes, position % classes),
                  j = std::max(position / classes, position % classes);
    return i == j ? 0 : i * (2 * classes - i - 1) / 2 + j - i - 1;
  };
  const Value both = index_select(pairs, 1, table(i64, {classes, classes}, pair_at));
  const Value i = positions(both, 1), j = positions(both, 2);
  return where(i < j, both, where(i > j, 1 - both, 0));
}

// The second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
// coupling": minimise p'Qp over the p that sum to 1, one coordinate at a time. LIBSVM stops well short of the
// minimum, so only the same sweeps with the same test give the probabilities that the model had there.
Value coupled(const Value& shares) {
  constexpr int64_t max_sweeps = 100;
  const int64_t classes = shares.shape(1);
  const double tolerance = 0.005 / classes;
  const Value against = transpose(shares, 1, 2), diagonal = sum(square(against), 2);
  const Value is_diagonal = unsqueeze(arange(classes), 1) == arange(classes);
  const Value q = where(is_diagonal, unsqueeze(diagonal, 2), -shares * against);
  const auto step = [&](const std::pair<Value, Value>& state, const std::pair<Value, Value>& slices) {
    const auto& [p, qp] = state;
    const auto& [is_own, row] = slices;
    const Value change = sum(where(is_own, (sum(p * qp, 1, true) - qp) / diagonal, 0), 1, true);
    return std::pair{
        std::pair{where(is_own, p + change, p) / (1 + change), (qp + change * row) / (1 + change)},
        std::tuple()};
  };
  const Value rows = transpose(q, 0, 1);
  const auto sweep = [&](const Value& p, const std::tuple<>& none) {
    const Value qp = sum(q * unsqueeze(p, 1), 2);
    const Value is_done = max(abs(qp - sum(p * qp, 1, true)), 1, true) < tolerance;
    return std::pair{
        where(is_done, p, scan(step, std::pair{p, qp}, std::pair{is_diagonal, rows}).first.first), none};
  };
  return scan(sweep, ones_like(diagonal) / classes, std::tuple(), {.length = max_sweeps}).first;
}

/// Platt's sigmoid of each decision, kept off 0 and 1 as in LIBSVM.
Value pair_probabilities(const Node& node, const Value& decisions) {
  constexpr double least = 1e-7;
  const auto each = [&](const std::string& name) {
    return numbers_of(node, name, {decisions.shape(1)}, decisions.dtype());
  };
  return clip(sigmoid(-(decisions * each("prob_a") + each("prob_b"))), least, 1 - least);
}

// The label is the class with the most votes, even where another is more probable.
Results classifier(const Node& node) {
  const Value x = features_of(node);
  const Shape labels = labels_of(node, "classlabels_ints"), counts = node.integers("vectors_per_class");
  const int64_t classes = std::ssize(labels);
  if (std::ranges::all_of(counts, [](int64_t count) { return count == 0; }))
    return classified(node, linear_scores(node, x, classes), labels, false);
  if (classes < 2 || counts.size() != labels.size() || std::ranges::min(counts) < 0 ||
      std::ranges::max(counts) > INT32_MAX)
    fail("vectors_per_class must be a count for each of at least two labels, but is {}",
         weft::to_string(counts));
  const Value decisions = pair_decisions(node, x, counts);
  const Value votes = sum(shares_of(cast(decisions > 0, f32), classes), 2);
  const Value scores = !node.numbers("prob_a").empty()
                           ? coupled(shares_of(pair_probabilities(node, decisions), classes))
                       : classes == 2 ? concat({-decisions, decisions}, 1)
                                      : decisions;
  return {index_select(Tensor::from(labels), 0, argmax(votes, 1)),
          as(transformed(scores, post_transform_of(node)), f32)};
}

}  // namespace

Ops svm_ops() {
  return {
      {"ai.onnx.ml.SVMRegressor",
       "coefficients kernel_params kernel_type n_supports one_class post_transform rho support_vectors",
       regressor},
      {"ai.onnx.ml.SVMClassifier",
       "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform prob_a "
       "prob_b "
       "rho support_vectors vectors_per_class",
       {},
       [](const Node& node) { return with_text_labels(node, classifier); }},
  };
}

}  // namespace weft::onnx
