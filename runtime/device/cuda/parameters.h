#pragma once

#include "device/cuda/hopper_api.h"
#include "device/cuda/primary.h"

namespace weft::gpu::cuda {

/// Room for the parameters of one launch at a time.
class Parameters {
 public:
  /// Their addresses, as the driver takes them. They last until the next call.
  void** of(const artifact::Kernel& kernel, std::span<const Address> operands, Address status, uint32_t phase,
            const Primary& primary);

 private:
  std::vector<Pointer> pointers_;
  uint32_t phase_ = 0;
  std::vector<EncodedTensorMap> maps_;
  std::vector<void*> addresses_;
};

}  // namespace weft::gpu::cuda
