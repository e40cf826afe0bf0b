// Linear models, and the steps that prepare features.

#include "ops/scores.h"

namespace weft::onnx {
namespace {

Value vector_of(const std::vector<double>& numbers, DType dtype) {
  return constant(Tensor::from(numbers).to(dtype));
}

Value linear_scores(const Node& node) {
  const Value x = features_of(node);
  const Value scores =
      matmul(x, transpose(reshape(vector_of(node.numbers("coefficients"), x.dtype()), {-1, x.shape(1)})));
  return node.numbers("intercepts").empty() ? scores
                                            : scores + vector_of(node.numbers("intercepts"), x.dtype());
}

Results linear_classifier(const Node& node) {
  return classified(node, linear_scores(node), labels_of(node, "classlabels_ints"), false);
}

Value scaled(const Node& node) {
  Value x = widened(node[0]);
  if (node.has("offset")) x -= vector_of(node.numbers("offset"), x.dtype());
  if (node.has("scale")) x *= vector_of(node.numbers("scale"), x.dtype());
  return as(x, f32);
}

Value normalized(const Node& node) {
  const Value x = widened(node[0]);
  const size_t kind = choice(node, "norm", {"MAX", "L1", "L2"});
  const Value norm = kind == 0   ? max(x, -1, true)
                     : kind == 1 ? sum(abs(x), -1, true)
                                 : root_of(sum(square(x), -1, true));
  return as(x / where(norm == 0, 1, norm), f32);
}

Value imputed(const Node& node) {
  const Value x = node[0];
  if (!is_float(x.dtype()))
    return where(x == node.integer("replaced_value_int64", 0),
                 Tensor::from(node.integers("imputed_value_int64s")).to(x.dtype()), x);
  const double missing = node.number("replaced_value_float", 0);
  return where(std::isnan(missing) ? isnan(x) : x == missing,
               vector_of(node.numbers("imputed_value_floats"), x.dtype()), x);
}

Value extracted(const Node& node) {
  return index_select(node[0].rank() == 1 ? unsqueeze(node[0], 0) : node[0], -1, flatten(node[1]));
}

Value vectorized(const Node& node) {
  const Shape widths = node.integers("inputdimensions");
  if (widths.size() != node.input_count())
    fail("it has {} inputs and {} widths", node.input_count(), widths.size());
  Values parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    const Value x = as(node[i].rank() < 2 ? reshape(node[i], {1, -1}) : flatten(node[i], 1), f32);
    parts.push_back(pad_axis(x, 1, 0, std::max<int64_t>(widths[i], 0) - x.shape(1)));
  }
  return concat(parts, 1);
}

/// How often each of `grams`, [count, length], stands in each row, with up to `skips` items between its own.
Value occurrences(const Value& rows, const Value& grams, int64_t skips) {
  const int64_t length = grams.shape(1);
  Value counts = zeros({rows.shape(0), grams.shape(0)}, i64);
  for (int64_t step = 1; step - 1 <= (length > 1 ? skips : 0) && (length - 1) * step < rows.shape(1); ++step)
    counts += sum(all(unsqueeze(windows(rows, 1, length, 1, step), 2) == grams, 3), 1);
  return counts;
}

Value term_frequencies(const Node& node) {
  const Value rows = as(node[0].rank() == 1 ? unsqueeze(node[0], 0) : of_rank(node[0], 2), i64);
  const Shape pool = node.integers("pool_int64s"), places = node.integers("ngram_indexes");
  const Shape starts = node.integers("ngram_counts") + Shape{std::ssize(pool)};
  if (places.empty() || std::ranges::max(places) > INT32_MAX)
    fail("its ngram_indexes are empty or too large");
  Values counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Value items = slice(Tensor::from(pool), 0, starts[length - 1], starts[length]);
    const Value found =
        occurrences(rows, reshape(items, {items.size() / length, length}), node.integer("max_skip_count"));
    counts.push_back(length >= node.integer("min_gram_length") && length <= node.integer("max_gram_length")
                         ? found
                         : zeros_like(found));
  }
  const Value all = cast(concat(counts, 1), f32);
  Value y = scatter_add(zeros({rows.shape(0), std::ranges::max(places) + 1}), 1,
                        expand(Tensor::from(places), all.shape()), all);
  const size_t mode = choice(node, "mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1) y = minimum(y, 1);
  if (mode > 0 && node.has("weights")) y *= vector_of(node.numbers("weights"), f32);
  return node[0].rank() == 1 ? squeeze(y, 0) : y;
}

}  // namespace

Ops ml_ops() {
  using N = const Node&;
  Ops all{
      {"ai.onnx.ml.LinearRegressor", "coefficients intercepts post_transform targets",
       [](N n) { return as(transformed(linear_scores(n), post_transform_of(n)), f32); }},
      {"ai.onnx.ml.LinearClassifier",
       "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
       {},
       [](N n) { return with_text_labels(n, linear_classifier); }},
      {"ai.onnx.ml.Scaler", "offset scale", scaled},
      {"ai.onnx.ml.Normalizer", "norm", normalized},
      {"ai.onnx.ml.Binarizer", "threshold",
       [](N n) { return cast(n[0] > n.number("threshold", 0), n[0].dtype()); }},
      {"ai.onnx.ml.Imputer",
       "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64", imputed},
      {"ai.onnx.ml.ArrayFeatureExtractor", "", extracted},
      {"ai.onnx.ml.FeatureVectorizer", "inputdimensions", vectorized},
      // A row of scores stands for the map from each label to its score.
      {"ai.onnx.ml.ZipMap", "classlabels_int64s classlabels_strings", [](N n) { return n[0]; }},
      {"TfIdfVectorizer",
       "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s weights",
       term_frequencies},
  };
  for (const Ops& part : {encoder_ops(), svm_ops()}) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace weft::onnx
