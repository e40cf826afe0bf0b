#pragma once

#include "emit/kernel_view.h"
#include "emit/live_rows.h"

namespace weft::codegen::cpu {

/// The live rows among some of a product's, packed into slots, so that the work follows their number.
class RowSlots {
 public:
  RowSlots() = default;
  /// Takes those of the `slots` rows from `first` on, and calls `copy` with each one's slot and row.
  RowSlots(const KernelView& view, KernelBuilder& kernel, int64_t rows, Number first, int64_t slots,
           llvm::function_ref<void(const Index& slot, const Index& row)> copy)
      : kernel_(&kernel), rows_(rows), slots_(slots), numbers_(kernel.allocate(i64, slots + 1)) {
    kernel.store(numbers_, slots, 1, kernel.integer(0));
    const auto take = [&](Number row) {
      const Number taken = kernel.load(numbers_, slots, 1);
      const Index slot = kernel.bind(taken, slots);
      kernel.store(numbers_, slot, 1, row);
      kernel.store(numbers_, slots, 1, taken + 1);
      copy(slot, kernel.bind(row, rows));
    };
    LiveRows(kernel, view.limits.unneeded, rows, rows, 1)
        .for_each(first, lesser(first + slots, rows),
                  [&](Number begin, Number end) { for_range(begin, end, take); });
    count_ = kernel.load(numbers_, slots, 1);
  }

  Number count() const { return count_; }
  Index row_of(const Index& slot) const { return kernel_->bind(kernel_->load(numbers_, slot, 1), rows_); }
  /// Visits the slots in use, from `begin` on.
  void for_each(const Term& begin, llvm::function_ref<void(const Index& slot)> body) const {
    for_range(begin, count_, [&](Number slot) { body(kernel_->bind(slot, slots_)); });
  }

 private:
  KernelBuilder* kernel_ = nullptr;
  int64_t rows_ = 0, slots_ = 0;
  Buffer numbers_{};  ///< the row of each slot, and then how many there are
  Number count_;
};

}  // namespace weft::codegen::cpu
