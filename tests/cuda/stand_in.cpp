#include "cuda/stand_in.h"

#include <dlfcn.h>

#include <cstdlib>

#include "weft/runtime/fail.h"

namespace weft::testing {
namespace {

void* load(const char* name) {
  void* library = dlopen(fmt::format("{}/{}", cuda_stand_in_folder(), name).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load the CUDA stand-in: {}", dlerror());
  return library;
}

// A library that is loaded answers to its soname, before any search.
bool use(std::initializer_list<const char*> names) {
  if (cuda_stand_in_folder().empty()) return false;
  for (const char* name : names)
    if (load(name) != dlopen(name, RTLD_NOW | RTLD_NOLOAD))
      fail("the real {} was loaded before the stand-in", name);
  return true;
}

}  // namespace

std::string cuda_stand_in_folder() { return WEFT_STAND_IN_FOLDER; }

std::string real_nvrtc_file() { return WEFT_REAL_NVRTC; }

bool has_real_nvrtc() { return !real_nvrtc_file().empty(); }

bool use_cuda_stand_in() {
  return use({"libcuda.so.1", "libnvrtc.so.13", "libcublas.so.13", "libcublasLt.so.13", "libcudnn_graph.so.9",
              "libnccl.so.2"});
}

bool use_hip_stand_in() { return std::getenv("WEFT_TEST_REAL_CUDA") == nullptr && use({"libamdhip64.so.6"}); }

CudaCounters cuda_counters() {
  CudaCounters counters;
  reinterpret_cast<void (*)(CudaCounters*)>(dlsym(load("libcuda.so.1"), "stand_in_counters"))(&counters);
  return counters;
}

}  // namespace weft::testing
