#include "gpu/replica.h"

#include "base/variable_state.h"
#include "gpu/driver.h"
#include "weft/runtime/fail.h"

namespace weft::gpu {

Replica::Replica(VariableState& variable, Device& device)
    : variable_(variable),
      device_(device),
      buffer_(device.allocate(variable.storage.bytes(), fmt::format("variable '{}'", variable.name))) {}

Replica& Replica::of(const Variable& variable, Device& device) {
  VariableState& state = VariableState::of(variable);
  const DriverLock lock(state.mutex);
  for (Replica& replica : state.replicas)
    if (&replica.device_ == &device) return replica;
  return state.replicas.emplace_front(state, device);
}

void Replica::refresh() {
  const uint64_t version = variable_.version.load(std::memory_order_acquire);
  if (version_.load(std::memory_order_acquire) == version) return;
  const DriverLock lock(variable_.mutex);
  if (version_.load(std::memory_order_relaxed) == version) return;
  fetch_locked(variable_);
  device_.write(variable_.storage.raw_span(), address());
  version_.store(version, std::memory_order_release);
}

void Replica::commit() {
  variable_.ahead.store(this, std::memory_order_release);
  version_.store(variable_.version.fetch_add(1, std::memory_order_release) + 1, std::memory_order_release);
}

void Replica::distrust() {
  if (variable_.ahead.load(std::memory_order_acquire) != this) version_ = no_version;
}

void Replica::fetch(VariableState& variable) try {
  const DriverLock lock(variable.mutex);
  fetch_locked(variable);
} catch (const Error& error) {
  fail("cannot read variable '{}' from its device: {}", variable.name, error.what());
}

void Replica::fetch_locked(VariableState& variable) {
  const Replica* newest = variable.ahead.load(std::memory_order_acquire);
  if (newest == nullptr) return;
  newest->device_.read(newest->address(), variable.storage.raw_span());
  variable.ahead.store(nullptr, std::memory_order_release);
}

}  // namespace weft::gpu
