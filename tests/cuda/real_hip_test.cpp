// The runtime's dealings with AMD's own libraries, as far as they go without a GPU. Each case loads them in a
// child.

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "gpu/hip/api.h"
#include "gpu/hip/comgr.h"
#include "runtime/expect.h"
#include "weft/devices.h"

using namespace weft;
using namespace weft::testing;

namespace {

bool load_runtime() {
  return std::ranges::any_of(std::array{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"},
                             [](const char* name) { return dlopen(name, RTLD_NOW) != nullptr; });
}

bool lacks_runtime() {
  if (holds_in_child(load_runtime)) return false;
  MESSAGE("skipped: the HIP runtime is not on the loader's path");
  return true;
}

}  // namespace

TEST_CASE("the real libraries have every function, and say that there is no device") {
  if (lacks_runtime()) return;
  CHECK(holds_in_child([] {
    setenv("HIP_VISIBLE_DEVICES", "-1", 1);
    load_runtime();
    gpu::hip::hiprtc();
    return find_device("hip").problem.find("hipError") != std::string::npos;
  }));
}

TEST_CASE("without the kernel's driver, the error says so and nothing is loaded") {
  if (std::filesystem::exists("/dev/kfd") || std::filesystem::exists("/dev/dxg"))
    return static_cast<void>(std::puts("skipped: it is here"));
  CHECK(holds_in_child([] {
    return find_device("hip").problem.starts_with("AMD's driver is not running") &&
           !gpu::is_loaded("libamdhip64.so.5");
  }));
}

TEST_CASE("HIP and OpenCL in one process work or give an error, in either order") {
  if (lacks_runtime()) return;
  const auto is_fine = [](const std::string& error) {
    return error == "nothing was thrown" || error.find("cannot share") != std::string::npos;
  };
  CHECK(holds_in_child([&] {
    find_device("opencl");
    return is_fine(error_of([] {
      gpu::hip::expect_room_for_hip({""});
      load_runtime();
      find_device("hip");
    }));
  }));
  CHECK(holds_in_child([] {
    load_runtime();
    find_device("hip");
    return list_devices().size() >= 4;
  }));
}
