#pragma once

#include "frontend/expect.h"

extern "C" void weft_custom_running_sum(const weft_kernel_call* call);

namespace weft::testing {

using Values = std::vector<Value>;

/// Its code for a GPU takes matrices.
inline CustomKernel running_sum() {
  const char* body = R"(
    const int64 columns = input0_shape[1];
    for (int64 row = task * 4 + thread; row < input0_shape[0]; row += 8) {
      input0_t sum = 0;
      for (int64 i = row * columns; i < (row + 1) * columns; ++i) output0[i] = sum = plus(sum, input0[i]);
      output1[row] = sum;
    })";
  return {.name = "running_sum",
          .formula = [](const Values& x) { return Values{cumsum(x[0], -1), sum(x[0], -1)}; },
          .cpu = CpuKernel{weft_custom_running_sum, 3, sizeof(float)},
          .cuda = GpuKernel{body, 2, 4, "static __device__ float plus(float a, float b) { return a + b; }"},
          .hip = GpuKernel{body, 2, 4, "static __device__ float plus(float a, float b) { return a + b; }"},
          .opencl = GpuKernel{body, 2, 4, "static float plus(float a, float b) { return a + b; }"}};
}

/// With a formula that is 1 too large, so that a result shows which of the two ran.
inline CustomKernel telltale() {
  CustomKernel kernel = running_sum();
  kernel.formula = [](const Values& x) { return Values{cumsum(x[0], -1) + 1, sum(x[0], -1) + 1}; };
  return kernel;
}

inline Graph graph_of(const CustomKernel& kernel, const PortOptions& options = {},
                      const Shape& shape = {2, 3}) {
  Graph graph;
  const Values results = custom_kernel(kernel, {graph.input("x", f32, shape, options)});
  graph.output("sums", results[0]);
  graph.output("totals", results[1]);
  return graph;
}

inline Tensor one_to_six() { return Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3}); }

inline void check_sums(const std::vector<Tensor>& results, double excess = 0) {
  check_values(results[0], {1 + excess, 3 + excess, 6 + excess, 4 + excess, 9 + excess, 15 + excess});
  check_values(results[1], {6 + excess, 15 + excess});
}

}  // namespace weft::testing
