#include "weft/nn/transformer.h"

#include "common.h"

namespace weft::nn {
namespace {

MultiHeadAttention attention_of(const TransformerLayerSpec& spec, bool is_self) {
  const TransformerLayerOptions& options = spec.options;
  return {spec.d_model,
          spec.nhead,
          {.dropout = options.dropout,
           .bias = options.bias,
           .batch_first = options.batch_first,
           .num_kv_heads = is_self ? options.num_kv_heads : std::nullopt,
           .rope = is_self ? options.rope : std::nullopt,
           .dtype = options.dtype,
           .cache = is_self ? options.cache : std::nullopt}};
}

LayerNorm norm_of(const TransformerLayerSpec& spec) {
  return LayerNorm(
      spec.d_model,
      {.eps = spec.options.layer_norm_eps, .bias = spec.options.bias, .dtype = spec.options.dtype});
}

/// The steps that both kinds of layer are made of.
template <class Owner>
struct Blocks {
  const Owner& layer;

  Value dropped(const Value& x) const {
    const double p = layer.spec.options.dropout;
    return dropout(x, p, p > 0 && layer.is_training());
  }
  Value residual(const Value& x, const LayerNorm& norm, const auto& block) const {
    return layer.spec.options.norm_first ? x + dropped(block(norm(x))) : norm(x + dropped(block(x)));
  }
  Value self_attention(const Value& x, const AttentionMasks& masks) const {
    return residual(x, layer.norm1, [&](const Value& y) { return layer.self_attn(y, masks); });
  }
  Value feed_forward(const Value& x, const LayerNorm& norm) const {
    return residual(x, norm, [&](const Value& y) {
      return layer.linear2(dropped(layer.spec.options.activation(layer.linear1(y))));
    });
  }
};

template <class Item>
ModuleList<Item> copies(const Item& layer, int64_t count, std::string_view kind) {
  const TensorMap state = layer.state().view();
  return {at_least(1, count, kind, "num_layers"), [&] {
            Item copy(layer.spec.d_model, layer.spec.nhead, layer.spec.options);
            copy.load_state_dict(state);
            return copy;
          }};
}

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerLayerOptions& options)
    : Layer("TransformerEncoderLayer"),
      spec{d_model, nhead, options},
      self_attn(child("self_attn", attention_of(spec, true))),
      linear1(child("linear1", Linear(d_model, options.dim_feedforward, {options.bias, options.dtype}))),
      linear2(child("linear2", Linear(options.dim_feedforward, d_model, {options.bias, options.dtype}))),
      norm1(child("norm1", norm_of(spec))),
      norm2(child("norm2", norm_of(spec))) {}

Value TransformerEncoderLayer::operator()(const Operand& src, const AttentionMasks& masks) const {
  const ModuleScope module = enter(src);
  const Scope scope(kind(), src);
  const Blocks<TransformerEncoderLayer> blocks{*this};
  return blocks.feed_forward(blocks.self_attention(src.value(), masks), norm2);
}

TransformerEncoder::TransformerEncoder(const TransformerEncoderLayer& layer, int64_t num_layers,
                                       const std::optional<LayerNorm>& last_norm)
    : Layer("TransformerEncoder"), layers(child("layers", copies(layer, num_layers, kind()))) {
  if (last_norm) norm = child("norm", *last_norm);
}

Value TransformerEncoder::operator()(const Operand& src, const AttentionMasks& masks) const {
  const ModuleScope module = enter(src);
  const Scope scope(kind(), src);
  Value x = src.value();
  for (const TransformerEncoderLayer& layer : layers) x = layer(x, masks);
  return norm ? (*norm)(x) : x;
}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerLayerOptions& options)
    : Module("TransformerDecoderLayer"),
      spec{d_model, nhead, options},
      self_attn(child("self_attn", attention_of(spec, true))),
      multihead_attn(child("multihead_attn", attention_of(spec, false))),
      linear1(child("linear1", Linear(d_model, options.dim_feedforward, {options.bias, options.dtype}))),
      linear2(child("linear2", Linear(options.dim_feedforward, d_model, {options.bias, options.dtype}))),
      norm1(child("norm1", norm_of(spec))),
      norm2(child("norm2", norm_of(spec))),
      norm3(child("norm3", norm_of(spec))) {}

Value TransformerDecoderLayer::operator()(const Operand& tgt, const Operand& memory,
                                          const DecoderMasks& masks) const {
  const ModuleScope module = enter(tgt);
  const Scope scope(kind(), tgt);
  const Blocks<TransformerDecoderLayer> blocks{*this};
  const Value x = blocks.residual(blocks.self_attention(tgt.value(), masks.tgt), norm2, [&](const Value& y) {
    return multihead_attn(y, memory, memory, masks.memory);
  });
  return blocks.feed_forward(x, norm3);
}

TransformerDecoder::TransformerDecoder(const TransformerDecoderLayer& layer, int64_t num_layers,
                                       const std::optional<LayerNorm>& last_norm)
    : Module("TransformerDecoder"), layers(child("layers", copies(layer, num_layers, kind()))) {
  if (last_norm) norm = child("norm", *last_norm);
}

Value TransformerDecoder::operator()(const Operand& tgt, const Operand& memory,
                                     const DecoderMasks& masks) const {
  const ModuleScope module = enter(tgt);
  const Scope scope(kind(), tgt);
  Value x = tgt.value();
  for (const TransformerDecoderLayer& layer : layers) x = layer(x, memory, masks);
  return norm ? (*norm)(x) : x;
}

}  // namespace weft::nn
