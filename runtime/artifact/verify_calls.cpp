#include "artifact/verify_calls.h"

#include <algorithm>
#include <array>

#include "weft/runtime/fail.h"

namespace weft::artifact {
namespace {

void verify_dtype(DType dtype, std::string_view call) {
  if (dtype != f16 && dtype != bf16 && dtype != f32 && dtype != f64)
    fail("{} has the element type {}", call, static_cast<int>(dtype));
}

void verify_matrices(std::string_view name, const Operand& operand, DType dtype, const Gemm::Layout& layout,
                     uint64_t batches, uint64_t rows, uint64_t columns) {
  const uint64_t lines = layout.is_transposed ? columns : rows,
                 length = layout.is_transposed ? rows : columns;
  if (operand.offset % size_of(dtype) != 0) fail("the {} of a product is misaligned", name);
  if (batches == 0 || lines == 0 || length == 0) return;
  if (layout.pitch < length || layout.pitch > INT32_MAX || layout.batch_stride > INT64_MAX)
    fail("the {} of a product has lines of {} at a pitch of {}, and a batch stride of {}", name, length,
         layout.pitch, layout.batch_stride);
  using Wide = __uint128_t;
  const Wide end =
      Wide{layout.first} + Wide{batches - 1} * layout.batch_stride + Wide{lines - 1} * layout.pitch + length;
  if (end > operand.bytes / size_of(dtype))
    fail("the {} of a product lies outside its operand of {} bytes", name, operand.bytes);
}

void verify_epilogue(const Gemm& gemm) {
  if (gemm.activation > Gemm::Activation::gelu_tanh) fail("the activation of a product is unknown");
  if (!gemm.is_lt && (gemm.is_narrow || gemm.bias.bytes > 0 || gemm.activation != Gemm::Activation::none))
    fail("only cuBLASLt gives a product an epilogue");
  if (gemm.is_lt && (gemm.dtype == f64 || gemm.depth == 0))
    fail("a product for cuBLASLt is in f64, or has no terms");
  if (gemm.bias.bytes == 0) return;
  if (gemm.bias.offset % gpu_alignment != 0) fail("the bias of a product is misaligned");
  if (overlap(gemm.result, gemm.bias)) fail("the result of a product overlaps its bias");
  verify_matrices("bias", gemm.bias, gemm.result_dtype(), {.pitch = gemm.columns}, 1, 1, gemm.columns);
}

void verify_geometry(const Convolution& c) {
  const size_t axes = c.strides.size();
  const auto expect = [](const Shape& numbers, size_t count, int64_t least) {
    if (numbers.size() != count ||
        std::ranges::any_of(numbers, [&](int64_t each) { return each < least || each > INT32_MAX; }))
      fail("a convolution has {}, where {} numbers from {} to {} belong", to_string(numbers), count, least,
           INT32_MAX);
  };
  if (axes != 2 && axes != 3) fail("a convolution has {} spatial axes", axes);
  for (const Shape* shape : {&c.image, &c.filter, &c.features}) expect(*shape, axes + 2, 1);
  expect(c.strides, axes, 1);
  expect(c.dilations, axes, 1);
  expect(c.padding, axes, 0);
  bool fits = c.image[0] == c.features[0] && c.filter[0] == c.features[1] &&
              c.filter[1] * c.groups == c.image[1] && c.filter[0] % c.groups == 0;
  for (size_t i = 0; i < axes; ++i) {
    const int64_t room = c.image[i + 2] + 2 * c.padding[i] - (c.filter[i + 2] - 1) * c.dilations[i] - 1;
    fits &= room >= 0 && c.features[i + 2] == room / c.strides[i] + 1;
  }
  if (!fits) fail("the shapes of a convolution do not fit together");
}

}  // namespace

bool overlap(const Operand& a, const Operand& b) {
  return a.space == b.space && a.index == b.index &&
         std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

void verify_operands(const Gemm& gemm) {
  verify_dtype(gemm.dtype, "a product");
  if (std::max({gemm.batches, gemm.rows, gemm.columns, gemm.depth}) > INT32_MAX)
    fail("a product has an extent beyond {}", INT32_MAX);
  if (overlap(gemm.result, gemm.lhs) || overlap(gemm.result, gemm.rhs))
    fail("the result of a product overlaps a factor");
  verify_matrices("left factor", gemm.lhs, gemm.dtype, gemm.lhs_layout, gemm.batches, gemm.rows, gemm.depth);
  verify_matrices("right factor", gemm.rhs, gemm.dtype, gemm.rhs_layout, gemm.batches, gemm.depth,
                  gemm.columns);
  verify_matrices("result", gemm.result, gemm.result_dtype(),
                  {.pitch = gemm.columns, .batch_stride = uint64_t{gemm.rows} * gemm.columns}, gemm.batches,
                  gemm.rows, gemm.columns);
  verify_epilogue(gemm);
}

void verify_operands(const Convolution& c) {
  verify_dtype(c.dtype, "a convolution");
  if (c.computes > Convolution::Result::filter) fail("the result of a convolution is unknown");
  verify_geometry(c);
  if (overlap(c.result, c.lhs) || overlap(c.result, c.rhs))
    fail("the result of a convolution overlaps an operand");
  const std::array operands{&c.lhs, &c.rhs, &c.result};
  const std::array shapes =
      c.computes == Convolution::Result::features ? std::array{&c.image, &c.filter, &c.features}
      : c.computes == Convolution::Result::image  ? std::array{&c.features, &c.filter, &c.image}
                                                  : std::array{&c.image, &c.features, &c.filter};
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorType type{c.dtype, *shapes[i]};
    if (operands[i]->offset % gpu_alignment != 0) fail("an operand of a convolution is misaligned");
    if (type.size() > INT32_MAX || type.bytes() != operands[i]->bytes)
      fail("a convolution cannot take {} as an operand of {} bytes", to_string(type), operands[i]->bytes);
  }
}

}  // namespace weft::artifact
