#pragma once

// CUDA's words for the host's compiler. `__shared__`, aligned structs and inline PTX are rewritten in the
// text, by translate.cpp.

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

#define __syncthreads() stand_in_host->barrier(__LINE__)
#define __shfl_xor_sync(mask, value, lanes) \
  stand_in::shuffle(__LINE__, mask, value, (threadIdx.x % stand_in::warp_size) ^ (lanes))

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
STAND_IN_MATH(fma, STAND_IN_THREE, a, b, c);

namespace stand_in {

/// An instruction is the function of its opcode with '_' for each '.', and of its operands in their order.
/// As on a GPU, a conversion keeps neither the sign nor the payload of a NaN.
namespace ptx {

inline void cvt_f32_f16(float& result, unsigned short bits) {
  result = (bits & 0x7fff) > 0x7c00 ? __uint_as_float(0x7fffffff) : __builtin_bit_cast(_Float16, bits);
}

inline void cvt_rn_f16_f32(unsigned short& result, float value) {
  result = value != value ? 0x7fff : __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}

}  // namespace ptx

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
T shuffle(int line, unsigned mask, T value, unsigned from) {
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

#define STAND_IN_ENTRY(name, most_threads, shared_begin, shared_end)                                      \
  extern "C" const stand_in::Entry stand_in_##name = {reinterpret_cast<void (*)()>(name),                 \
                                                      decltype(stand_in::signature_of(name))::call,       \
                                                      decltype(stand_in::signature_of(name))::parameters, \
                                                      most_threads,                                       \
                                                      shared_begin,                                       \
                                                      shared_end};
