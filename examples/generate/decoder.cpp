#include "generate/decoder.h"

#include <weft/runtime/fail.h>

#include <cmath>
#include <numeric>

namespace example {
using namespace weft;

namespace {

Tensor tensor_of(std::span<const int64_t> tokens) {
  return Tensor::from(std::vector(tokens.begin(), tokens.end()));
}

/// Throws unless there is such an entry, with at least so many outputs.
const Signature& entry_of(const Executable& executable, std::string_view name, size_t outputs) {
  for (const Signature& entry : executable.entries())
    if (entry.name == name && entry.outputs.size() >= outputs) return entry;
  fail("the artifact is not a language model that generate saved: it lacks the entry '{}'", name);
}

}  // namespace

Decoder::Decoder(const Executable& executable, const ContextOptions& options)
    : context_(executable, options) {
  logits_ = {Tensor::uninitialized(entry_of(executable, "decode", 1).outputs[0].type)};
  step_inputs_ = {Tensor(i64, {1}), Tensor(i64, {})};
  const std::vector<Tensor> facts = context_.run(entry_of(executable, "describe", 4).name, {});
  facts_ = {facts[0].item<int64_t>(), facts[1].to_vector<int64_t>(), facts[2].to_vector<int64_t>(),
            std::string(reinterpret_cast<const char*>(facts[3].raw()), facts[3].bytes())};
  if (facts.size() > 4) facts_.repetition_penalty = facts[4].item<double>();  // earlier artifacts lack it
  for (const Signature& entry : executable.entries())
    if (entry.name == "prefill") chunks_.push_back(entry.inputs.at(0).type.size());
  std::ranges::sort(chunks_);
  picks_tokens_ = std::ranges::count(executable.entries(), "draw", &Signature::name) > 0;
  if (chunks_.empty() || chunks_[0] != 1) fail("the artifact lacks a prefill entry for one token");
}

void Decoder::rewind(int64_t position) {
  if (position < 0 || position > position_) fail("cannot rewind {} tokens to {}", position_, position);
  position_ = position;
}

void Decoder::expect_room(int64_t count) const {
  if (count == 0) fail("expected a token or more, found none");
  if (position_ + count > facts_.capacity)
    fail("{} tokens do not fit in a context of {}", position_ + count, facts_.capacity);
}

void Decoder::expect_known(std::span<const int64_t> tokens) const {
  const int64_t vocabulary = logits_[0].size();
  for (const int64_t token : tokens)
    if (token < 0 || token >= vocabulary) fail("token {} is not among the model's {}", token, vocabulary);
}

int64_t Decoder::next_chunk(int64_t position, int64_t remaining) const {
  const auto larger = std::ranges::upper_bound(chunks_, remaining);
  const int64_t full = larger[-1];
  if (larger == chunks_.end() || full == remaining || position + *larger > facts_.capacity) return full;
  // Padding wastes arithmetic, but each further run reads all the weights again.
  return full == 1 || 2 * remaining > *larger ? remaining : full;
}

void Decoder::prefill(std::span<const int64_t> tokens,
                      const std::function<void(int64_t, const Tensor&)>& use) {
  for (int64_t done = 0; done < std::ssize(tokens);) {
    const int64_t start = position_ + done, count = next_chunk(start, std::ssize(tokens) - done);
    use(done, context_.run("prefill", {tensor_of(tokens.subspan(done, count)), Tensor::scalar(start)})[0]);
    done += count;
  }
}

void Decoder::advance(std::span<const int64_t> tokens,
                      const std::function<void(std::string_view, const std::vector<Tensor>&)>& run) {
  expect_room(std::ssize(tokens));
  expect_known(tokens);
  if (tokens.size() == 1) {
    step_inputs_[0].set(0, tokens[0]);
    step_inputs_[1].set(0, position_);
    run("decode", step_inputs_);
  } else {
    Tensor last;
    prefill(tokens, [&](int64_t, const Tensor& states) {
      last = states.rows(states.shape()[0] - 1, states.shape()[0]);
    });
    run("head", {last});
  }
  position_ += std::ssize(tokens);
}

std::span<const float> Decoder::append(std::span<const int64_t> tokens) {
  advance(tokens, [this](std::string_view entry, const std::vector<Tensor>& inputs) {
    context_.run_into(entry, inputs, logits_);
  });
  return logits_[0].span<float>();
}

int64_t Decoder::append(std::span<const int64_t> tokens, Sampler& sample) {
  if (!picks_tokens_) return sample(append(tokens));
  Tensor logits;
  advance(tokens, [&](std::string_view entry, const std::vector<Tensor>& inputs) {
    logits = context_.enqueue(entry, inputs)[0];
  });
  return sample(context_, logits);
}

std::vector<float> Decoder::score(std::span<const int64_t> tokens) {
  if (tokens.size() < 2) fail("expected two tokens or more to score, found {}", tokens.size());
  const auto given = tokens.first(tokens.size() - 1);
  expect_room(std::ssize(given));
  expect_known(tokens);
  std::vector<float> scores;
  prefill(given, [&](int64_t start, const Tensor& states) {
    const Tensor part =
        context_.run("score", {states, tensor_of(tokens.subspan(start + 1, states.shape()[0]))})[0];
    scores.insert(scores.end(), part.data<float>(), part.data<float>() + part.size());
  });
  position_ += std::ssize(given);
  return scores;
}

double perplexity(Decoder& decoder, std::span<const int64_t> tokens) {
  if (tokens.size() < 2) fail("perplexity needs two tokens or more, but the text has {}", tokens.size());
  const size_t window = decoder.facts().capacity;
  double total = 0;
  for (size_t start = 0; start + 1 < tokens.size(); start += window) {
    decoder.rewind();
    const auto scores = decoder.score(tokens.subspan(start, std::min(window + 1, tokens.size() - start)));
    total = std::accumulate(scores.begin(), scores.end(), total);
  }
  return std::exp(-total / static_cast<double>(tokens.size() - 1));
}

}  // namespace example
