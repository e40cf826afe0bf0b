#pragma once

// The rows of the GPU benchmarks. torch_kernels.py and torch_models.py have the same ones for the peer.

#include <functional>
#include <string>
#include <vector>

#include "weft/inspect.h"
#include "weft/nn.h"

namespace weft::bench {

/// One step of a row, and its data. The same row draws the same data in every process.
struct Workload {
  Graph graph;
  std::vector<Tensor> inputs;
  /// The variables that the peer starts from, under the peer's names.
  nn::Module::NamedVariables state;
  /// Where a graph without outputs leaves its results.
  std::vector<Variable> results;
  std::optional<DType> mixed_precision;
  /// Whether the step updates the weights and returns the loss.
  bool trains = false;
  /// Fills the variables that are too large to draw for a report alone.
  std::function<void()> fill = [] {};

  CompileOptions options(const std::string& target, const GpuOptions& gpu = {}) const {
    // A step that reads only variables would otherwise be done once, ahead of the runs.
    return {
        .target = target, .gpu = gpu, .mixed_precision = mixed_precision, .prepare_weights = !inputs.empty()};
  }
};

/// Like the peer's, a step is one graph, so that no gap between launches counts, and FP8 is multiplied as it
/// is.
inline constexpr GpuOptions timed_options{.capture_libraries = true, .fp8 = true};

/// A setting that a row is also timed with, in place of that in those.
struct Switch {
  std::string_view setting;
  void (*apply)(GpuOptions&);
};

template <auto member, auto value>
void set_option(GpuOptions& options) {
  options.*member = value;
}

inline constexpr Switch cublas{"cublas=off", set_option<&GpuOptions::cublas, false>},
    cublas_lt{"cublas_lt=off", set_option<&GpuOptions::cublas_lt, false>},
    cudnn{"cudnn=off", set_option<&GpuOptions::cudnn, false>},
    tf32{"tf32=on", set_option<&GpuOptions::tf32, true>},
    graph_capture{"graph_capture=off", set_option<&GpuOptions::graph_capture, false>},
    capture_libraries{"capture_libraries=off", set_option<&GpuOptions::capture_libraries, false>},
    pinned_staging{"pinned_staging=off", set_option<&GpuOptions::pinned_staging, false>},
    f64_attention{"f64_attention=off", set_option<&GpuOptions::f64_attention, false>},
    split_keys{"split_keys=off", set_option<&GpuOptions::split_keys, false>},
    megakernel{"megakernel=on", set_option<&GpuOptions::megakernel, true>},

    fuse_epilogues{"fuse_epilogues=off", set_option<&GpuOptions::fuse_epilogues, false>},
    overlap_launches{"overlap_launches=off", set_option<&GpuOptions::overlap_launches, false>},
    fp8{"fp8=off", set_option<&GpuOptions::fp8, false>},
    architecture{"architecture=80", set_option<&GpuOptions::architecture, 80>};

struct Row {
  std::string name;
  std::function<Workload()> make;
  /// The root mean square of a result's difference from the peer's, as a share of that result's.
  double tolerance;
  /// The device memory that a contender needs, on average. It decides how many rows compile at once.
  double gigabytes;
  std::vector<Switch> switches;
};

/// `small` is for trying the benchmarks on a slow device: it has fewer kernels, and models of a few layers.
enum class Scale : uint8_t { full, small };

std::vector<Row> kernel_rows(Scale scale);
std::vector<Row> model_rows(Scale scale);

/// Integers in `[0, bound)`.
Tensor random_integers(const Shape& shape, int64_t bound);
/// Floats in `[-bound, bound)`.
Variable random_variable(DType dtype, const Shape& shape, double bound = 1);

}  // namespace weft::bench
