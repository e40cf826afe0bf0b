// clblast_gemm, the one function of CLBlast. cuda/matrices.h has its arguments, which are all f32 or all f64.
//
// Each matrix of a batch is a call of its own. The library's strided batches ignore the offset and the stride
// of a large matrix that needs no padding, and so would read and write the wrong part of the arena.

#include "gpu/opencl/clblast.h"

#include <bit>

#include "gpu/cuda/libraries.h"
#include "gpu/cuda/matrices.h"
#include "gpu/opencl/clblast_api.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::opencl {
namespace {

using artifact::Call;

const ClblastApi& clblast() {
  static const ClblastApi* const loaded = new ClblastApi{{"CLBlast", {"libclblast.so.1"}}};
  return *loaded;
}

std::string describe(Status status) {
#define WEFT_CLBLAST_ERROR(symbol, value) \
  if (status == (value)) return #symbol;
  WEFT_CLBLAST_ERRORS(WEFT_CLBLAST_ERROR)
#undef WEFT_CLBLAST_ERROR
  return name_of(status);
}

/// Counted in elements.
struct Matrices {
  Memory* memory;
  size_t first = 0, pitch = 1, batch_stride = 0;
  int operation = as_stored;
};

struct Product {
  /// `action` is for the error.
  void enqueue(CommandQueue* queue, std::string_view device, std::string_view action) const {
    for (size_t i = 0; i < batches; ++i) {
      const auto call = [&](auto gemm) {
        return gemm(row_major, a.operation, b.operation, rows, columns, depth, 1, a.memory,
                    a.first + i * a.batch_stride, a.pitch, b.memory, b.first + i * b.batch_stride, b.pitch, 0,
                    c.memory, c.first + i * c.batch_stride, c.pitch, &queue, nullptr);
      };
      if (const Status status = dtype == f64 ? call(clblast().gemm_f64) : call(clblast().gemm_f32);
          status != 0)
        fail("{}: CLBlast cannot {}: {}", device, action, describe(status));
    }
  }

  DType dtype;
  Matrices a, b, c;
  size_t batches = 1, rows = 1, columns = 1, depth = 1;
};

Matrices matrices_at(Address operand, const artifact::StridedTensor& tensor, std::string_view device) {
  const cuda::Layout layout(tensor);
  const size_t width = size_of(tensor.dtype);
  // Its kernels count from the start of the buffer, in an int.
  if ((operand.offset + tensor.operand.bytes) / width > INT32_MAX)
    fail("{}: CLBlast cannot reach beyond the first 2^31 elements of a buffer", device);
  return {std::bit_cast<Memory*>(operand.buffer), operand.offset / width + tensor.first,
          static_cast<size_t>(layout.pitch), static_cast<size_t>(layout.batch_stride),
          layout.is_transposed ? transposed : as_stored};
}

void verify_gemm(const Call& call) {
  const DType sums = cuda::verify_product(call);
  cuda::expect(call, call.inputs[0].dtype == sums && call.results[0].dtype == sums,
               "factors and a result that are all f32 or all f64");
}

}  // namespace

// The first product of a type builds them. If that fails here, generated kernels can still take its place.
void Clblast::build_kernels(DType dtype) {
  const std::unique_ptr<Buffer> scratch = device_.allocate(2 * size_of(dtype), "CLBlast's first product");
  const uint64_t zeros[2] = {};
  device_.write(std::as_bytes(std::span(zeros)).first(2 * size_of(dtype)), scratch->address());
  auto* const memory = std::bit_cast<Memory*>(scratch->address().buffer);
  Product{dtype, {memory}, {memory}, {memory, 1}}.enqueue(queue_, device_.info().name, "start");
  [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
  // A driver may not survive the exit of the process in the middle of its work.
  if (const Status status = api().finish(queue_); status != 0)
    fail("{}: CLBlast cannot start: {}", device_.info().name, describe(status));
}

Work Clblast::plan(const Call& call, std::span<const Address> operands) {
  const std::string_view device = device_.info().name;
  const artifact::StridedTensor &lhs = call.inputs[0], &result = call.results[0];
  const auto extent = [](const artifact::StridedTensor& tensor, size_t axis) {
    return static_cast<size_t>(tensor.shape[axis]);
  };
  const Product product{result.dtype,
                        matrices_at(operands[0], lhs, device),
                        matrices_at(operands[1], call.inputs[1], device),
                        matrices_at(operands[2], result, device),
                        extent(result, 0),
                        extent(result, 1),
                        extent(result, 2),
                        extent(lhs, 2)};
  if (!built_.contains(result.dtype)) build_kernels(result.dtype);
  built_.insert(result.dtype);
  return [product, queue = queue_, device] { product.enqueue(queue, device, "multiply matrices"); };
}

}  // namespace weft::gpu::opencl

std::span<const weft::gpu::cuda::LibraryFunction> weft::gpu::cuda::clblast_functions() {
  static const LibraryFunction table[] = {{"clblast_gemm", {}, opencl::verify_gemm, nullptr}};
  return table;
}
