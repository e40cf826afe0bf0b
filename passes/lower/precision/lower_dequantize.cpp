#include <llvm/ADT/StringSet.h>

#include "graph/invariants.h"
#include "lower/packing.h"
#include "lower/precision/views.h"
#include "weft/ir/decompose.h"
#include "weft/ir/index_map.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

/// A matmul's operand or a gather's table that is a view of a `weft.dequantize`.
struct Reader {
  mlir::OpOperand* operand;
  Views views;
};

std::vector<Reader> readers_in(Function entry) {
  std::vector<Reader> readers;
  for (mlir::Operation* op : ops_within(entry))
    if (llvm::isa<MatmulOp, GatherOp>(op))
      for (mlir::OpOperand& operand : op->getOpOperands())
        if (Views views(operand.get(), llvm::isa<MatmulOp>(op)); views.dequantize())
          readers.push_back({&operand, std::move(views)});
  return readers;
}

/// Whether it is a right operand whose depth is the last axis of the codes.
bool suits_panels(const Reader& reader) {
  if (!llvm::isa<MatmulOp>(reader.operand->getOwner()) || reader.operand->getOperandNumber() != 1 ||
      shape_of(reader.views.source).size() < 2)
    return false;
  const mlir::Value matrix = reader.operand->get();
  const auto [batch, depth, columns] = split_at(shape_of(matrix), std::ssize(shape_of(matrix)) - 2);
  AccessWalker walker;
  walker.walk({matrix, (Index::variable(0, batch) * depth + Index::lane(depth)) * columns +
                           Index::variable(1, columns)});
  return columns > 1 && walker.leaves()[0].position.lane_stride() == 1;
}

class Lowering {
 public:
  Lowering(Function entry, const llvm::StringSet<>& in_panels, bool may_round)
      : invariants_(entry), in_panels_(in_panels), may_round_(may_round) {}

  void lower(const Reader& reader) {
    mlir::Operation* op = reader.operand->getOwner();
    const auto [codes, scales] = stored_form(reader.views.dequantize());
    Builder b(op);
    mlir::Operation* before = op->getPrevNode();
    const Expr factors = channel_scales(reader, b(scales));
    const Expr all = define_dequantize(b(codes), factors ? b(scales).like(1) : b(scales));
    reader.operand->set(llvm::isa<MatmulOp>(op) ? as_factor(reader, reader.views.of(all))
                                                : reader.views.of(all));
    for (mlir::Operation* each = op->getPrevNode(); each != before; each = each->getPrevNode())
      if (each->getNumOperands() > 0) each->setAttr(decoding_marker, b.getUnitAttr());
    if (!factors) return;
    b.setInsertionPointAfter(op);
    mlir::Value sums = op->getResult(0);
    const Expr scaled = b(sums) * broadcast(factors, shape_of(sums));
    sums.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
  }

 private:
  /// Codes stay as they are. What has scales in it is rounded, if that may be, to the type of the other
  /// factor, so that tensor cores can multiply the two.
  Expr as_factor(const Reader& reader, Expr decoded) const {
    mlir::Operation* op = reader.operand->getOwner();
    const Expr factor = decoded.dtype() == dtype_of(op->getResult(0)) ? unwidened(decoded) : decoded;
    const DType other = dtype_of(op->getOperand(1 - reader.operand->getOperandNumber()));
    const bool is_matrix = std::ranges::min(shape_of(op->getResult(0)).take_back(2)) > 1;
    return may_round_ && factor.dtype() == f32 && is_half(other) && is_matrix ? cast(factor, other) : factor;
  }

  /// A matmul's scales, if they are the same along its depth and so can wait for its sums.
  static Expr channel_scales(const Reader& reader, Expr scales) {
    if (!llvm::isa<MatmulOp>(reader.operand->getOwner()) || scales.shape().back() > 1 || splat_of(scales) ||
        is_half(dtype_of(reader.operand->get())))
      return {};
    const Expr each = reader.views.of(broadcast(widen(scales), shape_of(reader.views.source)));
    const int64_t depth_axis = each.rank() - 1 - reader.operand->getOperandNumber();
    return varies_along(each, depth_axis) ? Expr() : slice(each, depth_axis, 0, 1);
  }

  /// The codes and the scales in memory.
  std::array<mlir::Value, 2> stored_form(DequantizeOp op) {
    const auto [form, is_new] = forms_.try_emplace(op);
    if (!is_new) return form->second;
    Builder b(op);
    const bool has_panels = invariants_.contains(op) && in_panels_.contains(weight_key(op));
    for (auto [place, operand] : llvm::zip(form->second, op.getOperands())) {
      if (splat_of(operand) || llvm::isa_and_nonnull<GatherOp, DynamicSliceOp>(operand.getDefiningOp()))
        place = operand;
      else if (has_panels && shape_of(operand).back() > 1)
        place = transpose(packed(transpose(b(operand))));
      else
        place = Views(operand).source.getDefiningOp<ReadOp>() ? b(operand) : materialize(b(operand));
    }
    return form->second;
  }

  const Invariants invariants_;
  const llvm::StringSet<>& in_panels_;
  const bool may_round_;
  llvm::DenseMap<mlir::Operation*, std::array<mlir::Value, 2>> forms_;
};

}  // namespace

void lower_dequantize(Module& module, bool pack_weights, bool may_round) {
  if (!module.op().walk([](DequantizeOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted()) return;
  // A weight has one layout in all entries, so that they share it.
  llvm::StringSet<> in_panels;
  for (Function entry : module.entries())
    for (const Reader& reader : readers_in(entry))
      if (pack_weights && suits_panels(reader)) in_panels.insert(weight_key(reader.views.source));

  for (Function entry : module.entries()) {
    Lowering lowering(entry, in_panels, may_round);
    for (const Reader& reader : readers_in(entry)) lowering.lower(reader);
  }
  remove_dead_code(module);
  decompose(module.op(), [](mlir::Operation* op) { return llvm::isa<DequantizeOp>(op); });
}

}  // namespace weft::passes
