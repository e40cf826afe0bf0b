#include "gpu/hip/comgr.h"

#include <dlfcn.h>

#include "gpu/driver.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::hip {
namespace {

constexpr const char* names[] = {"libamd_comgr.so.3", "libamd_comgr.so.2"};

/// The file of the shared LLVM that a library depends on, if any. It closes the library.
std::string shared_llvm_of(void* library) {
  if (library == nullptr) return "";
  Dl_info found{};
  dladdr(dlsym(library, "LLVMContextCreate"), &found);
  const std::string file = found.dli_fname != nullptr ? found.dli_fname : "";
  dlclose(library);
  return file.find("libLLVM") == std::string::npos ? "" : file;
}

}  // namespace

// In a namespace of its own it meets nothing.
void expect_room_for_hip() {
  if (!is_loaded("libOpenCL.so.1")) return;
  for (const char* name : names)
    if (const std::string llvm = is_loaded(name) ? "" : shared_llvm_of(dlmopen(LM_ID_NEWLM, name, RTLD_LAZY));
        !llvm.empty() && is_loaded(llvm.c_str()))
      fail(
          "HIP cannot share {} with an OpenCL driver; use it in a process that does not look for OpenCL's "
          "devices",
          llvm);
}

void expect_room_for_opencl() {
  for (const char* name : names)
    if (const std::string llvm = shared_llvm_of(dlopen(name, RTLD_LAZY | RTLD_NOLOAD));
        !llvm.empty() && !is_loaded("libOpenCL.so.1"))
      fail(
          "OpenCL's drivers cannot share {} with HIP; use them in a process that does not look for HIP's "
          "devices",
          llvm);
}

void isolate_comgr(const std::filesystem::path& folder) {
  if (llvm_isolation() == 0) return;
  for (const char* name : names)
    if (dlopen((folder / name).c_str(), RTLD_LAZY | RTLD_LOCAL | llvm_isolation()) != nullptr) return;
}

}  // namespace weft::gpu::hip
