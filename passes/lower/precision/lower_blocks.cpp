#include <llvm/ADT/StringSet.h>

#include "lower/packing.h"
#include "lower/precision/views.h"
#include "lower/precision/weight_roles.h"
#include "weft/ir/blocks.h"
#include "weft/ir/index_map.h"
#include "weft/ir/quantize.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

/// The blocks whose channels are the columns of the right factor, one matrix for all rows of f32. Else null.
DequantizeBlocksOp blocks_of(MatmulOp op) {
  auto blocks = Views(op.getRhs()).source.getDefiningOp<DequantizeBlocksOp>();
  if (!blocks || dtype_of(op) != f32 || shape_of(blocks).size() != 2 ||
      shape_of(blocks)[0] != shape_of(op).back())
    return nullptr;
  const auto [batch, depth, columns] = split_at(shape_of(op.getRhs()), std::ssize(shape_of(op)) - 2);
  const Index k = Index::variable(1, depth), column = Index::variable(2, columns);
  AccessWalker walker([&](mlir::Value value) { return value == blocks; });
  walker.walk({op.getRhs(), (Index::variable(0, batch) * depth + k) * columns + column});
  return walker.leaves()[0].position == column * shape_of(blocks)[1] + k ? blocks : nullptr;
}

/// [channels, columns] in whole panels, with a `group` of each channel's columns side by side.
Expr in_panels(Expr matrix, int64_t group) {
  const int64_t channels = matrix.shape()[0];
  return transpose(
      packed(transpose(pad(matrix, 0, 0, llvm::alignTo(channels, panel_width(f32)) - channels)), group));
}

/// A weight as memory holds it.
struct Stored {
  /// With `is_packed` it is laid out for a `weft.block_matmul`.
  Stored(DequantizeBlocksOp op, Builder& b, bool is_packed)
      : planes(BitPlanes::of(b(op.getLevels()), op.getBits())),
        scales(b(op.getScales())),
        offsets(b(op.getOffsets())) {
    if (!is_packed) return;
    for (Expr* plane : {&planes.low, &planes.high})
      if (*plane) *plane = in_panels(*plane, 4);
    for (Expr* numbers : {&scales, &offsets}) {
      if (!*numbers) continue;
      auto coded = numbers->getDefiningOp<DequantizeOp>();
      *numbers = coded ? dequantize(in_panels(b(coded.getCodes()), 1), in_panels(b(coded.getScales()), 1))
                       : in_panels(*numbers, 1);
    }
  }

  BitPlanes planes;
  Expr scales, offsets;
};

class Lowering {
 public:
  Lowering(Function entry, const llvm::StringSet<>& packed) : b_(entry), packed_(packed) {}

  /// With `is_fine`, what the first bytes miss is multiplied too, as further rows.
  void multiply(MatmulOp op, DequantizeBlocksOp blocks, bool is_fine) {
    const auto& [planes, scales, offsets] = stored(blocks);
    const ByteRows rows = in_bytes(op, planes.depth(), planes.depth() / scales.shape()[1], is_fine);
    b_.setInsertionPoint(op);
    b_.setLoc(op.getLoc());
    Values operands;
    llvm::SmallVector<int32_t> counts;
    for (const Expr& each : {rows.codes, rows.steps, rows.sums, planes.low, planes.high, scales, offsets}) {
      counts.push_back(each ? 1 : 0);
      if (each) operands.push_back(each);
    }
    const mlir::NamedAttribute sizes(BlockMatmulOp::getOperandSegmentSizeAttr(),
                                     b_.getDenseI32ArrayAttr(counts));
    const Shape shape = with_extent(rows.codes.shape(), rows.codes.rank() - 1, shape_of(op).back());
    const Expr sums = b_.value<BlockMatmulOp>(f32, shape, operands, sizes);
    op.replaceAllUsesWith(is_fine ? reshape(slice(sums, 0, 0, 1) + slice(sums, 0, 1, 1), shape_of(op))
                                  : sums);
  }

  void decode(DequantizeBlocksOp op) {
    const auto& [planes, scales, offsets] = stored(op);
    b_.setInsertionPoint(op);
    const Expr weights = planes.weights(scales, offsets, dequantize);
    op.replaceAllUsesWith(weights.shape() == shape_of(op) ? weights : slice(weights, 0, 0, shape_of(op)[0]));
  }

 private:
  const Stored& stored(DequantizeBlocksOp op) {
    b_.setInsertionPoint(op);
    b_.setLoc(op.getLoc());
    return stored_.try_emplace(op, op, b_, packed_.contains(weight_key(op))).first->second;
  }

  /// The products of one value share its bytes.
  ByteRows in_bytes(MatmulOp op, int64_t depth, int64_t block, bool is_fine) {
    const Expr x = b_(op.getLhs());
    const auto [found, is_new] =
        rows_.try_emplace({x, op->getBlock(), depth, std::min(block, run_length), is_fine ? 2 : 1});
    b_.setInsertionPoint(op);
    if (!is_new) return found->second;
    Expr whole = pad(cast(x, f32), x.rank() - 1, 0, depth - x.shape().back());
    if (is_fine) {
      Shape shape = whole.shape().vec();
      shape.insert(shape.begin(), 1);
      whole = reshape(whole, shape);
      const ByteRows first = ByteRows::of(whole, block);
      whole = materialize(concat({whole, whole - define_dequantize(first.codes, first.steps)}, 0));
    }
    return found->second = ByteRows::of(whole, block);
  }

  Builder b_;
  const llvm::StringSet<>& packed_;
  llvm::DenseMap<mlir::Operation*, Stored> stored_;
  llvm::DenseMap<std::tuple<mlir::Value, mlir::Block*, int64_t, int64_t, int>, ByteRows> rows_;
};

}  // namespace

void lower_blocks(Module& module, bool quantize_activations, bool has_fine_heads) {
  if (!module.op().walk([](DequantizeBlocksOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted())
    return;
  // A weight has one layout in all entries, so that they share it.
  llvm::StringSet<> packed;
  if (quantize_activations)
    module.op().walk([&](MatmulOp op) {
      if (DequantizeBlocksOp blocks = blocks_of(op)) packed.insert(weight_key(blocks));
    });

  const WeightRoles roles(module);
  for (Function entry : module.entries()) {
    Lowering lowering(entry, packed);
    const std::vector<mlir::Operation*> ops = ops_within(entry);
    for (mlir::Operation* op : ops)
      if (auto product = llvm::dyn_cast<MatmulOp>(op); product && quantize_activations)
        if (DequantizeBlocksOp blocks = blocks_of(product))
          lowering.multiply(product, blocks, has_fine_heads && roles.is_head(blocks));
    for (mlir::Operation* op : ops)
      if (auto blocks = llvm::dyn_cast<DequantizeBlocksOp>(op)) lowering.decode(blocks);
  }
  remove_dead_code(module);
}

}  // namespace weft::passes
