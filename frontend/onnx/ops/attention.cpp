#include "ops/common.h"

namespace weft::onnx {
namespace {

/// [batch, tokens, heads * width] as [batch, heads, tokens, width].
Value heads_apart(const Node& node, const Value& x, const std::string& attribute) {
  if (x.rank() == 4) return x;
  const int64_t heads = positive(node, attribute);
  return transpose(reshape(x, part(of_rank(x, 3).shape(), 0, 2) + Shape{heads, x.shape(2) / heads}), 1, 2);
}

Value heads_joined(const Value& x) { return flatten(transpose(x, 1, 2), 2); }

/// Each head of `x` for as many neighbours as make `heads`.
Value shared_out(const Value& x, int64_t heads) {
  if (x.shape(1) == 0 || heads % x.shape(1) != 0) fail("{} heads cannot share {}", heads, x.shape(1));
  return flatten(expand(unsqueeze(x, 2), {-1, -1, heads / x.shape(1), -1, -1}), 1, 2);
}

class Attention {
 public:
  explicit Attention(const Node& node)
      : node_(node),
        query_(heads_apart(node, node[0], "q_num_heads")),
        key_(cached(1, 4)),
        value_(cached(2, 5)) {
    expect_fixed(query_, {1, 3}, "attention's heads");
    options_.scale = node.number("scale", 1 / std::sqrt(query_.shape(3)));
    options_.is_causal = node.integer("is_causal", 0) != 0;
    if (node.has_input(6)) options_.key_length = along(node[6], 0, 2);
    offset_ = node.has_input(4)   ? reshape(size_along(node[4], 2), {1, 1})
              : node.has_input(6) ? along(node[6], 0, 2) - size_along(query_, 2)
                                  : zeros({1, 1}, i64);
    if (options_.is_causal && (node.has_input(4) || node.has_input(6))) options_.query_offset = offset_;

    if (const auto mask = node.optional(3)) {
      const Value given = mask->dtype() == boolean ? *mask : widened(*mask);
      const Value whole =
          given.rank() > 0 && given.shape(-1) > 1
              ? given
              : expand(given, part(given.shape(), 0, given.rank() - 1) + Shape{key_.shape(2)});
      const Scalar hidden = extreme(given.dtype(), false);
      const auto all_keys = [&](const Size&) { return Part{0, length_of(key_, 2)}; };
      options_.mask = is_bounded(key_, 2) || is_bounded(whole, -1)
                          ? detail::part_of(whole, -1, all_keys, 1, hidden)
                          : pad_axis(whole, -1, 0, key_.shape(2) - whole.shape(-1), {.value = hidden});
    }
    if (const int64_t left = node.integer("left_window_size", -1); left >= 0) restrict(distances() >= -left);
    if (const int64_t right = node.integer("right_window_size", -1); right >= 0)
      restrict(distances() <= right);
  }

  Results results() {
    const double cap = node_.number("softcap", 0);
    if (cap <= 0 && !node_.has_output(3))
      return {output(scaled_dot_product_attention(query_, key_, as(value_, query_.dtype()), options_)), key_,
              value_};

    // The scores are asked for, or change in a way that the fused kernel does not know.
    if (options_.is_causal) restrict(distances() <= 0);
    if (options_.key_length) restrict(arange(key_.shape(2)) < along(node_[6], 0, 4));
    const int64_t heads = query_.shape(1);
    Values stages{matmul(widened(query_), transpose(shared_out(widened(key_), heads))) *
                  options_.scale.value_or(1)};
    stages.push_back(cap > 0 ? tanh(stages[0] / cap) * cap : stages[0]);
    const Value mask = options_.mask ? options_.mask->value() : scalar(true);
    stages.push_back(mask.dtype() == boolean ? where(mask, stages[1], -infinity) : stages[1] + mask);
    const Value sees_none = max(stages[2], -1, true) == -infinity;
    stages.push_back(where(sees_none, 0, softmax(where(sees_none, 0, stages[2]), -1)));
    const int64_t shown = node_.integer("qk_matmul_output_mode", 0);
    if (shown < 0 || shown > 3) fail("qk_matmul_output_mode is {}, but must be from 0 to 3", shown);
    return {output(matmul(stages[3], shared_out(widened(value_), heads))), key_, value_,
            as(stages[shown], query_.dtype())};
  }

 private:
  Value cached(size_t input, size_t past) const {
    const Value fresh = heads_apart(node_, node_[input], "kv_num_heads");
    return node_.has_input(past) ? concat({node_[past], fresh}, 2) : fresh;
  }

  /// How far each key lies after each query.
  Value distances() const {
    return arange(key_.shape(2)) - unsqueeze(arange(query_.shape(2)), 1) - along(offset_, 0, 4);
  }

  void restrict(const Value& is_seen) {
    const Value mask = options_.mask ? options_.mask->value() : scalar(true);
    options_.mask = where(is_seen, mask, extreme(mask.dtype(), false));
  }

  Value output(const Value& y) const {
    return as(node_[0].rank() == 3 ? heads_joined(y) : y, query_.dtype());
  }

  const Node& node_;
  Value query_, key_, value_;
  Value offset_;  // of the first query among the keys: [batch or 1, 1]
  AttentionOptions options_;
};

Value rotary_embedding(const Node& node) {
  const Value x = widened(heads_apart(node, node[0], "num_heads"));
  const int64_t width =
      node.integer("rotary_embedding_dim", 0) != 0 ? positive(node, "rotary_embedding_dim") : x.shape(3);
  const auto angles = [&](size_t input) {
    return unsqueeze(
        widened(of_rank(node.has_input(3) ? index_select(node[input], 0, node[3]) : node[input], 3)), 1);
  };
  const Value cosine = angles(1), sine = angles(2);
  // The two of a pair lie along `axis`.
  const int64_t axis = node.integer("interleaved", 0) != 0 ? 4 : 3;
  const Value pairs = reshape(
      slice(x, 3, 0, width), part(x.shape(), 0, 3) + (axis == 4 ? Shape{width / 2, 2} : Shape{2, width / 2}));
  const Value a = select(pairs, axis, 0), b = select(pairs, axis, 1);
  const Value y = concat(
      {flatten(stack({cosine * a - sine * b, sine * a + cosine * b}, axis), 3), slice(x, 3, width)}, 3);
  return as(node[0].rank() == 3 ? heads_joined(y) : y, node[0].dtype());
}

Results linear_attention(const Node& node) {
  const size_t rule = choice(node, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool is_gated = rule < 2, corrects = rule % 2 == 0;
  const int64_t heads = positive(node, "kv_num_heads");
  // Each is [tokens, batch, heads, ...], with the rest in `tail`.
  const auto by_token = [&](size_t input, const Shape& tail) {
    const Value x = widened(of_rank(node[input], 3));
    return transpose(reshape(x, part(x.shape(), 0, 2) + tail), 0, 1);
  };
  const Value keys = by_token(1, {heads, -1, 1}), values = by_token(2, {heads, 1, -1});
  expect_fixed(keys, 3, "the depth of the keys");
  const int64_t depth = keys.shape(3);
  Values sequences{by_token(0, {heads, positive(node, "q_num_heads") / heads, depth}), keys, values};
  if (is_gated) sequences.push_back(exp(by_token(4, {heads, -1, 1})));
  if (corrects) sequences.push_back(by_token(5, {-1, 1, 1}));
  const auto step = [&](Value state, const Values& token) {
    if (is_gated) state *= token[3];
    state += token[1] * (corrects ? token.back() * (token[2] - sum(state * token[1], 2, true)) : token[2]);
    return std::pair{state, matmul(token[0], state)};
  };
  const auto [last, outputs] =
      scan(step,
           node.has_input(3) ? as(node[3], keys.dtype())
                             : zeros({keys.shape(1), heads, depth, values.shape(4)}, keys.dtype()),
           sequences);
  const double scale = node.number("scale", 0) != 0 ? node.number("scale") : 1 / std::sqrt(depth);
  return {as(flatten(transpose(outputs, 0, 1), 2) * scale, node[0].dtype()),
          as(last, node[node.has_input(3) ? 3 : 0].dtype())};
}

}  // namespace

Ops attention_ops() {
  return {
      {"Attention",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
       "softcap softmax_precision",
       [](const Node& node) { return Attention(node).results(); }},
      {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary_embedding},
      {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule", linear_attention},
  };
}

}  // namespace weft::onnx
