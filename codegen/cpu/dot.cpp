#include "cpu/dot.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Both operands are copied into words, which fewer rows do not repay.
constexpr int64_t min_rows = 8;

constexpr std::array<llvm::StringRef, 5> names{"fma", "vdpbf16ps", "vpmaddwd", "vpdpwssd", "vpdpbusd"};

bool fits_bf16(DType dtype) { return dtype == bf16 || size_of(dtype) == 1; }
bool fits_i16(DType dtype) { return dtype == i16 || dtype == i8 || dtype == u8; }

}  // namespace

Dot::Dot(MatmulOp op, const Target& target)
    : is_emulated_(target.level == "x86-64-v3" && target.vector_bytes == 64) {
  const bool has_vnni = target.has_vnni() || is_emulated_;
  const int64_t depth = shape_of(op.getLhs()).back();
  if (!target.is_x86() || shape_of(op).drop_back().back() < min_rows || depth % 2 != 0) return;
  const DType left = dtype_of(op.getLhs()), right = dtype_of(op.getRhs());
  if (dtype_of(op) == f32 && (target.has_bf16() || is_emulated_) && fits_bf16(left) && fits_bf16(right))
    instruction_ = Instruction::vdpbf16ps;
  if (dtype_of(op) == i32 && fits_i16(left) && fits_i16(right))
    instruction_ = !has_vnni                                     ? Instruction::vpmaddwd
                   : left == u8 && right == i8 && depth % 4 == 0 ? Instruction::vpdpbusd
                                                                 : Instruction::vpdpwssd;
}

void Dot::members(ScheduleFields& field) {
  field("instruction", instruction_, names);
  field("emulates_instruction", is_emulated_);
}

std::string_view Dot::name() const { return group() == 1 ? "" : names[static_cast<size_t>(instruction_)]; }

Number Dot::word(const Numbers& factors) const {
  if (instruction_ == Instruction::fma) return factors[0];
  const int bits = 32 / group();
  Number word;
  for (auto [i, factor] : llvm::enumerate(factors)) {
    const Number all = bitcast(factor, u32);
    const Number part = (instruction_ == Instruction::vdpbf16ps ? all >> 16 : all & ((1U << bits) - 1))
                        << (i * bits);
    word = word ? word | part : part;
  }
  return bitcast(word, factors[0].dtype());
}

Number Dot::emulate(Number left, Number right, Number sums) const {
  const int bits = 32 / group();
  const auto factor = [&](Number word, int i, bool is_signed) {
    const Number top = bitcast(word, u32) << (32 - (i + 1) * bits);
    if (instruction_ == Instruction::vdpbf16ps) return bitcast(top & 0xffff0000, f32);
    return is_signed ? bitcast(top, i32) >> (32 - bits) : bitcast(top >> (32 - bits), i32);
  };
  for (int i = group(); i-- > 0;)
    sums = fma(factor(left, i, instruction_ != Instruction::vpdpbusd), factor(right, i, true), sums);
  return sums;
}

Number Dot::add(Number left, Number right, Number sums) const {
  if (instruction_ == Instruction::fma) return fma(left, right, sums);
  if (is_emulated_) return emulate(left, right, sums);

  mlir::ImplicitLocOpBuilder& b = sums.builder();
  const auto type = mlir::VectorType::get(
      {int64_t{sums.lanes()} * group()},
      instruction_ == Instruction::vdpbf16ps ? mlir::Type(b.getBF16Type()) : b.getIntegerType(32 / group()));
  const mlir::Value x = mlir::vector::BitCastOp::create(b, type, left.value());
  const mlir::Value y = mlir::vector::BitCastOp::create(b, type, right.value());
  const auto call = [&](const std::string& intrinsic, mlir::ValueRange operands) {
    return sums.with(mlir::LLVM::CallIntrinsicOp::create(b, sums.value().getType(),
                                                         b.getStringAttr("llvm.x86." + intrinsic), operands)
                         .getResult(0));
  };
  const int width = 32 * sums.lanes();
  if (instruction_ == Instruction::vdpbf16ps)
    return call(fmt::format("avx512bf16.dpbf16ps.{}", width), {sums.value(), x, y});
  if (instruction_ != Instruction::vpmaddwd)
    return call(fmt::format("avx512.{}.{}", name(), width), {sums.value(), x, y});
  return sums + call(width == 512 ? "avx512.pmaddw.d.512" : "avx2.pmadd.wd", {x, y});
}

}  // namespace weft::codegen::cpu
