#include "gpu/driver.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "weft/runtime/fail.h"

namespace weft::gpu {
namespace {

std::atomic<bool> is_child = false, is_exiting = false;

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

}  // namespace

SharedLibrary::SharedLibrary(std::string what, const std::vector<std::string>& files, int flags)
    : what_(std::move(what)) {
  std::vector<std::string> reasons;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
    if (handle_ != nullptr) return;
    reasons.emplace_back(dlerror());
  }
  fail("cannot load {}: {}", what_, fmt::join(reasons, "; "));
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail("{} is too old: {} lacks {}", what_, file_, symbol);
  return address;
}

bool SharedLibrary::shares(const char* symbol, const SharedLibrary& other) const {
  return dlsym(handle_, symbol) == other.address_of(symbol);
}

std::filesystem::path SharedLibrary::folder(const char* symbol) const {
  Dl_info found{};
  dladdr(address_of(symbol), &found);
  std::error_code absent;
  return std::filesystem::canonical(found.dli_fname, absent).parent_path();
}

bool is_loaded(const char* file) {
  void* library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

// A namespace from dlmopen would do that too, but its second C library knows neither our threads nor our
// environment.
int llvm_isolation() {
  return dlsym(RTLD_DEFAULT, "LLVMContextCreate") == nullptr || replaces_standard_symbols() ? 0
                                                                                            : RTLD_DEEPBIND;
}

void claim_drivers() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { is_child = true; });
  watch_for_exit();
}

void expect_own_drivers() {
  if (is_child)
    fail("a GPU cannot be used in the child of a fork once the parent has used one: fork first, or exec");
}

// Handlers run in the reverse of this order, so this one comes before those that a driver has registered.
void watch_for_exit() {
  std::atexit([] { is_exiting = true; });
}

bool may_release() { return !is_child && !is_exiting; }

}  // namespace weft::gpu
