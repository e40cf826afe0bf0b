#pragma once

// x86's `vpmaddubsw` adds two products of an unsigned and a signed byte in 16 bits, where the sum may
// saturate. It cannot if the two unsigned bytes add up to no more than 32,767 over the largest signed one. So
// each larger pair of the left operand is halved, and the other half is multiplied afterwards, on its own.
//
// After a ReLU, most bytes are so small that two neighbouring words may even be *joined*: their sums are
// added in 16 bits too, which saves a fifth of the time. A pair that is too large for that is set aside
// whole.

#include "emit/kernel_builder.h"

namespace weft::codegen::cpu {

/// The words that have been set aside from one strip of the left operand.
class Excess {
 public:
  Excess() = default;
  /// `strip` is its copy, with rows of at most `slab` words that are `pitch` apart.
  Excess(KernelBuilder& kernel, const Buffer& strip, int64_t pitch, int64_t slab, bool may_join);

  /// The largest sum of unsigned bytes that is safe beside weights of any size.
  static constexpr int least_limit = 256;
  /// The same beside weights of at most these magnitudes, which are a vector of u8.
  static Number limit_for(Number magnitudes);

  /// Brings the first `words` of each row within the limit, an i16.
  void set_aside(Number rows, Number words, Number limit);
  /// Whether the strip's words may be joined now. Where that would set too many aside, they may not.
  Number joins() const { return joins_; }
  /// Visits each word that was set aside, with its row and its place in that row.
  void for_each(llvm::function_ref<void(Number row, Number place, Number word)> visit) const;

 private:
  Number load(Number first) const;
  /// Takes `part` from a vector of words wherever a pair `is_large`. Returns the new count of words.
  Number take(Number first, Number end, Number is_large, Number part, Number count) const;
  Number search(Number row, Number words, Number limit, Number count, Number most) const;

  KernelBuilder* kernel_ = nullptr;
  Buffer strip_{}, places_{}, words_{}, vector_{};
  Buffer pause_{};  ///< how many more strips will not try to join
  int64_t pitch_ = 0, slab_ = 0;
  bool may_join_ = false;
  Number count_, joins_;
};

}  // namespace weft::codegen::cpu
