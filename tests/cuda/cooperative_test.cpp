// Kernels whose blocks wait for one another.

#include "cuda/fixture.h"
#include "gpu/cuda/api.h"
#include "gpu/cuda/compiler.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// Each block keeps its number in shared memory while it waits until `expected` blocks have come.
std::string meeting(std::string_view expected) {
  return fmt::format(R"(extern "C" __global__ void __launch_bounds__(512) k(int* y, unsigned* status) {{
    __shared__ int own[1];
    if (threadIdx.x == 0) {{
      own[0] = blockIdx.x;
      atomicAdd(status + 1, 1u);
      while (*(volatile unsigned*)(status + 1) < {}) __nanosleep(20);
    }}
    __syncthreads();
    y[own[0]] = gridDim.x;
  }})",
                     expected);
}

Ints run(uint32_t tasks, uint32_t threads, bool is_cooperative, std::string_view expected = "gridDim.x",
         const std::string& device = "cuda") {
  const Kernel kernel{.symbol = "k", .tasks = tasks, .threads = threads, .is_cooperative = is_cooperative};
  return ints(Context(one_kernel(kernel, meeting(expected), 8), {.device = device}).run({})[0]);
}

}  // namespace

TEST_CASE("a cooperative kernel gets as many blocks as are resident at once") {
  if (lacks_stand_in()) return;
  CHECK(run(3, 32, true) == Ints{3, 3, 3, -1, -1, -1, -1, -1});
  CHECK(run(100, 32, true) == Ints(8, 8));
  CHECK(run(100, 512, true) == Ints{4, 4, 4, 4, -1, -1, -1, -1});
}

TEST_CASE("blocks that cannot meet are errors") {
  if (lacks_stand_in()) return;
  check_error("the launch is not cooperative", [] { run(2, 32, false); });
  check_error("wait for one another forever", [] { run(2, 32, true, "3"); });
  check_error("compile without `megakernel`", [] { run(2, 32, true, "2", "cuda:2"); });
}

TEST_CASE("the driver refuses a cooperative grid that does not fit, and too much shared memory") {
  if (lacks_stand_in()) return;
  using namespace gpu::cuda;
  const RealNvrtc none("");  // which would refuse `large` before the driver could
  REQUIRE(find_device("cuda").problem.empty());
  const DriverApi& cu = driver();
  const std::string binary = nvrtc_for(80).compile(meeting("1") + R"(
    extern "C" __global__ void large(int* y, unsigned* status) { __shared__ int s[12289]; *y = s[*y]; })");
  gpu::cuda::Context* context = nullptr;
  Image* image = nullptr;
  gpu::cuda::Function *small = nullptr, *large = nullptr;
  CuStream* stream = nullptr;
  Pointer memory = 0;
  REQUIRE(cu.retain_context(&context, 0) + cu.push_context(context) == 0);
  REQUIRE(cu.load_module(&image, binary.c_str()) + cu.create_stream(&stream, 0) + cu.allocate(&memory, 64) ==
          0);
  REQUIRE(cu.find_function(&small, image, "k") + cu.find_function(&large, image, "large") == 0);
  void* parameters[] = {&memory, &memory};
  CHECK(cu.launch_cooperative(small, 5, 1, 1, 512, 1, 1, 0, stream, parameters) == 720);
  CHECK(cu.launch_cooperative(large, 1, 1, 1, 32, 1, 1, 0, stream, parameters) == 1);
  CHECK(cu.launch(large, 1, 1, 1, 32, 1, 1, 0, stream, parameters, nullptr) == 1);
  CHECK(cu.destroy_stream(stream) + cu.free(memory) + cu.unload_module(image) == 0);
  CHECK(cu.pop_context(&context) == 0);
}
