#pragma once

// Sharing memory with other frameworks. It needs DLPack's own header.

#include <dlpack/dlpack.h>

#include "weft/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A view of a tensor on the CPU that is dense and row-major. It points into `tensor`, at its shape too.
WEFT_API weft_status weft_tensor_from_dlpack(const DLTensor* tensor, weft_tensor* view);
/// The reverse. A `DLTensor` has no room for its strides, so the library keeps one list for all tensors with
/// those strides, until the process ends. Do not write to it.
WEFT_API weft_status weft_tensor_to_dlpack(const weft_tensor* view, DLTensor* tensor);

#ifdef __cplusplus
}

#include "weft/tensor.h"

namespace weft {

/// Takes over such a tensor, whose deleter is called when the last copy of the result is gone. If it throws,
/// the caller still owns it.
Tensor from_dlpack(DLManagedTensor* tensor);
/// Shares a tensor's elements until the result's deleter is called.
DLManagedTensor* to_dlpack(const Tensor& tensor);

}  // namespace weft
#endif
