#pragma once

#include <string>
#include <vector>

#include "gpu/cuda/common_api.h"

namespace weft::gpu::cuda {

/// NVRTC or hipRTC, set up for one architecture.
struct Compiler {
  /// Its name, its version and the options.
  std::string identity() const;
  /// An error has the log.
  std::string compile(const std::string& source) const;

  const CommonRtcApi* api = nullptr;
  std::vector<std::string> options;
  /// The two functions that give what it has made.
  decltype(CommonRtcApi::binary_size) result_size = nullptr;
  decltype(CommonRtcApi::binary) result = nullptr;
};

/// The newest architecture that NVRTC knows and a device of this one runs, as 86 for compute capability 8.6.
/// Throws if NVRTC is missing or too new for that.
int nvrtc_architecture(int device);
/// It makes a cubin, or PTX for the driver to finish if it does not know the device's architecture.
Compiler nvrtc_for(int device);

}  // namespace weft::gpu::cuda
