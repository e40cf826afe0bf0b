#pragma once

#include <span>

#include "weft/text/decoder.h"

namespace weft::text {

/// A sequence's place in the cache. Without pages in the artifact, there is one sequence and `pages` is not
/// read.
struct Place {
  int64_t position;
  std::span<const int64_t> pages;
};

/// Calls the entries of a language model's artifact.
class Entries {
 public:
  Entries(const Executable& executable, const ContextOptions& options);

  const ModelFacts& facts() const { return facts_; }
  Context& context() { return context_; }
  bool is_paged() const { return table_size_ > 0; }
  /// Without pages in the artifact, its one sequence is counted in pages of a token.
  int64_t pages() const { return pages_; }
  int64_t page_size() const { return page_size_; }
  /// The most tokens of a prompt that one run takes.
  int64_t largest_chunk() const { return chunks_.back(); }
  /// Whether a sampler can choose from logits that stay on the GPU.
  bool picks_tokens() const { return picks_tokens_; }

  /// Throws unless there are tokens, all are known, and `count` of them fit from `position` on.
  void expect_fit(std::span<const int64_t> tokens, int64_t position, int64_t count) const;

  /// The same for the tokens of an encoder.
  void expect_source(std::span<const int64_t> tokens) const;

  void encode(const Tensor& source);
  /// Stores as many of the tokens as one run takes, and returns their states.
  Tensor prefill(std::span<const int64_t> tokens, const Place& place);
  /// The logits after the last of some states. They are on the GPU with `stays_on_gpu`.
  Tensor head(const Tensor& states, bool stays_on_gpu = false);
  /// Stores a token for each place, and returns a row of logits for each, which lasts until the next call.
  Tensor decode(std::span<const int64_t> tokens, std::span<const Place> places, bool stays_on_gpu = false);
  /// The log-probability of the token that follows each state.
  Tensor score(const Tensor& states, std::span<const int64_t> next);

 private:
  int64_t next_chunk(int64_t position, int64_t remaining) const;
  Tensor table_of(std::span<const Place> places) const;

  Context context_;
  ModelFacts facts_;
  std::vector<int64_t> chunks_;  ///< the sizes of the prefill entries, ascending
  int64_t pages_ = 0, page_size_ = 1, table_size_ = 0;
  bool picks_tokens_ = false, has_source_ = false;
  Tensor logits_;
};

}  // namespace weft::text
