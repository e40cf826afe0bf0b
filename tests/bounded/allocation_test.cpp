#include <atomic>
#include <cstdlib>

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {
std::atomic<int> allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

TEST_CASE("after one call, a call of any size allocates nothing") {
  Graph graph;
  const Value x = graph.input("x", f32, {4, 64, 32}, {.axes = {"examples", "tokens", ""}});
  graph.output("y", softmax(matmul(concat({x, x}, 1), noise({32, 32}, 1)), 1));
  graph.output("positive", masked_select(x, x > 0));
  Context context(compile(graph), {.threads = 2});
  struct Call {
    std::vector<Tensor> inputs, outputs;
  };
  std::vector<Call> calls;
  for (const auto& [examples, tokens] : {std::pair{1, 3}, {4, 64}, {3, 17}})
    calls.push_back({{noise({examples, tokens, 32}, 2)},
                     {Tensor(f32, {examples, 2 * tokens, 32}), Tensor(f32, {4 * 64 * 32})}});
  context.run_into(calls[0].inputs, calls[0].outputs);
  const int before = allocations;
  for (const Call& call : calls) context.run_into(call.inputs, call.outputs);
  const int after = allocations;
  CHECK(before > 0);
  CHECK(after == before);
  CHECK(context.result_shape(1)[0] ==
        std::ranges::count_if(calls[2].inputs[0].to_vector<float>(), [](float each) { return each > 0; }));
}
