#include "gpu/opencl/api.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "gpu/hip/comgr.h"

namespace weft::gpu::opencl {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Where the loader looks for .icd files unless it is told otherwise: in /etc, or in that of its own prefix,
/// as conda's does.
fs::path vendor_folder(const SharedLibrary& loader) {
  if (std::string chosen = variable("OPENCL_VENDOR_PATH"); !chosen.empty()) return chosen;
  std::error_code absent;
  const fs::path own = loader.folder("clGetPlatformIDs").parent_path() / "etc/OpenCL/vendors";
  return fs::is_directory(own, absent) ? own : "/etc/OpenCL/vendors";
}

/// The libraries that the ICD loader is going to load, by the rules of ocl-icd and of Khronos's loader.
std::vector<std::string> vendor_libraries(const SharedLibrary& loader) {
  std::vector<std::string> libraries;
  std::istringstream named(variable("OCL_ICD_FILENAMES"));
  for (std::string name; std::getline(named, name, ':');) libraries.push_back(name);

  const fs::path chosen = variable("OCL_ICD_VENDORS"), usual = vendor_folder(loader);
  std::vector<fs::path> files = {usual / chosen, chosen};
  std::error_code absent;
  if (chosen.empty() || fs::is_directory(chosen, absent))
    files.assign(fs::directory_iterator(chosen.empty() ? usual : chosen, absent), {});
  else if (chosen.extension() != ".icd")
    libraries.push_back(chosen);
  for (const fs::path& file : files)
    if (std::string name; file.extension() == ".icd" && std::getline(std::ifstream(file), name))
      libraries.push_back(name);
  return libraries;
}

/// Drivers such as PoCL bring an LLVM, so they are loaded ahead of the ICD loader.
void isolate_vendors(const SharedLibrary& loader) {
  if (llvm_isolation() == 0) return;
  for (const std::string& library : vendor_libraries(loader))
    dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL | llvm_isolation());  // the loader skips one that fails
}

}  // namespace

std::string name_of(Status status) {
#define WEFT_OPENCL_ERROR(symbol, value) {value, #symbol},
  constexpr std::pair<Status, const char*> names[] = {WEFT_OPENCL_ERRORS(WEFT_OPENCL_ERROR)};
#undef WEFT_OPENCL_ERROR
  for (const auto& [value, name] : names)
    if (value == status) return name;
  return fmt::format("OpenCL error {}", status);
}

const Api& api() {
  static const Api* const loaded = [] {
    hip::expect_room_for_opencl();
    SharedLibrary loader("the OpenCL loader", {"libOpenCL.so.1"});
    isolate_vendors(loader);
    return new Api{std::move(loader)};
  }();
  return *loaded;
}

}  // namespace weft::gpu::opencl
