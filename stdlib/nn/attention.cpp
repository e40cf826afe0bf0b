#include "weft/nn/attention.h"

#include <limits>

#include "common.h"

namespace weft::nn {
namespace {

int64_t depth_of(int64_t embed_dim, int64_t num_heads) {
  constexpr std::string_view kind = "MultiHeadAttention";
  expect_multiple(kind, "embed_dim", at_least(1, embed_dim, kind, "embed_dim"), "num_heads", num_heads);
  return embed_dim / num_heads;
}

int64_t pairs_of(const Scope& scope, const Operand& x) {
  const TensorType type = x.type();
  if (!is_float(type.dtype) || type.shape.empty() || type.shape.back() % 2 != 0)
    scope.fail(
        fmt::format("expected floats of [..., tokens, depth] with an even depth, found {}", to_string(type)));
  return type.shape.back() / 2;
}

/// The masks as the one that `scaled_dot_product_attention` takes, for `scores` of [batch, heads, queries,
/// keys].
std::optional<Operand> merged(const Scope& scope, const AttentionMasks& masks, const TensorType& scores) {
  const int64_t batch = scores.shape[0], heads = scores.shape[1], queries = scores.shape[2],
                keys = scores.shape[3];
  std::vector<Value> parts;
  if (masks.key_padding_mask) {
    const Value mask = masks.key_padding_mask->value();
    if (mask.shape() != Shape{batch, keys} && (batch != 1 || mask.shape() != Shape{keys}))
      scope.fail(fmt::format("expected a key_padding_mask of [{},{}], found {}", batch, keys,
                             to_string(mask.type())));
    parts.push_back(reshape(mask, {batch, 1, 1, keys}));
  }
  if (masks.attn_mask) {
    const Value mask = masks.attn_mask->value();
    if (mask.shape() != Shape{queries, keys} && mask.shape() != Shape{batch * heads, queries, keys} &&
        mask.rank() != 4)
      scope.fail(fmt::format("expected an attn_mask of [{0},{1}] or [{2},{0},{1}], found {3}", queries, keys,
                             batch * heads, to_string(mask.type())));
    parts.push_back(mask.rank() == 3 ? reshape(mask, scores.shape) : mask);
  }
  for (Value& part : parts) {
    if (is_integer(part.dtype()))
      scope.fail(fmt::format("expected a mask of bools or floats, found {}", name_of(part.dtype())));
    part = part.dtype() == boolean ? !part : cast(part, scores.dtype);
  }
  if (parts.size() < 2) return parts.empty() ? std::nullopt : std::optional<Operand>(parts[0]);
  if (parts[0].dtype() == parts[1].dtype())
    return parts[0].dtype() == boolean ? parts[0] && parts[1] : parts[0] + parts[1];
  if (parts[0].dtype() != boolean) std::swap(parts[0], parts[1]);
  return where(parts[0], parts[1], -std::numeric_limits<double>::infinity());
}

}  // namespace

Value rope(const Operand& x, const Operand& positions, const RoPEOptions& options) {
  const Scope scope("rope", x);
  const int64_t pairs = pairs_of(scope, x);
  const Tensor frequencies(x.type().dtype == f64 ? f64 : f32, {pairs});
  for (int64_t i = 0; i < pairs; ++i)
    frequencies.set(i, std::pow(options.base, -static_cast<double>(i) / pairs));
  const Value angles = unsqueeze(cast(positions, frequencies.dtype()), -1) * frequencies;
  return rotate_pairs(x, cos(angles), sin(angles), options.interleaved);
}

Value rotate_pairs(const Operand& x, const Operand& cosines, const Operand& sines, bool interleaved) {
  const Scope scope("rotate_pairs", x);
  const int64_t pairs = pairs_of(scope, x), axis = interleaved ? -1 : -2;
  Shape shape = x.type().shape;
  shape.back() = pairs;
  shape.insert(interleaved ? shape.end() : shape.end() - 1, 2);
  const Value paired = reshape(widened(x), shape), a = select(paired, axis, 0), b = select(paired, axis, 1);
  const Value turned = stack({a * cosines - b * sines, b * cosines + a * sines}, axis);
  return cast(reshape(turned, x.type().shape), x.type().dtype);
}

RoPE::RoPE(const RoPEOptions& options)
    : Lambda("RoPE", [=](Value x) { return rope(x, arange(x.shape(-2)), options); }) {}

MultiHeadAttention::MultiHeadAttention(int64_t embed_dim, int64_t num_heads,
                                       const MultiHeadAttentionOptions& options)
    : Module("MultiHeadAttention"),
      out_proj(child("out_proj", Linear(embed_dim, embed_dim, {options.bias, options.dtype}))),
      heads_(num_heads),
      depth_(depth_of(embed_dim, num_heads)),
      options_(options) {
  probability(options.dropout, kind());
  expect_multiple(kind(), "num_heads", num_heads, "num_kv_heads", options.num_kv_heads.value_or(num_heads));
  const auto add = [&](const std::string& name, int64_t rows, int64_t columns) {
    init::xavier_uniform(
        in_proj_weights.emplace_back(parameter(name, Tensor(options.dtype, {rows, columns}))));
  };
  const int64_t shared = projected_widths()[1], kdim = options.kdim.value_or(embed_dim),
                vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    add("in_proj_weight", embed_dim + 2 * shared, embed_dim);
  } else {
    add("q_proj_weight", embed_dim, embed_dim);
    add("k_proj_weight", shared, at_least(1, kdim, kind(), "kdim"));
    add("v_proj_weight", shared, at_least(1, vdim, kind(), "vdim"));
  }
  if (options.cache) cache_ = child("cache", PagedKeyValueCache(shared / depth_, depth_, *options.cache));
  if (!out_proj.bias) return;
  init::zeros(*out_proj.bias);
  in_proj_bias = parameter("in_proj_bias", Tensor(options.dtype, {embed_dim + 2 * shared}));
}

std::vector<int64_t> MultiHeadAttention::projected_widths() const {
  const int64_t shared = options_.num_kv_heads.value_or(heads_) * depth_;
  return {heads_ * depth_, shared, shared};
}

Value MultiHeadAttention::operator()(const Operand& x, const AttentionMasks& masks) const {
  if (in_proj_weights.size() > 1) return (*this)(x, x, x, masks);
  const ModuleScope module = enter(x);
  const Scope scope(kind(), x);
  return attend(scope, split(linear(x, in_proj_weights[0], operand(in_proj_bias)), projected_widths(), -1),
                masks);
}

Value MultiHeadAttention::operator()(const Operand& query, const Operand& key, const Operand& value,
                                     const AttentionMasks& masks) const {
  const ModuleScope module = enter(query);
  const Scope scope(kind(), query);
  const std::vector<Value> weights = in_proj_weights.size() == 1
                                         ? split(in_proj_weights[0], projected_widths())
                                         : std::vector<Value>(in_proj_weights.begin(), in_proj_weights.end());
  std::vector<Value> projected{linear(query, weights[0]), linear(key, weights[1]), linear(value, weights[2])};
  if (in_proj_bias)
    for (size_t i = 0; const Value& bias : split(*in_proj_bias, projected_widths())) projected[i++] += bias;
  return attend(scope, projected, masks);
}

Value MultiHeadAttention::attend(const Scope& scope, std::vector<Value> projected,
                                 const AttentionMasks& masks) const {
  const Shape result = projected[0].shape();
  const int64_t rank = std::ssize(result), batch_axis = options_.batch_first ? 0 : 1;
  const bool swaps = rank == 3 && !options_.batch_first;
  for (Value& each : projected) {
    if (rank < 2 || rank > 3 || each.rank() != rank ||
        (rank == 3 && each.shape(batch_axis) != result[batch_axis]))
      scope.fail(fmt::format(
          "expected queries, keys and values all as [{}, width] of one batch, or all as [tokens, width]",
          options_.batch_first ? "batch, tokens" : "tokens, batch"));
    if (swaps) each = transpose(each, 0, 1);
    each = transpose(
        reshape(each, {rank == 3 ? each.shape(0) : 1, each.shape(-2), each.shape(-1) / depth_, depth_}), 1,
        2);
  }
  Value &q = projected[0], &k = projected[1];
  const std::optional<PageTable>& table = masks.page_table;
  if (options_.rope)
    for (Value* each : {&q, &k})
      *each = rope(*each, table ? unsqueeze(table->positions_of(each->shape(2)), 1) : arange(each->shape(2)),
                   *options_.rope);
  const double dropout = options_.dropout > 0 && is_training() ? options_.dropout : 0;
  if (table && !cache_) scope.fail("a page_table needs the option `cache`");
  if (table && (masks.key_padding_mask || masks.attn_mask || dropout > 0))
    scope.fail("a page_table takes no mask, and no dropout; call eval() first");
  const Value mixed =
      table && cache_
          ? cache_->attend(q, k, projected[2], *table)
          : scaled_dot_product_attention(
                q, k, projected[2],
                {.mask = merged(scope, masks, {q.dtype(), {q.shape(0), heads_, q.shape(2), k.shape(2)}}),
                 .is_causal = masks.is_causal,
                 .dropout = dropout});
  return out_proj(reshape(swaps ? permute(mixed, {2, 0, 1, 3}) : transpose(mixed, 1, 2), result));
}

}  // namespace weft::nn
