#pragma once

#include "weft/nn/activations.h"
#include "weft/nn/attention.h"
#include "weft/nn/containers.h"
#include "weft/nn/norms.h"

namespace weft::nn {

/// A function, or a layer that has neither parameters nor a mode, such as `nn::GELU()`.
struct Activation : Lambda::Function {
  template <std::invocable<Value> Callable>
    requires(!std::derived_from<Callable, Module> || std::derived_from<Callable, Lambda>)
  Activation(Callable callable) : Lambda::Function(std::move(callable)) {}
};

struct TransformerLayerOptions {
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  Activation activation = ReLU();
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  /// Whether each norm comes before its block, and not after the sum.
  bool norm_first = false;
  bool bias = true;
  /// For self-attention, as in `MultiHeadAttentionOptions`.
  std::optional<int64_t> num_kv_heads;
  std::optional<RoPEOptions> rope;
  DType dtype = default_dtype();
};

/// The arguments that a layer was made with.
struct TransformerLayerSpec {
  int64_t d_model, nhead;
  TransformerLayerOptions options;
};

/// Self-attention and a feed-forward block, each with a residual sum and a norm.
class TransformerEncoderLayer : public Layer {
 public:
  TransformerEncoderLayer(int64_t d_model, int64_t nhead, const TransformerLayerOptions& options = {});
  using Layer::operator();
  Value operator()(const Operand& src, const AttentionMasks& masks) const;
  Value forward(Value src) const override { return (*this)({src, ModuleScope::call()}, {}); }

  TransformerLayerSpec spec;
  MultiHeadAttention self_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
};

/// Layers that start as copies of one, and an optional last norm.
///
///     nn::TransformerEncoder encoder(nn::TransformerEncoderLayer(256, 4, {.batch_first = true}), 6);
///     Value y = encoder(x, {.key_padding_mask = ids == 0});
class TransformerEncoder : public Layer {
 public:
  TransformerEncoder(const TransformerEncoderLayer& layer, int64_t num_layers,
                     const std::optional<LayerNorm>& last_norm = {});
  using Layer::operator();
  Value operator()(const Operand& src, const AttentionMasks& masks) const;
  Value forward(Value src) const override { return (*this)({src, ModuleScope::call()}, {}); }

  ModuleList<TransformerEncoderLayer> layers;
  std::optional<LayerNorm> norm;
};

///     decoder(y, memory, {.tgt = {.is_causal = true}, .memory = {.key_padding_mask = source == 0}});
struct DecoderMasks {
  AttentionMasks tgt, memory;
};

/// Self-attention, attention to the encoder's `memory`, and a feed-forward block.
class TransformerDecoderLayer : public Module {
 public:
  TransformerDecoderLayer(int64_t d_model, int64_t nhead, const TransformerLayerOptions& options = {});
  Value operator()(const Operand& tgt, const Operand& memory, const DecoderMasks& masks = {}) const;

  TransformerLayerSpec spec;
  MultiHeadAttention self_attn, multihead_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2, norm3;
};

/// Layers that start as copies of one, and an optional last norm.
class TransformerDecoder : public Module {
 public:
  TransformerDecoder(const TransformerDecoderLayer& layer, int64_t num_layers,
                     const std::optional<LayerNorm>& last_norm = {});
  Value operator()(const Operand& tgt, const Operand& memory, const DecoderMasks& masks = {}) const;

  ModuleList<TransformerDecoderLayer> layers;
  std::optional<LayerNorm> norm;
};

}  // namespace weft::nn
