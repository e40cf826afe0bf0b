#pragma once

#include <string>
#include <vector>

#include "weft/compile_options.h"

namespace weft::testing {

/// A way to compile and run a graph. A back end joins the tests with a row in `all_devices`.
struct Device {
  std::string name;
  CompileOptions options;
  /// What this machine lacks to run it, if anything.
  std::string lacks;
  /// If its code cannot run in this process, the command that checks a pack.
  std::string checker;
  /// It takes one turn in so many. Slow compilers get fewer.
  int period = 1;
};

const std::vector<Device>& all_devices();

/// The devices that this machine can run, or those of them that `WEFT_TEST_DEVICES` names, as in
/// "avx2,unoptimized". Prints "skipped: ..." for each that it cannot run, and throws if none is left.
const std::vector<Device>& case_devices();
/// The position among `devices` of the one whose turn it is.
size_t deal(const std::vector<Device>& devices, uint64_t turn);
/// Those of them that run in this process, or else the host.
const std::vector<Device>& devices();

}  // namespace weft::testing
