#include "weft/host.h"

#include <atomic>
#include <utility>

#include "base/variable_state.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

std::atomic<uint64_t> traces = 0;
thread_local uint64_t current_trace = 0;

}  // namespace

detail::JitTracing::JitTracing(bool is_on) : outer_(std::exchange(current_trace, is_on ? ++traces : 0)) {}

detail::JitTracing::~JitTracing() { current_trace = outer_; }

uint64_t detail::JitTracing::current() { return current_trace; }

void expect_outside_jit(std::string_view action, std::string_view remedy) {
  if (current_trace != 0)
    fail("{} within a jit function would happen only when that is traced; {}", action, remedy);
}

void expect_outside_jit(std::string_view action, const Variable& variable, std::string_view remedy) {
  if (VariableState::of(variable).made_in_trace < current_trace)
    expect_outside_jit(fmt::format("{} '{}'", action, variable.name()), remedy);
}

}  // namespace weft
