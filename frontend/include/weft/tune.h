#pragma once

#include <string_view>
#include <vector>

#include "weft/compile_options.h"
#include "weft/graph.h"
#include "weft/tuning_report.h"

namespace weft {

/// Runs an entry on the device of `options` with each schedule that its kernels could have, and with each
/// algorithm of its library calls. The fastest are written to the file `options.tuning`, beside what that
/// holds of other graphs. The graph's variables keep their values. An empty name means the only entry.
///
///     const CompileOptions options{.target = "cuda", .tuning = "model.tuning"};
///     tune(graph, {example}, options);  // once, on the device
///     compile(graph, options);          // on any machine, with the same result each time
TuningReport tune(const Graph& graph, const std::vector<Tensor>& inputs, const CompileOptions& options,
                  std::string_view entry = {});

}  // namespace weft
