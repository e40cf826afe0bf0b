#include "gpu/replica.h"

#include "base/variable_state.h"
#include "gpu/device_memory.h"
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
  fetch(variable_);
  usage_.wait_for_all();
  const DriverLock lock(variable_.mutex);
  if (version_.load(std::memory_order_relaxed) == version) return;
  device_.write(variable_.storage.raw_span(), address());
  version_.store(version, std::memory_order_release);
}

std::optional<Replica::Update> Replica::refresh_or_stage() {
  const uint64_t version = variable_.version.load(std::memory_order_acquire);
  if (version_.load(std::memory_order_acquire) == version) return std::nullopt;
  if (!usage_.is_busy()) {
    refresh();
    return std::nullopt;
  }
  fetch(variable_);
  return Update{DeviceMemory::upload(variable_.storage, device_), version};
}

void Replica::commit() {
  variable_.ahead.store(this, std::memory_order_release);
  version_.store(variable_.version.fetch_add(1, std::memory_order_release) + 1, std::memory_order_release);
}

void Replica::distrust() {
  if (variable_.ahead.load(std::memory_order_acquire) != this) version_ = no_version;
}

void Replica::fetch(VariableState& variable) {
  const Replica* newest = variable.ahead.load(std::memory_order_acquire);
  if (newest == nullptr) return;
  // Under no lock, since the run's queue may be another thread's.
  newest->usage_.wait_for_writer();
  try {
    const DriverLock lock(variable.mutex);
    if (variable.ahead.load(std::memory_order_acquire) != newest) return;
    newest->device_.read(newest->address(), variable.storage.raw_span());
    variable.ahead.store(nullptr, std::memory_order_release);
  } catch (const Error& error) {
    fail("cannot read variable '{}' from its device: {}", variable.name, error.what());
  }
}

}  // namespace weft::gpu
