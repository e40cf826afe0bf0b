// What is particular to OpenCL.

#include "gpu/opencl/api.h"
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
