#pragma once

// What a family of models provides.

#include "models/blocks/stack.h"

namespace weft::models {

/// A model without its head.
struct Backbone : nn::Module {
  /// The last states, [batch, tokens, width]. The inputs have been checked against `takes`.
  virtual Value states(const Inputs& inputs) const = 0;

  using Input = std::optional<Value> Inputs::*;
  /// The first is the main one.
  std::vector<Input> takes;
  int64_t width = 0;
  /// The most tokens of its main input, and what sets that limit.
  int64_t positions = 0;
  std::string limited_by;
  bool is_limit_strict = true;
};

/// One whose last stack gives each token's successor.
struct Generative : Backbone {
  /// The states of `ids`, which lie at `places`. Both are [batch, tokens]. `pass` has the cache or the masks,
  /// and the memory. Attention sees so many `keys`.
  virtual Value decode(const Value& ids, const Value& places, int64_t keys, Pass pass) const = 0;
  virtual const Stack& decoder() const = 0;
  /// For a model with an encoder: its states for a source as a `text::Decoder` gives it.
  virtual Value encode(const Value& source) const { return source; }
  /// The parts whose weights need more than four bits.
  virtual std::vector<nn::Module> sensitive_parts() const { return {}; }

  int64_t decoder_positions = 0;
  /// The largest such source. A model without an encoder has none.
  std::optional<TensorType> source;
};

/// What a family's loader is asked for.
struct Request {
  /// A layer of the head, with a bias unless it `lacks_bias`. It is new if the head is.
  Projection head_layer(const std::string& name, int64_t inputs, int64_t outputs,
                        bool lacks_bias = false) const;
  /// Throws because the family has no head for the task.
  [[noreturn]] void refuse_task() const;

  Checkpoint& file;
  Json config;
  Task task;
  int64_t labels;
  bool is_head_new;
};

/// Which of the states the head is given.
enum class Pooled : uint8_t { all, first_token, last_token };

struct Parts {
  std::shared_ptr<const Backbone> backbone;
  std::string architecture;  ///< the class in `transformers`
  nn::Sequential head;
  Pooled pooled = Pooled::all;
};

Parts load_gpt2(const Request& request);
/// Llama, and Mistral, Qwen2 and Qwen3, which differ from it in details.
Parts load_llama(const Request& request);
/// BERT, DistilBERT, RoBERTa and XLM-RoBERTa.
Parts load_bert(const Request& request);
Parts load_t5(const Request& request);
Parts load_vit(const Request& request);
Parts load_whisper(const Request& request);

/// An input that has been checked to be there.
inline const Value& given(const std::optional<Value>& input) {
  if (!input) throw Error("an input is missing");
  return *input;
}

/// 0, 1, ... for each token, as [1, tokens].
inline Value places_of(const Value& ids) { return unsqueeze(arange(ids.shape(1)), 0); }

/// The layer that gives the logits of a vocabulary.
inline Projection language_head(Checkpoint& file, const std::string& name, const Weight& table, bool is_tied,
                                const std::optional<Variable>& bias = {}) {
  const Weight weight = file.take_head(name + ".weight", table, is_tied);
  return {weight, bias, false, weight.data().is(table.data())};
}

}  // namespace weft::models
