#include "gpu/cuda/api.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

constexpr int oldest_major = 12, newest_major = 13;

/// NVRTC asks for this library by its bare name, which finds it beside NVRTC only once it is loaded.
void load_builtins(const NvrtcApi& api) {
  const std::filesystem::path folder = std::filesystem::path(api.library.file()).parent_path();
  if (int major = 0, minor = 0; !folder.empty() && api.version(&major, &minor) == 0)
    dlopen((folder / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

// One of a later major version than the driver's makes code that the driver refuses.
std::vector<std::string> toolkit_files(std::string_view name, std::vector<int> versions) {
  const int version = driver_version(), driver_major = version / 1000;
  if (driver_major < oldest_major)
    fail("the driver serves CUDA {}.{}, and weft needs {}", driver_major, version % 1000 / 10, oldest_major);
  if (versions.empty())
    for (int major = std::min(driver_major, newest_major); major >= oldest_major; --major)
      versions.push_back(major);
  std::vector<std::string> folders = {""};
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home == '/')
    folders.push_back(fmt::format("{}/lib64/", home));
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> files;
  for (const std::string& folder : folders)
    for (const int each : versions) files.push_back(fmt::format("{}{}.so.{}", folder, name, each));
  return files;
}

const DriverApi& driver() {
  static const DriverApi* const loaded = new DriverApi{{{"the NVIDIA driver", {"libcuda.so.1"}}}};
  return *loaded;
}

const OverlapApi& overlap() {
  static const OverlapApi* const loaded = new OverlapApi{driver().library};
  return *loaded;
}

const HopperApi& hopper() {
  static const HopperApi* const loaded = new HopperApi{driver().library};
  return *loaded;
}

const NvrtcApi& nvrtc() {
  static const NvrtcApi* const loaded = [] {
    const auto* api = new NvrtcApi{{{"NVRTC", toolkit_files("libnvrtc")}}};
    load_builtins(*api);
    return api;
  }();
  return *loaded;
}

const CublasApi& cublas() {
  static const CublasApi* const loaded = new CublasApi{{"cuBLAS", toolkit_files("libcublas")}};
  return *loaded;
}

int driver_version() {
  int version = 0;
  if (const Status status = driver().version(&version); status != 0)
    fail("the NVIDIA driver does not tell its version: error {}", status);
  return version;
}

}  // namespace weft::gpu::cuda
