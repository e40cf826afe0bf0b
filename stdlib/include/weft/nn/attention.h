#pragma once

#include <optional>

#include "weft/nn/key_value_cache.h"
#include "weft/nn/layers.h"

namespace weft::nn {

/// The options of `rope` and `RoPE`.
struct RoPEOptions {
  double base = 10000;  ///< Pair `i` of a depth `d` turns by `position * base^(-2i / d)`.
  /// Whether a pair is two neighbours, as in RoFormer, or one element of each half, as in GPT-NeoX.
  bool interleaved = false;
};

/// Rotary position embedding of [..., tokens, depth].
/// `positions` are numbers that broadcast to [..., tokens].
Value rope(const Operand& x, const Operand& positions, const RoPEOptions& options = {});

/// Turns each pair of [..., depth] by an angle of your own, whose cosine and sine broadcast to
/// [..., depth / 2]. All layers of a model can share them.
Value rotate_pairs(const Operand& x, const Operand& cosines, const Operand& sines, bool interleaved = false);

/// `rope` with the positions 0, 1, ...
struct RoPE : Lambda {
  explicit RoPE(const RoPEOptions& options = {});
};

/// The options of `MultiHeadAttention`.
struct MultiHeadAttentionOptions {
  double dropout = 0;                 ///< Of the attention weights, in training mode.
  bool bias = true;                   ///< Whether all four projections add one.
  std::optional<int64_t> kdim, vdim;  ///< The widths of keys and values, by default `embed_dim`.
  bool batch_first = false;  ///< Whether a sequence is [batch, tokens, width] and not [tokens, batch, width].
  /// Fewer heads of keys and values, each shared by a group of query heads.
  std::optional<int64_t> num_kv_heads;
  std::optional<RoPEOptions> rope;         ///< Applied to each head of queries and keys.
  DType dtype = default_dtype();           ///< Of the parameters.
  std::optional<PagedCacheOptions> cache;  ///< Gives it a cache, which calls with a `page_table` use.
};

/// As in PyTorch's modules, true hides a key, which is the opposite of `scaled_dot_product_attention`. Floats
/// are added to the scores.
struct AttentionMasks {
  std::optional<Operand> key_padding_mask;  ///< [batch, keys]
  /// [queries, keys], [batch * heads, queries, keys], or of rank 4 and broadcast to
  /// [batch, heads, queries, keys].
  std::optional<Operand> attn_mask;
  bool is_causal = false;  ///< Whether query `i` sees only the keys up to `i`. It needs no mask beside it.
  /// The tokens continue these sequences in the layer's cache, and each sees all before it. It takes no mask
  /// beside it.
  std::optional<PageTable> page_table;
};

/// Projections around one fused attention, which never stores the weights. It also takes single sequences,
/// [tokens, width].
///
///     nn::MultiHeadAttention attention(512, 8, {.batch_first = true});
///     Value y = attention(x, {.is_causal = true}), z = attention(y, memory, memory);
class MultiHeadAttention : public Module {
 public:
  /// Throws unless `embed_dim` is a multiple of `num_heads`, and that of `num_kv_heads`.
  MultiHeadAttention(int64_t embed_dim, int64_t num_heads, const MultiHeadAttentionOptions& options = {});

  /// Self-attention, with one matmul for all three projections.
  Value operator()(const Operand& x, const AttentionMasks& masks = {}) const;
  /// Attention to another sequence. The result has the shape of `query`.
  Value operator()(const Operand& query, const Operand& key, const Operand& value,
                   const AttentionMasks& masks = {}) const;

  /// "in_proj_weight", with the rows for queries, keys and values; or if their widths differ,
  /// "q_proj_weight", "k_proj_weight" and "v_proj_weight".
  std::vector<Variable> in_proj_weights;
  std::optional<Variable> in_proj_bias;  ///< For queries, keys and values in a row. It starts as zeros.
  Linear out_proj;                       ///< From the joined heads to the result.

 private:
  Value attend(const Scope& scope, std::vector<Value> projected, const AttentionMasks& masks) const;
  std::vector<int64_t> projected_widths() const;

  int64_t heads_, depth_;
  MultiHeadAttentionOptions options_;
  std::optional<PagedKeyValueCache> cache_;
};
/// PyTorch's spelling.
using MultiheadAttention = MultiHeadAttention;

}  // namespace weft::nn
