#pragma once

#include "emit/schedule.h"
#include "weft/codegen/target.h"
#include "weft/ir/ops.h"

namespace weft::codegen::cpu {

/// How a matmul adds products to its sums. If its factors are bf16 or small integers, one
/// instruction may add a *group* of products to each lane; the factors of a group then share a 32-bit word.
class Dot {
 public:
  Dot() = default;
  Dot(ir::MatmulOp op, const Target& target);

  void members(ScheduleFields& field);

  int group() const {
    return instruction_ == Instruction::fma ? 1 : instruction_ == Instruction::vpdpbusd ? 4 : 2;
  }
  /// For a report.
  std::string_view name() const;

  /// The word of a group's factors.
  Number word(const Numbers& factors) const;
  /// `sums` plus the products in vectors of words.
  Number add(Number left, Number right, Number sums) const;

 private:
  enum class Instruction : uint8_t { fma, vdpbf16ps, vpmaddwd, vpdpwssd, vpdpbusd };
  Number emulate(Number left, Number right, Number sums) const;

  Instruction instruction_ = Instruction::fma;
  /// Whether it is the schedule of the highest level, on vectors that are wider than the processor's.
  bool is_emulated_ = false;
};

}  // namespace weft::codegen::cpu
