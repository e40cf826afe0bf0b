#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "weft/compile_options.h"
#include "weft/graph.h"

namespace weft::testing {

/// A way to compile and run a graph. A back end joins the tests with a row in `all_devices`.
struct Device {
  std::string name;
  CompileOptions options;
  /// What this machine lacks to run it, if anything.
  std::string lacks;
  /// If its code cannot run in this process, the command that checks a pack.
  std::string checker;
  /// How many cases it is dealt, relative to the others.
  int share = 4;
  /// Whether it sits out the tests that run on every device, unless `WEFT_TEST_DEVICES` names it.
  bool is_only_dealt = false;

  /// Whether attention of f16 and bf16 may run on tensor cores, which round its probabilities.
  bool has_tensor_cores() const { return options.target.starts_with("cuda") && options.gpu.tensor_cores; }
  /// Whether NVIDIA's library takes its convolutions, and not the stand-in's.
  bool has_real_cudnn() const {
    return options.target.starts_with("cuda") && options.gpu.cudnn &&
           std::getenv("WEFT_TEST_REAL_CUDA") != nullptr;
  }
};

const std::vector<Device>& all_devices();

/// The devices that this machine can run, or those of them that `WEFT_TEST_DEVICES` names, as in
/// "avx2,unoptimized". Prints "skipped: ..." for each that it cannot run, and throws if none is left.
const std::vector<Device>& dealt_devices();
/// Those of them that a test of every device takes.
const std::vector<Device>& case_devices();
/// The position among `devices` of the one whose turn it is.
size_t deal(const std::vector<Device>& devices, uint64_t turn);
/// Those that run in this process, or else the host.
std::vector<Device> in_this_process(std::vector<Device> devices);
/// Those of `case_devices`.
const std::vector<Device>& devices();

/// The most by which tensor cores move a probability of attention in this graph, as a share of
/// that probability: half a unit in the last place of f16 or bf16, or 0 if they round none.
double tensor_core_rounding(const Graph& graph, const CompileOptions& options = {.target = "cuda"});

}  // namespace weft::testing
