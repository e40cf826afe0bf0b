// What is particular to HIP in the runtime. The other files of this program run on the stand-in too, unless
// `WEFT_TEST_REAL_HIP` is set.

#include <bit>

#include "cuda/fixture.h"
#include "gpu/hip/api.h"

using namespace weft;
using namespace weft::testing;
namespace hip = weft::gpu::hip;

namespace {

bool is_on_stand_in() {
  static const bool is_used = std::getenv("WEFT_TEST_REAL_HIP") == nullptr && use_hip_stand_in();
  return is_used;
}

bool lacks_hip_stand_in() {
  if (!is_on_stand_in()) MESSAGE("skipped: it needs the stand-in");
  return !is_on_stand_in();
}

}  // namespace

std::string weft::testing::gpu_kind() {
  is_on_stand_in();
  unsetenv("WEFT_TEST_HIPRTC");  // these tests' kernels are not the compiler's
  return "hip";
}

TEST_CASE("a device tells its architecture and the width of its wavefronts") {
  if (lacks_hip_stand_in()) return;
  const DeviceInfo wide = find_device("hip"), narrow = find_device("hip:1");
  CHECK(wide.description == "HIP stand-in on the host (gfx90a:sramecc+:xnack-, wavefronts of 64)");
  CHECK((wide.architecture == 64 && narrow.architecture == 32));
  CHECK(find_device("hip:2").problem == "the last of its kind is hip:1");
}

TEST_CASE("code for wavefronts of 64 is refused by a device with narrower ones") {
  if (lacks_hip_stand_in()) return;
  GpuModel model;
  model.artifact.code[0].architecture = 64;
  CHECK_NOTHROW(Context(model.bind("hip:0")));
  check_error("hip:1: the executable has no code for", [&] { Context(model.bind("hip:1")); });
}

TEST_CASE("a grid of 2^32 threads is refused") {
  if (is_skipped()) return;
  GpuModel model;
  model.artifact.code[0].kernels[store].tasks = 1 << 30;
  check_error("needs 1073741824 blocks", [&] { Context(model.bind()); });
}

TEST_CASE("the caller's device, streams, memory and last error stay its own") {
  if (lacks_hip_stand_in()) return;
  const hip::RuntimeApi& api = hip::runtime();
  hip::CuStream* stream = nullptr;
  hip::Pointer memory = 0;
  REQUIRE(api.set_device(1) == 0);
  REQUIRE(api.create_stream(&stream, gpu::cuda::stream_non_blocking) == 0);
  REQUIRE(api.allocate(&memory, 16) == 0);
  {
    const DeviceAddress address{std::bit_cast<void*>(memory)};
    check_error("not all memory of hip:0", [&] { Tensor::borrow_device(four(), "hip:0", address); });
    check_error("not all memory of hip:1", [&] { Tensor::borrow_device({i32, {5}}, "hip:1", address); });
    CHECK(api.take_last_error() == 0);
    check_error("stream is of another device",
                [&] { Context(GpuModel().bind("hip:0"), {.stream = stream}); });
    int current = -1;
    CHECK((api.current_device(&current) == 0 && current == 1));

    REQUIRE(api.set_device(0) == 0);
    const Tensor x = ints({1, 2, 3, 4});
    const std::array results{Tensor::borrow_device(four(), "hip:1", address), Tensor::zeros({i32, {}})};
    Context context(GpuModel().bind("hip:1"), {.stream = stream});
    context.run_into("infer", {&x, 1}, results);
    CHECK(ints(results[0].to("cpu")) == Ints{3, 6, 9, 12});
  }
  REQUIRE(api.set_device(1) == 0);
  CHECK((api.free(memory) == 0 && api.destroy_stream(stream) == 0 && api.set_device(0) == 0));
}

TEST_CASE("a library that is missing, or is for another runtime, is named") {
  if (lacks_hip_stand_in()) return;
  check_error("cannot load rocBLAS: " + cuda_stand_in_folder() + "/librocblas.so.99",
              [] { hip::rocm_library("rocBLAS", {"librocblas.so.99"}); });
  check_error("libm.so.6 is not for the HIP runtime", [] { hip::rocm_library("MIOpen", {"libm.so.6"}); });
}
