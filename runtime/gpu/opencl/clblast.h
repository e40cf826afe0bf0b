#pragma once

#include <set>
#include <tuple>

#include "gpu/device.h"
#include "gpu/opencl/api.h"

namespace weft::gpu::opencl {

/// The calls of CLBlast on one queue. The library is loaded when a call first needs it.
class Clblast {
 public:
  Clblast(Device& device, CommandQueue* queue) : device_(device), queue_(queue) {}

  /// As `Stream::plan`.
  Work plan(const artifact::Call& call, std::span<const Address> operands);

 private:
  using Shape = std::tuple<DType, size_t, size_t, size_t, int, int>;  ///< with the transposes

  void reserve_scratch(size_t bytes);

  Device& device_;
  CommandQueue* queue_;
  std::set<Shape> tried_;
  std::unique_ptr<Buffer> scratch_;  // of all calls, which the queue runs in order
  size_t scratch_bytes_ = 0;
};

}  // namespace weft::gpu::opencl
