#include "ops/attention.h"

namespace weft::onnx {
namespace {

/// An operand that may come with its heads apart.
Value in_heads(const Node& node, size_t input, const std::string& attribute) {
  return node[input].rank() == 4 ? node[input] : heads_apart(node[input], positive(node, attribute));
}

/// Each head of `x` for as many neighbours as make `heads`.
Value shared_out(const Value& x, int64_t heads) {
  if (x.shape(1) == 0 || heads % x.shape(1) != 0) fail("{} heads cannot share {}", heads, x.shape(1));
  return flatten(expand(unsqueeze(x, 2), {-1, -1, heads / x.shape(1), -1, -1}), 1, 2);
}

Results standard_attention(const Node& node) {
  const auto cached = [&](size_t input, size_t past) {
    const Value fresh = in_heads(node, input, "kv_num_heads");
    return node.has_input(past) ? concat({node[past], fresh}, 2) : fresh;
  };
  const Value query = in_heads(node, 0, "q_num_heads"), key = cached(1, 4), value = cached(2, 5);
  Attention attention(query, key, value);
  attention.scale = node.number("scale", attention.scale);
  attention.is_causal = node.integer("is_causal", 0) != 0;
  attention.softcap = node.number("softcap", 0);
  attention.key_count = node.optional(6);
  if (node.has_input(4))
    attention.offset = reshape(size_along(node[4], 2), {1});
  else if (node.has_input(6))
    attention.offset = node[6] - size_along(query, 2);
  if (node.has_input(3)) attention.apply(node[3]);
  if (const int64_t left = node.integer("left_window_size", -1); left >= 0)
    attention.restrict(attention.distances() >= -left);
  if (const int64_t right = node.integer("right_window_size", -1); right >= 0)
    attention.restrict(attention.distances() <= right);

  const auto as_given = [&](const Value& y) { return node[0].rank() == 3 ? heads_joined(y) : y; };
  if (!node.has_output(3)) return {as_given(attention.output()), key, value};
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("qk_matmul_output_mode is {}, but must be from 0 to 3", shown);
  const Values stages = attention.stages();
  return {as_given(stages.back()), key, value, as(stages[shown], query.dtype())};
}

Value rotary_embedding(const Node& node) {
  const Value x = in_heads(node, 0, "num_heads");
  const int64_t width =
      node.integer("rotary_embedding_dim", 0) != 0 ? positive(node, "rotary_embedding_dim") : x.shape(3);
  const auto angles = [&](size_t input) {
    return node.has_input(3) ? index_select(node[input], 0, node[3]) : node[input];
  };
  const Value cosine = angles(1), sine = angles(2);
  const Value y = rotated(x, cosine, sine, width, node.integer("interleaved", 0) != 0);
  return node[0].rank() == 3 ? heads_joined(y) : y;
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

Value heads_apart(const Value& x, int64_t heads) {
  if (of_rank(x, 3).shape(2) % heads != 0) fail("{} is not {} whole heads", weft::to_string(x.type()), heads);
  return transpose(reshape(x, part(x.shape(), 0, 2) + Shape{heads, x.shape(2) / heads}), 1, 2);
}

Value heads_joined(const Value& x) { return flatten(transpose(x, 1, 2), 2); }

Value rotated(const Value& x, const Value& cosine, const Value& sine, int64_t width, bool is_interleaved) {
  const Value wide = widened(x), c = unsqueeze(widened(of_rank(cosine, 3)), 1),
              s = unsqueeze(widened(of_rank(sine, 3)), 1);
  // The two of a pair lie along `axis`.
  const int64_t axis = is_interleaved ? 4 : 3;
  const Value pairs =
      reshape(slice(wide, 3, 0, width),
              part(x.shape(), 0, 3) + (is_interleaved ? Shape{width / 2, 2} : Shape{2, width / 2}));
  const Value a = select(pairs, axis, 0), b = select(pairs, axis, 1);
  return as(concat({flatten(stack({c * a - s * b, s * a + c * b}, axis), 3), slice(wide, 3, width)}, 3),
            x.dtype());
}

Attention::Attention(Value query, Value key, Value value)
    : query(std::move(query)),
      key(std::move(key)),
      value(std::move(value)),
      scale(1 / std::sqrt(of_rank(this->query, 4).shape(3))) {
  expect_fixed(this->query, {1, 3}, "attention's heads");
}

void Attention::apply(const Value& given) {
  Value whole = given.dtype() == boolean ? given : widened(given);
  if (whole.rank() == 0 || whole.shape(-1) <= 1)
    whole = expand(whole, part(whole.shape(), 0, whole.rank() - 1) + Shape{key.shape(2)});
  const Scalar hidden = extreme(whole.dtype(), false);
  const auto all_keys = [&](const Size&) { return Part{0, length_of(key, 2)}; };
  whole = is_bounded(key, 2) || is_bounded(whole, -1)
              ? detail::part_of(whole, -1, all_keys, 1, hidden)
              : pad_axis(whole, -1, 0, key.shape(2) - whole.shape(-1), {.value = hidden});
  if (!mask)
    mask = whole;
  else if (whole.dtype() == boolean)
    restrict(whole);
  else
    mask = mask->dtype() == boolean ? where(*mask, whole, hidden) : *mask + whole;
}

void Attention::restrict(const Value& is_seen) {
  const Value earlier = mask ? *mask : scalar(true);
  mask = where(is_seen, earlier, extreme(earlier.dtype(), false));
}

Value Attention::distances() const {
  const Value from_start = arange(key.shape(2)) - unsqueeze(arange(query.shape(2)), 1);
  return offset ? from_start - along(*offset, 0, 4) : from_start;
}

Value Attention::output() const {
  if (softcap > 0 || sinks) return stages().back();
  AttentionOptions options{.is_causal = is_causal, .scale = scale};
  if (mask) options.mask = *mask;
  if (offset && is_causal) options.query_offset = along(*offset, 0, 2);
  if (key_count) options.key_length = along(*key_count, 0, 2);
  return as(scaled_dot_product_attention(query, key, as(value, query.dtype()), options), query.dtype());
}

Values Attention::stages() const {
  const int64_t heads = query.shape(1);
  const Value scaled = matmul(widened(query), transpose(shared_out(widened(key), heads))) * scale;
  const Value capped = softcap > 0 ? tanh(scaled / softcap) * softcap : scaled;
  Value masked = capped;
  if (mask) masked = mask->dtype() == boolean ? where(*mask, masked, -infinity) : masked + *mask;
  if (is_causal) masked = where(distances() <= 0, masked, -infinity);
  if (key_count) masked = where(arange(key.shape(2)) < along(*key_count, 0, 4), masked, -infinity);
  const Value sees_none = max(masked, -1, true) == -infinity, safe = where(sees_none, 0, masked);
  Value weights = where(sees_none, 0, softmax(safe, -1));
  if (sinks) weights *= sigmoid(logsumexp(safe, -1, true) - along(widened(*sinks), 1, 4));
  return {scaled, capped, masked, weights,
          as(matmul(weights, shared_out(widened(value), heads)), query.dtype())};
}

Ops attention_ops() {
  return {
      {"Attention",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
       "softcap softmax_precision",
       standard_attention},
      {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary_embedding},
      {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule", linear_attention},
  };
}

}  // namespace weft::onnx
