// What is particular to OpenCL.

#include "gpu/opencl/api.h"
#include "gpu/opencl/clblast_api.h"
#include "runtime/abi.h"
#include "runtime/gpu_fixture.h"

std::string weft::testing::gpu_kind() { return "opencl"; }

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace weft::gpu::opencl {
WEFT_OPENCL_FUNCTIONS(WEFT_CHECK_FUNCTION)
WEFT_OPENCL_CONSTANTS(WEFT_CHECK_CONSTANT)
#define WEFT_CHECK_ERROR(symbol, value) static_assert((symbol) == (value));
WEFT_OPENCL_ERRORS(WEFT_CHECK_ERROR)
}  // namespace weft::gpu::opencl
#else
TEST_CASE("the declarations of OpenCL are the header's") { MESSAGE("skipped: CL/cl.h was not found"); }
#endif

#if __has_include(<CL/cl.h>) && __has_include(<clblast_c.h>)
#include <clblast_c.h>

namespace weft::gpu::opencl {
WEFT_CLBLAST_FUNCTIONS(WEFT_CHECK_FUNCTION)
WEFT_CLBLAST_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_CLBLAST_ERRORS(WEFT_CHECK_ERROR)
}  // namespace weft::gpu::opencl
#else
TEST_CASE("the declarations of CLBlast are the header's") { MESSAGE("skipped: clblast_c.h was not found"); }
#endif

using namespace weft;
using namespace weft::testing;

TEST_CASE("a device that says it has f64 computes in it") {
  if (is_skipped()) return;
  if (!find_device("opencl").has_f64) {
    MESSAGE("skipped: the device has no f64");
    return;
  }
  Artifact artifact =
      contents(one_kernel({"k"}, "KERNEL k(BUFFER(y), STATUS) { *AT(y) = 1e10 + (*status + 3) - 1e10; }", 1));
  artifact.code[0].needs_f64 = true;
  CHECK(ints(Context(bind(artifact, {})).run({})[0]) == Ints{3});
}

TEST_CASE("a kernel whose parameters are not the launch's is an error") {
  if (is_skipped()) return;
  const char* source = "KERNEL k(BUFFER(a), BUFFER(b), STATUS) {}";
  for (const size_t operands : {1, 3})
    check_error("cannot launch kernel 'k'", [&] { Context(one_kernel({"k"}, source, 4, operands)).run({}); });
}

TEST_CASE("a context works on the caller's command queue, in the context of the device's tensors") {
  if (is_skipped()) return;
  namespace cl = gpu::opencl;
  const cl::Api& api = cl::api();
  const Tensor x = on_gpu({0, 0, 0, 0});
  auto* memory = static_cast<cl::Memory*>(x.device_address().memory);
  cl::Context* own = nullptr;
  cl::DeviceId* device = nullptr;
  REQUIRE(api.buffer_info(memory, cl::memory_context, sizeof(void*), static_cast<void*>(&own), nullptr) == 0);
  constexpr uint32_t context_devices = 0x1081;
  const auto context_info =
      api.library.function<int(cl::Context*, uint32_t, size_t, void*, size_t*)>("clGetContextInfo");
  REQUIRE(context_info(own, context_devices, sizeof(void*), static_cast<void*>(&device), nullptr) == 0);
  const auto queue = gpu::own(api.create_queue(own, device, 0, nullptr), api.release_queue);

  const GpuModel model;
  Context context(model.bind(), {.stream = queue.get()});
  const int seven = 7;
  REQUIRE(api.fill(queue.get(), memory, &seven, sizeof seven, 0, 16, 0, nullptr, nullptr) == 0);
  CHECK(ints(context.enqueue("infer", {x})[0]) == Ints{9, 11, 13, 15});
  check_error("is not of the OpenCL context", [&] { Context(model.bind(), {.stream = nullptr}); });
}
