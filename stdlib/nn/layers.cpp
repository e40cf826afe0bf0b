#include "weft/nn/layers.h"

#include "common.h"
#include "weft/grad.h"
#include "weft/nn/containers.h"

namespace weft::nn {
namespace {

Variable matrix(const Variable& weight, std::string_view kind) {
  if (weight.shape().size() != 2)
    fail("{}: the shared weight '{}' is {}, but must be a matrix", kind, weight.name(),
         to_string(weight.type()));
  return weight;
}

std::optional<int64_t> padding_row(std::optional<int64_t> row, int64_t rows) {
  if (!row) return row;
  if (*row < -rows || *row >= rows) fail("Embedding: padding_idx is {}, but there are {} rows", *row, rows);
  return (*row + rows) % rows;
}

}  // namespace

Value linear(const Operand& x, const Operand& weight, const std::optional<Operand>& bias) {
  const Scope scope("linear", x);
  const Value product = matmul(x, transpose(weight));
  return bias ? product + *bias : product;
}

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options)
    : Layer("Linear"),
      weight(parameter("weight", Tensor(options.dtype, {at_least(0, out_features, kind(), "out_features"),
                                                        at_least(0, in_features, kind(), "in_features")}))) {
  declare_linear({in_features, out_features});
  within_fan(weight, in_features);
  if (options.bias) bias = within_fan(parameter("bias", Tensor(options.dtype, {out_features})), in_features);
}

Linear::Linear(const Variable& shared_weight, bool has_bias)
    : Layer("Linear"), weight(parameter("weight", matrix(shared_weight, kind()))) {
  declare_linear({weight.shape()[1], weight.shape()[0]});
  if (has_bias)
    bias = within_fan(parameter("bias", Tensor(weight.dtype(), {weight.shape()[0]})), weight.shape()[1]);
}

Value Linear::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  return linear(x, weight, operand(bias));
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options)
    : Layer("Embedding"),
      weight(own("weight",
                 Variable::adopt("weight",
                                 Tensor(options.dtype, {at_least(1, num_embeddings, kind(), "num_embeddings"),
                                                        at_least(0, embedding_dim, kind(), "embedding_dim")}),
                                 {.sparse = options.sparse}))),
      padding_(padding_row(options.padding_idx, num_embeddings)) {
  init::normal(weight);
  if (!padding_) return;
  std::ranges::fill(weight.storage().rows(*padding_, *padding_ + 1).raw_span(), std::byte{0});
  weight.touch();
}

Embedding::Embedding(const Variable& shared_weight, std::optional<int64_t> padding_idx)
    : Layer("Embedding"),
      weight(parameter("weight", matrix(shared_weight, kind()))),
      padding_(padding_row(padding_idx, weight.shape()[0])) {}

Value Embedding::forward(Value ids) const {
  const Scope scope(kind(), ModuleScope::call());
  const Value rows = index_select(weight, 0, ids);
  return padding_ ? where(unsqueeze(cast(ids, i64) == *padding_, -1), stop_gradient(rows), rows) : rows;
}

Value dropout(const Operand& x, double p, bool training) {
  const Scope scope("dropout", x);
  if (probability(p, "dropout") == 0 || !training) return x.value();
  if (!is_float(x.type().dtype)) scope.fail(fmt::format("expected floats, found {}", to_string(x.type())));
  const Value wide = widened(x);
  return cast(wide * where(uniform(wide.shape()) >= p, scalar(p < 1 ? 1 / (1 - p) : 0, wide.dtype()), 0),
              x.type().dtype);
}

Dropout::Dropout(double p) : Layer("Dropout"), p_(probability(p, kind())) {}

Value Dropout::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  return dropout(x, p_, p_ > 0 && is_training());
}

Flatten::Flatten(int64_t start_dim, int64_t end_dim)
    : Lambda("Flatten", [=](Value x) { return flatten(x, start_dim, end_dim); }) {}

Identity::Identity() : Lambda("Identity", [](Value x) { return x; }) {}

const Layer& Sequential::operator[](size_t position) const {
  if (position >= size()) fail("Sequential: there is no layer {} among {}", position, size());
  return *(*layers_)[position];
}

Value Sequential::forward(Value x) const {
  for (const auto& layer : *layers_) x = (*layer)({x, ModuleScope::call()});
  return x;
}

}  // namespace weft::nn
