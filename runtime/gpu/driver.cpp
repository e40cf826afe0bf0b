#include "gpu/driver.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "weft/runtime/fail.h"

namespace weft::gpu {
namespace {

std::atomic<bool> is_child = false, is_exiting = false;

}  // namespace

SharedLibrary::SharedLibrary(std::string what, const std::vector<std::string>& files)
    : what_(std::move(what)) {
  std::vector<std::string> reasons;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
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
