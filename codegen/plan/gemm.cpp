#include "plan/gemm.h"

#include "weft/ir/strided.h"

namespace weft::codegen {

using namespace ir;

std::optional<artifact::Gemm> as_gemm(const KernelView& view, const artifact::Launch& launch) {
  auto op = view.outputs.front().getDefiningOp<MatmulOp>();
  if (!op || view.outputs.size() > 1 || !is_float(dtype_of(op))) return std::nullopt;
  const auto lhs = StridedMatrices::of(op.getLhs(), true), rhs = StridedMatrices::of(op.getRhs(), true);
  if (!lhs || !rhs || lhs->source.getDefiningOp() || rhs->source.getDefiningOp() ||
      dtype_of(lhs->source) != dtype_of(rhs->source))
    return std::nullopt;

  const auto operand = [&](const StridedMatrices& factor) {
    return launch.operands[llvm::cast<mlir::BlockArgument>(factor.source).getArgNumber()];
  };
  const auto layout = [](const StridedMatrices& factor) {
    return artifact::Gemm::Layout{factor.is_transposed, static_cast<uint64_t>(factor.first),
                                  static_cast<uint64_t>(factor.pitch),
                                  static_cast<uint64_t>(factor.batch_stride)};
  };
  artifact::Gemm gemm{.dtype = dtype_of(lhs->source),
                      .lhs = operand(*lhs),
                      .rhs = operand(*rhs),
                      .result = launch.operands.back(),
                      .lhs_layout = layout(*lhs),
                      .rhs_layout = layout(*rhs),
                      .source = launch.source};
  const auto [batches, rows, depth] = split_at(shape_of(op.getLhs()), std::ssize(shape_of(op)) - 2);
  std::tie(gemm.batches, gemm.rows, gemm.columns, gemm.depth) =
      std::tuple(batches, rows, shape_of(op).back(), depth);
  return gemm;
}

}  // namespace weft::codegen
