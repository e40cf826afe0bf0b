#pragma once

#include "weft/nn/layers.h"
#include "weft/nn/recurrent.h"

namespace weft::nn {

/// The options of `Seq2Seq`. The encoder and the decoder have the same sizes.
struct Seq2SeqOptions {
  int64_t embedding_dim = 64;  ///< The width of a token's vector.
  int64_t hidden_size = 128;   ///< The width of each LSTM.
  int64_t num_layers = 1;      ///< Of each LSTM.
  double dropout = 0;          ///< Between layers.
  /// Whether each of the decoder's outputs attends to the encoder's, and is then combined with the result by
  /// a linear layer and a tanh.
  bool attention = true;
  DType dtype = default_dtype();  ///< Of the parameters.
};

/// The options of `Seq2Seq::generate`.
struct Seq2SeqGenerateOptions {
  int64_t start_token = 0;  ///< What the decoder reads first.
  /// Once a sequence has given it, the rest of that sequence is this token.
  std::optional<int64_t> end_token;
  std::optional<Operand> source_lengths;  ///< As in `SequenceOptions`.
};

/// An LSTM that reads tokens, and one that starts from its state and writes others.
/// Tokens are [batch, steps].
///
///     Value logits = model(source, slice(target, 1, 0, -1));
///     Value loss = nn::cross_entropy(transpose(logits), slice(target, 1, 1));
class Seq2Seq : public Module {
 public:
  /// The vocabularies are the numbers of different tokens that it reads and writes.
  Seq2Seq(int64_t source_vocabulary, int64_t target_vocabulary, const Seq2SeqOptions& options = {});

  /// The logits, [batch, steps, target_vocabulary], of the token after each of `target`.
  Value operator()(const Operand& source, const Operand& target,
                   const std::optional<Operand>& source_lengths = {}) const;
  /// The likeliest token, `length` times over, as i64[batch, length]. It is one loop in the graph.
  Value generate(const Operand& source, int64_t length, const Seq2SeqGenerateOptions& options = {}) const;

  Embedding source_embedding, target_embedding;  ///< The inputs of the encoder and of the decoder.
  LSTM encoder, decoder;                         ///< Both are `batch_first`.
  Linear head;                                   ///< From `hidden_size` to the logits.
  /// With `attention`: from its result and the decoder's output to `hidden_size`.
  std::optional<Linear> combine;

 private:
  Unrolled<LSTMState> decode(const Value& tokens, const Unrolled<LSTMState>& from,
                             const std::optional<Operand>& lengths) const;
};

}  // namespace weft::nn
