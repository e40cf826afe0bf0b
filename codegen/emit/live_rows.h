#pragma once

#include "emit/kernel_builder.h"
#include "weft/ir/limits.h"

namespace weft::codegen {

/// The rows of a kernel that are not padding in this run. A schedule takes them in *pieces*: each `run` of
/// rows is cut into pieces of `size`, and a piece is live if any of its rows is.
class LiveRows {
 public:
  using Visit = llvm::function_ref<void(Number begin, Number end)>;

  /// It leaves out the limits that would save less than their test costs.
  LiveRows(KernelBuilder& kernel, const ir::Limits& limits, int64_t rows, int64_t run, int64_t size);

  /// Whether any piece may be dead.
  bool skips() const { return !limits_.empty(); }
  /// Whether a run may end before the last piece.
  bool ends_early() const { return skips() && limits_[0].period() == rows_; }
  /// A number of pieces after which all are dead.
  Number count() const;
  /// Visits the live ones among some pieces, in ranges, and each once. Returns the end of the last range, or
  /// `begin` without one.
  Number for_each(Number begin, Number end, Visit visit) const;
  Number end_of(Number begin, Number end) const {
    return for_each(begin, end, [](Number, Number) {});
  }

  /// Whether the piece that starts at a row may be live, without a loop; no number if all may be.
  Number reaches(const Index& row) const;

 private:
  /// The live rows of the limit's period that starts at a row.
  Number rows_from(const ir::Limit& limit, Number start) const;
  Number first_row(Number piece) const { return piece / per_run_ * run_ + piece % per_run_ * size_; }
  Number piece_at(Number row) const { return row / run_ * per_run_ + row % run_ / size_; }
  Number visit_from(size_t level, Number first, Number last, Number next, Visit visit) const;

  KernelBuilder& kernel_;
  ir::Limits limits_;  // outermost first
  int64_t rows_, run_, size_, per_run_;
};

}  // namespace weft::codegen
