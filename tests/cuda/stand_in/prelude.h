#pragma once

// CUDA's and HIP's words for the host's compiler. `__shared__`, aligned structs and inline PTX are rewritten
// in the text, by translate.cpp.

#include "host.h"

extern "C" {
const stand_in::Host* stand_in_host;  // NOLINT(misc-definitions-in-headers): a module is one source
}

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's names
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (stand_in_host->thread)
#define blockIdx (stand_in_host->block)
#define blockDim (stand_in_host->threads)
#define gridDim (stand_in_host->blocks)

#define __syncthreads() stand_in_host->barrier(__LINE__, 0)
#define __threadfence() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define __nanosleep(nanoseconds) stand_in_host->sleep()
#ifdef STAND_IN_FOR_AMD
#define __shfl_xor(value, lanes) \
  stand_in::shuffle(__LINE__, ~0ULL, value, (threadIdx.x % stand_in_host->warp_threads) ^ (lanes))
#else
#define __shfl_xor_sync(mask, value, lanes) \
  stand_in::shuffle(__LINE__, mask, value, (threadIdx.x % stand_in::warp_size) ^ (lanes))
#define __shfl_sync(mask, value, lane) stand_in::shuffle(__LINE__, mask, value, (lane) % stand_in::warp_size)
#endif
#define __cvta_generic_to_shared(pointer) stand_in_host->shared_address(pointer)

#define __float_as_uint(value) __builtin_bit_cast(unsigned, static_cast<float>(value))
#define __uint_as_float(bits) __builtin_bit_cast(float, static_cast<unsigned>(bits))
#define __double_as_longlong(value) __builtin_bit_cast(long long, static_cast<double>(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, static_cast<long long>(bits))
#define __umul64hi(a, b) static_cast<unsigned long long>(static_cast<unsigned __int128>(a) * (b) >> 64)
// NOLINTEND(bugprone-reserved-identifier)

// One thread runs at a time.
inline unsigned atomicCAS(unsigned* place, unsigned expected, unsigned desired) {
  const unsigned old = *place;
  if (old == expected) *place = desired;
  return old;
}

inline unsigned atomicAdd(unsigned* place, unsigned term) { return (*place += term) - term; }

inline unsigned atomicInc(unsigned* place, unsigned last) {
  const unsigned old = *place;
  *place = old >= last ? 0 : old + 1;
  return old;
}

// As in CUDA, the name without a suffix serves float too.
#define STAND_IN_MATH(name, parameters, ...)  \
  extern "C" double name parameters(double);  \
  extern "C" float name##f parameters(float); \
  inline float name parameters(float) { return name##f(__VA_ARGS__); }
#define STAND_IN_ONE(T) (T a)
#define STAND_IN_TWO(T) (T a, T b)
#define STAND_IN_THREE(T) (T a, T b, T c)
#define STAND_IN_UNARY(name) STAND_IN_MATH(name, STAND_IN_ONE, a)
#define STAND_IN_BINARY(name) STAND_IN_MATH(name, STAND_IN_TWO, a, b)
STAND_IN_UNARY(fabs);
STAND_IN_UNARY(sqrt);
STAND_IN_UNARY(floor);
STAND_IN_UNARY(ceil);
STAND_IN_UNARY(trunc);
STAND_IN_UNARY(rint);
STAND_IN_BINARY(copysign);
STAND_IN_BINARY(fmod);
STAND_IN_BINARY(fmax);
extern "C" float exp2f(float);
STAND_IN_MATH(fma, STAND_IN_THREE, a, b, c);

namespace stand_in {

#ifndef STAND_IN_FOR_AMD
/// An instruction is the function of its opcode with '_' for each '.', and of its operands in their order.
/// As on a GPU, a conversion keeps neither the sign nor the payload of a NaN.
namespace ptx {

inline void cvt_f32_f16(float& result, unsigned short bits) {
  result = (bits & 0x7fff) > 0x7c00 ? __uint_as_float(0x7fffffff) : __builtin_bit_cast(_Float16, bits);
}

inline void cvt_rn_f16_f32(unsigned short& result, float value) {
  result = value != value ? 0x7fff : __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}

inline void bar_sync(int /*number*/, int threads, int line = __builtin_LINE()) {
  stand_in_host->barrier(line, threads);
}

inline void div_full_f32(float& result, float a, float b) { result = a / b; }
inline void rcp_approx_ftz_f32(float& result, float x) {
  result = fabsf(x) > 0x1p126F ? copysignf(0, x) : 1 / x;
}
inline void max_NaN_f32(float& result, float a, float b) {
  result = a != a || b != b ? a + b : a > b || (a == b && __builtin_signbit(b)) ? a : b;
}
inline void ex2_approx_ftz_f32(float& result, float x) { result = x < -126 ? 0 : exp2f(x); }

template <Collective instruction>
void load_matrices(unsigned& m0, unsigned& m1, unsigned& m2, unsigned& m3, unsigned address,
                   int line = __builtin_LINE()) {
  Registers own{{address}};
  stand_in_host->collective(line, instruction, &own);
  m0 = own.a[0], m1 = own.a[1], m2 = own.a[2], m3 = own.a[3];
}

template <Collective instruction>
void multiply(float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3,
              unsigned b0, unsigned b1, float c0, float c1, float c2, float c3, int line = __builtin_LINE()) {
  Registers own{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
  stand_in_host->collective(line, instruction, &own);
  d0 = own.c[0], d1 = own.c[1], d2 = own.c[2], d3 = own.c[3];
}

#define ldmatrix_sync_aligned_m8n8_x4_shared_b16 load_matrices<stand_in::Collective::load_rows>
#define ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16 load_matrices<stand_in::Collective::load_columns>

inline void mma_sync_aligned_m16n8k8_row_col_f32_f16_f16_f32(float& d0, float& d1, float& d2, float& d3,
                                                             unsigned a0, unsigned a1, unsigned b0, float c0,
                                                             float c1, float c2, float c3,
                                                             int line = __builtin_LINE()) {
  multiply<Collective::mma_f16_k8>(d0, d1, d2, d3, a0, a1, 0, 0, b0, 0, c0, c1, c2, c3, line);
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800

#define mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32 multiply<stand_in::Collective::mma_f16>
#define mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32 multiply<stand_in::Collective::mma_bf16>

template <Collective instruction>
void multiply_bytes(unsigned& d0, unsigned& d1, unsigned& d2, unsigned& d3, unsigned a0, unsigned a1,
                    unsigned a2, unsigned a3, unsigned b0, unsigned b1, unsigned c0, unsigned c1, unsigned c2,
                    unsigned c3, int line = __builtin_LINE()) {
  Registers own{{a0, a1, a2, a3}, {b0, b1}, {}, 0, 0, {}, {c0, c1, c2, c3}};
  stand_in_host->collective(line, instruction, &own);
  d0 = own.integer_c[0], d1 = own.integer_c[1], d2 = own.integer_c[2], d3 = own.integer_c[3];
}

#define mma_sync_aligned_m16n8k32_row_col_s32_s8_s8_s32 multiply_bytes<stand_in::Collective::mma_s8_s8>
#define mma_sync_aligned_m16n8k32_row_col_s32_s8_u8_s32 multiply_bytes<stand_in::Collective::mma_s8_u8>
#define mma_sync_aligned_m16n8k32_row_col_s32_u8_s8_s32 multiply_bytes<stand_in::Collective::mma_u8_s8>
#define mma_sync_aligned_m16n8k32_row_col_s32_u8_u8_s32 multiply_bytes<stand_in::Collective::mma_u8_u8>

inline void mma_sync_aligned_m8n8k4_row_col_f64_f64_f64_f64(double& d0, double& d1, double a, double b,
                                                            double c0, double c1,
                                                            int line = __builtin_LINE()) {
  Registers own{{}, {}, {}, a, b, {c0, c1}};
  stand_in_host->collective(line, Collective::mma_f64, &own);
  d0 = own.wide_c[0], d1 = own.wide_c[1];
}

inline void cvt_rn_f16x2_f32(unsigned& result, float upper, float lower) {
  unsigned short high = 0, low = 0;
  cvt_rn_f16_f32(high, upper);
  cvt_rn_f16_f32(low, lower);
  result = unsigned{high} << 16 | low;
}

inline unsigned nearest_bf16(float value) {
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline void cvt_rn_bf16x2_f32(unsigned& result, float upper, float lower) {
  result = nearest_bf16(upper) << 16 | nearest_bf16(lower);
}

// With .cg the size can only be 16.
inline void cp_async_cg_shared_global(unsigned to, const void* from, int size, unsigned bytes) {
  if (size != 16) __builtin_trap();
  stand_in_host->start_copy(to, from, bytes);
}

inline void cp_async_commit_group() { stand_in_host->commit_copies(); }
inline void cp_async_wait_group(int pending) { stand_in_host->finish_copies(pending); }
inline void cp_async_wait_all() { stand_in_host->finish_copies(-1); }

#endif

}  // namespace ptx
#endif

/// The last member of each aligned struct. The sanitizer checks the addresses of a copy only if it is not
/// trivial.
struct Checked {
  Checked() = default;
  // NOLINTBEGIN(modernize-use-equals-default)
  __attribute__((always_inline)) Checked(const Checked&) {}
  __attribute__((always_inline)) Checked& operator=(const Checked&) { return *this; }
  // NOLINTEND(modernize-use-equals-default)
};

template <class T>
T shuffle(int line, unsigned long long mask, T value, unsigned from) {
  union {
    unsigned long long bits;
    T value;
  } word = {};
  word.value = value;
  word.bits = stand_in_host->shuffle(line, mask, word.bits, from);
  return word.value;
}

template <class... Parameters>
struct Signature {
  template <class, int... position>
  struct Caller {
    static void call(void (*kernel)(), void* const* arguments) {
      reinterpret_cast<void (*)(Parameters...)>(kernel)(*static_cast<Parameters*>(arguments[position])...);
    }
  };
  static constexpr auto call = __make_integer_seq<Caller, int, sizeof...(Parameters)>::call;
  static constexpr int parameters[] = {
      (__is_pointer(Parameters) ? pointer_parameter : int{sizeof(Parameters)})..., 0};
};

template <class... Parameters>
Signature<Parameters...> signature_of(void (*)(Parameters...));

}  // namespace stand_in

#define STAND_IN_ENTRY(name, most_threads, shared_begin, shared_end, is_dynamic)                          \
  extern "C" const stand_in::Entry stand_in_##name = {reinterpret_cast<void (*)()>(name),                 \
                                                      decltype(stand_in::signature_of(name))::call,       \
                                                      decltype(stand_in::signature_of(name))::parameters, \
                                                      most_threads,                                       \
                                                      shared_begin,                                       \
                                                      shared_end,                                         \
                                                      is_dynamic};
