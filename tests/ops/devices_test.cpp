#include "support/devices.h"

#include <doctest/doctest.h>

#include "weft/weft.h"

using namespace weft;

// ctest shows this program as skipped when it prints that a device is.
TEST_CASE("each device that the machine has runs a graph") {
  for (const testing::Device& device : testing::in_this_process(testing::dealt_devices())) {
    INFO(device.name);
    CHECK(jit([](Value x) { return x + 1; }, {device.options})(2).item<int>() == 3);
  }
}
