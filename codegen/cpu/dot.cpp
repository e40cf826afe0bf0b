#include "cpu/dot.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "cpu/lanes.h"
#include "weft/ir/narrow.h"
#include "weft/ir/small_factor.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Both operands are copied into words, which fewer rows do not repay. Weights of bytes are stored in words.
constexpr int64_t min_rows = 8;

constexpr std::array<llvm::StringRef, 7> names{"fma",      "vdpbf16ps", "vpmaddwd",  "vpdpwssd",
                                               "vpdpbusd", "sdot",      "vpmaddubsw"};

bool fits_bf16(DType dtype) { return dtype == bf16 || size_of(dtype) == 1; }
bool fits_i16(DType dtype) { return dtype == i16 || is_byte(dtype); }

/// An intrinsic of LLVM whose result has the type of `model`.
Number call(const std::string& intrinsic, Number model, const Numbers& operands) {
  mlir::ImplicitLocOpBuilder& b = model.builder();
  const Values values = llvm::map_to_vector(operands, [](const Number& x) { return x.value(); });
  return model.with(mlir::LLVM::CallIntrinsicOp::create(b, model.value().getType(),
                                                        b.getStringAttr("llvm." + intrinsic), values)
                        .getResult(0));
}

Number vpmaddwd(Number x, Number y) {
  return call(x.lanes() == 32 ? "x86.avx512.pmaddw.d.512" : "x86.avx2.pmadd.wd", reinterpret(x, i32), {x, y});
}

}  // namespace

Dot::Dot(MatmulOp op, const Target& target)
    : is_emulated_(target.level == "x86-64-v3" && target.vector_bytes == 64) {
  const bool has_byte_dots = target.has_byte_dots() || is_emulated_;
  const int64_t depth = shape_of(op.getLhs()).back();
  const DType left = dtype_of(op.getLhs()), right = dtype_of(op.getRhs());
  const bool has_quads = dtype_of(op) == i32 && is_byte(left) && right == i8 && depth % 4 == 0;
  if (has_quads && has_byte_dots && left == (target.is_x86() ? u8 : i8)) {
    instruction_ = target.is_x86() ? Instruction::vpdpbusd : Instruction::sdot;
    return;
  }
  const bool has_rows = shape_of(op).drop_back().back() >= min_rows;
  if (!target.is_x86() || depth % 2 != 0 || (!has_quads && !has_rows)) return;
  // It is a fifth faster than `vpmaddwd` and needs no wider copies, but large factors cost it extra work.
  if (has_quads && left == u8 && small_factor_of(op)) {
    instruction_ = Instruction::vpmaddubsw;
    return;
  }
  if (dtype_of(op) == f32 && (target.has_bf16() || is_emulated_) && fits_bf16(left) && fits_bf16(right))
    instruction_ = Instruction::vdpbf16ps;
  if (dtype_of(op) == i32 && fits_i16(left) && fits_i16(right))
    instruction_ = has_byte_dots ? Instruction::vpdpwssd : Instruction::vpmaddwd;
}

Dot Dot::for_small_bytes(const Target& target) {
  Dot dot;
  dot.is_emulated_ =
      target.is_x86() ? target.level == "x86-64-v3" && target.vector_bytes == 64 : !target.has_byte_dots();
  dot.instruction_ = !target.is_x86()                             ? Instruction::sdot
                     : target.has_byte_dots() || dot.is_emulated_ ? Instruction::vpdpbusd
                                                                  : Instruction::vpmaddubsw;
  return dot;
}

int Dot::group() const {
  if (instruction_ == Instruction::fma) return 1;
  return instruction_ >= Instruction::vpdpbusd ? 4 : 2;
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

Number Dot::words(Number factors) const {
  if (instruction_ == Instruction::vdpbf16ps)
    return reinterpret(convert(bitcast(convert(factors, f32), u32) >> 16, u16), f32);
  return reinterpret(group() == 2 ? convert(factors, i16) : factors, i32);
}

// Each byte goes to the top of its wider element, from where a shift extends its sign.
Number Dot::word_of_quads(Number bytes, int which) const {
  if (group() == 4) return reinterpret(bytes, i32);
  if (group() == 1) return (reinterpret(bytes, i32) << (24 - 8 * which)) >> 24;
  const auto picks = llvm::map_to_vector(llvm::seq<int64_t>(bytes.lanes()), [&](int64_t lane) {
    return lane / 4 * 4 + 2 * which + lane % 4 / 2;
  });
  return reinterpret(reinterpret(codegen::shuffle(bytes, bytes, picks), i16) >> 8, i32);
}

Number Dot::emulate(Number left, Number right, Number sums) const {
  const int bits = 32 / group();
  const auto factor = [&](Number word, int i, bool is_signed) {
    const Number top = bitcast(word, u32) << (32 - (i + 1) * bits);
    if (instruction_ == Instruction::vdpbf16ps) return bitcast(top & 0xffff0000, f32);
    return is_signed ? bitcast(top, i32) >> (32 - bits) : bitcast(top >> (32 - bits), i32);
  };
  for (int i = group(); i-- > 0;)
    sums = multiply_add(factor(left, i, instruction_ != Instruction::vpdpbusd), factor(right, i, true), sums);
  return sums;
}

Number Dot::add(Number left, Number right, Number sums) const {
  if (instruction_ == Instruction::fma) return multiply_add(left, right, sums);
  if (is_emulated_) return emulate(left, right, sums);

  if (may_saturate()) return add_pairs(pair_products(left, right), sums);
  const int width = 32 * sums.lanes();
  const DType factor = instruction_ == Instruction::vdpbf16ps ? bf16 : group() == 2 ? i16 : i8;
  const Number x = reinterpret(left, factor), y = reinterpret(right, factor);
  switch (instruction_) {
    case Instruction::vdpbf16ps:
      return call(fmt::format("x86.avx512bf16.dpbf16ps.{}", width), sums, {sums, x, y});
    case Instruction::vpmaddwd: return sums + vpmaddwd(x, y);
    // NEON can take its last operand from a lane of a register.
    case Instruction::sdot: return call("aarch64.neon.sdot", sums, {sums, y, x});
    default: return call(fmt::format("x86.avx512.{}.{}", name(), width), sums, {sums, x, y});
  }
}

Numbers Dot::sum_products(llvm::ArrayRef<Number> words, int bits, llvm::ArrayRef<Numbers> rows) const {
  const int lanes = words[0].lanes();
  Numbers sums(rows.size(), Number::constant(words[0].builder(), i32, 0).splat(lanes)), pairs(rows.size());
  // So many of `vpmaddubsw`'s results can be added in 16 bits.
  const size_t most = size_t{1} << std::max(7 - bits, 0);
  for (auto [i, word] : llvm::enumerate(words)) {
    for (auto [row, sum, pair] : llvm::zip(rows, sums, pairs)) {
      const Number left = bitcast(word, i32), right = row[i].splat(lanes);
      if (!may_saturate()) {
        sum = add(left, right, sum);
        continue;
      }
      pair = i % most == 0 ? pair_products(left, right) : pair + pair_products(left, right);
      if ((i + 1) % most == 0 || i + 1 == words.size()) sum = add_pairs(pair, sum);
    }
  }
  return sums;
}

Number Dot::pair_products(Number left, Number right) {
  return call(left.lanes() == 16 ? "x86.avx512.pmaddubs.w.512" : "x86.avx2.pmadd.ub.sw",
              reinterpret(left, i16), {reinterpret(left, i8), reinterpret(right, i8)});
}

Number Dot::add_pairs(Number pairs, Number sums) {
  return sums + vpmaddwd(pairs, pairs.like(1).splat(pairs.lanes()));
}

}  // namespace weft::codegen::cpu
