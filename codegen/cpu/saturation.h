#pragma once

// x86's `vpmaddubsw` adds two products of an unsigned and a signed byte in 16 bits, where the sum may
// saturate. It cannot if the two unsigned bytes add up to no more than 32,767 over the largest signed one. So
// each word of the left operand with a larger pair is halved, and the other half is multiplied afterwards, on
// its own.

#include "emit/kernel_builder.h"

namespace weft::codegen::cpu {

/// The halves that have been set aside from one strip of the left operand.
class Excess {
 public:
  Excess() = default;
  /// For a strip of at most so many words.
  Excess(KernelBuilder& kernel, int64_t words);

  /// The largest sum of a pair that is safe beside weights of any size.
  static constexpr int least_limit = 255;
  /// The same beside weights of at most these magnitudes, which are a vector of u8.
  static Number limit_for(Number magnitudes);

  /// Halves the words above the limit in the copy of a strip: the first `words` of each of `rows`.
  void set_aside(const Buffer& strip, int64_t pitch, Number rows, Number words, Number limit);
  /// Visits each half with its row and its place in that row.
  void for_each(llvm::function_ref<void(Number row, Number place, Number word)> visit) const;

 private:
  KernelBuilder* kernel_ = nullptr;
  Buffer places_{}, halves_{};
  int64_t pitch_ = 0;
  Number count_;
};

}  // namespace weft::codegen::cpu
