#include "device/opencl/api.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace weft::gpu::opencl {
namespace {

namespace fs = std::filesystem;

/// The libraries that the ICD loader is going to load.
std::vector<std::string> vendor_libraries() {
  const char* chosen = std::getenv("OCL_ICD_VENDORS");
  const fs::path place = chosen != nullptr && *chosen != '\0' ? chosen : "/etc/OpenCL/vendors";
  std::vector<fs::path> files = {place};
  std::error_code absent;
  if (fs::is_directory(place, absent))
    files.assign(fs::directory_iterator(place, absent), {});
  else if (place.extension() != ".icd")
    return {place};
  std::vector<std::string> libraries;
  for (const fs::path& file : files)
    if (std::string name; file.extension() == ".icd" && std::getline(std::ifstream(file), name))
      libraries.push_back(name);
  return libraries;
}

/// Whether the program has its own of something that the C and C++ libraries define, such as an allocator. A
/// library that prefers its dependencies' symbols would use the wrong one.
bool replaces_standard_symbols() {
  void* standard = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
  if (standard == nullptr) return true;
  constexpr const char* symbols[] = {"malloc", "environ", "_Znwm", "_ZSt4cout", "_ZSt4cerr"};
  const bool replaces = std::ranges::any_of(
      symbols, [&](const char* symbol) { return dlsym(RTLD_DEFAULT, symbol) != dlsym(standard, symbol); });
  dlclose(standard);
  return replaces;
}

/// Drivers such as PoCL bring an LLVM of another version than the compiler's, and would get some of their
/// virtual tables from ours. Loaded ahead of the ICD loader with RTLD_DEEPBIND, they keep to their own. (A
/// namespace from dlmopen would do that too, but its second C library knows neither our threads nor our
/// environment.)
void isolate_vendors() {
  if (dlsym(RTLD_DEFAULT, "LLVMContextCreate") == nullptr || replaces_standard_symbols()) return;
  for (const std::string& library : vendor_libraries())
    dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND);  // the loader skips one that fails
}

}  // namespace

const Api& api() {
  static const Api* const loaded = [] {
    SharedLibrary loader("the OpenCL loader", {"libOpenCL.so.1"});
    isolate_vendors();
    return new Api{std::move(loader)};
  }();
  return *loaded;
}

}  // namespace weft::gpu::opencl
