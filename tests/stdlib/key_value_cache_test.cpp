// The key-value cache, against causal attention over the whole sequence.

#include "nn_fixtures.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::nn;
using namespace weft::testing;

namespace {

constexpr int64_t capacity = 12, depth = 8;

/// Queries, keys and values with the tokens first, so that a stretch of the sequence is a range of rows.
struct Sequence {
  explicit Sequence(uint64_t seed)
      : query(noise({capacity, 4, depth}, seed)),
        key(noise({capacity, 2, depth}, seed + 1)),
        value(noise({capacity, 2, depth}, seed + 2)),
        expected(evaluate([&] {
          return swapped(scaled_dot_product_attention(swapped(query), swapped(key), swapped(value),
                                                      {.is_causal = true}));
        })) {}

  static Value swapped(const Operand& x) { return transpose(x, 0, 1); }

  std::vector<Tensor> inputs(int64_t begin, int64_t end, int64_t position) const {
    return {query.rows(begin, end), key.rows(begin, end), value.rows(begin, end), Tensor::scalar(position)};
  }

  void check(Context& context, int64_t begin, int64_t end, double tolerance = 1e-6) const {
    CAPTURE(begin);
    const Tensor found = context.run(end - begin == 1 ? "decode" : "prefill", inputs(begin, end, begin))[0];
    check_values(found, expected.rows(begin, end), tolerance);
  }

  Tensor query, key, value, expected;
};

/// "prefill" takes up to five tokens, and "decode" one.
Executable entries_over(const KeyValueCache& cache) {
  Graph graph;
  const PortOptions port{.axes = {"tokens", "", ""}};
  for (const int64_t tokens : {5, 1}) {
    graph.add_entry(tokens == 1 ? "decode" : "prefill");
    const auto input = [&](const char* name, int64_t heads) {
      return Sequence::swapped(graph.input(name, f32, {tokens, heads, depth}, port));
    };
    const Value query = input("query", 4), key = input("key", 2), value = input("value", 2);
    graph.output("y", Sequence::swapped(cache.attend(query, key, value, graph.input("at", i64, {}))), port);
  }
  return compile(graph);
}

}  // namespace

TEST_CASE("KeyValueCache: chunks and single tokens give causal attention, in place") {
  const Sequence first(1), second(4);
  for (const auto& [dtype, tolerance] : {std::pair{f32, 1e-6}, {f16, 1e-3}, {bf16, 8e-3}}) {
    CAPTURE(name_of(dtype));
    const KeyValueCache cache(2, 4096, depth, {.dtype = dtype});
    // What lies after the newest token must never be read.
    for (const Variable& part : {cache.keys, cache.values}) part.set(Tensor::full(part.type(), NAN));
    Context context(entries_over(cache));
    for (const Sequence& sequence : {first, second})
      for (const auto& [begin, end] : {std::pair{0, 5}, {5, 6}, {6, 9}, {9, 10}, {10, 12}})
        sequence.check(context, begin, end, tolerance);
    for (const char* entry : {"prefill", "decode"}) {
      CHECK(context.executable().statistics(entry).copies == 0);
      CHECK(context.executable().statistics(entry).arena_bytes < cache.keys.storage().bytes() / 8);
    }
  }
}

TEST_CASE("KeyValueCache: going past the capacity fails and changes nothing") {
  const Sequence sequence(1);
  const KeyValueCache cache(2, capacity, depth);
  Context context(entries_over(cache));
  for (const auto& [begin, end] : {std::pair{0, 5}, {5, 7}, {7, 12}}) sequence.check(context, begin, end);

  const Tensor keys = cache.keys.value(), values = cache.values.value();
  const char* message = "the tokens do not lie within the capacity of 12";
  for (const int64_t position : {int64_t{12}, int64_t{-1}, INT64_MAX})
    CHECK_THROWS_WITH_AS(context.run("decode", sequence.inputs(0, 1, position)), doctest::Contains(message),
                         Error);
  CHECK_THROWS_WITH_AS(context.run("prefill", sequence.inputs(0, 5, 8)), doctest::Contains(message), Error);
  CHECK(identical(cache.keys.value(), keys));
  CHECK(identical(cache.values.value(), values));
  sequence.check(context, 11, 12);
}

TEST_CASE("KeyValueCache: each context of a saved artifact has its own") {
  const Sequence first(1), second(4);
  const KeyValueCache cache(2, capacity, depth);
  CHECK(cache.state_dict().empty());
  const TemporaryFolder folder;
  entries_over(cache).save(folder / "cache.weft");
  const Executable loaded = Executable::load(folder / "cache.weft");
  Context one(loaded), other(loaded);
  for (const auto& [begin, end] : {std::pair{0, 5}, {5, 6}, {6, 7}}) {
    first.check(one, begin, end);
    second.check(other, begin, end);
  }
}

TEST_CASE("KeyValueCache: a batch, values of another depth and a scale") {
  const KeyValueCache cache(2, 7, 4, {.batch = {3}, .value_depth = 6});
  const Tensor query = noise({3, 2, 4, 4}, 1), key = noise({3, 2, 4, 4}, 2), value = noise({3, 2, 4, 6}, 3);
  const Tensor expected = evaluate(
      [&] { return scaled_dot_product_attention(query, key, value, {.is_causal = true, .scale = 2}); });
  auto step = jit([&](Value at) {
    const auto part = [&](const Tensor& x) { return dynamic_slice(x, 2, at, 2); };
    return cache.attend(part(query), part(key), part(value), at, 2);
  });
  const Tensor head = step(Tensor::scalar<int32_t>(0)), tail = step(Tensor::scalar<int32_t>(2));
  check_values(evaluate([&] { return concat({head, tail}, 2); }), expected);
}

TEST_CASE("KeyValueCache: mistakes are named") {
  using doctest::Contains;
  CHECK_THROWS_WITH_AS(KeyValueCache(2, 0, 4), Contains("capacity is 0"), Error);
  CHECK_THROWS_WITH_AS(KeyValueCache(2, 4, 4, {.dtype = i8}), Contains("expected a float type"), Error);
  const KeyValueCache cache(2, 3, 4);
  const Graph graph;
  const Value one = zeros({2, 1, 4}), four = zeros({2, 4, 4}), at = scalar(int64_t{0});
  CHECK_THROWS_WITH_AS(cache.update(zeros({3, 1, 4}), one, at),
                       Contains("keys of floats in the shape [2,1,4]"), Error);
  CHECK_THROWS_WITH_AS(cache.update(one, four, at), Contains("values of floats in the shape [2,1,4]"), Error);
  CHECK_THROWS_WITH_AS(cache.update(four, four, at), Contains("4 tokens exceed the capacity of 3"), Error);
  CHECK_THROWS_WITH_AS(cache.update(one, one, zeros({})), Contains("one integer as the position"), Error);
  CHECK_THROWS_WITH_AS(cache.attend(four, one, one, at), Contains("a query for each of 1 keys"), Error);
}
