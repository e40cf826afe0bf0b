#include "cpu/custom_kernels.h"

#include <dlfcn.h>

#include <map>

#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"

namespace weft {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, weft_kernel> functions;
  std::vector<void*> libraries;
};

Registry& registry() {
  static Registry only;
  return only;
}

}  // namespace

void register_kernel(const std::string& name, weft_kernel function) {
  if (function == nullptr) fail("the function of the kernel '{}' is null", name);
  const Lock lock(registry().mutex);
  if (registry().functions.try_emplace(name, function).first->second != function)
    fail("the kernel '{}' already has another function; give each function a name of its own", name);
}

void load_kernels(const std::filesystem::path& library) {
  // Without a slash, the loader would search the system's folders.
  void* handle = dlopen(("." / library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("cannot load kernels: {}", dlerror());
  const Lock lock(registry().mutex);
  if (std::ranges::count(registry().libraries, handle) == 0) registry().libraries.push_back(handle);
}

weft_kernel find_kernel(const std::string& name) {
  const std::string symbol = artifact::custom_symbol(name);
  const Lock lock(registry().mutex);
  if (const auto found = registry().functions.find(name); found != registry().functions.end())
    return found->second;
  for (void* library : registry().libraries)
    if (void* address = dlsym(library, symbol.c_str())) return reinterpret_cast<weft_kernel>(address);
  fail(
      "the model needs the custom kernel '{}'. Give its function to register_kernel, or give a shared "
      "library "
      "that defines {} to load_kernels or --kernels",
      name, symbol);
}

}  // namespace weft
