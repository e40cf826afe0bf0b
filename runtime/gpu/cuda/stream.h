#pragma once

#include <vector>

#include "gpu/cuda/primary.h"

namespace weft::gpu::cuda {

struct CudaModule : Module {
  struct Built {
    const artifact::Kernel* kernel;
    Function* function;
    uint32_t blocks;    ///< of its grid
    bool starts_early;  ///< while the kernel before it ends
  };

  std::vector<Handle<Image>> images;
  std::vector<Built> functions;
};

std::unique_ptr<Stream> make_stream(Primary primary);
std::unique_ptr<Stream> borrow_stream(Primary primary, CuStream* stream);
/// Of a stream that one of those has made.
CuStream* handle_of(const Stream& stream);

}  // namespace weft::gpu::cuda
