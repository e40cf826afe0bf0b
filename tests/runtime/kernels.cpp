// Kernels over i32 buffers. Task t works on element t.

#include <cstdint>

namespace {
int32_t* at(void* const* buffers, int index) { return static_cast<int32_t*>(buffers[index]); }
}  // namespace

extern "C" {

/// (a, b, result): result = a + b, by way of the scratch memory.
void add(void* const* buffers, int64_t task, void* scratch, uint32_t*) {
  auto* sum = static_cast<volatile int32_t*>(scratch);
  *sum = at(buffers, 0)[task] + at(buffers, 1)[task];
  at(buffers, 2)[task] = *sum;
}

/// (source, result): result = 2 * source. One more element of the result counts the runs.
void pack(void* const* buffers, int64_t, void*, uint32_t*) {
  for (int i = 0; i < 4; ++i) at(buffers, 1)[i] = 2 * at(buffers, 0)[i];
  ++at(buffers, 1)[4];
}

/// (values): fails check 1 if one is negative.
void check(void* const* buffers, int64_t, void*, uint32_t* status) {
  for (int i = 0; i < 4; ++i)
    if (at(buffers, 0)[i] < 0 && *status == 0) *status = 2;
}

/// (counter, condition): takes one from the counter, and says whether any is left.
void count_down(void* const* buffers, int64_t, void*, uint32_t*) {
  *static_cast<bool*>(buffers[1]) = --*at(buffers, 0) > 0;
}
}
