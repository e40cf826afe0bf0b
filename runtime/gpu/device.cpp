#include "gpu/device.h"

#include <algorithm>
#include <chrono>

#include "base/memory.h"
#include "gpu/driver.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft::gpu {
namespace {

struct HostEvent : Event {
  double seconds_since(const Event& earlier) const override {
    return std::chrono::duration<double>(time - static_cast<const HostEvent&>(earlier).time).count();
  }

  std::chrono::steady_clock::time_point time;
};

}  // namespace

std::unique_ptr<Event> Stream::new_event() { return std::make_unique<HostEvent>(); }

void Stream::record(Event& event) {
  wait();
  static_cast<HostEvent&>(event).time = std::chrono::steady_clock::now();
}

Work Stream::build_graph(const std::function<void()>& /*enqueue*/) {
  fail("this kind of device has no graphs");
}
Work Stream::capture(const std::function<void()>& enqueue) { return build_graph(enqueue); }

void Stream::drain() noexcept {
  try {
    wait();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the error that is on its way says more
  }
}

std::unique_ptr<Buffer> Device::allocate(uint64_t bytes, std::string_view what) {
  if (bytes > info_.largest_allocation)
    fail("{}: {} needs {} bytes, but the device allocates at most {} in one piece", info_.name, what, bytes,
         info_.largest_allocation);
  try {
    // Drivers refuse an empty buffer, but an empty operand needs an address.
    return new_buffer(bytes == 0 ? artifact::gpu_alignment : bytes);
  } catch (const Error& error) {
    if (pool_.clear()) return allocate(bytes, what);
    fail("{}, for the {} bytes of {}", error.what(), bytes, what);
  }
}

std::shared_ptr<Buffer> Device::allocate_pooled(uint64_t bytes, std::string_view what) {
  const uint64_t size = std::max(bytes, std::min(Pool::size_for(bytes), info_.largest_allocation));
  std::unique_ptr<Buffer> buffer = pool_.take(size);
  if (!buffer) buffer = allocate(size, what);
  // What the pool keeps is lost to the process's other libraries.
  const uint64_t most_kept = info_.memory_bytes / 8;
  return {buffer.release(),
          [=, this](Buffer* used) { pool_.give(std::unique_ptr<Buffer>(used), size, most_kept); }};
}

std::shared_ptr<std::byte> Device::allocate_pinned(uint64_t bytes) { return weft::allocate(bytes); }

void Device::check_built(const artifact::Kernel& kernel, uint64_t most_threads, uint64_t shared_bytes) const {
  if (kernel.threads > most_threads)
    fail("{}: kernel '{}' needs {} threads in a block, but the device runs at most {}", info_.name,
         kernel.symbol, kernel.threads, most_threads);
  if (shared_bytes > info_.shared_bytes)
    fail("{}: kernel '{}' needs {} bytes of shared memory, but the device has {}", info_.name, kernel.symbol,
         shared_bytes, info_.shared_bytes);
}

void Device::check_launch(const artifact::Kernel& kernel, const artifact::Launch& launch) const {
  check_built(kernel, info_.block_threads, kernel.has_dynamic_scratch ? 0 : kernel.scratch_bytes);
  const uint64_t blocks = std::min(limits_.blocks, limits_.grid_threads / kernel.threads);
  if (kernel.tasks > blocks)
    fail("{}: kernel '{}' needs {} blocks, but the device runs at most {}", info_.name, kernel.symbol,
         kernel.tasks, blocks);
  const size_t operands = launch.operands.size(), scalars = launch.scalars.size() + (kernel.phases > 1);
  const uint64_t bytes = operands * limits_.operand_bytes + sizeof(uint64_t) + scalars * sizeof(uint32_t);
  if (bytes > limits_.parameter_bytes)
    fail("{}: kernel '{}' needs {} bytes of parameters for its {} operands, but the device takes at most {}",
         info_.name, kernel.symbol, bytes, operands, limits_.parameter_bytes);
}

std::unique_ptr<Module> Device::load(const artifact::Artifact& artifact) {
  const auto best =
      std::ranges::find_if(artifact.code, [&](const artifact::Code& each) { return can_run(each); });
  if (best == artifact.code.end())
    fail("{}: the executable has no code for {}", info_.name, info_.description);
  const artifact::Code& code = *best;
  if (code.needs_f64 && !info_.has_f64)
    fail(
        "{}: the executable computes in f64, which {} lacks. Optimisers, arange, linspace and casts of i32 "
        "or i64 to narrow floats use it too; `weft inspect --stage opencl` shows where",
        info_.name, info_.description);
  for (const auto* programs : {&artifact.entries, &artifact.prepares})
    for (const artifact::Program& program : *programs)
      for_each_step(program.steps, [&](const artifact::Step& step, int) {
        if (const auto* launch = std::get_if<artifact::Launch>(&step.action))
          check_launch(code.kernels[launch->kernel], *launch);
      });
  std::unique_ptr<Module> module = code.kernels.empty() ? std::make_unique<Module>() : build(code);
  module->code = &code;
  return module;
}

Stream& Device::transfers() {
  if (!transfers_) transfers_ = open_stream();
  return *transfers_;
}

void Device::write(std::span<const std::byte> from, Address to) {
  if (from.empty()) return;
  const DriverLock lock(mutex_);
  transfers().complete([&] { transfers_->upload(from, to); });
}

void Device::read(Address from, std::span<std::byte> to) {
  if (to.empty()) return;
  const DriverLock lock(mutex_);
  transfers().complete([&] { transfers_->download(from, to); });
}

void Device::copy(Address from, Address to, uint64_t bytes) {
  if (bytes == 0) return;
  const DriverLock lock(mutex_);
  transfers().complete([&] { transfers_->copy(from, to, bytes); });
}

}  // namespace weft::gpu
