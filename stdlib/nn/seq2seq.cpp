#include "weft/nn/seq2seq.h"

#include "common.h"
#include "weft/control_flow.h"

namespace weft::nn {
namespace {

LSTM lstm_of(const Seq2SeqOptions& options) {
  return {options.embedding_dim,
          options.hidden_size,
          {.num_layers = options.num_layers,
           .batch_first = true,
           .dropout = options.dropout,
           .dtype = options.dtype}};
}

Value tokens_of(const Scope& scope, const Operand& tokens) {
  if (!is_integer(tokens.type().dtype) || tokens.type().shape.size() != 2)
    scope.fail(
        fmt::format("expected tokens as integers of [batch, steps], found {}", to_string(tokens.type())));
  return tokens.value();
}

}  // namespace

Seq2Seq::Seq2Seq(int64_t source_vocabulary, int64_t target_vocabulary, const Seq2SeqOptions& options)
    : Module("Seq2Seq"),
      source_embedding(child("source_embedding",
                             Embedding(source_vocabulary, options.embedding_dim, {.dtype = options.dtype}))),
      target_embedding(child("target_embedding",
                             Embedding(target_vocabulary, options.embedding_dim, {.dtype = options.dtype}))),
      encoder(child("encoder", lstm_of(options))),
      decoder(child("decoder", lstm_of(options))),
      head(child("head", Linear(options.hidden_size, target_vocabulary, {.dtype = options.dtype}))) {
  if (options.attention)
    combine =
        child("combine", Linear(2 * options.hidden_size, options.hidden_size, {.dtype = options.dtype}));
}

/// The logits and the decoder's next state, `from` the encoder's outputs and a state.
Unrolled<LSTMState> Seq2Seq::decode(const Value& tokens, const Unrolled<LSTMState>& from,
                                    const std::optional<Operand>& lengths) const {
  auto [output, state] = decoder(target_embedding(tokens), {.initial = from.state});
  if (combine) {
    const Value context =
        scaled_dot_product_attention(output, from.output, from.output, {.key_length = lengths});
    output = tanh((*combine)(concat({context, output}, -1)));
  }
  return {head(output), state};
}

Value Seq2Seq::operator()(const Operand& source, const Operand& target,
                          const std::optional<Operand>& source_lengths) const {
  const ModuleScope module = enter(source);
  const Scope scope(kind(), source);
  const auto encoded = encoder(source_embedding(tokens_of(scope, source)), {.lengths = source_lengths});
  return decode(tokens_of(scope, target), encoded, source_lengths).output;
}

Value Seq2Seq::generate(const Operand& source, int64_t length, const Seq2SeqGenerateOptions& options) const {
  const ModuleScope module = enter(source);
  const Scope scope(kind(), source);
  const auto encoded =
      encoder(source_embedding(tokens_of(scope, source)), {.lengths = options.source_lengths});
  const Shape column{encoded.output.shape(0), 1};
  const auto step = [&](const std::array<Value, 4>& carried, std::tuple<>) {
    const auto& [token, has_ended, h, c] = carried;
    const auto [logits, state] = decode(token, {encoded.output, {h, c}}, options.source_lengths);
    const Value next = where(has_ended, token, argmax(logits, -1));
    return std::pair{std::array{next, next == options.end_token.value_or(-1), state.h, state.c},
                     squeeze(next, 1)};
  };
  const std::array first{full(column, options.start_token), zeros(column, boolean), encoded.state.h,
                         encoded.state.c};
  return transpose(scan(step, first, std::tuple<>(), {.length = length}).second);
}

}  // namespace weft::nn
