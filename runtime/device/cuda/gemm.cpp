#include "device/cuda/gemm.h"

#include <bit>

namespace weft::gpu::cuda {
namespace {

int type_of(DType dtype) {
  switch (dtype) {
    case f16: return real_f16;
    case bf16: return real_bf16;
    case f64: return real_f64;
    default: return real_f32;
  }
}

}  // namespace

Status configure(Blas* blas, Queue* stream) {
  const Status status = cublas().set_stream(blas, stream);
  return status != 0 ? status : cublas().set_math(blas, default_math | full_precision_sums);
}

// cuBLAS is column-major, so it sees each row-major matrix transposed, and computes result' = rhs' lhs'.
Status multiply(Blas* blas, const artifact::Gemm& gemm, Pointer lhs, Pointer rhs, Pointer result) {
  using Layout = artifact::Gemm::Layout;
  const auto operation = [](const Layout& layout) { return layout.is_transposed ? transposed : as_stored; };
  const auto start = [&](Pointer factor, const Layout& layout) {
    return std::bit_cast<const void*>(factor + layout.first * size_of(gemm.dtype));
  };
  const bool is_wide = gemm.dtype == f64;
  const float narrow[] = {0, 1};
  const double wide[] = {0, 1};
  const auto scalar = [&](int value) {
    return is_wide ? static_cast<const void*>(wide + value) : narrow + value;
  };
  const Layout &left = gemm.lhs_layout, &right = gemm.rhs_layout;
  const int type = type_of(gemm.dtype);
  return cublas().gemm(blas, operation(right), operation(left), gemm.columns, gemm.rows, gemm.depth,
                       scalar(1), start(rhs, right), type, right.pitch, right.batch_stride, start(lhs, left),
                       type, left.pitch, left.batch_stride, scalar(0), std::bit_cast<void*>(result),
                       is_wide ? real_f64 : real_f32, gemm.columns, int64_t{gemm.rows} * gemm.columns,
                       gemm.batches, is_wide ? compute_f64 : compute_f32, default_algorithm);
}

}  // namespace weft::gpu::cuda
