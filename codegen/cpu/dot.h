#pragma once

#include "emit/schedule.h"
#include "weft/codegen/target.h"
#include "weft/ir/ops.h"

namespace weft::codegen::cpu {

/// How a matmul adds products to its sums. If its factors are bf16 or small integers, one instruction may add
/// a *group* of products to each lane. The factors of a group are neighbours along the depth, and share a
/// 32-bit word.
class Dot {
 public:
  Dot() = default;
  Dot(ir::MatmulOp op, const Target& target);

  /// For `sum_products`.
  static Dot for_small_bytes(const Target& target);

  void members(ScheduleFields& field);

  int group() const;
  /// Whether a sum of two products may saturate. saturation.h keeps it from that.
  bool may_saturate() const { return instruction_ == Instruction::vpmaddubsw; }
  /// For a report.
  std::string_view name() const;

  /// The word of a group's factors.
  Number word(const Numbers& factors) const;
  /// The words of a vector in which each group's factors are neighbours.
  Number words(Number factors) const;
  /// From a vector of bytes, one word of each four: that of the group with this number.
  Number word_of_quads(Number bytes, int which) const;
  /// `sums` plus the products in vectors of words.
  Number add(Number left, Number right, Number sums) const;
  /// For `vpmaddubsw`, the two halves of that: the sums of two products in 16 bits, and adding those.
  static Number pair_products(Number left, Number right);
  static Number add_pairs(Number pairs, Number sums);

  /// The most bits that the unsigned factors of `sum_products` may have.
  int unsigned_bits() const { return instruction_ == Instruction::vpdpbusd ? 8 : 7; }
  /// For each of the `rows`, which are scalar words of signed bytes, the sum of its products with vectors of
  /// words whose bytes are unsigned numbers of so many `bits`.
  Numbers sum_products(llvm::ArrayRef<Number> words, int bits, llvm::ArrayRef<Numbers> rows) const;

 private:
  enum class Instruction : uint8_t { fma, vdpbf16ps, vpmaddwd, vpdpwssd, vpdpbusd, sdot, vpmaddubsw };
  Number emulate(Number left, Number right, Number sums) const;

  Instruction instruction_ = Instruction::fma;
  /// Whether it is the schedule of the highest level, on vectors that are wider than the processor's.
  bool is_emulated_ = false;
};

}  // namespace weft::codegen::cpu
