#include "weft/devices.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "cpu/processor.h"
#include "cpu/thread_pool.h"
#include "gpu/device.h"
#include "gpu/driver.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"

namespace weft {
namespace {

using gpu::Device;
using gpu::Devices;

struct Kind {
  std::string_view name;
  Devices (*find)();
  /// Never freed, since static objects may hold memory of theirs.
  const Devices* found = nullptr;
};

constinit Kind kinds[] = {
    {"cuda", gpu::find_cuda_devices}, {"hip", gpu::find_hip_devices}, {"opencl", gpu::find_opencl_devices}};
constinit std::mutex mutex;

/// Throws if there are none, and looks again the next time.
const Devices& devices_of(Kind& kind) {
  const Lock lock(mutex);
  gpu::expect_own_drivers();
  if (kind.found == nullptr) {
    kind.found = new Devices(kind.find());
    gpu::claim_drivers();
  }
  return *kind.found;
}

Kind& kind_named(std::string_view name) {
  const std::string_view prefix = gpu::kind_of(name), number = name.substr(prefix.size());
  const bool is_sound =
      number.empty() || (number.size() > 1 && number.find_first_not_of("0123456789", 1) == std::string::npos);
  const auto kind = std::ranges::find(kinds, prefix, &Kind::name);
  if (kind == std::end(kinds) || !is_sound)
    fail(
        "the device '{}' is unknown: expected cpu, cuda, hip, opencl, or one of those three with a number, "
        "as cuda:1",
        name);
  return *kind;
}

/// Throws if it is missing.
Device& look_up(Kind& kind, std::string_view name) {
  const Devices& devices = devices_of(kind);
  for (const auto& device : devices)
    if (name == kind.name ? device->info().problem.empty() : name == device->info().name) return *device;
  if (name == kind.name) return *devices[0];
  fail("the last of its kind is {}", devices.back()->info().name);
}

DeviceInfo describe_cpu() {
  std::string_view best;
  for (const char* level : {"x86-64-v3", "x86-64-v3-vnni", "x86-64-v4", "x86-64-v4-vnni", "x86-64-v4-bf16",
                            "aarch64", "aarch64-dot"})
    if (processor::supports(level)) best = level;
  const int threads = thread_pool::default_threads();
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return {.name = "cpu",
          .description = fmt::format("{}, {} thread{}", best, threads, threads == 1 ? "" : "s"),
          .memory_bytes = memory,
          .largest_allocation = memory};
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> list = {describe_cpu()};
  // Where HIP and OpenCL cannot be in one process, listing must not take OpenCL from a program that uses it.
  find_device("opencl");
  for (Kind& kind : kinds) {
    try {
      for (const auto& device : devices_of(kind)) list.push_back(device->info());
    } catch (const Error& error) {
      list.push_back({.name = std::string(kind.name), .problem = error.what()});
    }
  }
  return list;
}

DeviceInfo find_device(std::string_view name) {
  if (name == "cpu") return describe_cpu();
  Kind& kind = kind_named(name);
  try {
    return look_up(kind, name).info();
  } catch (const Error& error) {
    return {.name = std::string(name), .problem = error.what()};
  }
}

Device& gpu::open_device(std::string_view name) {
  if (const std::string problem = find_device(name).problem; !problem.empty())
    fail("the device '{}' cannot be used: {}", name, problem);
  return look_up(kind_named(name), name);
}

}  // namespace weft
