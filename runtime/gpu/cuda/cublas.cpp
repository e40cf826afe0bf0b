// The functions of cuBLAS and cuBLASLt. Both multiply [batches, rows, depth] by [batches, depth, columns],
// each with its rows or its columns contiguous, into a dense result. The sums are f32 unless the factors are
// f64.
//
//   cublas_gemm      The result has the type of the sums.
//   cublaslt_matmul  It may have the type of the factors instead. With `bias` a third input, [columns], is
//   added,
//                    and `gelu` then applies the tanh GELU. The result is rounded once.
//
// `tf32` allows them to round f32 factors.
//
// The libraries are column-major, so they see each row-major matrix transposed, and compute result' =
// rhs' lhs'. Their bias, with an element for each row, is then one for each of our columns.

#include <algorithm>
#include <array>
#include <utility>

#include "artifact/call.h"
#include "gpu/cuda/libraries.h"
#include "gpu/cuda/matrices.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

using artifact::Call;
using artifact::StridedTensor;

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

int compute_type_of(const Call& call) {
  const DType dtype = call.inputs[0].dtype;
  return dtype == f64 ? compute_f64 : dtype == f32 && call.has("tf32") ? compute_tf32 : compute_f32;
}

int operation_of(const Layout& layout) { return layout.is_transposed ? transposed : as_stored; }

uint32_t epilogue_of(const Call& call) {
  if (call.has("gelu")) return call.has("bias") ? lt_gelu_bias : lt_gelu;
  return call.has("bias") ? lt_bias : lt_no_epilogue;
}

void verify_gemm(const Call& call) {
  const DType sums = verify_product(call);
  expect(call, call.results[0].dtype == sums, "a result of the sums' type");
}

void verify_lt_matmul(const Call& call) {
  expect(call, verify_product(call) == f32, "factors of at most 32 bits");
  const StridedTensor &result = call.results[0], &bias = call.inputs.back();
  expect(call, result.dtype == f32 || result.dtype == call.inputs[0].dtype,
         "a result of the sums' type or the factors'");
  expect(call,
         !call.has("bias") ||
             (bias.dtype == result.dtype && bias.shape == Shape{result.shape[2]} && is_dense(bias)),
         "a bias that is like a row of the result");
}

class LtCall {
 public:
  LtCall(Libraries& libraries, const Call& call, std::span<const Address> operands)
      : libraries_(libraries),
        product_(
            libraries.make(api_, api_.create_product, api_.destroy_product, compute_type_of(call), real_f32)),
        a_(describe(operands[1], call.inputs[1])),
        b_(describe(operands[0], call.inputs[0])),
        d_(describe(operands.back(), call.results[0])) {
    set(api_.set_product, product_, lt_operation_a, operation_of(Layout(call.inputs[1])));
    set(api_.set_product, product_, lt_operation_b, operation_of(Layout(call.inputs[0])));
    set(api_.set_product, product_, lt_epilogue, epilogue_of(call));
    if (call.has("bias")) set(api_.set_product, product_, lt_bias_pointer, pointer_to(operands[2]));
    choose_algorithm(call.algorithm());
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

  Matrices describe(Address operand, const StridedTensor& tensor) const {
    const Layout layout(tensor);
    const DType dtype = tensor.dtype;
    const auto batches = static_cast<int32_t>(layout.batches);
    void* start = start_of(operand, tensor);
    // The heuristic sees no address, and assumes this much unless it is told less.
    constexpr uint64_t assumed = 256;
    const uint64_t steps = layout.pitch | (batches > 1 ? layout.batch_stride : 0);
    const int zeros = std::countr_zero(std::bit_cast<Pointer>(start) | steps * size_of(dtype) | assumed);
    Matrices matrices{start,
                      libraries_.make(api_, api_.create_layout, api_.destroy_layout, type_of(dtype),
                                      layout.length, layout.lines, layout.pitch),
                      1U << zeros};
    if (batches > 1) {
      set(api_.set_layout, matrices.layout, lt_batches, batches);
      set(api_.set_layout, matrices.layout, lt_batch_stride, layout.batch_stride);
    }
    return matrices;
  }

  /// By the heuristic, since timing could choose differently, and give other bits, in the next process.
  void choose_algorithm(size_t rank) {
    const auto preference = libraries_.make(api_, api_.create_preference, api_.destroy_preference);
    set(api_.set_preference, preference, lt_most_workspace, most_workspace);
    set(api_.set_preference, preference, lt_reduction_schemes, lt_reduce_in_compute_type);
    set(api_.set_preference, preference, lt_alignment_a, a_.alignment);
    set(api_.set_preference, preference, lt_alignment_b, b_.alignment);
    set(api_.set_preference, preference, lt_alignment_c, d_.alignment);
    set(api_.set_preference, preference, lt_alignment_d, d_.alignment);
    const std::string_view action = "find an algorithm";
    constexpr size_t most_offers = 16;
    std::array<LtCandidate, most_offers> offers{};
    int found = 0;
    libraries_.require(api_, action, api_.find_algorithms, libraries_.lt.get(), product_.get(),
                       a_.layout.get(), b_.layout.get(), d_.layout.get(), d_.layout.get(), preference.get(),
                       rank == 0 ? 1 : most_offers, offers.data(), &found);
    chosen_ = offers[std::cmp_less(rank, found) && offers[rank].status == 0 ? rank : 0];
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

Work plan_gemm(Libraries& libraries, const Call& call, std::span<const Address> operands) {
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
  const StridedTensor &lhs = call.inputs[0], &rhs = call.inputs[1];
  return [&libraries, &api, a = Layout(rhs), b = Layout(lhs), c = Layout(call.results[0]),
          a_start = start_of(operands[1], rhs), b_start = start_of(operands[0], lhs),
          c_start = device_pointer(operands[2]), depth = lhs.shape[2], dtype = lhs.dtype,
          result_type = type_of(call.results[0].dtype), compute_type = compute_type_of(call)] {
    libraries.require(api, "multiply matrices", api.gemm, libraries.blas.get(), operation_of(a),
                      operation_of(b), c.length, c.lines, depth, scale_factor(dtype, 1), a_start,
                      type_of(dtype), a.pitch, a.batch_stride, b_start, type_of(dtype), b.pitch,
                      b.batch_stride, scale_factor(dtype, 0), c_start, result_type, c.pitch, c.batch_stride,
                      c.batches, compute_type, default_algorithm);
  };
}

Work plan_lt_matmul(Libraries& libraries, const Call& call, std::span<const Address> operands) {
  try {
    if (!libraries.lt) {
      libraries.lt = libraries.make(cublas_lt(), cublas_lt().create, cublas_lt().destroy);
      [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
    }
    return [planned = std::make_shared<LtCall>(libraries, call, operands)] { planned->enqueue(); };
  } catch (const Error& error) {
    // cuBLAS has no epilogue, and would refuse bf16 only once it runs. Such a call carries generated kernels.
    if (epilogue_of(call) != lt_no_epilogue || call.inputs[0].dtype == bf16) throw;
    Work work = plan_gemm(libraries, call, operands);
    if (libraries.logged.insert(error.what()).second)
      log_message(LogLevel::warning, fmt::format("cuBLAS runs in place of cuBLASLt: {}", error.what()));
    return work;
  }
}

}  // namespace

std::span<const LibraryFunction> cublas_functions() {
  static const LibraryFunction table[] = {
      {"cublas_gemm", {"tf32"}, verify_gemm, plan_gemm},
      {"cublaslt_matmul", {"bias", "gelu", "tf32"}, verify_lt_matmul, plan_lt_matmul},
  };
  return table;
}

}  // namespace weft::gpu::cuda
