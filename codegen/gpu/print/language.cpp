#include "gpu/print/language.h"

#include <algorithm>

namespace weft::codegen::gpu {

constexpr Language cuda_c{
    .level = "cuda",
    .stage = Stage::cuda,
    .opening = R"(// CUDA C from weft. Compile it with --fmad=false.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long uint64;
typedef long long int64;
)",
    .f16_opening = R"(
static __device__ __forceinline__ float from_half(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

static __device__ __forceinline__ ushort to_half(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
)",
    .bf16_opening = R"(
static __device__ __forceinline__ float round_bf16(float value) {
  uint bits = __float_as_uint(value);
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(value), "f"(0.0f));
#else
  bits = (value != value ? 0x7fff0000u : bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u;
#endif
  return __uint_as_float(bits);
}
)",
    .function = "static __device__ __forceinline__",
    // Without the second number, ptxas may spill a few registers to fit one more block on a multiprocessor.
    .kernel = R"(extern "C" __global__ void __launch_bounds__({}, {}))",
    .operand = "{type}* {name}",
    .shared_array = "__shared__",
    .aligned = "__align__({})",
    .thread = "threadIdx.x",
    .block = "blockIdx.x",
    .barrier = "__syncthreads()",
    .global_barrier = "__syncthreads()",
    .shuffle = "__shfl_xor_sync(0xffffffffu, {}, {})",
    .compare_and_swap = "atomicCAS",
    .multiply_high = "__umul64hi",
    .moves_words = true,
    .f32_suffix = "f",
    .u64_suffix = "ull",
    .f32_from_bits = "__uint_as_float({})",
    .f32_to_bits = "__float_as_uint({})",
    .f64_from_bits = "__longlong_as_double((int64)({}))",
    .f64_to_bits = "(uint64)__double_as_longlong({})",
};

constexpr Language hip_cpp = [] {
  Language hip = cuda_c;
  hip.level = "hip";
  hip.stage = Stage::hip;
  hip.opening = R"(// HIP C++ from weft. Compile it with -ffp-contract=off.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long uint64;
typedef long long int64;

// Older compilers make this an approximation.
#if __clang_major__ < 18
#define sqrtf(x) ((float)sqrt((double)(x)))
#endif
)";
  // Without the empty statement LLVM merges the rounding with the op before it. A product then loses the sign
  // of a zero, and a quotient is approximate.
  hip.f16_opening = R"(
static __device__ __forceinline__ float from_half(ushort bits) { return __builtin_bit_cast(_Float16, bits); }

static __device__ __forceinline__ ushort to_half(float value) {
  asm("" : "+v"(value));
  return __builtin_bit_cast(ushort, (_Float16)value);
}
)";
  hip.bf16_opening = R"(
static __device__ __forceinline__ float round_bf16(float value) {
  const uint bits = __float_as_uint(value);
  return __uint_as_float((value != value ? 0x7fff0000u : bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u);
}
)";
  // A second number would count wavefronts here, and not blocks.
  hip.kernel = R"(extern "C" __global__ void __launch_bounds__({}))";
  hip.shuffle = "__shfl_xor({}, {})";
  hip.moves_words = false;
  return hip;
}();

// A half is only ever loaded and stored, which needs no extension.
constexpr Language opencl_c{
    .level = "opencl",
    .stage = Stage::opencl,
    .opening = R"(// OpenCL C 1.2 from weft.

#pragma OPENCL FP_CONTRACT OFF
typedef ulong uint64;
typedef long int64;
)",
    .f64_opening = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    .f16_opening = R"(
static float from_half(ushort bits) { return vload_half(0, (const half*)&bits); }

static ushort to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
)",
    .bf16_opening = R"(
static float round_bf16(float value) {
  const uint bits = as_uint(value);
  return as_float((value != value ? bits | 0x7fc00000u : bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u);
}
)",
    .function = "static",
    .kernel = "__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
    .operand = "__global uchar* {name}_buffer, uint64 {name}_offset",
    .operand_pointer = "__global {type}* {name} = (__global {type}*)({name}_buffer + {name}_offset);",
    .global = "__global ",
    .shared = "__local ",
    .shared_array = "__local",
    .aligned = "__attribute__((aligned({})))",
    .thread = "(uint)get_local_id(0)",
    .block = "(uint)get_group_id(0)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE)",
    .global_barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .compare_and_swap = "atomic_cmpxchg",
    .multiply_high = "mul_hi",
    .f32_suffix = "",
    .u64_suffix = "ul",
    .f32_from_bits = "as_float({})",
    .f32_to_bits = "as_uint({})",
    .f64_from_bits = "as_double({})",
    .f64_to_bits = "as_ulong({})",
};

const Language& language_of(std::string_view level) {
  return **std::ranges::find(languages, level, &Language::level);
}

}  // namespace weft::codegen::gpu
