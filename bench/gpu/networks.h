#pragma once

// The whole models of the GPU benchmarks. Every head of attention is 64 wide.

#include "weft/nn.h"

namespace weft::bench {

inline constexpr int64_t head_width = 64;

struct TransformerSize {
  int64_t vocabulary, tokens, layers, width;
};

/// GPT-2: maps [batch, tokens] to the next token's logits, through a head that is tied to the embedding.
class Gpt : public nn::Layer {
 public:
  explicit Gpt(const TransformerSize& size);
  Value forward(Value ids) const override;

 private:
  nn::Embedding tokens_, positions_;
  nn::ModuleList<nn::TransformerEncoderLayer> layers_;
  nn::LayerNorm norm_;
};

/// BERT: maps [batch, tokens] to the mean of each text's last states.
class Bert : public nn::Layer {
 public:
  explicit Bert(const TransformerSize& size);
  Value forward(Value ids) const override;

 private:
  nn::Embedding tokens_, positions_;
  nn::LayerNorm norm_;
  nn::ModuleList<nn::TransformerEncoderLayer> layers_;
};

/// A ResNet of so many bottleneck blocks in each stage, which strides in the 3x3 convolution. ResNet-50 has
/// {3, 4, 6, 3} at a width of 64.
nn::Sequential bottleneck_resnet(const std::vector<int>& stages, int64_t width);

/// A matrix of weights in bf16, or as the codes and scales of int8 or int4. It holds anything until `fill`.
class StoredMatrix {
 public:
  StoredMatrix(int64_t rows, int64_t columns, WeightType type);
  /// `x` times its transpose, in bf16.
  Value operator()(const Value& x) const;
  Value rows(const Value& indices) const;
  void fill() const;
  /// Adds its variables to `all`, under this name.
  void list(const std::string& name, nn::Module::NamedVariables& all) const;

 private:
  Value values() const;

  int64_t columns_;
  Variable weight_;
  std::optional<Variable> scales_;
};

/// Llama, with four query heads for each head of keys, a feed-forward layer of four times the width, and a
/// tied head. Activations and the cache are bf16, and `size.tokens` is the cache's capacity.
class Llama : public nn::Module {
 public:
  Llama(const TransformerSize& size, WeightType type);
  /// The logits that follow one token at `position`.
  Value operator()(const Value& token, const Value& position) const;
  /// Draws the weights, and a past for every position.
  void fill() const;
  /// The parameters, the scales and the cache.
  NamedVariables variables() const;

 private:
  struct Block : nn::Module {
    Block(const TransformerSize& size, WeightType type);
    Value operator()(Value x, const Value& position) const;

    nn::RMSNorm attention_norm, mlp_norm;
    StoredMatrix qkv, out, gate_up, down;
    nn::KeyValueCache cache;
  };

  StoredMatrix tokens_;
  nn::ModuleList<Block> layers_;
  nn::RMSNorm norm_;
};

}  // namespace weft::bench
