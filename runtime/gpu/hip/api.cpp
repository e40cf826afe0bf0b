#include "gpu/hip/api.h"

#include <unistd.h>

#include <cstdlib>

#include "gpu/hip/comgr.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::hip {
namespace {

constexpr const char* runtime_names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};

std::vector<std::string> runtime_files() {
  // Streams and memory are shared with the rest of the process only if it has the same runtime.
  for (const char* name : runtime_names)
    if (is_loaded(name)) {
      expect_room_for_hip({SharedLibrary("HIP", {name}).folder("hipInit") / ""});
      return {name};
    }
  // The second is that of Windows's subsystem for Linux.
  if (access("/dev/kfd", F_OK) != 0 && access("/dev/dxg", F_OK) != 0)
    fail("AMD's driver is not running: there is no /dev/kfd, which a container must be given too");
  std::vector<std::string> folders = {"", "/opt/rocm/lib/"}, files;
  if (const char* home = std::getenv("ROCM_PATH"); home != nullptr && *home == '/')
    folders.insert(folders.begin(), fmt::format("{}/lib/", home));
  expect_room_for_hip(folders);
  for (const std::string& folder : folders)
    for (const char* name : runtime_names) files.push_back(folder + name);
  return files;
}

std::vector<std::string> beside_runtime(const std::vector<std::string>& names) {
  std::vector<std::string> files;
  files.reserve(2 * names.size());
  for (const std::string& name : names) files.push_back(runtime().library.folder("hipInit") / name);
  files.insert(files.end(), names.begin(), names.end());
  return files;
}

}  // namespace

const RuntimeApi& runtime() {
  static const RuntimeApi* const loaded = [] {
    const auto* api =
        new RuntimeApi{{{"AMD's HIP runtime", runtime_files(), llvm_isolation()}, /*is_hip=*/true}};
    isolate_comgr(api->library.folder("hipInit"));
    return api;
  }();
  return *loaded;
}

// In ROCm 5.2 it is a part of the runtime.
const cuda::CommonRtcApi& hiprtc() {
  static const cuda::CommonRtcApi* const loaded = [] {
    std::vector<std::string> files =
        beside_runtime({fmt::format("libhiprtc.so.{}", runtime().major_version())});
    if (runtime().major_version() == 5) files.push_back(runtime().library.file());
    return new cuda::CommonRtcApi{{"hipRTC", files, llvm_isolation()}, /*is_hip=*/true};
  }();
  return *loaded;
}

SharedLibrary rocm_library(std::string what, const std::vector<std::string>& names) {
  SharedLibrary library(std::move(what), beside_runtime(names));
  if (!library.shares("hipInit", runtime().library))
    fail("cannot load {}: {} is not for the HIP runtime {}", library.what(), library.file(),
         runtime().library.file());
  return library;
}

}  // namespace weft::gpu::hip
