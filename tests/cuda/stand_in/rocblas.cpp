// librocblas.so.4. It refuses where the real one would allocate inside a capture, and where it would use
// atomics.

#include <utility>

#include "cuda/stand_in/hip.h"
#include "cuda/stand_in/product.h"
#include "gpu/hip/library_api.h"

using namespace stand_in;
using namespace weft::gpu::hip;

WEFT_ROCBLAS_FUNCTIONS(STAND_IN_DECLARE)

namespace {

struct State : Counted {
  const Context* context = &current_context();
  CuStream* stream = nullptr;
  bool allows_atomics = true;
  Pointer workspace = 0;
  size_t workspace_bytes = 0;
  std::optional<size_t> queried;  // the most that a call has needed since a query began
};

State& state_of(Blas* blas) {
  auto* state = reinterpret_cast<State*>(blas);
  require(state != nullptr && state->context == &current_context(), invalid_context,
          "the handle is null, or of another device");
  return *state;
}

int cuda_type(int type) {
  switch (type) {
    case rocblas_f16: return real_f16;
    case rocblas_bf16: return real_bf16;
    case rocblas_f32: return real_f32;
    case rocblas_f64: return real_f64;
    default: throw Failure(blas_not_supported, "the element type is not supported");
  }
}

int cuda_operation(int operation) {
  require(operation == rocblas_as_stored || operation == rocblas_transposed, blas_invalid_value,
          "the operation is unknown");
  return operation == rocblas_transposed ? transposed : as_stored;
}

}  // namespace

extern "C" {

const char* rocblas_status_to_string(Status /*status*/) { return last_reason(); }

Status rocblas_create_handle(Blas** blas) {
  return guarded_on_amd([&] {
    expect_thread_not_capturing();
    *blas = reinterpret_cast<Blas*>(new State);
  });
}

Status rocblas_destroy_handle(Blas* blas) {
  return guarded_on_amd([&] { delete &state_of(blas); });
}

Status rocblas_set_stream(Blas* blas, CuStream* stream) {
  return guarded_on_amd([&] { state_of(blas).stream = &stream_of(stream); });
}

Status rocblas_set_atomics_mode(Blas* blas, int mode) {
  return guarded_on_amd([&] { state_of(blas).allows_atomics = mode != rocblas_without_atomics; });
}

Status rocblas_set_workspace(Blas* blas, void* workspace, size_t bytes) {
  return guarded_on_amd([&] {
    state_of(blas).workspace = std::bit_cast<Pointer>(workspace);
    state_of(blas).workspace_bytes = bytes;
  });
}

Status rocblas_start_device_memory_size_query(Blas* blas) {
  return guarded_on_amd([&] {
    require(!state_of(blas).queried, illegal_state, "a query has begun already");
    state_of(blas).queried = 0;
  });
}

Status rocblas_stop_device_memory_size_query(Blas* blas, size_t* bytes) {
  return guarded_on_amd([&] {
    const std::optional<size_t> queried = std::exchange(state_of(blas).queried, {});
    if (!queried) throw Failure(illegal_state, "no query has begun");
    *bytes = *queried;
  });
}

Status rocblas_gemm_strided_batched_ex(Blas* blas, int operation_a, int operation_b, int m, int n, int k,
                                       const void* alpha, const void* a, int type_a, int leading_a,
                                       int64_t stride_a, const void* b, int type_b, int leading_b,
                                       int64_t stride_b, const void* beta, const void* c, int type_c,
                                       int leading_c, int64_t stride_c, void* d, int type_d, int leading_d,
                                       int64_t stride_d, int batches, int sums, int algorithm,
                                       int32_t solution, uint32_t flags) {
  Status answer = 0;
  const Status status = guarded_on_amd([&] {
    State& state = state_of(blas);
    require(!is_refused("algorithms"), blas_not_supported, "it has no kernel for the product");
    require(algorithm == rocblas_own_choice && solution == 0 && flags == 0 && !state.allows_atomics,
            blas_not_supported, "the stand-in has only the default algorithm, without atomics");
    require(c == d && type_c == type_d && leading_c == leading_d && stride_c == stride_d, blas_not_supported,
            "the stand-in works only in place");
    const int compute = sums == rocblas_f64 ? compute_f64 : sums == rocblas_f32 ? compute_f32 : 0;
    expect_types(cuda_type(type_a), cuda_type(type_b), cuda_type(type_d), compute);
    // More than a caller would guess, for a deep product.
    const size_t needed = k > 4096 ? 40 << 20 : 0;
    if (state.queried) {
      answer = needed > *state.queried ? rocblas_needs_more : rocblas_needs_no_more;
      state.queried = std::max(*state.queried, needed);
      return;
    }
    CuStream& stream = stream_of(state.stream);
    if (state.workspace_bytes == 0)
      stream.expect_no_capture("rocBLAS has no workspace");
    else
      resolve(state.workspace, std::max(state.workspace_bytes, needed));
    stream.enqueue(
        product({a, cuda_type(type_a), cuda_operation(operation_a), m, k, leading_a, stride_a, batches},
                {b, cuda_type(type_b), cuda_operation(operation_b), k, n, leading_b, stride_b, batches},
                {d, cuda_type(type_d), as_stored, m, n, leading_d, stride_d, batches}, compute, alpha, beta));
  });
  return status != 0 ? status : answer;
}

}  // extern "C"
