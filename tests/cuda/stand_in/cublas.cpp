// libcublas.so.13. Where the real one would allocate inside a capture, for lack of a workspace, this one
// refuses.

#include "cuda/stand_in/memory.h"
#include "cuda/stand_in/product.h"

struct weft::gpu::cuda::Blas {
  const Context* context;
  CuStream* stream = nullptr;
  Pointer workspace = 0;
  size_t workspace_bytes = 0;
};

using namespace stand_in;

WEFT_CUBLAS_FUNCTIONS(STAND_IN_DECLARE)

namespace {

Blas& handle_of(Blas* blas) {
  require(blas != nullptr && blas->context == &current_context(), invalid_context,
          "the handle is null, or of another context");
  return *blas;
}

}  // namespace

extern "C" {

const char* cublasGetStatusString(Status) { return last_reason(); }

Status cublasCreate_v2(Blas** blas) {
  return guarded([&] {
    expect_thread_not_capturing();
    *blas = new Blas{&current_context()};
    ++counters().objects;
  });
}

Status cublasDestroy_v2(Blas* blas) {
  return guarded([&] {
    delete &handle_of(blas);
    --counters().objects;
  });
}

Status cublasSetStream_v2(Blas* blas, CuStream* stream) {
  return guarded([&] {
    handle_of(blas).stream = &stream_of(stream);
    blas->workspace_bytes = 0;
  });
}

Status cublasSetWorkspace_v2(Blas* blas, void* workspace, size_t bytes) {
  return guarded([&] {
    require(std::bit_cast<Pointer>(workspace) % 256 == 0, blas_invalid_value, "the workspace is misaligned");
    handle_of(blas).workspace = std::bit_cast<Pointer>(workspace);
    blas->workspace_bytes = bytes;
  });
}

Status cublasSetMathMode(Blas* blas, int mode) {
  return guarded([&] {
    handle_of(blas);
    require((mode & ~full_precision_sums) == default_math, invalid_value,
            "the stand-in has only the default math");
  });
}

Status cublasGemmStridedBatchedEx(Blas* blas, int operation_a, int operation_b, int m, int n, int k,
                                  const void* alpha, const void* a, int type_a, int leading_a,
                                  long long stride_a, const void* b, int type_b, int leading_b,
                                  long long stride_b, const void* beta, void* c, int type_c, int leading_c,
                                  long long stride_c, int batches, int compute, int algorithm) {
  return guarded([&] {
    CuStream& stream = stream_of(handle_of(blas).stream);
    if (blas->workspace_bytes == 0)
      stream.expect_no_capture("cuBLAS has no workspace");
    else
      resolve(blas->workspace, blas->workspace_bytes);
    expect_types(type_a, type_b, type_c, compute);
    require(algorithm == default_algorithm, blas_not_supported,
            "the stand-in has only the default algorithm");
    stream.enqueue(product({a, type_a, operation_a, m, k, leading_a, stride_a, batches},
                           {b, type_b, operation_b, k, n, leading_b, stride_b, batches},
                           {c, type_c, as_stored, m, n, leading_c, stride_c, batches}, compute, alpha, beta));
  });
}

}  // extern "C"
