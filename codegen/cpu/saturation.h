#pragma once

// x86's `vpmaddubsw` adds two products of an unsigned and a signed byte in 16 bits, where the sum may
// saturate. It cannot if the two unsigned bytes add up to no more than 32,767 over the largest signed one. So
// each larger pair of the left operand is halved, and the other half is multiplied afterwards, on its own.

#include "emit/kernel_builder.h"

namespace weft::codegen::cpu {

/// The halves that have been set aside from one strip of the left operand.
class Excess {
 public:
  Excess() = default;
  /// `strip` is its copy, with rows that are `pitch` words apart.
  Excess(KernelBuilder& kernel, const Buffer& strip, int64_t pitch);

  /// The largest sum of a pair that is safe beside weights of any size.
  static constexpr int least_limit = 255;
  /// The same beside weights of at most these magnitudes, which are a vector of u8.
  static Number limit_for(Number magnitudes);

  /// Halves the pairs above the limit, an i16, in the first `words` of each row. Those are at most `slab`.
  void set_aside(Number rows, int64_t slab, Number words, Number limit);
  /// Visits each half with its row and its place in that row.
  void for_each(llvm::function_ref<void(Number row, Number place, Number word)> visit) const;

 private:
  /// Of one vector. Returns the new count of halves.
  Number halve(Number first, Number end, Number limit, Number count) const;

  KernelBuilder* kernel_ = nullptr;
  Buffer strip_{}, places_{}, halves_{};
  int64_t pitch_ = 0;
  Number count_;
};

}  // namespace weft::codegen::cpu
