#include "gpu/hip/comgr.h"

#include <dlfcn.h>

#include <optional>

#include "gpu/driver.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::hip {
namespace {

constexpr const char* names[] = {"libamd_comgr.so.3", "libamd_comgr.so.2"};

/// The file of the shared LLVM that a handle of dlopen's leads to, if any.
std::string shared_llvm_of(void* library) {
  Dl_info found{};
  dladdr(dlsym(library, "LLVMContextCreate"), &found);
  const std::string file = found.dli_fname != nullptr ? found.dli_fname : "";
  return file.find("libLLVM") == std::string::npos ? "" : file;
}

/// That of the first comgr that `open` gives, if there is one.
std::optional<std::string> llvm_of_comgr(const std::vector<std::string>& folders, const auto& open) {
  for (const std::string& folder : folders)
    for (const char* name : names)
      if (void* library = open((folder + name).c_str())) {
        std::string llvm = shared_llvm_of(library);
        dlclose(library);
        return llvm;
      }
  return std::nullopt;
}

std::optional<std::string> llvm_of_loaded_comgr() {
  return llvm_of_comgr({""}, [](const char* file) { return dlopen(file, RTLD_LAZY | RTLD_NOLOAD); });
}

}  // namespace

void expect_room_for_hip(const std::vector<std::string>& folders) {
  const std::optional<std::string> loaded = llvm_of_loaded_comgr();
  const std::string ours = shared_llvm_of(RTLD_DEFAULT);
  const bool meets_ours = !ours.empty() && (loaded || llvm_isolation() == 0),
             meets_opencl = !loaded && is_loaded("libOpenCL.so.1");
  if (!meets_ours && !meets_opencl) return;
  // In a namespace of its own it meets nothing.
  const auto open_apart = [](const char* file) { return dlmopen(LM_ID_NEWLM, file, RTLD_LAZY); };
  const std::string theirs = loaded ? *loaded : llvm_of_comgr(folders, open_apart).value_or("");
  if (theirs.empty()) return;
  if (meets_ours && std::filesystem::path(theirs).filename() != std::filesystem::path(ours).filename())
    fail(
        "HIP's {} cannot be kept apart from {} in this program; install AMD's own packages, or run an "
        "artifact in a program without weft's compiler",
        theirs, ours);
  if (meets_opencl && is_loaded(theirs.c_str()))
    fail(
        "HIP cannot share {} with an OpenCL driver; use it in a process that does not look for OpenCL's "
        "devices",
        theirs);
}

void expect_room_for_opencl() {
  if (const std::string llvm = llvm_of_loaded_comgr().value_or("");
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
