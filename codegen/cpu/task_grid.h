#pragma once

#include <vector>

#include "emit/schedule.h"

namespace weft::codegen::cpu {

/// Tasks that share out the rows and columns of some batches. Smaller tasks repeat more copying, so the grid
/// suits a few threads, and a launch with more of them makes some of its *cuts*, in order.
struct TaskGrid {
  enum class Cut : uint8_t { rows, columns };
  using Range = std::pair<Number, Number>;
  struct Share {
    Index batch;
    Range rows, columns;
  };

  void grid_members(ScheduleFields& field);

  int64_t tasks() const { return batches * row_blocks * column_blocks; }
  /// What falls to the kernel's task, of so many rows and columns. A run of one batch may have only
  /// `live_rows`.
  Share share(KernelBuilder& kernel, int64_t rows, int64_t columns, Number live_rows = {}) const;

  int64_t batches = 1, row_blocks = 1, column_blocks = 1;
  /// Each doubles the blocks along one axis. There are at most 15.
  std::vector<Cut> cuts;
};

}  // namespace weft::codegen::cpu
