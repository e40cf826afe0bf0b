// clblast_gemm, the one function of CLBlast. cuda/matrices.h has its arguments, which are all f32 or all f64.
//
// Each matrix of a batch is a call of its own. The library's strided batches ignore the offset and the stride
// of a large matrix that needs no padding, and so would read and write the wrong part of the arena.

#include "gpu/opencl/clblast.h"

#include <algorithm>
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

void check(Status status, std::string_view device) {
  if (status != 0) fail("{}: CLBlast cannot multiply matrices: {}", device, describe(status));
}

Memory* memory_of(Address address) { return std::bit_cast<Memory*>(address.buffer); }

/// Counted in elements.
struct Matrices {
  size_t start(size_t batch) const { return first + batch * batch_stride; }

  Memory* memory;
  size_t first = 0, pitch = 1, batch_stride = 0;
  int operation = as_stored;
};

struct Product {
  void enqueue(CommandQueue* queue, const Buffer& scratch, std::string_view device) const {
    for (size_t i = 0; i < batches; ++i) {
      const auto call = [&](auto gemm) {
        return gemm(row_major, a.operation, b.operation, rows, columns, depth, 1, a.memory, a.start(i),
                    a.pitch, b.memory, b.start(i), b.pitch, 0, c.memory, c.start(i), c.pitch, &queue, nullptr,
                    memory_of(scratch.address()));
      };
      check(dtype == f64 ? call(clblast().gemm_f64) : call(clblast().gemm_f32), device);
    }
  }

  /// For the padded copies that the library makes of large matrices.
  size_t scratch_bytes(CommandQueue* queue, std::string_view device) const {
    const auto size = dtype == f64 ? clblast().scratch_f64 : clblast().scratch_f32;
    size_t most = 1;
    for (size_t i = 0; i < batches; ++i) {
      size_t bytes = 0;
      check(size(row_major, a.operation, b.operation, rows, columns, depth, a.start(i), a.pitch, b.start(i),
                 b.pitch, c.start(i), c.pitch, &queue, &bytes),
            device);
      most = std::max(most, bytes);
    }
    return most;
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
  return {memory_of(operand), operand.offset / width + tensor.first, static_cast<size_t>(layout.pitch),
          static_cast<size_t>(layout.batch_stride), layout.is_transposed ? transposed : as_stored};
}

void verify_gemm(const Call& call) {
  const DType sums = cuda::verify_product(call);
  cuda::expect(call, call.inputs[0].dtype == sums && call.results[0].dtype == sums,
               "factors and a result that are all f32 or all f64");
}

}  // namespace

void Clblast::reserve_scratch(size_t bytes) {
  if (bytes <= scratch_bytes_) return;
  scratch_ = device_.allocate(
      bytes, "CLBlast's copies");  // the driver keeps the old one for the work that is queued
  scratch_bytes_ = bytes;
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
  reserve_scratch(product.scratch_bytes(queue_, device));

  // The library picks its kernels by the shape, and finds out at their launch whether the device can run
  // them. So each shape is tried here, where generated kernels can still take its place.
  const Shape shape{product.dtype, product.rows,        product.columns,
                    product.depth, product.a.operation, product.b.operation};
  if (!tried_.contains(shape)) {
    const std::unique_ptr<Buffer> unused =
        device_.allocate(product.rows * product.columns * size_of(product.dtype), "CLBlast's trial");
    Product trial = product;
    trial.batches = 1;
    trial.c = {memory_of(unused->address()), 0, product.columns};
    reserve_scratch(trial.scratch_bytes(queue_, device));
    trial.enqueue(queue_, *scratch_, device);
    [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
    // A driver may not survive the exit of the process in the middle of its work.
    check(api().finish(queue_), device);
    tried_.insert(shape);
  }
  return [this, product, device] { product.enqueue(queue_, *scratch_, device); };
}

}  // namespace weft::gpu::opencl

std::span<const weft::gpu::cuda::LibraryFunction> weft::gpu::cuda::clblast_functions() {
  static const LibraryFunction table[] = {{"clblast_gemm", {}, opencl::verify_gemm, nullptr}};
  return table;
}
