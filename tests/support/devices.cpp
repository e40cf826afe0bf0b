#include "support/devices.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <random>
#include <sstream>

#include "cuda/stand_in.h"
#include "support/comparison.h"
#include "support/other_systems.h"
#include "weft/devices.h"
#include "weft/inspect.h"
#include "weft/runtime/fail.h"

namespace weft::testing {
namespace {

bool has_avx512() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

/// The tests run CUDA and HIP on the stand-in, unless `WEFT_TEST_REAL_CUDA` or `WEFT_TEST_REAL_HIP` is set.
std::string lacks(std::string_view device) {
  if (device == "cuda" && std::getenv("WEFT_TEST_REAL_CUDA") == nullptr && !use_cuda_stand_in())
    return "stand-in for CUDA";
  if (device == "cuda" && !has_real_nvrtc())
    std::puts("skipped: compiling CUDA with the real NVRTC, which is not here");
  if (device.starts_with("hip") && std::getenv("WEFT_TEST_REAL_HIP") == nullptr && !use_hip_stand_in())
    return "stand-in for HIP";
  if (const char* hiprtc = std::getenv("WEFT_TEST_HIPRTC");
      device == "hip" && (hiprtc == nullptr || *hiprtc == '\0'))
    std::puts("skipped: compiling HIP with the real hipRTC, which WEFT_TEST_HIPRTC does not name");
  const std::string problem = find_device(device).problem;
  return problem.empty() ? "" : fmt::format("{} ({})", device, problem);
}

// As on a small device, so that small cases get the tiles of large ones, and large ones meet the limits.
constexpr GpuOptions small_gpu{.block_threads = 64,
                               .shared_bytes = 16 << 10,
                               .multiprocessors = 1,
                               .cublas = false,
                               .cudnn = false,
                               .graph_capture = false,
                               .pinned_staging = false,
                               .tensor_cores = false,
                               .megakernel = true,
                               .clblast = false};

/// Optimised code would generate products as small as the tests'.
Device with_clblast() {
  std::string missing = lacks("opencl");
  if (missing.empty() && dlopen("libclblast.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) missing = "CLBlast";
  return {"opencl-clblast", {.target = "opencl", .optimize = false, .verify_passes = true}, missing};
}

std::vector<Device> requested_devices() {
  const char* names = std::getenv("WEFT_TEST_DEVICES");
  if (names == nullptr) return all_devices();
  std::vector<Device> known = all_devices(), requested;
  known.insert(known.end(), other_systems().begin(), other_systems().end());
  if (std::string_view(names).find("clblast") != std::string_view::npos) known.push_back(with_clblast());
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    const auto found = std::ranges::find(known, name, &Device::name);
    if (found == known.end()) fail("WEFT_TEST_DEVICES: there is no device named '{}'", name);
    requested.push_back(*found);
  }
  return requested;
}

}  // namespace

const std::vector<Device>& all_devices() {
  static const std::vector<Device> table = {
      {"host", {.verify_passes = true}},
      {"avx2", {.cpu = "x86-64-v3", .verify_passes = true}},
      {"avx512", {.cpu = "x86-64-v4", .verify_passes = true}, has_avx512() ? "" : "AVX-512"},
      {"avx512-schedules", {.cpu = "x86-64-v3", .vector_bits = 512, .verify_passes = true}},
      {"unoptimized", {.optimize = false, .verify_passes = true}},
      {"opencl", {.target = "opencl", .verify_passes = true}, lacks("opencl"), "", 1},
      {"opencl-small", {.target = "opencl", .gpu = small_gpu, .verify_passes = true}, lacks("opencl"), "", 1},
      {"cuda", {.target = "cuda", .verify_passes = true}, lacks("cuda"), "", 5},
      {"cuda-small", {.target = "cuda", .gpu = small_gpu, .verify_passes = true}, lacks("cuda"), "", 1},
      // The stand-in's first device has wavefronts of 64, and its second of 32.
      {"hip", {.target = "hip", .verify_passes = true}, lacks("hip"), "", 1, true},
      {"hip-wave32", {.target = "hip:1", .verify_passes = true}, lacks("hip:1"), "", 1, true},
      {"aarch64",
       {.triple = "aarch64-linux-gnu", .verify_passes = true},
       std::filesystem::exists(WEFT_AARCH64_CHECKER)
           ? ""
           : "runtime for qemu-user, which the test package-aarch64 builds",
       "qemu-aarch64 -L /usr/aarch64-linux-gnu '" WEFT_AARCH64_CHECKER "'"},
  };
  return table;
}

const std::vector<Device>& dealt_devices() {
  static const std::vector<Device> usable = [] {
    std::vector<Device> found;
    for (const Device& device : requested_devices()) {
      if (device.lacks.empty())
        found.push_back(device);
      else
        fmt::print("skipped: device {}, because this machine has no {}\n", device.name, device.lacks);
    }
    if (found.empty()) fail("no device is left to test");
    return found;
  }();
  return usable;
}

const std::vector<Device>& case_devices() {
  static const std::vector<Device> regular = [] {
    std::vector<Device> found = dealt_devices();
    if (std::getenv("WEFT_TEST_DEVICES") == nullptr)
      std::erase_if(found, std::mem_fn(&Device::is_only_dealt));
    return found;
  }();
  return regular;
}

// A hash, so that no period in a table keeps a type away from a device.
size_t deal(const std::vector<Device>& devices, uint64_t turn) {
  std::vector<size_t> tickets;
  for (size_t i = 0; i < devices.size(); ++i) tickets.insert(tickets.end(), devices[i].share, i);
  return tickets[std::mt19937_64(turn)() % tickets.size()];
}

std::vector<Device> in_this_process(std::vector<Device> devices) {
  std::erase_if(devices, [](const Device& device) { return !device.checker.empty(); });
  return devices.empty() ? std::vector{all_devices().front()} : devices;
}

const std::vector<Device>& devices() {
  static const std::vector<Device> local = in_this_process(case_devices());
  return local;
}

double tensor_core_rounding(const Graph& graph, const CompileOptions& options) {
  double most = 0;
  for (const Report::Kernel& kernel : report(graph, options).kernels)
    for (const DType dtype : {f16, bf16})
      if (kernel.schedule.ends_with(fmt::format("on tensor cores in {}", name_of(dtype))))
        most = std::max(most, limits_of(dtype).epsilon / 2);
  return most;
}

}  // namespace weft::testing
