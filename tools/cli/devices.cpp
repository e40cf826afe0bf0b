#include "weft/devices.h"

#include <fmt/core.h>

#include "commands.h"

namespace weft::cli {

void devices_command() {
  for (const DeviceInfo& device : list_devices()) {
    std::string text = device.description;
    if (!device.problem.empty())
      text += (text.empty() ? "" : ", ") + ("not available: " + device.problem);
    else if (device.name != "cpu")
      text += fmt::format(", {} MiB, {} threads and {} KiB in a block{}", device.memory_bytes >> 20,
                          device.block_threads, device.shared_bytes >> 10, device.has_f64 ? "" : ", no f64");
    fmt::print("{:<9} {}\n", device.name, text);
  }
}

}  // namespace weft::cli
