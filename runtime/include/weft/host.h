#pragma once

// For work that happens at once and not in the graph. Within a `jit` function it would happen only when that
// is traced, instead of on every call.

#include <cstdint>
#include <string_view>

#include "weft/variable.h"

namespace weft {

/// Throws while a `jit` function is being traced on this thread. The message names `action`, and ends with
/// `remedy`.
void expect_outside_jit(std::string_view action, std::string_view remedy = "do it between the calls");
/// The same for an action on a variable, such as "reading". It allows one that this trace has made.
void expect_outside_jit(std::string_view action, const Variable& variable, std::string_view remedy);

namespace detail {

/// While it lives, this thread counts as tracing a `jit` function, or as not tracing one.
class JitTracing {
 public:
  explicit JitTracing(bool is_on);
  JitTracing(const JitTracing&) = delete;
  JitTracing& operator=(const JitTracing&) = delete;
  ~JitTracing();

  /// The number of the trace on this thread, which is larger than that of any that began earlier; 0 for none.
  static uint64_t current();

 private:
  uint64_t outer_;
};

}  // namespace detail
}  // namespace weft
