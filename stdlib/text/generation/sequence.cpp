#include "sequence.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "text/tokenizer/unicode.h"
#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

SamplingOptions with_penalty(SamplingOptions options, const ModelFacts& facts) {
  options.repetition_penalty = options.repetition_penalty.value_or(facts.repetition_penalty);
  return options;
}

void add_log_probabilities(std::span<const float> logits, int64_t count, Update& update) {
  const float most = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - most);
  const auto choice = [&](int64_t token) {
    return Choice{token, static_cast<double>(logits[token]) - most - std::log(total)};
  };
  update.chosen = choice(update.chosen.token);
  if (count == 0) return;
  std::vector<int64_t> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  const auto end = tokens.begin() + std::min(count, std::ssize(tokens));
  std::ranges::partial_sort(tokens, end, {}, [&](int64_t token) { return std::pair(-logits[token], token); });
  std::transform(tokens.begin(), end, std::back_inserter(update.likeliest), choice);
}

}  // namespace

Sequence::Sequence(int64_t number, std::vector<int64_t> prompt, const GenerationOptions& options,
                   const Entries& entries, const Tokenizer* tokenizer)
    : number(number),
      prompt(std::move(prompt)),
      options_(options),
      sampler_(with_penalty(options.sampling, entries.facts())),
      stops_(options.stop) {
  const ModelFacts& facts = entries.facts();
  if (options.max_tokens < 0) fail("max_tokens is {}, but must be 0 or more", options.max_tokens);
  if (options.log_probabilities.value_or(0) < 0) fail("log_probabilities must be 0 or more");
  for (const std::string& stop : options.stop) {
    if (stop.empty()) fail("a stop string may not be empty");
    if (tokenizer == nullptr) fail("stop strings need a tokenizer, which the model lacks");
    expect_utf8(stop);
  }
  std::vector<int64_t>& tokens = this->prompt;
  if (facts.has_encoder) {
    entries.expect_source(tokens);
    source = std::exchange(tokens, {});
  }
  if (tokens.empty()) tokens = facts.start_tokens;
  if (tokens.empty()) fail("the model has no token to start with, so it needs a prompt");
  entries.expect_fit(tokens, 0, std::ssize(tokens));
  // The last token is not stored.
  const int64_t room = facts.capacity - std::ssize(tokens);
  length_ = std::ssize(tokens) + (options.max_tokens == 0 ? room : std::min(room, options.max_tokens - 1));

  if (tokenizer != nullptr) stream_.emplace(*tokenizer);
  for (const int64_t token : tokens) {
    if (stream_ && !facts.has_encoder) stream_->push(token);
    sampler_.note(token);
  }
}

std::optional<Finish> Sequence::finish_of(const ModelFacts& facts) const {
  if (std::ranges::count(facts.end_tokens, last_token_) > 0) return Finish::end_token;
  if (generated_ == options_.max_tokens) return Finish::max_tokens;
  if (stored == facts.capacity) return Finish::full;
  return std::nullopt;
}

Update Sequence::advance(const Tensor& logits, Entries& entries) {
  Update update{number};
  try {
    last_token_ = logits.is_on_host() ? sampler_(logits.span<float>()) : sampler_(entries.context(), logits);
    ++generated_;
    update.chosen.token = last_token_;
    update.finish = finish_of(entries.facts());
    if (options_.log_probabilities)
      add_log_probabilities(logits.span<float>(), *options_.log_probabilities, update);
  } catch (const NotFinite&) {
    update.finish = Finish::failed;
  }
  if (stream_) {
    if (update.finish != Finish::end_token && update.finish != Finish::failed)
      update.text = stops_.push(stream_->push(last_token_));
    if (update.finish) update.text += stops_.push(stream_->finish());
    if (update.finish) update.text += stops_.finish();
    if (stops_.has_stopped()) update.finish = Finish::stop_string;
  }
  has_ended_ = update.finish.has_value();
  return update;
}

}  // namespace weft::text
