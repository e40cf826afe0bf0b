// The attention of optimised encoders, and of decoders with a cache.

#include "ops/attention.h"

#include "ops/contrib/common.h"

namespace weft::onnx {
namespace {

Attention attention_of(const Node& node, const Value& query, const Value& key, const Value& value) {
  Attention attention(query, key, value);
  if (node.number("scale", 0) != 0) attention.scale = node.number("scale");
  return attention;
}

/// Which keys a mask of integers shows. It has a flag for each key, or for each query and key. Or it is a
/// list: where each example's keys end, and then perhaps where they start.
Value keys_shown(const Value& mask, const Attention& attention) {
  if (mask.rank() == 2) return unsqueeze(unsqueeze(mask > 0, 1), 1);
  if (mask.rank() == 3) return unsqueeze(mask > 0, 1);
  const int64_t batch = attention.query.shape(0);
  const Value place = arange(attention.key.shape(2));
  if (mask.rank() == 1 && mask.size() == batch) return place < along(mask, 0, 4);
  if (mask.rank() != 1 || mask.size() != 2 * batch)
    fail("weft lacks a mask of {} for {} examples", weft::to_string(mask.type()), batch);
  const Value ends = detail::reshape_to(mask, {2, length_of(attention.query, 0)});
  return (place < along(select(ends, 0, 0), 0, 4)) & (place >= along(select(ends, 0, 1), 0, 4));
}

/// As Attention and MultiHeadAttention have it. `past` is keys and values, or empty.
Attention encoder_attention(const Node& node, const Values& heads, const Values& past, size_t mask,
                            std::optional<size_t> bias) {
  const auto cached = [&](size_t i) {
    return past.empty() ? heads[1 + i] : concat({past[i], heads[1 + i]}, 2);
  };
  const Value key = cached(0);
  Attention attention = attention_of(node, heads[0], key, cached(1));
  // A lone query sees all the keys.
  attention.is_causal = node.integer("unidirectional", 0) != 0 && heads[0].shape(2) > 1;
  if (attention.is_causal)
    detail::expect_at_most(length_of(heads[1], 2), length_of(heads[0], 2),
                           "it is unidirectional, but has more new keys than queries");
  if (!past.empty()) attention.offset = detail::value_of(length_of(past[0], 2));
  // A key that is masked only loses some score, so an example that is all padding still has a result.
  if (node.has_input(mask))
    attention.apply(where(keys_shown(node[mask], attention), 0.0, node.number("mask_filter_value", -10000)));
  if (bias && node.has_input(*bias)) attention.apply(of_rank(node[*bias], 4));
  return attention;
}

Results projecting_attention(const Node& node) {
  refuse_input(node, 6, "past_sequence_length");
  return attend_to_projection(node, with_bias(matmul(node[0], of_rank(node[1], 2)), node, 2), 3, 4, 5);
}

/// The queries, keys and values of MultiHeadAttention, of which the first or the second may hold the rest.
Values heads_of(const Node& node) {
  const int64_t count = positive(node, "num_heads");
  Values heads;
  for (size_t input = 0; heads.size() < 3; ++input) {
    const Value x = node[input];
    if (x.rank() != 5)
      heads.push_back(x.rank() == 4 && input > 0 ? x : heads_apart(x, count));
    else if (x.shape(3) != 3 - std::ssize(heads))
      fail("its input {} is {}, but must pack {} operands", input, weft::to_string(x.type()),
           3 - heads.size());
    else
      for (int64_t i = 0; i < x.shape(3); ++i) heads.push_back(transpose(select(x, 3, i), 1, 2));
  }
  if (!node.has_input(3)) return heads;
  const Values biases = split(of_rank(node[3], 1), Shape{count * heads[0].shape(3), count * heads[1].shape(3),
                                                         count * heads[2].shape(3)});
  // Keys and values that come in heads are a cache, which has had its bias.
  const bool is_cached = node.has_input(1) && node[1].rank() == 4;
  for (size_t i = 0; i < (is_cached ? 1 : 3); ++i) heads[i] += reshape(biases[i], {count, 1, -1});
  return heads;
}

Results multi_head_attention(const Node& node) {
  refuse_input(node, 8, "past_sequence_length");
  refuse_input(node, 9, "cache_indirection");
  const Values heads = heads_of(node),
               past = node.has_input(6) || node.has_input(7) ? Values{node[6], node[7]} : Values();
  const Attention attention = encoder_attention(node, heads, past, 4, 5);
  if (!node.has_output(3)) return {heads_joined(attention.output()), attention.key, attention.value};
  const Values stages = attention.stages();
  return {heads_joined(stages.back()), attention.key, attention.value,
          as(maximum(stages[2], std::numeric_limits<float>::lowest()), heads[0].dtype())};
}

/// Rotates `x` by the rows at `places` of the cosines in an input, and of the sines in the next.
Value rotated_at(const Node& node, const Value& x, const Value& places, size_t cosines,
                 const std::string& flag) {
  const Value cosine = index_select(of_rank(node[cosines], 2), 0, places);
  return rotated(x, cosine, index_select(node[cosines + 1], 0, places), 2 * cosine.shape(-1),
                 node.integer(flag, 0) != 0);
}

/// [1, tokens] for an operand in heads.
Value token_numbers(const Value& x) { return reshape(detail::count_up_to(length_of(x, 2)), {1, -1}); }

Value rotary_embedding(const Node& node) {
  refuse_unless(node, "is_packed_batching", 0);
  if (node.number("scale", 1) != 1) fail("scale is {}, but weft has only 1", node.number("scale"));
  const int64_t width = 2 * of_rank(node[2], 2).shape(1), given = node.integer("rotary_embedding_dim", 0);
  if (width == 0 || (given != 0 && given != width))
    fail("its cosines are {}, but rotary_embedding_dim is {}", weft::to_string(node[2].type()), given);
  Value x = node[0];
  if (x.rank() != 4)
    x = heads_apart(x, node.integer("num_heads", 0) != 0
                           ? positive(node, "num_heads")
                           : std::max<int64_t>(of_rank(x, 3).shape(2) / width, 1));
  // One number is the position of the first token.
  const Value places = node[1].rank() == 2 ? node[1] : reshape(node[1], {1, 1}) + token_numbers(x);
  const Value y = rotated_at(node, x, places, 2, "interleaved");
  return node[0].rank() == 4 ? y : heads_joined(y);
}

/// Where the new tokens of GroupQueryAttention go. A past may have just the tokens so far, or be a buffer
/// with room for more, and each example may have filled another part of it.
class Cache {
 public:
  Cache(const Node& node, const Value& query)
      : fresh_(length_of(query, 2)), ends_(as(flatten(node[5]), i64) + 1) {
    if (node[6].size() != 1)
      fail("expected one total_sequence_length, found {}", weft::to_string(node[6].type()));
    const Size past = node.has_input(3) ? length_of(of_rank(node[3], 4), 2) : 0,
               total = detail::sizes_in(node[6])[0];
    detail::expect_at_most(total, past + fresh_,
                           "total_sequence_length is more than the past and the new tokens");
    length_ = greater(lesser(total, past + fresh_), past);
    // The first prompts start the cache, and the shorter ones have padding at their end.
    is_first_ = detail::value_of(total) == detail::value_of(fresh_);
    starts_ = where(is_first_, 0, ends_ - detail::value_of(fresh_));
    const Value misfits =
        (starts_ < 0) | (starts_ > detail::value_of(past)) | (ends_ > detail::value_of(total));
    detail::expect_at_most(detail::sizes_in(sum(cast(misfits, i64)))[0], 0,
                           "seqlens_k does not fit the past, the new tokens and total_sequence_length");
  }

  const Value& is_first() const { return is_first_; }
  /// For each example, the number of tokens before this run and after it.
  const Value& starts() const { return starts_; }
  const Value& ends() const { return ends_; }

  /// Each example's past, then the new tokens, then zeros.
  Value present(const std::optional<Value>& past, const Value& fresh) const {
    if (!past) return fresh;
    const Value earlier = detail::part_of(*past, 2, [&](const Size&) { return Part{0, length_}; }, 1, 0);
    const Value token = positions(earlier, 2) - along(starts_, 0, 4);
    const Value is_new = (token >= 0) & (token < detail::value_of(fresh_));
    return where(token < 0, earlier,
                 where(is_new, gather(fresh, 2, expand_as(where(is_new, token, 0), earlier)), 0));
  }

 private:
  Size fresh_, length_;
  Value ends_, is_first_, starts_;
};

Results grouped_query_attention(const Node& node) {
  refuse_unless(node, "qk_output", 0);
  refuse_unless(node, "sliding_window_cache", 0);
  refuse_unless(node, "kv_cache_bit_width", 0);
  for (const char* attribute : {"k_quant_type", "v_quant_type"}) choice(node, attribute, {"NONE"});
  for (size_t input = 12;
       const char* name : {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"})
    refuse_input(node, input++, name);
  if (node.has_input(3) != node.has_input(4)) fail("a past needs both its keys and its values");

  const int64_t all = positive(node, "num_heads"), shared = positive(node, "kv_num_heads");
  Values heads =
      node.has_input(1)
          ? Values{heads_apart(node[0], all), heads_apart(node[1], shared), heads_apart(node[2], shared)}
          : split(heads_apart(node[0], all + 2 * shared), Shape{all, shared, shared}, 1);
  detail::expect_at_most(length_of(heads[1], 2), length_of(heads[0], 2), "it has more new keys than queries");
  detail::expect_at_most(length_of(heads[0], 2), length_of(heads[1], 2),
                         "it has fewer new keys than queries");
  const Cache cache(node, heads[0]);
  if (node.integer("do_rotary", 0) != 0) {
    const Value tokens = token_numbers(heads[0]);
    // The first prompts count on from the first of the position_ids.
    const Value places =
        node.has_input(9)
            ? where(cache.is_first(), select(select(of_rank(node[9], 2), 0, 0), 0, 0) + tokens, node[9])
            : unsqueeze(cache.starts(), 1) + tokens;
    for (size_t i = 0; i < 2; ++i) heads[i] = rotated_at(node, heads[i], places, 7, "rotary_interleaved");
  }

  const Value key = cache.present(node.optional(3), heads[1]);
  Attention attention = attention_of(node, heads[0], key, cache.present(node.optional(4), heads[2]));
  attention.is_causal = node.integer("causal", 1) != 0;
  attention.offset = cache.starts();
  attention.key_count = cache.ends();
  attention.softcap = node.number("softcap", 0);
  if (node.has_input(11) || node.integer("smooth_softmax", 0) == 1)
    attention.sinks = node.has_input(11) ? node[11] : zeros({1});
  if (node.has_input(10)) attention.apply(of_rank(node[10], 4));
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0)
    attention.restrict(attention.distances() > -window);
  return {heads_joined(attention.output()), attention.key, attention.value};
}

}  // namespace

Results attend_to_projection(const Node& node, const Value& projection, size_t mask, size_t past,
                             std::optional<size_t> bias) {
  refuse_unless(node, "do_rotary", 0);
  refuse_unless(node, "past_present_share_buffer", 0);
  const Shape widths = node.has("qkv_hidden_sizes") ? node.integers("qkv_hidden_sizes")
                                                    : Shape(3, of_rank(projection, 3).shape(2) / 3);
  if (widths.size() != 3) fail("expected 3 qkv_hidden_sizes, found {}", widths.size());
  Values heads = split(projection, widths, 2), earlier;
  for (Value& x : heads) x = heads_apart(x, positive(node, "num_heads"));
  for (int64_t i = 0; i < 2 && node.has_input(past); ++i)
    earlier.push_back(select(of_rank(node[past], 5), 0, i));
  const Attention attention = encoder_attention(node, heads, earlier, mask, bias);
  const Value y = heads_joined(attention.output());
  return node.has_output(1) ? Results{y, stack({attention.key, attention.value})} : Results(y);
}

Ops contrib_attention_ops() {
  return {
      {"com.microsoft.Attention",
       "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
       "rotary_embedding_dim scale unidirectional",
       projecting_attention},
      {"com.microsoft.MultiHeadAttention", "mask_filter_value num_heads scale unidirectional",
       multi_head_attention},
      {"com.microsoft.GroupQueryAttention",
       "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads local_window_size "
       "num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache "
       "smooth_softmax softcap v_quant_type",
       grouped_query_attention},
      {"com.microsoft.RotaryEmbedding", "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
       rotary_embedding},
  };
}

}  // namespace weft::onnx
