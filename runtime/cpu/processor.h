#pragma once

// What the runtime needs from each processor architecture.

#include <sys/auxv.h>

#include <cstdint>
#include <string_view>

namespace weft::processor {

#if defined(__x86_64__)

/// Whether code of an `artifact::Code::level` runs here.
inline bool supports(std::string_view level) {
  __builtin_cpu_init();
  if (level == "x86-64-v4-bf16") return supports("x86-64-v4-vnni") && __builtin_cpu_supports("avx512bf16");
  if (level == "x86-64-v4-vnni") return supports("x86-64-v4") && __builtin_cpu_supports("avx512vnni");
  if (level == "x86-64-v3-vnni") return supports("x86-64-v3") && __builtin_cpu_supports("avxvnni");
  return (level == "x86-64-v3" && __builtin_cpu_supports("x86-64-v3")) ||
         (level == "x86-64-v4" && __builtin_cpu_supports("x86-64-v4"));
}
/// Tells the core that this thread is polling.
inline void pause() { __builtin_ia32_pause(); }
/// The thread's rounding and treatment of subnormals, without the flags of past exceptions.
inline uint32_t float_mode() { return __builtin_ia32_stmxcsr() & ~0x3fU; }
inline void set_float_mode(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
/// The bits of that mode which make subnormal operands and results zero.
inline constexpr uint32_t flush_bits = 0x8040;

#elif defined(__aarch64__)

inline bool supports(std::string_view level) {
  return level == "aarch64" || (level == "aarch64-dot" && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0);
}
inline void pause() { asm volatile("yield"); }
inline uint32_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint32_t mode) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode})); }
inline constexpr uint32_t flush_bits = 1 << 24;

#else
#error "weft runs on x86-64 and aarch64"
#endif

/// Flushes subnormals on this thread while it lives, if asked to.
class Flushing {
 public:
  explicit Flushing(bool is_wanted) : is_wanted_(is_wanted), before_(is_wanted ? float_mode() : 0) {
    if (is_wanted_) set_float_mode(before_ | flush_bits);
  }
  Flushing(const Flushing&) = delete;
  Flushing& operator=(const Flushing&) = delete;
  ~Flushing() {
    if (is_wanted_) set_float_mode(before_);
  }

 private:
  bool is_wanted_;
  uint32_t before_;
};

}  // namespace weft::processor
