#pragma once

#include "weft/nn/activations.h"
#include "weft/nn/attention.h"
#include "weft/nn/containers.h"
#include "weft/nn/norms.h"

namespace weft::nn {

/// A function, or a layer that has neither parameters nor a mode, such as `nn::GELU()`.
struct Activation : Lambda::Function {
  /// Keeps a copy of `callable`.
  template <std::invocable<Value> Callable>
    requires(!std::derived_from<Callable, Module> || std::derived_from<Callable, Lambda>)
  Activation(Callable callable) : Lambda::Function(std::move(callable)) {}
};

/// The options of `TransformerEncoderLayer` and `TransformerDecoderLayer`.
struct TransformerLayerOptions {
  int64_t dim_feedforward = 2048;  ///< The width inside the feed-forward block.
  /// Of the attention weights, the activation and each block's result, in training mode.
  double dropout = 0.1;
  Activation activation = ReLU();  ///< Between the two linear layers.
  double layer_norm_eps = 1e-5;    ///< Added to the variance in each norm.
  bool batch_first = false;  ///< Whether a sequence is [batch, tokens, width] and not [tokens, batch, width].
  bool norm_first = false;   ///< Whether each norm comes before its block, and not after the sum.
  bool bias = true;          ///< Whether the projections, linear layers and norms add one.
  std::optional<int64_t> num_kv_heads;     ///< For self-attention, as in `MultiHeadAttentionOptions`.
  std::optional<RoPEOptions> rope;         ///< For self-attention, as in `MultiHeadAttentionOptions`.
  DType dtype = default_dtype();           ///< Of the parameters.
  std::optional<PagedCacheOptions> cache;  ///< For self-attention, as in `MultiHeadAttentionOptions`.
};

/// The arguments that a layer was made with.
struct TransformerLayerSpec {
  int64_t d_model, nhead;           ///< The width of a token, and the number of query heads.
  TransformerLayerOptions options;  ///< With their defaults filled in.
};

/// Self-attention and a feed-forward block, each with a residual sum and a norm.
class TransformerEncoderLayer : public Layer {
 public:
  /// `d_model` is the width of a token. Throws unless it is a multiple of `nhead`.
  TransformerEncoderLayer(int64_t d_model, int64_t nhead, const TransformerLayerOptions& options = {});
  using Layer::operator();
  /// With masks for the self-attention. The result has the shape of `src`.
  Value operator()(const Operand& src, const AttentionMasks& masks) const;
  Value forward(Value src) const override { return (*this)({src, ModuleScope::call()}, {}); }

  TransformerLayerSpec spec;     ///< What `TransformerEncoder` makes its copies from.
  MultiHeadAttention self_attn;  ///< The first block.
  Linear linear1, linear2;       ///< The feed-forward block: to `dim_feedforward`, and back.
  LayerNorm norm1, norm2;        ///< Of the self-attention and of the feed-forward block.
};

/// Layers that start as copies of one, and an optional last norm.
///
///     nn::TransformerEncoder encoder(nn::TransformerEncoderLayer(256, 4, {.batch_first = true}), 6);
///     Value y = encoder(x, {.key_padding_mask = ids == 0});
class TransformerEncoder : public Layer {
 public:
  /// Each layer gets its own copy of the parameters of `layer`; `last_norm` itself becomes a child.
  TransformerEncoder(const TransformerEncoderLayer& layer, int64_t num_layers,
                     const std::optional<LayerNorm>& last_norm = {});
  using Layer::operator();
  /// With the same masks for every layer.
  Value operator()(const Operand& src, const AttentionMasks& masks) const;
  Value forward(Value src) const override { return (*this)({src, ModuleScope::call()}, {}); }

  ModuleList<TransformerEncoderLayer> layers;  ///< In the order that they run.
  std::optional<LayerNorm> norm;               ///< Applied after the last layer.
};

/// The masks of a decoder's two attentions.
///
///     decoder(y, memory, {.tgt = {.is_causal = true}, .memory = {.key_padding_mask = source == 0}});
struct DecoderMasks {
  AttentionMasks tgt, memory;  ///< For self-attention, and for the attention to the encoder's output.
};

/// Self-attention, attention to the encoder's `memory`, and a feed-forward block.
class TransformerDecoderLayer : public Module {
 public:
  /// `d_model` is the width of a token. Throws unless it is a multiple of `nhead`.
  TransformerDecoderLayer(int64_t d_model, int64_t nhead, const TransformerLayerOptions& options = {});
  /// The result has the shape of `tgt`. Self-attention is causal only if the masks say so.
  Value operator()(const Operand& tgt, const Operand& memory, const DecoderMasks& masks = {}) const;

  TransformerLayerSpec spec;                     ///< What `TransformerDecoder` makes its copies from.
  MultiHeadAttention self_attn, multihead_attn;  ///< To `tgt` itself, and to `memory`.
  Linear linear1, linear2;                       ///< The feed-forward block: to `dim_feedforward`, and back.
  LayerNorm norm1, norm2, norm3;                 ///< Of the two attentions and of the feed-forward block.
};

/// Layers that start as copies of one, and an optional last norm.
class TransformerDecoder : public Module {
 public:
  /// Each layer gets its own copy of the parameters of `layer`; `last_norm` itself becomes a child.
  TransformerDecoder(const TransformerDecoderLayer& layer, int64_t num_layers,
                     const std::optional<LayerNorm>& last_norm = {});
  /// Every layer gets the same `memory` and masks. The result has the shape of `tgt`.
  Value operator()(const Operand& tgt, const Operand& memory, const DecoderMasks& masks = {}) const;

  ModuleList<TransformerDecoderLayer> layers;  ///< In the order that they run.
  std::optional<LayerNorm> norm;               ///< Applied after the last layer.
};

}  // namespace weft::nn
