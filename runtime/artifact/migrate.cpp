#include "artifact/migrate.h"

#include "artifact/call.h"

namespace weft::artifact {
namespace {

enum Activation : uint8_t { none, relu, gelu };

Call migrate(const metadata::Gemm& gemm, std::string function) {
  const auto dtype = static_cast<DType>(gemm.dtype());
  const int64_t batches = gemm.batches(), rows = gemm.rows(), columns = gemm.columns(), depth = gemm.depth();
  const auto factor = [&](const metadata::Operand* operand, const metadata::Layout* layout, Shape shape) {
    Shape strides{static_cast<int64_t>(layout->batch_stride()), static_cast<int64_t>(layout->pitch()), 1};
    if (layout->is_transposed()) std::swap(strides[1], strides[2]);
    return StridedTensor{decode(operand), dtype, std::move(shape), strides,
                         static_cast<int64_t>(layout->first())};
  };
  const Shape shape{batches, rows, columns};
  return {.function = std::move(function),
          .inputs = {factor(gemm.lhs(), gemm.lhs_layout(), {batches, rows, depth}),
                     factor(gemm.rhs(), gemm.rhs_layout(), {batches, depth, columns})},
          .results = {{decode(gemm.result()),
                       dtype == f64 ? f64 : f32,
                       shape,
                       {element_count(Shape{rows, columns}), columns, 1}}},
          .source = gemm.source()->str(),
          .flops = 2.0 * element_count(shape) * depth};
}

Call migrate(const metadata::GemmLt& gemm) {
  Call call = migrate(*gemm.product(), "cublaslt_matmul");
  StridedTensor& result = call.results[0];
  if (gemm.is_narrow()) result.dtype = call.inputs[0].dtype;
  if (gemm.bias()->bytes() > 0) {
    call.inputs.push_back({decode(gemm.bias()), result.dtype, {result.shape.back()}, {1}});
    call.attributes.push_back({"bias"});
  }
  if (gemm.activation() == gelu)
    call.attributes.push_back({"gelu"});
  else if (gemm.activation() != none)
    fail("invalid artifact: the activation of a product is unknown");
  return call;
}

Call migrate(const metadata::Convolution& c) {
  const Shape image = decode(c.image()), filter = decode(c.filter()), features = decode(c.features());
  const struct {
    const char* function;
    const Shape &lhs, &rhs, &result;
  } kinds[] = {{"cudnn_convolution", image, filter, features},
               {"cudnn_image_gradient", features, filter, image},
               {"cudnn_filter_gradient", image, features, filter}};
  if (c.computes() >= std::size(kinds) || filter.empty() || filter[0] < 1)
    fail("invalid artifact: a convolution has no result or no filter");
  const auto& kind = kinds[c.computes()];
  const auto tensor = [&](const metadata::Operand* operand, const Shape& shape) {
    return StridedTensor{decode(operand), static_cast<DType>(c.dtype()), shape, channels_last_strides(shape)};
  };
  const int64_t terms = element_count(filter) / filter[0];
  return {.function = kind.function,
          .inputs = {tensor(c.lhs(), kind.lhs), tensor(c.rhs(), kind.rhs)},
          .results = {tensor(c.result(), kind.result)},
          .attributes = {{"dilations", decode(c.dilations())},
                         {"groups", {c.groups()}},
                         {"padding", decode(c.padding())},
                         {"strides", decode(c.strides())}},
          .source = c.source()->str(),
          .flops = 2.0 * element_count(features) * terms};
}

Call with_tf32(Call call, bool allows_tf32) {
  if (allows_tf32) call.attributes.push_back({"tf32"});
  return call;
}

}  // namespace

std::optional<Call> migrate_call(const metadata::Step& step) {
  if (const auto* gemm = step.action_as_Gemm())
    return with_tf32(migrate(*gemm, "cublas_gemm"), gemm->allows_tf32());
  if (const auto* gemm = step.action_as_GemmLt())
    return with_tf32(migrate(*gemm), gemm->product()->allows_tf32());
  if (const auto* convolution = step.action_as_Convolution())
    return with_tf32(migrate(*convolution), convolution->allows_tf32());
  return std::nullopt;
}

bool is_withdrawn(const metadata::Choice& choice) {
  for (const metadata::Step* step : *choice.preferred())
    if (const auto* gemm = step->action_as_GemmLt(); gemm != nullptr && gemm->activation() == relu)
      return true;
  return false;
}

}  // namespace weft::artifact
