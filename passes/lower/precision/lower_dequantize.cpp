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

/// The broadcast behind an operand that repeats fewer numbers, as scales and zero points do. Else null.
BroadcastOp repetition_of(mlir::Value value) {
  for (mlir::Operation* op : Views(value).ops)
    if (auto repetition = llvm::dyn_cast<BroadcastOp>(op)) return repetition;
  return nullptr;
}

/// The decoded weights: each `weft.dequantize`, its views, and cheap elementwise formulas of those and of
/// repeated numbers. Zero points and code books are such formulas.
llvm::DenseSet<mlir::Value> decoded_values(Function entry) {
  llvm::DenseSet<mlir::Value> decoded;
  const auto is_decoded = [&](mlir::Value value) { return decoded.contains(value); };
  const auto is_term = [&](mlir::Value value) {
    return is_decoded(value) || splat_of(value) || repetition_of(value);
  };
  for (mlir::Operation* op : ops_within(entry)) {
    const bool is_step = (has<trait::Pointwise>(op) && !has<trait::Costly>(op)) ||
                         (has<trait::Movement>(op) && op->getNumOperands() == 1);
    if (llvm::isa<DequantizeOp>(op) ||
        (is_step && llvm::any_of(op->getOperands(), is_decoded) && llvm::all_of(op->getOperands(), is_term)))
      decoded.insert(op->getResult(0));
  }
  return decoded;
}

/// The ops that make a decoded weight, from its `weft.dequantize` on.
std::vector<mlir::Operation*> formula_of(mlir::Value weight, const llvm::DenseSet<mlir::Value>& decoded) {
  llvm::DenseSet<mlir::Value> stored;  // scales may be decoded themselves
  return dependency_order(weight, [&](mlir::Value value) {
    if (!decoded.contains(value) || stored.contains(value)) return false;
    if (auto op = value.getDefiningOp<DequantizeOp>()) stored.insert(op->operand_begin(), op->operand_end());
    return true;
  });
}

/// A matmul's operand or a gather's table that is a view of a decoded weight, or of decoded scales.
struct Reader {
  mlir::OpOperand* operand;
  Views views;
  /// The ops of the weight, in order. The first is a `weft.dequantize`.
  std::vector<mlir::Operation*> formula;
  /// Names the codes in every entry.
  std::string key;

  mlir::Value first() const { return formula.front()->getResult(0); }
};

std::vector<Reader> readers_in(Function entry) {
  const llvm::DenseSet<mlir::Value> decoded = decoded_values(entry);
  std::vector<Reader> readers;
  for (mlir::Operation* op : ops_within(entry))
    if (llvm::isa<MatmulOp, BlockMatmulOp, GatherOp>(op))
      for (mlir::OpOperand& operand : op->getOpOperands())
        if (const Views views(operand.get(), llvm::isa<MatmulOp>(op)); decoded.contains(views.source)) {
          const std::vector<mlir::Operation*> formula = formula_of(views.source, decoded);
          readers.push_back({&operand, views, formula, weight_key(formula.front()->getResult(0))});
        }
  return readers;
}

/// Whether it is a right operand whose depth is the last axis of the codes.
bool suits_panels(const Reader& reader) {
  if (!llvm::isa<MatmulOp>(reader.operand->getOwner()) || reader.operand->getOperandNumber() != 1 ||
      shape_of(reader.first()).size() < 2)
    return false;
  const mlir::Value matrix = reader.operand->get();
  const auto [batch, depth, columns] = split_at(shape_of(matrix), std::ssize(shape_of(matrix)) - 2);
  const auto lane_stride = [&](const Index& k, const Index& column) {
    AccessWalker walker;
    walker.walk({matrix, (Index::variable(0, batch) * depth + k) * columns + column});
    const auto codes = std::ranges::find(walker.leaves(), reader.first(), &Access::value);
    return codes != walker.leaves().end() ? codes->position.lane_stride() : std::nullopt;
  };
  // Where a code stands for several weights, the depth has no even stride.
  return columns > 1 &&
         (lane_stride(Index::lane(depth), Index::variable(1, columns)) == 1 ||
          lane_stride(Index::variable(1, depth), Index::lane(columns)) == shape_of(reader.first()).back());
}

class Lowering {
 public:
  Lowering(Function entry, const llvm::StringSet<>& in_panels, bool may_round, bool has_tensor_cores)
      : invariants_(entry),
        in_panels_(in_panels),
        may_round_(may_round),
        has_tensor_cores_(has_tensor_cores) {}

  void lower(const Reader& reader) {
    mlir::Operation* op = reader.operand->getOwner();
    store_terms(reader);
    Builder b(op);
    mlir::Operation* before = op->getPrevNode();
    const Expr factors =
        reader.views.dequantize()
            ? channel_scales(reader, b(stored(reader, reader.views.dequantize().getScales())))
            : Expr();
    const Expr all = copy_formula(reader, b, !factors);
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
    const bool may_round = has_tensor_cores_ && (may_round_ || is_scaled_by(reader, other));
    return may_round && factor.dtype() == f32 && is_half(other) && is_matrix ? cast(factor, other) : factor;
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

  /// The numbers that a term of a formula repeats, before they are widened.
  static mlir::Value data_of(mlir::Value term) {
    BroadcastOp repetition = repetition_of(term);
    const mlir::Value data = repetition ? repetition.getInput() : term;
    auto widening = data.getDefiningOp<CastOp>();
    return widening && size_of(dtype_of(widening.getInput())) < size_of(dtype_of(data)) ? widening.getInput()
                                                                                        : data;
  }

  static bool is_outside(const Reader& reader, mlir::Value value) {
    return !llvm::is_contained(reader.formula, value.getDefiningOp()) && !splat_of(value);
  }

  /// Whether the formula ends in a product with scales of this type, as the weights of a halved model do.
  static bool is_scaled_by(const Reader& reader, DType dtype) {
    auto product = reader.views.source.getDefiningOp<MulOp>();
    return product && is_outside(reader, product.getRhs()) && dtype_of(data_of(product.getRhs())) == dtype;
  }

  /// Puts what the formula reads in memory, once for all readers.
  void store_terms(const Reader& reader) {
    const bool has_panels = uses_panels(reader);
    for (mlir::Operation* op : reader.formula)
      for (const mlir::Value operand : op->getOperands()) {
        if (!is_outside(reader, operand)) continue;
        const mlir::Value data = llvm::isa<DequantizeOp>(op) ? operand : data_of(operand);
        const auto [form, is_new] = forms_.try_emplace({data, static_cast<int>(has_panels)}, data);
        if (!is_new || splat_of(data) || Views(data).source.getDefiningOp<PackOp>() ||
            llvm::isa_and_nonnull<GatherOp, DynamicSliceOp>(data.getDefiningOp()))
          continue;
        Builder b(op);
        b.setInsertionPointAfterValue(data);
        const Extents codes = shape_of(reader.first());
        const int64_t channels = element_count(codes.drop_back());
        if (has_panels && invariants_.contains(data) && size_of(data) > channels &&
            size_of(data) % channels == 0) {
          const Expr rows =
              reshape(b(data), with_extent(codes, std::ssize(codes) - 1, size_of(data) / channels));
          form->second = reshape(transpose(packed(transpose(rows))), shape_of(data));
        } else if (!Views(data).source.getDefiningOp<ReadOp>()) {
          form->second = materialize(b(data));
        }
      }
  }

  bool uses_panels(const Reader& reader) const {
    return invariants_.contains(reader.first()) && in_panels_.contains(reader.key);
  }

  mlir::Value stored(const Reader& reader, mlir::Value data) const {
    return forms_.lookup_or({data, static_cast<int>(uses_panels(reader))}, data);
  }

  /// The reader's own copy of its weight, made of what is stored.
  Expr copy_formula(const Reader& reader, Builder& b, bool with_scales) const {
    mlir::IRMapping copies;
    for (mlir::Operation* op : reader.formula) {
      if (auto codes = llvm::dyn_cast<DequantizeOp>(op)) {
        const Expr scales = b(stored(reader, codes.getScales()));
        copies.map(op->getResult(0), define_dequantize(b(stored(reader, codes.getCodes())),
                                                       with_scales ? scales : scales.like(1)));
        continue;
      }
      for (const mlir::Value term : op->getOperands()) {
        if (!is_outside(reader, term) || copies.contains(term)) continue;
        const mlir::Value data = data_of(term);
        mlir::IRMapping steps;
        steps.map(data, stored(reader, data));
        for (mlir::Operation* step : dependency_order(term, [&](mlir::Value value) { return value != data; }))
          b.clone(*step, steps);
        copies.map(term, steps.lookup(term));
      }
      b.clone(*op, copies);
    }
    return b(copies.lookup(reader.views.source));
  }

  const Invariants invariants_;
  const llvm::StringSet<>& in_panels_;
  const bool may_round_, has_tensor_cores_;
  /// How data lie in memory, without panels and with them.
  llvm::DenseMap<std::pair<mlir::Value, int>, mlir::Value> forms_;
};

}  // namespace

void lower_dequantize(Module& module, bool pack_weights, bool may_round, bool has_tensor_cores) {
  if (!module.op().walk([](DequantizeOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted()) return;
  // A weight has one layout in all entries, so that they share it.
  llvm::StringSet<> in_panels;
  for (Function entry : module.entries())
    for (const Reader& reader : readers_in(entry))
      if (pack_weights && suits_panels(reader)) in_panels.insert(reader.key);

  for (Function entry : module.entries()) {
    Lowering lowering(entry, in_panels, may_round, has_tensor_cores);
    for (const Reader& reader : readers_in(entry)) lowering.lower(reader);
  }
  remove_dead_code(module);
  decompose(module.op(), [](mlir::Operation* op) { return llvm::isa<DequantizeOp>(op); });
}

}  // namespace weft::passes
