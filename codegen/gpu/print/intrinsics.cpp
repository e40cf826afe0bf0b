// The source is compiled for whichever GPU loads it, so each function also has a way for sm_75.

#include "gpu/print/intrinsics.h"

#include <llvm/ADT/TypeSwitch.h>

#include <map>

#include "gpu/ops/ops.h"
#include "weft/ir/diagnostics.h"
#include "weft/ir/target.h"

namespace weft::codegen::gpu {
namespace {

constexpr std::string_view cp_async = R"cuda(
typedef struct __align__(16) { uint at[4]; } bytes_x16;

static __device__ __forceinline__ void cp_async(void* to, const void* from, bool is_inside) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               : : "r"((uint)__cvta_generic_to_shared(to)), "l"(from), "r"(is_inside ? 16u : 0u) : "memory");
#else
  bytes_x16 bytes = {};
  if (is_inside) bytes = *(const bytes_x16*)from;
  *(bytes_x16*)to = bytes;
#endif
}
)cuda";

constexpr std::string_view load_rows = R"cuda(
#if __CUDA_ARCH__ < 750
#error "attention on tensor cores needs sm_75 or later: compile the model with tensor_cores = false"
#endif
static __device__ __forceinline__ void load_rows(uint& m0, uint& m1, uint& m2, uint& m3, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3) : "r"((uint)__cvta_generic_to_shared(row)) : "memory");
}
)cuda";

constexpr std::string_view load_columns = R"cuda(
static __device__ __forceinline__ void load_columns(uint& m0, uint& m1, uint& m2, uint& m3, const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3) : "r"((uint)__cvta_generic_to_shared(row)) : "memory");
}
)cuda";

constexpr std::string_view mma_f16 = R"cuda(
static __device__ __forceinline__ void mma_f16(float& d0, float& d1, float& d2, float& d3,
    uint a0, uint a1, uint a2, uint a3, uint b0, uint b1, float c0, float c1, float c2, float c3) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
#else
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) : "r"(a0), "r"(a1), "r"(b0));
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) : "r"(a2), "r"(a3), "r"(b1));
#endif
  d0 = c0, d1 = c1, d2 = c2, d3 = c3;
}
)cuda";

constexpr std::string_view mma_bf16 = R"cuda(
#if __CUDA_ARCH__ < 800
static __device__ __forceinline__ float dot_bf16(uint a, uint b, float sum) {
  sum = fmaf(__uint_as_float(a << 16), __uint_as_float(b << 16), sum);
  return fmaf(__uint_as_float(a & 0xffff0000u), __uint_as_float(b & 0xffff0000u), sum);
}
#endif

static __device__ __forceinline__ void mma_bf16(float& d0, float& d1, float& d2, float& d3,
    uint a0, uint a1, uint a2, uint a3, uint b0, uint b1, float c0, float c1, float c2, float c3) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
#else
  #pragma unroll 1
  for (uint k = 0; k < 8; ++k) {
    const uint row = threadIdx.x % 32 / 4 * 4 + k % 4, column = threadIdx.x % 4 * 8 + k % 4;
    const uint upper = __shfl_sync(0xffffffffu, k < 4 ? a0 : a2, row);
    const uint lower = __shfl_sync(0xffffffffu, k < 4 ? a1 : a3, row);
    const uint left = __shfl_sync(0xffffffffu, k < 4 ? b0 : b1, column);
    const uint right = __shfl_sync(0xffffffffu, k < 4 ? b0 : b1, column + 4);
    c0 = dot_bf16(upper, left, c0), c1 = dot_bf16(upper, right, c1);
    c2 = dot_bf16(lower, left, c2), c3 = dot_bf16(lower, right, c3);
  }
#endif
  d0 = c0, d1 = c1, d2 = c2, d3 = c3;
}
)cuda";

constexpr std::string_view mma_f64 = R"cuda(
static __device__ __forceinline__ void mma_f64(double& d0, double& d1, double a, double b, double c0, double c1) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(c0), "+d"(c1) : "d"(a), "d"(b));
#else
  #pragma unroll 1
  for (uint k = 0; k < 4; ++k) {
    const double factor = __shfl_sync(0xffffffffu, a, threadIdx.x % 32 / 4 * 4 + k);
    c0 = fma(factor, __shfl_sync(0xffffffffu, b, threadIdx.x % 4 * 8 + k), c0);
    c1 = fma(factor, __shfl_sync(0xffffffffu, b, threadIdx.x % 4 * 8 + 4 + k), c1);
  }
#endif
  d0 = c0, d1 = c1;
}
)cuda";

constexpr std::string_view pair_f16 = R"cuda(
static __device__ __forceinline__ uint pair_f16(float first, float second) {
#if __CUDA_ARCH__ >= 800
  uint pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
#else
  ushort low, high;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(low) : "f"(first));
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(high) : "f"(second));
  return (uint)high << 16 | low;
#endif
}
)cuda";

constexpr std::string_view pair_bf16 = R"cuda(
static __device__ __forceinline__ uint pair_bf16(float first, float second) {
#if __CUDA_ARCH__ >= 800
  uint pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
#else
  uint low = __float_as_uint(first), high = __float_as_uint(second);
  low = first != first ? 0x7fff0000u : low + 0x7fffu + (low >> 16 & 1u);
  high = second != second ? 0x7fff0000u : high + 0x7fffu + (high >> 16 & 1u);
  return (high & 0xffff0000u) | low >> 16;
#endif
}
)cuda";

constexpr std::string_view quick_divide = R"cuda(
static __device__ __forceinline__ float quick_divide(float a, float b) {
  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}
)cuda";

constexpr std::string_view logistic_divide = R"cuda(
static __device__ __forceinline__ float logistic_divide(float a, float b) {
  float inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
  return a * inverse;
}
)cuda";

constexpr std::string_view quick_maximum = R"cuda(
static __device__ __forceinline__ float quick_maximum(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
#else
  return b > a || b != b ? b : a;
#endif
}
)cuda";

constexpr std::string_view cp_async_8 = R"cuda(
static __device__ __forceinline__ void cp_async_8(void* to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" : : "r"((uint)__cvta_generic_to_shared(to)), "l"(from) : "memory");
}
)cuda";

constexpr std::string_view quick_exp2 = R"cuda(
static __device__ __forceinline__ float quick_exp2(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
)cuda";

constexpr std::string_view prefetch_line = R"cuda(
static __device__ __forceinline__ void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}
)cuda";

// The next kernel starts once all blocks of this one have ended. If it were let in sooner, its blocks would
// crowd onto whichever multiprocessors had room first.
constexpr std::string_view await_predecessor = R"cuda(
static __device__ __forceinline__ void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}
)cuda";

/// An instruction on copies, which before sm_80 are done at once.
Intrinsic for_copies(const std::string& name, std::string_view instruction) {
  return {name, fmt::format(R"cuda(
static __device__ __forceinline__ void {}() {{
#if __CUDA_ARCH__ >= 800
  asm volatile("{};" : : : "memory");
#endif
}}
)cuda",
                            name, instruction)};
}

Intrinsic for_mma(ops::MmaOp op) {
  const DType factors = ir::MmaShape::named(op.getInstruction())->factors;
  if (factors != i8) return intrinsic_named(fmt::format("mma_{}", name_of(factors)));
  const char *a = op.getUnsignedA() ? "u8" : "s8", *b = op.getUnsignedB() ? "u8" : "s8";
  return {fmt::format("mma_{}_{}", a, b), fmt::format(R"cuda(
static __device__ __forceinline__ void mma_{0}_{1}(uint& d0, uint& d1, uint& d2, uint& d3,
    uint a0, uint a1, uint a2, uint a3, uint b0, uint b1, uint c0, uint c1, uint c2, uint c3) {{
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.{0}.{1}.s32 "
               "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
               : "+r"(c0), "+r"(c1), "+r"(c2), "+r"(c3) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
  d0 = c0, d1 = c1, d2 = c2, d3 = c3;
}}
)cuda",
                                                      a, b)};
}

}  // namespace

Intrinsic intrinsic_for(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, Intrinsic>(op)
      .Case([](ops::CpAsyncOp) { return intrinsic_named("cp_async"); })
      .Case([](ops::CpAsync8Op) { return intrinsic_named("cp_async_8"); })
      .Case([](ops::CpAsyncCommitOp) { return for_copies("cp_async_commit", "cp.async.commit_group"); })
      .Case([](ops::CpAsyncWaitOp wait) {
        const std::optional<uint32_t> pending = wait.getPending();
        return pending ? for_copies(fmt::format("cp_async_wait_{}", *pending),
                                    fmt::format("cp.async.wait_group {}", *pending))
                       : for_copies("wait_for_copies", "cp.async.wait_all");
      })
      .Case([](ops::LdmatrixOp load) {
        return intrinsic_named(load.getTransposed() ? "load_columns" : "load_rows");
      })
      .Case([](ops::MmaOp product) { return for_mma(product); })
      .Case([](ops::CvtPairOp pair) {
        return intrinsic_named(pair.getElement().isF16() ? "pair_f16" : "pair_bf16");
      })
      .Case([](ops::Ex2Op) { return intrinsic_named("quick_exp2"); })
      .Case([](ops::AwaitPredecessorOp) { return intrinsic_named("await_predecessor"); })

      .Default(wgmma_intrinsic_for);
}

Intrinsic intrinsic_named(std::string_view name) {
  static const std::map<std::string_view, std::string_view> definitions{
      {"cp_async", cp_async},
      {"load_rows", load_rows},
      {"load_columns", load_columns},
      {"mma_f16", mma_f16},
      {"mma_bf16", mma_bf16},
      {"mma_f64", mma_f64},
      {"pair_f16", pair_f16},
      {"pair_bf16", pair_bf16},
      {"quick_exp2", quick_exp2},
      {"quick_divide", quick_divide},
      {"logistic_divide", logistic_divide},
      {"cp_async_8", cp_async_8},
      {"quick_maximum", quick_maximum},
      {"prefetch_line", prefetch_line},
      {"await_predecessor", await_predecessor}};
  const auto found = definitions.find(name);
  if (found == definitions.end()) ir::internal_error("there is no intrinsic named " + std::string(name));
  return {std::string(name), std::string(found->second)};
}

}  // namespace weft::codegen::gpu
