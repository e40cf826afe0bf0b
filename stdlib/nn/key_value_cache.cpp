#include "weft/nn/key_value_cache.h"

#include "common.h"

namespace weft::nn {
namespace {

/// Its memory is not touched until it is used.
Variable zeroed(DType dtype, Shape shape) {
  return Variable::adopt("cache", Tensor(dtype, std::move(shape)), {.trainable = false});
}

Variable empty_cache(int64_t heads, int64_t capacity, int64_t depth, const KeyValueCacheOptions& options) {
  constexpr std::string_view kind = "KeyValueCache";
  if (!is_float(options.dtype)) fail("{}: expected a float type, found {}", kind, name_of(options.dtype));
  Shape shape = options.batch;
  shape.insert(shape.end(), {at_least(1, heads, kind, "heads"), at_least(1, capacity, kind, "capacity"),
                             at_least(1, depth, kind, "depth")});
  return zeroed(options.dtype, shape);
}

Variable empty_pages(int64_t heads, int64_t depth, const PagedCacheOptions& options) {
  constexpr std::string_view kind = "PagedKeyValueCache";
  if (!is_float(options.dtype)) fail("{}: expected a float type, found {}", kind, name_of(options.dtype));
  return zeroed(options.dtype,
                {at_least(1, heads, kind, "heads"), at_least(1, options.pages, kind, "pages") + 1,
                 at_least(1, options.page_size, kind, "page_size"), at_least(1, depth, kind, "depth")});
}

/// Fails unless `part` is `tokens` rows of `cache`.
void expect_rows(const Scope& scope, std::string_view name, const Operand& part, const Variable& cache,
                 int64_t tokens) {
  Shape expected = cache.shape();
  expected.end()[-2] = tokens;
  if (!is_float(part.type().dtype) || part.type().shape != expected)
    scope.fail(fmt::format("expected {} of floats in the shape {}, found {}", name, to_string(expected),
                           to_string(part.type())));
}

int64_t tokens_of(const Operand& x) { return x.type().shape.size() < 2 ? 1 : x.type().shape.end()[-2]; }

/// The same in this run, for each sequence.
Value new_tokens(const Operand& x) {
  return is_bounded(x, -2) ? squeeze(lengths(x, -2), {-2, -1}) : scalar(tokens_of(x));
}

}  // namespace

KeyValueCache::KeyValueCache(int64_t heads, int64_t capacity, int64_t depth,
                             const KeyValueCacheOptions& options)
    : Module("KeyValueCache"),
      keys(own("keys", empty_cache(heads, capacity, depth, options), Saved::never)),
      values(own("values", empty_cache(heads, capacity, options.value_depth.value_or(depth), options),
                 Saved::never)) {}

std::pair<Value, Value> KeyValueCache::update(const Operand& key, const Operand& value,
                                              const Operand& position) const {
  const ModuleScope module = enter(key);
  const Scope scope(kind(), key);
  const int64_t tokens = tokens_of(key);
  expect_rows(scope, "keys", key, keys, tokens);
  expect_rows(scope, "values", value, values, tokens);
  if (tokens > capacity()) scope.fail(fmt::format("{} tokens exceed the capacity of {}", tokens, capacity()));
  if (!is_integer(position.type().dtype) || position.type().size() != 1)
    scope.fail(fmt::format("expected one integer as the position, found {}", to_string(position.type())));

  const Value start = reshape(cast(position, i64), {});
  check(start >= 0 && start <= capacity() - new_tokens(key),
        scope.label(fmt::format("the tokens do not lie within the capacity of {}", capacity())));
  const auto store = [&](const Variable& cache, const Operand& part) {
    assign(cache, dynamic_update(cache, -2, start, cast(part, cache.dtype())));
    return cast(cache, part.type().dtype);
  };
  return {store(keys, key), store(values, value)};
}

Value KeyValueCache::attend(const Operand& query, const Operand& key, const Operand& value,
                            const Operand& position, std::optional<double> scale) const {
  const ModuleScope module = enter(query);
  const Scope scope(kind(), query);
  const int64_t tokens = tokens_of(key);
  if (tokens_of(query) != tokens)
    scope.fail(
        fmt::format("expected a query for each of {} keys, found {}", tokens, to_string(query.type())));
  const auto [all_keys, all_values] = update(key, value, position);
  const Value start = reshape(cast(position, i64), {});
  AttentionOptions options{.key_length = start + new_tokens(key), .scale = scale};
  if (tokens > 1) {
    options.is_causal = true;
    options.query_offset = start;
  }
  return scaled_dot_product_attention(query, all_keys, all_values, options);
}

Value PageTable::positions_of(int64_t tokens) const {
  return unsqueeze(cast(positions, i64), -1) + arange(tokens);
}

PagedKeyValueCache::PagedKeyValueCache(int64_t heads, int64_t depth, const PagedCacheOptions& options)
    : Module("PagedKeyValueCache"),
      keys(own("keys", empty_pages(heads, depth, options), Saved::never)),
      values(own("values", empty_pages(heads, depth, options), Saved::never)) {}

Value PagedKeyValueCache::attend(const Operand& query, const Operand& key, const Operand& value,
                                 const PageTable& table, std::optional<double> scale) const {
  const ModuleScope module = enter(query);
  const Scope scope(kind(), query);
  const auto& [pages, positions] = table;
  if (!is_integer(pages.dtype()) || !is_integer(positions.dtype()) || pages.rank() != 2 ||
      pages.shape(1) == 0 || positions.shape() != Shape{pages.shape(0)})
    scope.fail(fmt::format(
        "expected integers as pages of [sequences, most pages] and positions of [sequences], found {} and {}",
        to_string(pages.type()), to_string(positions.type())));
  const int64_t heads = keys.shape()[0], page_size = keys.shape()[2], depth = keys.shape()[3];
  const int64_t sequences = pages.shape(0), tokens = tokens_of(query), capacity = pages.shape(1) * page_size;
  for (const Operand& part : {key, value})
    if (const Shape expected{sequences, heads, tokens, depth};
        !is_float(part.type().dtype) || part.type().shape != expected)
      scope.fail(fmt::format("expected keys and values of floats in the shape {}, found {}",
                             to_string(expected), to_string(part.type())));

  const Value start = unsqueeze(cast(positions, i64), 1), count = new_tokens(key);
  check(start >= 0 && start <= capacity - count,
        scope.label(fmt::format("the tokens do not lie within a sequence's {} pages", pages.shape(1))));
  // With the lengths of the keys, so that their padding gets no place.
  const Value places =
      expand_as(clip(table.positions_of(tokens), 0, capacity - 1), select(select(key, 3, 0), 1, 0));
  const Value slots =
      gather(cast(pages, i64), 1, floor_divide(places, page_size)) * page_size + places % page_size;
  const int64_t spare = keys.shape()[1] - 1;
  const Value targets = expand(reshape(padded(slots, spare * page_size), {-1, 1}), {heads, -1, depth});
  const auto store = [&](const Variable& cache, const Operand& part) {
    const Value rows = flatten(transpose(padded(cast(part, cache.dtype())), 0, 1), 1, 2);
    assign(cache, reshape(scatter(flatten(cache, 1, 2), 1, targets, rows), cache.shape()));
    const Value own_pages = index_select(slice(cache, 1, 0, spare), 1, pages);
    return cast(transpose(flatten(own_pages, 2, 3), 0, 1), part.type().dtype);
  };
  const Value all_keys = store(keys, key), all_values = store(values, value);
  AttentionOptions options{.key_length = start + count, .scale = scale};
  if (tokens > 1) {
    options.is_causal = true;
    options.query_offset = start;
  }
  return scaled_dot_product_attention(query, all_keys, all_values, options);
}

}  // namespace weft::nn
