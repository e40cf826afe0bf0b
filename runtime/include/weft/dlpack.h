#pragma once

// Sharing memory with other frameworks. It needs DLPack's own header.

#include <dlpack/dlpack.h>

#include "weft/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef DLPACK_MAJOR_VERSION
/// What DLPack 1.0 exchanges, for a header that is older.
struct DLManagedTensorVersioned {
  struct {
    uint32_t major;   ///< changes with the layout of what follows the `deleter`
    uint32_t minor;   ///< changes with new codes for types and devices
  } version;          ///< of DLPack
  void* manager_ctx;  ///< the producer's own
  void (*deleter)(struct DLManagedTensorVersioned* self);  ///< for the consumer to call once; may be null
  uint64_t flags;                                          ///< bit 0 means read-only
  DLTensor dl_tensor;                                      ///< the elements
};
#endif

/// A view of a tensor on the CPU that is dense and row-major. It points into `tensor`, at its shape too.
WEFT_API weft_status weft_tensor_from_dlpack(const DLTensor* tensor, weft_tensor* view);
/// The reverse. A `DLTensor` has no room for its strides, so the library keeps one list for all tensors with
/// those strides, until the process ends. Do not write to it.
WEFT_API weft_status weft_tensor_to_dlpack(const weft_tensor* view, DLTensor* tensor);

/// Takes over a dense, row-major tensor on the CPU or a GPU, as `from_dlpack` does; since version 2.
WEFT_API weft_status weft_device_tensor_from_dlpack(struct DLManagedTensorVersioned* source,
                                                    weft_device_tensor** tensor);
/// Shares a tensor's elements, as `to_dlpack_versioned` does; since version 2.
WEFT_API weft_status weft_device_tensor_to_dlpack(const weft_device_tensor* tensor,
                                                  struct DLManagedTensorVersioned** result);

#ifdef __cplusplus
}

#include "weft/tensor.h"

namespace weft {

/// Takes over a dense, row-major tensor on the CPU, or on a device of CUDA, ROCm or OpenCL. Its deleter is
/// called when the last copy of the result is gone and no queued run uses it. If it throws, the caller still
/// owns it.
Tensor from_dlpack(DLManagedTensor* tensor);
/// The same for DLPack 1. A read-only tensor on the CPU is copied, and one on a GPU refuses to be written to.
Tensor from_dlpack(DLManagedTensorVersioned* tensor);
/// Shares a tensor's elements until the result's deleter is called. It first waits for the queued runs that
/// use them, so any stream may follow.
DLManagedTensor* to_dlpack(const Tensor& tensor);
/// The same for DLPack 1.
DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor);

}  // namespace weft
#endif
