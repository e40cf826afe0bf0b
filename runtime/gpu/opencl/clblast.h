#pragma once

#include <set>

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
  void build_kernels(DType dtype);

  Device& device_;
  CommandQueue* queue_;
  std::set<DType> built_;
};

}  // namespace weft::gpu::opencl
