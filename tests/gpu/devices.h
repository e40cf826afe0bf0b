#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "cuda/stand_in.h"
#include "support/devices.h"
#include "weft/devices.h"

namespace weft::testing {

/// Those of `devices()` that are not a CPU.
inline std::vector<Device> gpus() {
  std::vector<Device> found = devices();
  std::erase_if(found, [](const Device& device) { return device.options.target == "cpu"; });
  if (found.empty()) std::puts("skipped: no GPU device is left");
  return found;
}

/// The one for CUDA, if it is among them.
inline std::optional<Device> cuda_device() {
  for (const Device& device : devices())
    if (device.name == "cuda") return device;
  std::puts("skipped: no GPU device for CUDA is left");
  return std::nullopt;
}

/// Those for HIP, which most tests leave out.
inline std::vector<Device> hip_devices() {
  std::vector<Device> found = dealt_devices();
  std::erase_if(found, [](const Device& device) { return !device.options.target.starts_with("hip"); });
  if (found.empty()) std::puts("skipped: no GPU device for HIP is left");
  return found;
}

/// Whether CUDA runs on the stand-in, and not on a GPU.
inline bool is_on_stand_in() { return std::getenv("WEFT_TEST_REAL_CUDA") == nullptr; }

/// For a test of wgmma and TMA, which the stand-in lacks. It says so if the test must be skipped.
inline bool lacks_hopper() {
  if (!is_on_stand_in() && find_device("cuda").architecture == 90) return false;
  std::puts("skipped: no GPU of sm_90");
  return true;
}

/// For a test of what only the stand-in shows. It says so if the test must be skipped.
inline bool lacks_stand_in() {
  // The stand-in cannot be loaded beside a real driver.
  if (is_on_stand_in() && use_cuda_stand_in()) return false;
  std::puts("skipped: no GPU stand-in");
  return true;
}

}  // namespace weft::testing
