#pragma once

#include "models/family.h"
#include "weft/models/generation.h"
#include "weft/nn/key_value_cache.h"

namespace weft::models {

/// What a model keeps between the runs of a generation: each layer's keys and values, and those of its
/// source.
class Caches {
 public:
  static constexpr int64_t page_size = 16;

  /// Throws if the options do not suit the model.
  Caches(const Generative& model, const ServingOptions& options);

  /// The most tokens in a sequence.
  int64_t capacity() const { return capacity_; }
  /// How many pages there are in all, and the most of one sequence. Both are 0 for one sequence at a time.
  int64_t pages() const { return pages_; }
  int64_t table_size() const { return pages_ > 0 ? (capacity_ - 1) / page_size + 1 : 0; }

  void store_source(const Value& source);
  /// Appends [sequences, tokens] at [sequences] positions, and returns their final states. `pages` is for a
  /// paged cache.
  Value append(const Value& ids, const Value& positions, const Value& pages) const;

 private:
  Value attend(size_t layer, const Value& queries, const KeysAndValues& added, AttentionOptions options,
               const nn::PageTable& table) const;

  const Generative& model_;
  DType dtype_;
  int64_t capacity_, pages_ = 0;
  std::vector<nn::KeyValueCache> whole_;
  std::vector<nn::PagedKeyValueCache> paged_;
  std::vector<nn::KeyValueCache> memory_;
  Variable memory_length_{"memory.length", Tensor(i64, {}), {.trainable = false}};
};

}  // namespace weft::models
