#include "execute/claims.h"

#include <pthread.h>

#include "base/variable_state.h"
#include "execute/engine.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

/// What a claim holds. It grows in the child of a fork, where the runs of other threads never end.
uint32_t generation = 1;
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });

}  // namespace

Claims::Claims(const artifact::Program& program, const artifact::Bindings& variables)
    : program_(program), variables_(variables) {
  for (; count_ < program.writes.size(); ++count_) {
    if (state(count_).claim.exchange(generation) != generation) continue;
    const std::string& name = state(count_).name;
    release();
    fail("{}: another thread's run is assigning the variable '{}'; take turns, or use jit, which does",
         program.signature.name, name);
  }
}

VariableState& Claims::state(size_t position) const {
  return VariableState::of(bound(variables_, program_.writes[position]));
}

void Claims::release() {
  while (count_ > 0) state(--count_).claim.store(0, std::memory_order_release);
}

}  // namespace weft
