#pragma once

// The layers of a transformer. Families differ only in the names of their tensors and in these settings.

#include "models/blocks/layers.h"
#include "weft/nn/containers.h"
#include "weft/nn/layers.h"

namespace weft::models {

/// Within a layer. An empty name means that there is no such part.
struct AttentionNames {
  /// Without `key`, `query` gives queries, keys and values side by side.
  std::string norm, query, key, value, out;
  std::string query_norm, key_norm;  ///< of each head
};

struct StackSpec {
  std::string prefix;  ///< of a layer, up to its number
  AttentionNames self, cross;
  struct {
    std::string norm, gate, up, down;
  } mlp;

  int64_t layers, width, inner, heads, depth;
  int64_t shared_heads = heads;  ///< of keys and values
  nn::Lambda activation;
  double eps;
  bool has_rms_norms = false;
  bool norm_first = true;  ///< whether a norm comes before its block, and not after the sum
  struct {
    bool query = true, key = true, value = true, out = true, mlp = true;
  } bias;
  /// Of attention's weights, and of those results.
  struct {
    double weights = 0, attention = 0, activation = 0, mlp = 0;
  } dropout;
  std::optional<double> scale;   ///< of the scores; by default 1 / sqrt(depth)
  bool scales_by_layer = false;  ///< whether they are also divided by the layer's number, from 1
  bool is_transposed = false;    ///< whether matrices are [inputs, outputs]
};

/// All but the names, from a configuration in BERT's words, which ViT's uses too.
StackSpec bert_settings(const Json& config, double usual_dropout);

/// [batch, heads, tokens, depth] each.
struct KeysAndValues {
  Value keys, values;
};

/// The attention of a layer's new tokens to themselves and to those in a cache.
using CachedAttention = std::function<Value(size_t layer, const Value& queries, const KeysAndValues& added,
                                            const AttentionOptions& options)>;

/// What the layers of a stack share in one run.
struct Pass {
  AttentionOptions self, cross;
  /// The cosines and sines of rotary positions, which broadcast to [batch, heads, tokens, depth / 2].
  std::optional<std::pair<Value, Value>> rotation;
  /// For each layer, what `Stack::memory` has made of an encoder's states.
  std::vector<KeysAndValues> memory;
  CachedAttention cached;
};

/// Which keys all queries see, from [batch, keys] with 0 for padding.
std::optional<Operand> key_mask(const std::optional<Value>& attention_mask);

class Stack : public nn::Module {
 public:
  Stack(Checkpoint& file, const StackSpec& spec);

  /// `x` is [batch, tokens, width].
  Value operator()(Value x, const Pass& pass) const;
  std::vector<KeysAndValues> memory(const Value& encoded) const;

  StackSpec spec;

 private:
  struct Block;
  std::vector<std::shared_ptr<const Block>> blocks_;
};

}  // namespace weft::models
