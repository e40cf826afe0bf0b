#include "caches.h"

#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

int64_t capacity_for(const Generative& model, const ServingOptions& options) {
  const int64_t most = model.decoder_positions;
  if (options.context < 0) fail("the context is {}, but must be 0 or more", options.context);
  if (options.context > most && model.is_limit_strict)
    fail("a context of {} tokens was asked for, but the model takes at most {}{}", options.context, most,
         model.limited_by);
  return options.context > 0 ? options.context : std::min(most, ServingOptions::usual_context);
}

template <class Cache>
Cache named(Cache cache, std::string_view kind, size_t layer) {
  cache.keys.rename(fmt::format("{}.{}.keys", kind, layer));
  cache.values.rename(fmt::format("{}.{}.values", kind, layer));
  return cache;
}

}  // namespace

Caches::Caches(const Generative& model, const ServingOptions& options)
    : model_(model), dtype_(options.cache), capacity_(capacity_for(model, options)) {
  constexpr int64_t most_sequences = 1024;
  if (options.sequences < 1 || options.sequences > most_sequences)
    fail("there can be 1 to {} sequences, not {}", most_sequences, options.sequences);
  if (options.sequences > 1 && model.source) fail("a model with an encoder decodes one sequence at a time");
  if (options.cache_tokens != 0 && (options.sequences == 1 || options.cache_tokens < capacity_))
    fail("a cache of {} tokens needs several sequences, and must hold a context of {}", options.cache_tokens,
         capacity_);
  const auto pages_for = [](int64_t tokens) { return (tokens - 1) / page_size + 1; };
  if (options.sequences > 1)
    pages_ =
        options.cache_tokens > 0 ? pages_for(options.cache_tokens) : options.sequences * pages_for(capacity_);

  const StackSpec& spec = model.decoder().spec;
  for (int64_t layer = 0; layer < spec.layers; ++layer) {
    if (pages_ > 0)
      paged_.push_back(
          named(nn::PagedKeyValueCache(spec.shared_heads, spec.depth, {pages_, page_size, dtype_}), "cache",
                layer));
    else
      whole_.push_back(
          named(nn::KeyValueCache(spec.shared_heads, capacity_, spec.depth, {.batch = {1}, .dtype = dtype_}),
                "cache", layer));
  }
}

void Caches::store_source(const Value& source) {
  const Value encoded = model_.encode(source);
  for (const auto& [keys, values] : model_.decoder().memory(encoded)) {
    const nn::KeyValueCache cache(keys.shape(1), keys.shape(2), keys.shape(3),
                                  {.batch = {1}, .dtype = dtype_});
    memory_.push_back(named(cache, "memory", memory_.size()));
    assign(cache.keys, cast(padded(keys), dtype_));
    assign(cache.values, cast(padded(values), dtype_));
  }
  assign(memory_length_, length(encoded, 1));
}

Value Caches::attend(size_t layer, const Value& queries, const KeysAndValues& added, AttentionOptions options,
                     const nn::PageTable& table) const {
  if (options.dropout > 0)
    fail("the model is in training mode; call eval() before it is compiled for generation");
  if (pages_ > 0) return paged_[layer].attend(queries, added.keys, added.values, table, options.scale);
  if (!options.mask)
    return whole_[layer].attend(queries, added.keys, added.values, table.positions, options.scale);
  const auto [keys, values] = whole_[layer].update(added.keys, added.values, table.positions);
  options.is_causal = true;
  options.query_offset = table.positions;
  options.key_length = table.positions + length(queries, 2);
  return scaled_dot_product_attention(queries, keys, values, options);
}

Value Caches::append(const Value& ids, const Value& positions, const Value& pages) const {
  const nn::PageTable table{pages, positions};
  Pass pass{.cached = [&](size_t layer, const Value& queries, const KeysAndValues& added,
                          const AttentionOptions& options) {
    return attend(layer, queries, added, options, table);
  }};
  for (const nn::KeyValueCache& each : memory_)
    pass.memory.push_back({widened(each.keys), widened(each.values)});
  if (!memory_.empty()) pass.cross.key_length = memory_length_;
  // It is for the caches to report a position past the capacity.
  return model_.decode(ids, clip(table.positions_of(ids.shape(1)), 0, capacity_ - 1), capacity_, pass);
}

}  // namespace weft::models
