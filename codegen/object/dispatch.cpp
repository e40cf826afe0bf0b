#include "object/dispatch.h"

#include <llvm/TargetParser/Triple.h>

namespace weft::codegen::object {
namespace {

// `@$.ask` returns a bit for each group of instructions that the processor has, and always the lowest.
int bits_of(const Target& target) {
  const bool is_v4 = target.base_level() == "x86-64-v4";
  return (target.is_x86() ? 2 : 0) | (is_v4 ? 8 : 0) | (target.has_byte_dots() ? (is_v4 ? 16 : 4) : 0) |
         (target.has_bf16() ? 32 : 0);
}

constexpr std::string_view ask_x86 = R"(
define internal i1 @$.has(i32 %leaf, i32 %subleaf, i32 %register, i32 %wanted) nounwind {
  %all = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 %leaf, i32 %subleaf)
  %eax = extractvalue { i32, i32, i32, i32 } %all, 0
  %ebx = extractvalue { i32, i32, i32, i32 } %all, 1
  %ecx = extractvalue { i32, i32, i32, i32 } %all, 2
  %in_eax = icmp eq i32 %register, 0
  %in_ebx = icmp eq i32 %register, 1
  %other = select i1 %in_ebx, i32 %ebx, i32 %ecx
  %bits = select i1 %in_eax, i32 %eax, i32 %other
  %found = and i32 %bits, %wanted
  %has = icmp eq i32 %found, %wanted
  ret i1 %has
}

define internal i32 @$.ask() nounwind {
  ; SSE3 to AVX, with FMA, F16C, MOVBE and OSXSAVE. Every processor with them has leaf 7.
  %has_avx = call i1 @$.has(i32 1, i32 0, i32 2, i32 u0x3CD83201)
  br i1 %has_avx, label %more, label %done
more:
  %has_avx2 = call i1 @$.has(i32 7, i32 0, i32 1, i32 u0x128)
  %has_lzcnt = call i1 @$.has(i32 u0x80000001, i32 0, i32 2, i32 32)
  %has_avx_vnni = call i1 @$.has(i32 7, i32 1, i32 0, i32 u0x10)
  %has_avx512 = call i1 @$.has(i32 7, i32 0, i32 1, i32 u0xD0030000)
  %has_vnni = call i1 @$.has(i32 7, i32 0, i32 2, i32 u0x800)
  %has_bf16 = call i1 @$.has(i32 7, i32 1, i32 0, i32 u0x20)
  ; The registers that the system saves.
  %saved = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  %ymm = and i32 %saved, 6
  %zmm = and i32 %saved, u0xE6
  %saves_ymm = icmp eq i32 %ymm, 6
  %saves_zmm = icmp eq i32 %zmm, u0xE6
  %has_v3 = and i1 %has_avx2, %has_lzcnt
  %is_v3 = and i1 %has_v3, %saves_ymm
  %is_v4 = and i1 %has_avx512, %saves_zmm
  %b0 = insertelement <8 x i1> <i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0>, i1 %is_v3, i32 1
  %b1 = insertelement <8 x i1> %b0, i1 %has_avx_vnni, i32 2
  %b2 = insertelement <8 x i1> %b1, i1 %is_v4, i32 3
  %b3 = insertelement <8 x i1> %b2, i1 %has_vnni, i32 4
  %b4 = insertelement <8 x i1> %b3, i1 %has_bf16, i32 5
  %byte = bitcast <8 x i1> %b4 to i8
  %bits = zext i8 %byte to i32
  ret i32 %bits
done:
  ret i32 1
}
)";

// Linux answers for this register since 4.11, which is older than its first processor with dot products.
constexpr std::string_view ask_aarch64 = R"(
define internal i32 @$.ask() nounwind {
  %features = call i64 @llvm.read_volatile_register.i64(metadata !{!"3:0:0:6:0"})
  %dot_field = and i64 %features, u0xF00000000000
  %has_dot = icmp ne i64 %dot_field, 0
  %bits = select i1 %has_dot, i32 5, i32 1
  ret i32 %bits
}
)";

// Asking is slow in a virtual machine, so the answer is kept.
constexpr std::string_view opening = R"(
@$.answer = internal global i32 0

define internal ptr @$.table() nounwind {
entry:
  %kept = load atomic i32, ptr @$.answer monotonic, align 4
  %is_kept = icmp ne i32 %kept, 0
  br i1 %is_kept, label %choose, label %ask
ask:
  %asked = call i32 @$.ask()
  store atomic i32 %asked, ptr @$.answer monotonic, align 4
  br label %choose
choose:
  %bits = phi i32 [ %kept, %entry ], [ %asked, %ask ]
)";

}  // namespace

std::string choice_of_table(std::span<const Level> levels) {
  // macOS does not answer for the register, and has no processor that lacks a level.
  if (bits_of(levels[0].target) == 0 || llvm::Triple(levels[0].target.triple).isMacOSX())
    return "define internal ptr @$.table() nounwind {\n  ret ptr @$.table0\n}\n";
  std::string text = fmt::format("{}{}", levels[0].target.is_x86() ? ask_x86 : ask_aarch64, opening),
              table = "null";
  for (size_t i = levels.size(); i-- > 0;) {
    text += fmt::format(
        "  %found{0} = and i32 %bits, {1}\n"
        "  %has{0} = icmp eq i32 %found{0}, {1}\n"
        "  %table{0} = select i1 %has{0}, ptr @$.table{0}, ptr {2}\n",
        i, bits_of(levels[i].target), table);
    table = fmt::format("%table{}", i);
  }
  return text + "  ret ptr %table0\n}\n";
}

}  // namespace weft::codegen::object
