#include "weft/text/decoder.h"

#include <cmath>
#include <numeric>

#include "entries.h"
#include "weft/runtime/fail.h"

namespace weft::text {

Decoder::Decoder(const Executable& executable, const ContextOptions& options)
    : entries_(std::make_unique<Entries>(executable, options)),
      pages_((facts().capacity - 1) / entries_->page_size() + 1) {
  std::iota(pages_.begin(), pages_.end(), 0);
}

Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

const ModelFacts& Decoder::facts() const { return entries_->facts(); }

void Decoder::rewind(int64_t position) {
  if (position < 0 || position > position_) fail("cannot rewind {} tokens to {}", position_, position);
  position_ = position;
}

void Decoder::encode(const Tensor& source) {
  entries_->encode(source);
  rewind();
}

std::span<const float> Decoder::append(std::span<const int64_t> tokens) {
  entries_->expect_fit(tokens, position_, std::ssize(tokens));
  if (tokens.size() == 1) {
    const Place place{position_, pages_};
    logits_ = entries_->decode(tokens, {&place, 1});
  } else {
    Tensor states;
    for (int64_t done = 0; done < std::ssize(tokens); done += states.shape()[0])
      states = entries_->prefill(tokens.subspan(done), {position_ + done, pages_});
    logits_ = entries_->head(states);
  }
  position_ += std::ssize(tokens);
  return logits_.span<float>();
}

std::vector<float> Decoder::score(std::span<const int64_t> tokens) {
  if (tokens.size() < 2) fail("expected two tokens or more to score, found {}", tokens.size());
  const auto given = tokens.first(tokens.size() - 1);
  entries_->expect_fit(tokens, position_, std::ssize(given));
  std::vector<float> scores;
  while (scores.size() < given.size()) {
    const Tensor states =
        entries_->prefill(given.subspan(scores.size()), {position_ + std::ssize(scores), pages_});
    const Tensor part = entries_->score(states, tokens.subspan(scores.size() + 1, states.shape()[0]));
    scores.insert(scores.end(), part.data<float>(), part.data<float>() + part.size());
  }
  position_ += std::ssize(given);
  return scores;
}

double Decoder::perplexity(std::span<const int64_t> tokens) {
  if (tokens.size() < 2) fail("perplexity needs two tokens or more, but the text has {}", tokens.size());
  const size_t window = facts().capacity;
  double total = 0;
  for (size_t start = 0; start + 1 < tokens.size(); start += window) {
    rewind();
    const auto scores = score(tokens.subspan(start, std::min(window + 1, tokens.size() - start)));
    total = std::accumulate(scores.begin(), scores.end(), total);
  }
  return std::exp(-total / static_cast<double>(tokens.size() - 1));
}

}  // namespace weft::text
