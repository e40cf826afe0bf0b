#include <cmath>

#include "cuda/fixture.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// main(lhs, rhs) gives their product.
Artifact product_of(const char* function, StridedTensor lhs, StridedTensor rhs, const Tensor& left,
                    const Tensor& right) {
  const int64_t rows = lhs.shape[1], columns = rhs.shape[2];
  const TensorType type{lhs.dtype == f64 ? f64 : f32, {lhs.shape[0], rows, columns}};
  lhs.operand = input(0, left.bytes());
  rhs.operand = input(1, right.bytes());
  const StridedTensor result{output(0, type.bytes()), type.dtype, type.shape, {rows * columns, columns, 1}};
  return {
      .code = {{"cuda"}},
      .entries = {{.signature = {"main", {{"lhs", left.type()}, {"rhs", right.type()}}, {{"result", type}}},
                   .steps = {{Call{function, {lhs, rhs}, {result}, {}, "model.cpp:3", 16}}}}}};
}

int64_t place(const StridedTensor& matrices, int64_t batch, int64_t row, int64_t column) {
  return matrices.first + batch * matrices.strides[0] + row * matrices.strides[1] +
         column * matrices.strides[2];
}

/// Small whole numbers, with NaN between the lines and nothing after the last.
Tensor factor(const StridedTensor& matrices) {
  const int64_t batches = matrices.shape[0], rows = matrices.shape[1], columns = matrices.shape[2];
  const Tensor tensor =
      Tensor::full({matrices.dtype, {place(matrices, batches - 1, rows - 1, columns - 1) + 1}}, NAN);
  for (int64_t batch = 0; batch < batches; ++batch)
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t position = place(matrices, batch, i / columns, i % columns);
      tensor.set(position, position * 37 % 101 - 50);
    }
  return tensor;
}

std::vector<StridedTensor> layouts(DType dtype, int64_t rows, int64_t columns) {
  std::vector<StridedTensor> all;
  for (const bool is_transposed : {false, true}) {
    const auto add = [&](int64_t first, int64_t pitch, int64_t batch_stride) {
      all.push_back({{},
                     dtype,
                     {2, rows, columns},
                     {batch_stride, is_transposed ? 1 : pitch, is_transposed ? pitch : 1},
                     first});
    };
    const int64_t length = is_transposed ? rows : columns;
    add(0, length, rows * columns);
    add(3, length + 2, 0);           // a slice that all batches share
    add(1, 2 * length + 1, length);  // batches between the lines, as heads are
  }
  return all;
}

}  // namespace

TEST_CASE("cuBLAS and cuBLASLt multiply factors of every type and layout, also from a file") {
  if (lacks_stand_in()) return;
  const char *plain = "cublas_gemm", *lt = "cublaslt_matmul";
  const std::tuple<DType, const char*, int> cases[] = {{f16, plain, 3}, {bf16, plain, 3}, {f32, plain, 3},
                                                       {f64, plain, 3}, {f32, plain, 1},  {f16, lt, 3},
                                                       {bf16, lt, 3},   {f32, lt, 3},     {f32, lt, 1}};
  for (const auto& [dtype, function, rows] : cases)
    for (const StridedTensor& left : layouts(dtype, rows, 7))
      for (const StridedTensor& right : layouts(dtype, 7, 5)) {
        const Tensor lhs = factor(left), rhs = factor(right);
        std::vector<double> expected(2 * rows * 5);
        for (int i = 0; i < std::ssize(expected); ++i)
          for (int k = 0; k < 7; ++k)
            expected[i] += lhs.get(place(left, i / 5 / rows, i / 5 % rows, k)).as<double>() *
                           rhs.get(place(right, i / 5 / rows, k, i % 5)).as<double>();
        const std::string file = serialize({product_of(function, left, right, lhs, rhs)});
        Context context(Executable::from_memory(std::as_bytes(std::span(file))));
        CHECK(context.run({lhs, rhs})[0].to_vector<double>() == expected);
      }
}

TEST_CASE("a product counts as a kernel, and shows in a profile") {
  if (lacks_stand_in()) return;
  const Tensor x(f32, {4});
  const StridedTensor square{.shape = {1, 2, 2}, .strides = {4, 2, 1}};
  const Executable executable = bind(product_of("cublas_gemm", square, square, x, x), {});
  CHECK(executable.statistics().kernels == 1);
  const int64_t objects = cuda_counters().objects;
  const Profile profile = Context(executable).profile("", {x, x});
  REQUIRE(profile.kernels.size() == 1);
  CHECK(profile.kernels[0].name == "cublas_gemm");
  CHECK(profile.kernels[0].source == "model.cpp:3");
  CHECK(profile.kernels[0].flops == 16);
  CHECK(cuda_counters().objects == objects);
}
