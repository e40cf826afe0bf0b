#include "weft/nn/key_value_cache.h"

#include "common.h"

namespace weft::nn {
namespace {

Tensor empty_cache(int64_t heads, int64_t capacity, int64_t depth, const KeyValueCacheOptions& options) {
  constexpr std::string_view kind = "KeyValueCache";
  if (!is_float(options.dtype)) fail("{}: expected a float type, found {}", kind, name_of(options.dtype));
  Shape shape = options.batch;
  shape.insert(shape.end(), {at_least(1, heads, kind, "heads"), at_least(1, capacity, kind, "capacity"),
                             at_least(1, depth, kind, "depth")});
  return {options.dtype, shape};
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
      keys(buffer("keys", empty_cache(heads, capacity, depth, options), Saved::never)),
      values(buffer("values", empty_cache(heads, capacity, options.value_depth.value_or(depth), options),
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

}  // namespace weft::nn
