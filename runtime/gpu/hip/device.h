#pragma once

#include "gpu/cuda/compiler.h"
#include "gpu/cuda/libraries.h"
#include "gpu/hip/api.h"

namespace weft::gpu::hip {

/// For an architecture such as "gfx90a:xnack-".
cuda::Compiler compiler_for(const cuda::CommonRtcApi& api, std::string_view architecture);

/// That of a device of HIP, without its features, as "gfx90a".
std::string_view processor_of(cuda::Primary primary);

/// Throws if the device's matrix cores would lose the small values of this type, which a library cannot be
/// told to avoid.
void expect_subnormals(const cuda::Libraries& libraries, const SharedLibrary& library, DType dtype);

}  // namespace weft::gpu::hip
