// libcublasLt.so.13. Its one algorithm needs all the alignment that the heuristic was promised, and a
// workspace, which it overwrites.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "cuda/stand_in/product.h"
#include "gpu/cuda/blas_lt_api.h"

using namespace stand_in;

struct weft::gpu::cuda::Lt : Counted {
  const Context* context = &current_context();
};

struct weft::gpu::cuda::LtProduct : Counted {
  int compute = 0;
  int32_t operation_a = as_stored, operation_b = as_stored;
  uint32_t epilogue = lt_no_epilogue;
  Pointer bias = 0;
};

struct weft::gpu::cuda::LtLayout : Counted {
  int type = 0;
  int64_t rows = 0, columns = 0, leading = 0, stride = 0;
  int32_t batches = 1;
};

struct weft::gpu::cuda::LtPreference : Counted {
  uint64_t workspace_bytes = 0;
  uint32_t schemes = 7;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};  ///< of A, B, C and D
};

WEFT_CUBLAS_LT_FUNCTIONS(STAND_IN_DECLARE)

namespace {

constexpr uint64_t workspace_alignment = 256, bias_alignment = 16, wanted_workspace = 4096;
/// An algorithm's words are the alignment of each matrix, then its workspace.
constexpr size_t workspace_word = 4;

void assign(auto& attribute, const void* value, size_t bytes) {
  require(value != nullptr && bytes == sizeof attribute, blas_invalid_value, "an attribute has another size");
  std::memcpy(&attribute, value, bytes);
}

void expect_valid(const Lt* lt, const LtProduct& product, const std::array<LtLayout*, 4>& layouts) {
  require(lt != nullptr && lt->context == &current_context(), invalid_context,
          "the handle is null, or of another context");
  const auto [a, b, c, d] = layouts;
  expect_types(a->type, b->type, d->type, product.compute);
  require(c->type == d->type && c->rows == d->rows && c->columns == d->columns && c->batches == d->batches,
          blas_invalid_value, "C and D differ");
  constexpr std::array<uint32_t, 4> epilogues{lt_no_epilogue, lt_bias, lt_gelu, lt_gelu_bias};
  require(std::ranges::count(epilogues, product.epilogue) == 1, blas_not_supported,
          "the stand-in lacks that epilogue");
}

Matrices matrices_at(const void* pointer, const LtLayout& layout, int operation, uint64_t alignment) {
  const uint64_t steps = layout.leading | (layout.batches > 1 ? layout.stride : 0);
  require((std::bit_cast<Pointer>(pointer) | steps * size_of(dtype_of(layout.type))) % alignment == 0,
          blas_not_supported, "a matrix is misaligned for the algorithm");
  const bool is_transposed = operation == transposed;
  return {pointer,
          layout.type,
          operation,
          is_transposed ? layout.columns : layout.rows,
          is_transposed ? layout.rows : layout.columns,
          layout.leading,
          layout.stride,
          layout.batches};
}

std::function<double(int64_t, double)> epilogue_of(const LtProduct& product, const Matrices& result) {
  const std::byte* bias = nullptr;
  if ((product.epilogue & lt_bias) != 0) {
    require(product.bias != 0, blas_invalid_value, "the epilogue has no bias");
    require(product.bias % bias_alignment == 0, blas_not_supported, "the bias is misaligned");
    bias = resolve(product.bias, result.rows * size_of(result.dtype));
  }
  return [bias, dtype = result.dtype, epilogue = product.epilogue](int64_t row, double sum) {
    const double x =
        bias == nullptr ? sum : static_cast<float>(sum + load(dtype, bias + row * size_of(dtype)));
    if ((epilogue & lt_gelu) == 0) return x;
    // As rough as the hardware's tanh, which the real one may use.
    return x / 2 * (1 + to_tf32(std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))));
  };
}

}  // namespace

extern "C" {

const char* cublasLtGetStatusString(Status) { return last_reason(); }

Status cublasLtCreate(Lt** lt) {
  return guarded([&] {
    expect_thread_not_capturing();
    *lt = new Lt;
  });
}

Status cublasLtDestroy(Lt* lt) {
  return guarded([&] { delete lt; });
}

Status cublasLtMatmulDescCreate(LtProduct** product, int compute, int scale) {
  return guarded([&] {
    require(scale == (compute == compute_f64 ? real_f64 : real_f32), blas_invalid_value,
            "the scale type does not fit the compute type");
    *product = new LtProduct;
    (*product)->compute = compute;
  });
}

Status cublasLtMatmulDescDestroy(LtProduct* product) {
  return guarded([&] { delete product; });
}

Status cublasLtMatmulDescSetAttribute(LtProduct* product, int attribute, const void* value, size_t bytes) {
  return guarded([&] {
    switch (attribute) {
      case lt_operation_a: return assign(product->operation_a, value, bytes);
      case lt_operation_b: return assign(product->operation_b, value, bytes);
      case lt_epilogue: return assign(product->epilogue, value, bytes);
      case lt_bias_pointer: return assign(product->bias, value, bytes);
      default: throw Failure(blas_invalid_value, "the stand-in lacks that attribute");
    }
  });
}

Status cublasLtMatrixLayoutCreate(LtLayout** layout, int type, uint64_t rows, uint64_t columns,
                                  int64_t leading) {
  return guarded([&] {
    *layout = new LtLayout;
    (*layout)->type = type;
    (*layout)->rows = static_cast<int64_t>(rows);
    (*layout)->columns = static_cast<int64_t>(columns);
    (*layout)->leading = leading;
  });
}

Status cublasLtMatrixLayoutDestroy(LtLayout* layout) {
  return guarded([&] { delete layout; });
}

Status cublasLtMatrixLayoutSetAttribute(LtLayout* layout, int attribute, const void* value, size_t bytes) {
  return guarded([&] {
    switch (attribute) {
      case lt_batches: return assign(layout->batches, value, bytes);
      case lt_batch_stride: return assign(layout->stride, value, bytes);
      default: throw Failure(blas_invalid_value, "the stand-in lacks that attribute");
    }
  });
}

Status cublasLtMatmulPreferenceCreate(LtPreference** preference) {
  return guarded([&] { *preference = new LtPreference; });
}

Status cublasLtMatmulPreferenceDestroy(LtPreference* preference) {
  return guarded([&] { delete preference; });
}

Status cublasLtMatmulPreferenceSetAttribute(LtPreference* preference, int attribute, const void* value,
                                            size_t bytes) {
  return guarded([&] {
    if (attribute == lt_most_workspace) return assign(preference->workspace_bytes, value, bytes);
    if (attribute == lt_reduction_schemes) return assign(preference->schemes, value, bytes);
    require(attribute >= lt_alignment_a && attribute <= lt_alignment_d, blas_invalid_value,
            "the stand-in lacks that attribute");
    assign(preference->alignments.at(attribute - lt_alignment_a), value, bytes);
  });
}

Status cublasLtMatmulAlgoGetHeuristic(Lt* lt, LtProduct* product, LtLayout* a, LtLayout* b, LtLayout* c,
                                      LtLayout* d, LtPreference* preference, int wanted,
                                      LtCandidate* candidates, int* found) {
  return guarded([&] {
    require(wanted > 0, blas_invalid_value, "no algorithm is asked for");
    expect_valid(lt, *product, {a, b, c, d});
    require(a->type != real_bf16 || current_context().architecture >= 80, blas_not_supported,
            "bf16 needs sm_80");
    *found = is_refused("algorithms") ? 0 : 1;
    *candidates = {.workspace_bytes = std::min(preference->workspace_bytes, wanted_workspace)};
    std::ranges::copy(preference->alignments, candidates->algorithm.data);
    candidates->algorithm.data[workspace_word] = candidates->workspace_bytes;
  });
}

Status cublasLtMatmul(Lt* lt, LtProduct* description, const void* alpha, const void* a, LtLayout* a_layout,
                      const void* b, LtLayout* b_layout, const void* beta, const void* c, LtLayout* c_layout,
                      void* d, LtLayout* d_layout, const LtAlgorithm* algorithm, void* workspace,
                      size_t workspace_bytes, CuStream* stream) {
  return guarded([&] {
    expect_valid(lt, *description, {a_layout, b_layout, c_layout, d_layout});
    require(algorithm != nullptr, blas_not_supported, "the stand-in chooses no algorithm by itself");
    const uint64_t* words = algorithm->data;
    require(workspace_bytes >= words[workspace_word], blas_invalid_value, "the workspace is too small");
    require(std::bit_cast<Pointer>(workspace) % workspace_alignment == 0, blas_invalid_value,
            "the workspace is misaligned");
    std::byte* scratch =
        workspace_bytes == 0 ? nullptr : resolve(std::bit_cast<Pointer>(workspace), workspace_bytes);
    matrices_at(c, *c_layout, as_stored, words[2]);
    const Matrices result = matrices_at(d, *d_layout, as_stored, words[3]);
    const std::function<void()> work =
        product(matrices_at(a, *a_layout, description->operation_a, words[0]),
                matrices_at(b, *b_layout, description->operation_b, words[1]), result, description->compute,
                alpha, beta, epilogue_of(*description, result));
    stream_of(stream).enqueue([=] {
      std::fill_n(scratch, workspace_bytes, std::byte{poison});
      work();
    });
  });
}

}  // extern "C"
