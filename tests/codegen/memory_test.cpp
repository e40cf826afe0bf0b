#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("the arena holds only what is live at once") {
  Graph graph;
  const Value w = graph.input("w", f32, {64, 64});
  Value x = graph.input("x", f32, {256, 64});
  for (int layer = 0; layer < 20; ++layer) x = log_softmax(matmul(x, w), -1);
  graph.output("y", x);
  CHECK(compile(graph).statistics().arena_bytes <= 2 * x.type().bytes());
}

TEST_CASE("a window of a variable is updated in place") {
  const Variable cache("cache", Tensor(f32, {1000, 4}));
  const auto append = jit([&](Value position, Value row) {
    assign(cache, dynamic_update(cache, 0, position, row * 2));
    return sum(cache, 0);
  });
  const Tensor row = Tensor::from<float>({1, 2, 3, 4}, Shape{1, 4});
  append(999, row);
  check_values(append(3, row), {4, 8, 12, 16});
  const EntryStatistics statistics = compile(append.graph(0, row)).statistics();
  CHECK(statistics.copies == 0);
  CHECK(statistics.arena_bytes < 256);
}

TEST_CASE("an update that reads elsewhere sees the old values") {
  const Tensor initial = noise({70, 70}, 1);
  const std::function<Value(Value)> updates[] = {
      [](Value v) { return transpose(v); }, [](Value v) { return v + flip(v, 1); },
      [](Value v) { return v - select(v, 0, 3); }, [](Value v) { return matmul(v, v) + v; },
      [](Value v) { return dynamic_update(v, 0, 1, slice(v, 0, 0, 69)); }};
  for (const auto& update : updates) {
    const Variable v("v", initial);
    evaluate([&] { assign(v, update(v)); });
    CHECK(identical(v.value(), jit(update)(initial)));
  }
}
