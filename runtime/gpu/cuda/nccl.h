#pragma once

#include "gpu/cuda/primary.h"

namespace weft::gpu::cuda {

/// As `Device::form_group`.
std::shared_ptr<Group> form_nccl_group(Primary primary, Meeting& meeting, std::string& reason);

}  // namespace weft::gpu::cuda
