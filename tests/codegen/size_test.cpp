// Very long graphs. bench/ measures how long they take to compile.

#include <pthread.h>

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// Runs `action` on a thread with a stack of 1 MB, an eighth of the usual.
void on_small_stack(std::function<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  const auto start = [](void* argument) -> void* {
    CHECK_NOTHROW((*static_cast<std::function<void()>*>(argument))());
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, start, &action) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace

TEST_CASE("a chain of 100,000 ops is differentiated, compiled and interpreted without deep recursion") {
  on_small_stack([] {
    Graph graph;
    const Value x = graph.input("x", f64, {3});
    Value y = x;
    for (int i = 0; i < 50'000; ++i) y = -(y - x);
    graph.output("y", y + x);
    graph.output("slope", grad(sum(y), x));
    const std::vector inputs{Tensor::from<double>({1, 2, 3})};
    for (const auto& results : {Context(compile(graph)).run(inputs), interpret(graph, inputs)}) {
      check_values(results[0], {2, 4, 6});
      check_values(results[1], {1, 1, 1});
    }
  });
}
