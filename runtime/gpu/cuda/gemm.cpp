// cuBLAS and cuBLASLt are column-major, so they see each row-major matrix transposed, and compute result' =
// rhs' lhs'. Their bias, with an element for each row, is then one for each of our columns.

#include <algorithm>

#include "gpu/cuda/libraries.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

using artifact::Gemm;

/// What NVIDIA recommends from Hopper on. For cuBLASLt only what the chosen algorithms need is allocated.
constexpr uint64_t most_workspace = 32 << 20;

int type_of(DType dtype) {
  switch (dtype) {
    case f16: return real_f16;
    case bf16: return real_bf16;
    case f64: return real_f64;
    default: return real_f32;
  }
}

int compute_type_of(const Gemm& gemm) {
  return gemm.dtype == f64 ? compute_f64 : gemm.dtype == f32 && gemm.allows_tf32 ? compute_tf32 : compute_f32;
}

int operation_of(const Gemm::Layout& layout) { return layout.is_transposed ? transposed : as_stored; }

void* start_of(Address factor, const Gemm::Layout& layout, DType dtype) {
  return device_pointer(factor + layout.first * size_of(dtype));
}

uint32_t epilogue_of(const Gemm& gemm) {
  const bool has_bias = gemm.bias.bytes > 0;
  if (gemm.activation == Gemm::Activation::gelu_tanh) return has_bias ? lt_gelu_bias : lt_gelu;
  return has_bias ? lt_bias : lt_no_epilogue;
}

class LtCall {
 public:
  LtCall(Libraries& libraries, const Gemm& gemm, std::span<const Address> operands)
      : libraries_(libraries),
        product_(
            libraries.make(api_, api_.create_product, api_.destroy_product, compute_type_of(gemm), real_f32)),
        a_(describe(operands[1], gemm.dtype, gemm.rhs_layout, gemm.batches, gemm.depth, gemm.columns)),
        b_(describe(operands[0], gemm.dtype, gemm.lhs_layout, gemm.batches, gemm.rows, gemm.depth)),
        d_(describe(operands.back(), gemm.result_dtype(),
                    {.pitch = gemm.columns, .batch_stride = uint64_t{gemm.rows} * gemm.columns}, gemm.batches,
                    gemm.rows, gemm.columns)) {
    set(api_.set_product, product_, lt_operation_a, operation_of(gemm.rhs_layout));
    set(api_.set_product, product_, lt_operation_b, operation_of(gemm.lhs_layout));
    set(api_.set_product, product_, lt_epilogue, epilogue_of(gemm));
    if (gemm.bias.bytes > 0) set(api_.set_product, product_, lt_bias_pointer, pointer_to(operands[2]));
    choose_algorithm();
  }

  void enqueue() const {
    libraries_.require(api_, "multiply matrices", api_.multiply, libraries_.lt.get(), product_.get(),
                       scale_factor(f32, 1), a_.start, a_.layout.get(), b_.start, b_.layout.get(),
                       scale_factor(f32, 0), d_.start, d_.layout.get(), d_.start, d_.layout.get(),
                       &chosen_.algorithm, libraries_.workspace(), chosen_.workspace_bytes,
                       libraries_.stream);
  }

 private:
  struct Matrices {
    void* start;
    Handle<LtLayout> layout;
    uint32_t alignment;  ///< of every line
  };

  void set(auto function, const auto& object, int attribute, auto value) const {
    libraries_.require(api_, "describe a product", function, object.get(), attribute, &value, sizeof value);
  }

  Matrices describe(Address operand, DType dtype, const Gemm::Layout& layout, int32_t batches, uint64_t rows,
                    uint64_t columns) const {
    if (layout.is_transposed) std::swap(rows, columns);
    void* start = start_of(operand, layout, dtype);
    // The heuristic sees no address, and assumes this much unless it is told less.
    constexpr uint64_t assumed = 256;
    const uint64_t steps = layout.pitch | (batches > 1 ? layout.batch_stride : 0);
    const int zeros = std::countr_zero(std::bit_cast<Pointer>(start) | steps * size_of(dtype) | assumed);
    Matrices matrices{start,
                      libraries_.make(api_, api_.create_layout, api_.destroy_layout, type_of(dtype), columns,
                                      rows, layout.pitch),
                      1U << zeros};
    if (batches > 1) {
      set(api_.set_layout, matrices.layout, lt_batches, batches);
      set(api_.set_layout, matrices.layout, lt_batch_stride, layout.batch_stride);
    }
    return matrices;
  }

  /// By the heuristic, since timing could choose differently, and give other bits, in the next process.
  void choose_algorithm() {
    const auto preference = libraries_.make(api_, api_.create_preference, api_.destroy_preference);
    set(api_.set_preference, preference, lt_most_workspace, most_workspace);
    set(api_.set_preference, preference, lt_reduction_schemes, lt_reduce_in_compute_type);
    set(api_.set_preference, preference, lt_alignment_a, a_.alignment);
    set(api_.set_preference, preference, lt_alignment_b, b_.alignment);
    set(api_.set_preference, preference, lt_alignment_c, d_.alignment);
    set(api_.set_preference, preference, lt_alignment_d, d_.alignment);
    const std::string_view action = "find an algorithm";
    int found = 0;
    libraries_.require(api_, action, api_.find_algorithms, libraries_.lt.get(), product_.get(),
                       a_.layout.get(), b_.layout.get(), d_.layout.get(), d_.layout.get(), preference.get(),
                       1, &chosen_, &found);
    if (found == 0 || chosen_.status != 0)
      libraries_.refuse(api_.library, action, "it has none for the product");
    libraries_.reserve(chosen_.workspace_bytes);
  }

  const CublasLtApi& api_ = cublas_lt();
  Libraries& libraries_;
  Handle<LtProduct> product_;
  Matrices a_, b_, d_;
  LtCandidate chosen_{};
};

}  // namespace

Work plan_gemm(Libraries& libraries, const Gemm& gemm, std::span<const Address> operands) {
  const CublasApi& api = cublas();
  if (!libraries.blas) {
    // A handle to one stream gives the same bits on every run. Partial sums keep their width.
    Handle<Blas> blas = libraries.make(api, api.create, api.destroy);
    [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
    libraries.require(api, "start", api.set_stream, blas.get(), libraries.stream);
    // Without one it would allocate inside a captured graph. Setting the stream resets it, so that comes
    // first.
    libraries.blas_workspace = libraries.primary.allocate(most_workspace);
    libraries.require(api, "start", api.set_workspace, blas.get(),
                      device_pointer(libraries.blas_workspace->address()), most_workspace);
    libraries.require(api, "start", api.set_math, blas.get(), default_math | full_precision_sums);
    libraries.blas = std::move(blas);
  }
  return [&libraries, &gemm, &api, lhs = operands[0], rhs = operands[1], result = operands[2]] {
    const Gemm::Layout &left = gemm.lhs_layout, &right = gemm.rhs_layout;
    const int type = type_of(gemm.dtype);
    libraries.require(api, "multiply matrices", api.gemm, libraries.blas.get(), operation_of(right),
                      operation_of(left), gemm.columns, gemm.rows, gemm.depth, scale_factor(gemm.dtype, 1),
                      start_of(rhs, right, gemm.dtype), type, right.pitch, right.batch_stride,
                      start_of(lhs, left, gemm.dtype), type, left.pitch, left.batch_stride,
                      scale_factor(gemm.dtype, 0), device_pointer(result), type_of(gemm.result_dtype()),
                      gemm.columns, int64_t{gemm.rows} * gemm.columns, gemm.batches, compute_type_of(gemm),
                      default_algorithm);
  };
}

Work plan_lt_gemm(Libraries& libraries, const Gemm& gemm, std::span<const Address> operands) {
  // A stored artifact may ask for it, and then carries generated kernels.
  if (gemm.activation == Gemm::Activation::relu)
    fail("cuBLASLt's ReLU may drop a NaN; compile the model again to use the library");
  try {
    if (!libraries.lt) {
      libraries.lt = libraries.make(cublas_lt(), cublas_lt().create, cublas_lt().destroy);
      [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
    }
    return [call = std::make_shared<LtCall>(libraries, gemm, operands)] { call->enqueue(); };
  } catch (const Error& error) {
    // cuBLAS has no epilogue, and would refuse bf16 only once it runs. Such a call carries generated kernels.
    if (epilogue_of(gemm) != lt_no_epilogue || gemm.dtype == bf16) throw;
    Work work = plan_gemm(libraries, gemm, operands);
    if (libraries.logged.insert(error.what()).second)
      log_message(LogLevel::warning, fmt::format("cuBLAS runs in place of cuBLASLt: {}", error.what()));
    return work;
  }
}

}  // namespace weft::gpu::cuda
