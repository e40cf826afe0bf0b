#include "cpu/image.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/descriptors.h"
#include "cpu/processor.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

bool is_runnable(const artifact::Code& code) {
  return code.kernels.empty() || processor::supports(code.level);
}

/// Loads a shared object from memory, and keeps no descriptor.
void* open_image(std::span<const std::byte> image) {
  const int descriptor = memfd_create("weft-kernels", MFD_CLOEXEC);
  const auto release = [](const int* number) { close(*number); };
  const std::unique_ptr<const int, decltype(release)> held(descriptor >= 0 ? &descriptor : nullptr);
  struct stat file{};
  if (!held || !write_all(descriptor, image) || fstat(descriptor, &file) != 0)
    fail("cannot load the executable's code: {}", system_reason());
  // The loader knows a library by its path, and the descriptor's number will be used again. So the path also
  // spells the bits of the inode's number, which no other library that is loaded has.
  std::string path = "/proc/self/fd/";
  for (ino_t bits = file.st_ino; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : "/";
  void* handle = dlopen((path + std::to_string(descriptor)).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("cannot load the executable's code: {}", dlerror());
  return handle;
}

}  // namespace

bool LoadedImage::runs_here(std::span<const artifact::Code> alternatives) {
  return alternatives.empty() || std::ranges::any_of(alternatives, is_runnable);
}

// Delegating makes the destructor run if loading throws.
LoadedImage::LoadedImage(std::span<const artifact::Code> alternatives) : LoadedImage() {
  if (!runs_here(alternatives)) {
    std::vector<std::string_view> levels;
    for (const artifact::Code& code : alternatives) levels.push_back(code.level);
    fail("this processor cannot run the executable, which needs {}: compile it for this processor",
         fmt::join(levels, " or "));
  }
  const auto code = std::ranges::find_if(alternatives, is_runnable);
  if (code != alternatives.end() && !code->kernels.empty()) load(*code);
}

void LoadedImage::load(const artifact::Code& code) {
  if (!std::ranges::all_of(code.kernels, &std::string::empty, &artifact::Kernel::symbol))
    handle_ = open_image(code.image);
  for (const artifact::Kernel& kernel : code.kernels) {
    // One without a name only keeps the place of a kernel that a GPU runs.
    void* address = kernel.symbol.empty() ? nullptr : dlsym(handle_, kernel.symbol.c_str());
    if (address == nullptr && !kernel.symbol.empty())
      fail("the executable's code for {} lacks the kernel '{}'", code.level, kernel.symbol);
    kernels_.push_back({reinterpret_cast<artifact::KernelFunction>(address), kernel.tasks,
                        kernel.scratch_bytes, kernel.cuts, kernel.custom});
  }
}

LoadedImage::~LoadedImage() {
  if (handle_ != nullptr) dlclose(handle_);
}

}  // namespace weft
