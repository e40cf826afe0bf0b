#include "plan/library_calls.h"

#include "weft/ir/epilogue.h"
#include "weft/ir/strided.h"

namespace weft::codegen {

using namespace ir;

std::optional<artifact::Gemm> as_gemm(const KernelView& view, const artifact::Launch& launch,
                                      const Target& target) {
  auto op = view.dominant.empty() ? nullptr : llvm::dyn_cast<MatmulOp>(view.dominant.front());
  if (!op || view.outputs.size() > 1 || !is_float(dtype_of(op))) return std::nullopt;
  const auto lhs = StridedMatrices::of(op.getLhs(), true), rhs = StridedMatrices::of(op.getRhs(), true);
  if (!lhs || !rhs || lhs->source.getDefiningOp() || rhs->source.getDefiningOp() ||
      dtype_of(lhs->source) != dtype_of(rhs->source))
    return std::nullopt;

  const DType dtype = dtype_of(lhs->source);
  const bool is_lt = target.has_blas_lt && suits_blas_lt(op);
  const Epilogue epilogue = is_lt ? Epilogue::of(op, dtype, target.allows_tf32) : Epilogue{op.getResult()};
  if (epilogue.result != view.outputs.front() || (dtype == bf16 && !is_lt) ||
      (epilogue.bias && epilogue.bias.getDefiningOp()))
    return std::nullopt;

  const auto operand = [&](mlir::Value argument) {
    return launch.operands[llvm::cast<mlir::BlockArgument>(argument).getArgNumber()];
  };
  const auto layout = [](const StridedMatrices& factor) {
    return artifact::Gemm::Layout{factor.is_transposed, static_cast<uint64_t>(factor.first),
                                  static_cast<uint64_t>(factor.pitch),
                                  static_cast<uint64_t>(factor.batch_stride)};
  };
  artifact::Gemm gemm{.dtype = dtype,
                      .lhs = operand(lhs->source),
                      .rhs = operand(rhs->source),
                      .result = launch.operands.back(),
                      .lhs_layout = layout(*lhs),
                      .rhs_layout = layout(*rhs),
                      .source = launch.source,
                      .allows_tf32 = target.allows_tf32 && dtype == f32,
                      .is_lt = is_lt,
                      .is_narrow = epilogue.is_narrow};
  if (epilogue.bias) gemm.bias = operand(epilogue.bias);
  if (epilogue.has_gelu) gemm.activation = artifact::Gemm::Activation::gelu_tanh;
  // A single row may have been planned over its bias.
  if (epilogue.bias && gemm.bias.space == gemm.result.space && gemm.bias.index == gemm.result.index)
    return std::nullopt;
  const auto [batches, rows, depth] = split_at(shape_of(op.getLhs()), std::ssize(shape_of(op)) - 2);
  std::tie(gemm.batches, gemm.rows, gemm.columns, gemm.depth) =
      std::tuple(batches, rows, shape_of(op).back(), depth);
  return gemm;
}

bool needs_alternative(const artifact::Gemm& gemm) {
  // The libraries take bf16 only from sm_80 on.
  return gemm.dtype == bf16 || gemm.bias.bytes > 0 || gemm.activation != artifact::Gemm::Activation::none;
}

artifact::Convolution as_convolution(LibraryOp op, llvm::ArrayRef<artifact::Operand> operands,
                                     const Target& target) {
  using enum artifact::Convolution::Result;
  const mlir::DictionaryAttr call = op.getCall();
  const auto numbers = [&](llvm::StringRef name) {
    return call.getAs<mlir::DenseI64ArrayAttr>(name).asArrayRef().vec();
  };
  const llvm::StringRef name = call.getAs<mlir::StringAttr>("op");
  const DType dtype = dtype_of(op.getResult(0));
  artifact::Convolution c{.computes = name == ConvolutionOp::getOperationName()      ? features
                                      : name == FilterGradientOp::getOperationName() ? filter
                                                                                     : image,
                          .dtype = dtype,
                          .image = numbers("image"),
                          .filter = numbers("filter"),
                          .features = numbers("features"),
                          .strides = numbers("strides"),
                          .padding = numbers("padding"),
                          .dilations = numbers("dilations"),
                          .groups = static_cast<uint32_t>(call.getAs<mlir::IntegerAttr>("groups").getInt()),
                          .lhs = operands[0],
                          .rhs = operands[1],
                          .result = operands[2],
                          .source = describe(op.getLoc()) + (is_backward(op.getLoc()) ? ", backward" : ""),
                          .allows_tf32 = dtype == f32 && target.allows_tf32};
  if (c.strides.size() > 1) return c;
  // cuDNN has at least two spatial axes.
  for (Shape* shape : {&c.image, &c.filter, &c.features}) shape->insert(shape->begin() + 2, 1);
  for (Shape* steps : {&c.strides, &c.dilations}) steps->insert(steps->begin(), 1);
  c.padding.insert(c.padding.begin(), 0);
  return c;
}

}  // namespace weft::codegen
