#include <atomic>
#include <cstdlib>

#include "runtime/fixture.h"

using namespace weft;
using namespace weft::testing;

namespace {
std::atomic<int> allocations = 0;
}

// Tensors and arenas are counted too, because each has a control block that comes from here.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

TEST_CASE("run_into allocates nothing after the first call") {
  for (int threads : {1, 2, 3, 8}) {
    CAPTURE(threads);
    Context context(Model(Model::weight_index).bind(), {.threads = threads});
    const Tensor inputs[] = {ints({1, 1, 1, 1})}, outputs[] = {Tensor(i32, {4}), Tensor(i32, {})};
    context.run_into("infer", inputs, outputs);
    const int before = allocations;
    for (int i = 0; i < 100; ++i) {
      context.run_into("train", inputs, {});
      context.run_into("infer", inputs, outputs);
    }
    const int after = allocations;
    CHECK(before > 0);
    CHECK(after == before);
    CHECK(ints(outputs[0]) == Ints{203, 205, 207, 209});
  }
}
