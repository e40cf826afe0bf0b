#pragma once

#include <functional>
#include <string_view>

#include "weft/tensor.h"

namespace weft::bench {

/// One row of the table, compiled and ready to run.
struct Workload {
  /// Does the work once, and returns its result.
  std::function<const Tensor&()> call;
  /// For training: goes back to the first parameters, optimiser state and batch.
  std::function<void()> restore;
};

/// The row of harness/rows.py with this name, on the arrays that it made.
Workload build_row(std::string_view name, const TensorMap& arrays, int threads);

}  // namespace weft::bench
