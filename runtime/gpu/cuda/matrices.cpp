#include "gpu/cuda/matrices.h"

#include <algorithm>
#include <array>

#include "artifact/call.h"
#include "gpu/cuda/libraries.h"

namespace weft::gpu::cuda {

using artifact::Call;
using artifact::StridedTensor;

void* start_of(Address operand, const StridedTensor& tensor) {
  return device_pointer(operand + tensor.first * size_of(tensor.dtype));
}

DType verify_product(const Call& call) {
  expect(call, call.inputs.size() == (call.has("bias") ? 3 : 2) && call.results.size() == 1,
         "two factors and one result");
  const StridedTensor &lhs = call.inputs[0], &rhs = call.inputs[1], &result = call.results[0];
  for (const StridedTensor* matrices : {&lhs, &rhs, &result}) {
    expect(call, matrices->shape.size() == 3 && std::ranges::max(matrices->shape) <= INT32_MAX,
           "three axes, with extents of 31 bits");
    const Layout layout(*matrices);
    expect(call,
           matrices->strides[layout.is_transposed ? 1 : 2] == 1 && layout.pitch >= layout.length &&
               layout.pitch <= INT32_MAX,
           "matrices with contiguous rows or columns");
  }
  expect(call,
         rhs.shape == Shape{lhs.shape[0], lhs.shape[2], rhs.shape[2]} &&
             result.shape == Shape{lhs.shape[0], lhs.shape[1], rhs.shape[2]},
         "shapes that fit together");
  expect(call, is_dense(result) && !Layout(result).is_transposed, "a dense result");
  expect(call, std::ranges::count(std::array{f16, bf16, f32, f64}, lhs.dtype) > 0 && rhs.dtype == lhs.dtype,
         "factors that are both f16, bf16, f32 or f64");
  return lhs.dtype == f64 ? f64 : f32;
}

}  // namespace weft::gpu::cuda
