#pragma once

#include <cstdio>

#include "support/devices.h"

namespace weft::testing {

/// Those of `devices()` that are not a CPU.
inline std::vector<Device> gpus() {
  std::vector<Device> found = devices();
  std::erase_if(found, [](const Device& device) { return device.options.target == "cpu"; });
  if (found.empty()) std::puts("skipped: no GPU device is left");
  return found;
}

}  // namespace weft::testing
