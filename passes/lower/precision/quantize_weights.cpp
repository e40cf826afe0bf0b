#include "graph/invariants.h"
#include "lower/precision/overflow.h"
#include "lower/precision/views.h"
#include "lower/precision/weight_roles.h"
#include "weft/ir/blocks.h"
#include "weft/ir/index_map.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

// Over fewer channels, the means and deviations of the columns would add more than a quarter of a bit to each
// weight.
constexpr int64_t min_standardised = 256;
// Rounding a smaller table saves next to nothing, and a number beyond this would take all the range of its
// row.
constexpr int64_t min_table = 4096;
constexpr double largest_in_table = 65504;
// At four bits, a language model's head alone would cost as much as all its other layers.
constexpr int64_t head_bits = 6;
constexpr int64_t sensitive_bits = 8;
constexpr Encoding sensitive_matrix{u8, 128, run_length}, sensitive_stack{i8, 127};

/// A weight as `channels * spreads + centres`. The last two have one number for each step of the depth, or
/// are absent.
struct Encoded {
  mlir::Value channels, spreads, centres;
};

// A vocabulary's channels share a large mean, and a few steps of its depth dwarf the others. Left in, those
// set the scales: GPT-2's perplexity would rise by 5% in int8, and tenfold in int4.
Encoded standardised(Expr matrix) {
  const auto mean = [&](Expr x) { return reduce(Reduction::sum, x, 0) / matrix.shape()[0]; };
  const Expr centres = mean(matrix), centred = matrix - broadcast(centres, matrix.shape());
  const Expr deviations = apply<SqrtOp>(mean(centred * centred));
  const Expr spreads = select(equal(deviations, deviations.like(0)), deviations.like(1), deviations);
  return {centred / broadcast(spreads, matrix.shape()), spreads, centres};
}

/// `x` as f32, with its last axis padded to whole blocks.
Expr in_whole_blocks(Expr x, const Encoding& encoding) {
  const int64_t depth = x.shape().back();
  return pad(cast(x, f32), x.rank() - 1, 0,
             encoding.block > 0 ? llvm::alignTo(depth, encoding.block) - depth : 0);
}

Expr within(Expr decoded, int64_t depth) { return slice(decoded, decoded.rank() - 1, 0, depth); }

/// What a float is widened from, or else itself.
Expr before_cast(Expr x) {
  auto op = x.getDefiningOp<CastOp>();
  return op && is_float(dtype_of(op.getInput())) && size_of(dtype_of(op.getInput())) < size_of(x.dtype())
             ? x.builder()(op.getInput())
             : x;
}

void transpose_before_widening(TransposeOp op) {
  Builder b(op);
  if (const Expr narrow = before_cast(b(op.getInput())); narrow != op.getInput())
    op.replaceAllUsesWith(cast(transpose(narrow, op.getPermutation()), dtype_of(op)));
}

/// Moves the invariant ops of loops and branches to the top of the entry, where `Invariants` sees them.
void lift_invariants(Function entry) {
  const Invariants invariants(entry);
  llvm::DenseSet<mlir::Value> lifted;
  const auto is_invariant = [&](mlir::Value value) {
    return invariants.contains(value) || lifted.contains(value);
  };
  for (mlir::Operation* op : ops_within(entry)) {
    if (op->getParentOp() == entry || op->getNumResults() != 1 || op->getNumRegions() > 0 ||
        !(is_inlinable(op) || llvm::isa<MaterializeOp, PackOp>(op)) ||
        !llvm::all_of(op->getOperands(), is_invariant))
      continue;
    op->moveBefore(entry.front().findAncestorOpInBlock(*op));
    lifted.insert(op->getResult(0));
  }
}

class Quantizer {
 public:
  Quantizer(const Module& module, Function entry, const Encoding& encoding, const WeightRoles& roles,
            const llvm::StringMap<VariableOp>& importance)
      : module_(module), invariants_(entry), encoding_(encoding), roles_(roles), importance_(importance) {}

  void visit(MatmulOp op) {
    if (llvm::any_of(op->getOpOperands(), [&](mlir::OpOperand& operand) { return encode_stack(operand); }))
      return;
    const bool is_left = invariants_.contains(op.getLhs());
    if (is_left == invariants_.contains(op.getRhs())) return;
    Builder b(op);
    // In these terms the weight is always on the right.
    const auto oriented = [&](Expr x) { return is_left ? transpose(x) : x; };
    const Expr operand = b(is_left ? op.getLhs() : op.getRhs());
    Expr weight = before_cast(operand);
    if (auto repeated = weight.getDefiningOp<BroadcastOp>();
        repeated && shape_of(repeated.getInput()).take_back(2) == weight.shape().take_back(2))
      weight = before_cast(b(repeated.getInput()));
    if (!is_weight(weight)) return;

    weights.insert(weight);
    b.setInsertionPointAfterValue(weight);
    const auto [channels, spreads, centres] =
        encode_once(without_unit_batch(is_left ? weight : transpose(weight)));
    b.setInsertionPoint(op);
    const Expr x = oriented(cast(b(is_left ? op.getRhs() : op.getLhs()), dtype_of(op)));
    const auto beside = [&](mlir::Value row) { return broadcast(cast(b(row), x.dtype()), x.shape()); };
    const Expr matrix =
        broadcast(cast(is_left ? b(channels) : transpose(b(channels)), x.dtype()), operand.shape());
    const Expr scaled = oriented(spreads ? x * beside(spreads) : x);
    Expr product = is_left ? matmul(matrix, scaled) : matmul(scaled, matrix);
    if (centres)
      product = product + broadcast(oriented(reduce(Reduction::sum, x * beside(centres), x.rank() - 1)),
                                    product.shape());
    op.replaceAllUsesWith(product);
  }

  void visit(GatherOp op) {
    Builder b(op);
    const Expr table = b(op.getInput()), weight = before_cast(table);
    const auto [before, count, depth] = split_at(table.shape(), op.getAxis());
    if (before > 1 || depth == 1 || invariants_.contains(op) || !is_weight(weight) ||
        roles_.steers_attention(op) || !is_worth_rounding(weight))
      return;

    weights.insert(weight);
    b.setInsertionPointAfterValue(weight);
    const auto [channels, spreads, centres] = encode(reshape(weight, {count, depth}));
    b.setInsertionPoint(op);
    const Expr picked = gather(reshape(b(channels), table.shape()), b(op.getIndices()), op.getAxis());
    Expr rows = reshape(picked, {size_of(picked) / depth, depth});
    if (spreads) rows = rows * broadcast(b(spreads), rows.shape()) + broadcast(b(centres), rows.shape());
    op.replaceAllUsesWith(cast(reshape(rows, picked.shape()), table.dtype()));
  }

  llvm::SetVector<mlir::Value> weights;  ///< that have been encoded

 private:
  /// `matrix` is [..., channels, depth].
  Encoded encode(Expr matrix) const {
    const int64_t depth = matrix.shape().back();
    const bool is_standardised = encoding_.largest > 0 && matrix.rank() == 2 &&
                                 matrix.shape()[0] >= min_standardised && roles_.is_vocabulary(matrix);
    Encoded encoded = is_standardised ? standardised(cast(matrix, f32)) : Encoded{matrix};
    const Encoding& encoding = is_sensitive(matrix) ? sensitive_matrix : encoding_;
    const Expr whole = in_whole_blocks(matrix.builder()(encoded.channels), encoding);
    if (encoding.code == u8) {
      const Expr importance = is_standardised ? whole.builder().constant(f32, whole.shape().back(), 1)
                                              : importance_of(matrix, encoding);
      encoded.channels = within(dequantize(quantize_blocks(whole, bits_of(matrix), importance)), depth);
    } else {
      const auto [codes, scales] = quantize(whole, encoding_);
      encoded.channels = within(dequantize(codes, scales), depth);
    }
    return encoded;
  }

  /// The types without a scale have more than eight bits anyway.
  bool is_sensitive(Expr weight) const { return encoding_.largest > 0 && roles_.is_sensitive(weight); }

  int64_t bits_of(Expr matrix) const {
    if (is_sensitive(matrix)) return sensitive_bits;
    return roles_.is_head(matrix) ? head_bits : 4;
  }

  /// Null if it has not been measured.
  Expr importance_of(Expr matrix, const Encoding& encoding) const {
    for (const llvm::StringRef name : variables_of(matrix))
      if (VariableOp measured = importance_.lookup(name)) {
        const Expr all = matrix.builder().read(measured);
        if (all.shape() == matrix.shape().take_back()) return in_whole_blocks(all, encoding);
      }
    return {};
  }

  /// A weight's transpose, as in the gradient of a matmul, reads the same codes.
  Encoded encode_once(Expr matrix) {
    mlir::Value base = matrix;
    bool is_transposed = false;
    for (; matrix.rank() == 2 && base.getDefiningOp<TransposeOp>();
         base = base.getDefiningOp()->getOperand(0))
      is_transposed ^= base.getDefiningOp<TransposeOp>().getPermutation()[0] == 1;
    if (const mlir::Value other = channels_[!is_transposed].lookup(base))
      return {transpose(matrix.builder()(other))};
    const Encoded encoded = encode(matrix);
    if (!encoded.spreads) channels_[is_transposed].try_emplace(base, encoded.channels);
    return encoded;
  }

  /// If the operand is picked at run time from a stack of weights, such as layers or experts, picks their
  /// codes and scales instead.
  bool encode_stack(mlir::OpOperand& operand) {
    Builder b(operand.getOwner());
    const Expr matrices = before_cast(b(operand.get()));
    const Views views(matrices);
    mlir::Operation* pick = views.source.getDefiningOp();
    if (!llvm::isa_and_nonnull<DynamicSliceOp, GatherOp>(pick) || invariants_.contains(views.source))
      return false;
    const Expr stack = b(pick->getOperand(0)), where = b(pick->getOperand(1));
    const bool is_gather = llvm::isa<GatherOp>(pick);
    if (stack.rank() != 3 || !is_weight(stack) ||
        pick->getAttrOfType<mlir::IntegerAttr>("axis").getInt() != 0 ||
        (is_gather && (varies_along(where, 1) || varies_along(where, 2))))
      return false;
    const auto [before, depth, after] =
        split_at(matrices.shape(), matrices.rank() - 1 - operand.getOperandNumber());
    AccessWalker walker([&](mlir::Value value) { return value == views.source; });
    walker.walk({matrices, (Index::variable(0, before) * depth + Index::lane(depth)) * after +
                               Index::variable(1, after)});
    const bool is_depth_last = walker.leaves()[0].position.lane_stride() == 1;
    const auto oriented = [&](Expr x) { return is_depth_last ? x : transpose(x); };

    weights.insert(stack);
    b.setInsertionPointAfterValue(stack);
    const Encoding& encoding = is_sensitive(stack) ? sensitive_stack : encoding_;
    const auto [codes, scales] = quantize(in_whole_blocks(oriented(stack), encoding), encoding);
    b.setInsertionPoint(operand.getOwner());
    const int64_t count = shape_of(views.source)[0];
    const auto picked = [&](Expr all) {
      if (!is_gather) return dynamic_slice(all, where, 0, count);
      return gather(all, broadcast(slice(slice(where, 1, 0, 1), 2, 0, 1), with_extent(all.shape(), 0, count)),
                    0);
    };
    const Expr chosen =
        oriented(within(dequantize(picked(codes), picked(scales)), stack.shape()[is_depth_last ? 2 : 1]));
    operand.set(cast(views.of(chosen), dtype_of(operand.getOwner()->getResult(0))));
    return true;
  }

  bool is_worth_rounding(mlir::Value table) const {
    return size_of(table) >= min_table && llvm::all_of(variables_of(table), [&](llvm::StringRef name) {
             const Tensor& data = module_.data(name).storage();
             return !is_float(data.dtype()) ||
                    largest_magnitude(data, /*is_finite=*/false) <= largest_in_table;
           });
  }

  static Expr without_unit_batch(Expr x) {
    return element_count(x.shape().drop_back(2)) == 1 ? reshape(x, x.shape().take_back(2)) : x;
  }

  /// Whether it is data that the encoding makes smaller.
  bool is_weight(Expr value) const {
    return is_float(value.dtype()) && invariants_.is_compact(value) && !Views(value).dequantize() &&
           (encoding_.code == u8 || size_of(value.dtype()) > size_of(encoding_.code));
  }

  const Module& module_;
  const Invariants invariants_;
  const Encoding& encoding_;
  const WeightRoles& roles_;
  const llvm::StringMap<VariableOp>& importance_;
  /// Of the matrices that are encoded, and of those whose transposes are.
  std::array<llvm::DenseMap<mlir::Value, mlir::Value>, 2> channels_;
};

}  // namespace

Rounded quantize_weights(Module& module, const Encoding& encoding, const TensorMap& importance,
                         const std::vector<std::string>& sensitive_weights) {
  for (const std::string& name : sensitive_weights)
    if (!module.variable(name)) fail("sensitive_weights: the graph has no weight '{}'", name);
  llvm::StringMap<VariableOp> measured;
  for (const auto& [name, numbers] : importance) {
    if (!module.variable(name)) fail("importance: the graph has no weight '{}'", name);
    const auto is_valid = [](float number) { return std::isfinite(number) && number >= 0; };
    if (numbers.dtype() != f32 || numbers.rank() != 1 ||
        !std::ranges::all_of(numbers.span<float>(), is_valid))
      fail("importance: expected a vector of finite f32 that are not negative for '{}'", name);
    measured[name] = module.declare(name + ".importance", tensor_type(module.context(), f32, numbers.shape()),
                                    {"constant"});
    module.bind(measured[name], Variable(name, numbers, {.trainable = false}));
  }
  for (Function entry : module.entries()) {
    entry.walk(transpose_before_widening);
    lift_invariants(entry);
  }
  const WeightRoles roles(module, sensitive_weights);
  Rounded rounded;
  for (Function entry : module.entries()) {
    Quantizer quantizer(module, entry, encoding, roles, measured);
    // Gathers come last, since one that picks a matmul's weight is then dead.
    const std::vector<mlir::Operation*> ops = ops_within(entry);
    for (mlir::Operation* op : ops)
      if (auto product = llvm::dyn_cast<MatmulOp>(op)) quantizer.visit(product);
    for (mlir::Operation* op : ops)
      if (auto lookup = llvm::dyn_cast<GatherOp>(op)) quantizer.visit(lookup);
    for (const mlir::Value weight : quantizer.weights) {
      note_variables(weight, rounded);
      if (encoding.code == f16) check_fits_f16(weight);
    }
    if (encoding.code == f16) number_checks(entry);
  }
  remove_dead_code(module);
  return rounded;
}

}  // namespace weft::passes
