#include "graph/calibration/layers.h"

#include "graph/invariants.h"
#include "lower/precision/views.h"
#include "weft/ir/convolution.h"
#include "weft/ir/limits.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

namespace {

// Smaller tables are masks, or positions that cost little.
constexpr int64_t min_embedding_size = 1 << 16;
constexpr double largest_code = 127, activation_steps = 255;

/// The largest variable that a weight is made of.
ReadOp main_variable(mlir::Value weight) {
  ReadOp largest;
  for (mlir::Operation* op : dependency_order(weight, [](mlir::Value) { return true; }))
    if (auto read = llvm::dyn_cast<ReadOp>(op); read && (!largest || size_of(read) > size_of(largest)))
      largest = read;
  return largest;
}

/// Past the ops that repeat a matrix for each of a batch.
mlir::OpOperand* without_batch(mlir::OpOperand* matrix) {
  for (mlir::Operation* op = matrix->get().getDefiningOp(); llvm::isa_and_nonnull<BroadcastOp, ReshapeOp>(op);
       op = matrix->get().getDefiningOp()) {
    const Extents from = shape_of(op->getOperand(0));
    if (from.size() < 2 || from.take_back(2) != shape_of(matrix->get()).take_back(2) ||
        !matrix->get().hasOneUse())
      break;
    matrix = &op->getOpOperand(0);
  }
  return matrix;
}

/// Past reshapes, masks and padding.
mlir::OpOperand* before_padding(mlir::OpOperand* input) {
  const auto is_zero = [](mlir::Value value) { return splat_of(value).value_or(1).as<double>() == 0; };
  for (;;) {
    mlir::Operation* op = input->get().getDefiningOp();
    if (!input->get().hasOneUse() || !llvm::isa_and_nonnull<ReshapeOp, SelectOp, ConcatOp>(op)) return input;
    const auto parts = op->getOpOperands().drop_front(llvm::isa<SelectOp>(op) ? 1 : 0);
    const auto is_data = [&](const mlir::OpOperand& part) { return !is_zero(part.get()); };
    // Another select than a mask hides values that may lie far outside the range.
    if (llvm::count_if(parts, is_data) != 1 || (llvm::isa<SelectOp>(op) && !op->hasAttr(mask_marker)))
      return input;
    input = llvm::find_if(parts, is_data);
  }
}

std::optional<Layer> layer_at(mlir::Operation* op, const Module& module) {
  if (op->getNumResults() != 1 || dtype_of(op->getResult(0)) != f32 || is_empty(op->getResult(0)))
    return std::nullopt;
  if (llvm::isa<ConvolutionOp, TransposedConvolutionOp>(op)) {
    const Convolution c = Convolution::of(op);
    const int64_t taps = element_count(Extents(c.filter).drop_front(2));
    return Layer{"",
                 op,
                 &op->getOpOperand(1),
                 llvm::isa<ConvolutionOp>(op) ? Shape{c.filter[0], c.filter[1], 1, taps}
                                              : Shape{c.groups, c.filter[0] / c.groups, c.filter[1], taps},
                 before_padding(&op->getOpOperand(0)),
                 true};
  }
  if (llvm::isa<MatmulOp>(op)) {
    mlir::OpOperand* weight = without_batch(&op->getOpOperand(1));
    const auto [batch, depth, columns] =
        split_at(shape_of(weight->get()), std::ssize(shape_of(weight->get())) - 2);
    return Layer{"", op, weight, {batch, depth, columns, 1}, &op->getOpOperand(0)};
  }
  if (!llvm::isa<GatherOp>(op)) return std::nullopt;
  const Views views(op->getOperand(0));
  auto table = views.source.getDefiningOp<ReadOp>();
  if (!table || dtype_of(table) != f32 || shape_of(table).size() != 2 ||
      size_of(table) < min_embedding_size || module.variable(table.getVariable()).getConstant())
    return std::nullopt;
  return Layer{"",
               op,
               views.ops.empty() ? &op->getOpOperand(0) : &views.ops.back()->getOpOperand(0),
               {shape_of(table)[0], shape_of(table)[1], 1, 1}};
}

void collect_picked(mlir::OpOperand& use, bool is_picked, std::vector<mlir::OpOperand*>& found) {
  mlir::Operation* op = use.get().getDefiningOp();
  if (splat_of(use.get())) return;
  auto reduce = llvm::dyn_cast_or_null<ReduceOp>(op);
  const bool picks = (reduce && reduce.getKind() == Reduction::max) || llvm::isa_and_nonnull<ConcatOp>(op);
  if (!use.get().hasOneUse() ||
      !(picks || llvm::isa_and_nonnull<ReshapeOp, TransposeOp, WindowOp, SliceOp>(op))) {
    if (is_picked) found.push_back(&use);
    return;
  }
  for (mlir::OpOperand& operand : op->getOpOperands()) collect_picked(operand, is_picked || picks, found);
}

}  // namespace

std::vector<Layer> layers_of(const Module& module, Function entry, const std::set<std::string>& except) {
  const Invariants invariants(entry);
  std::vector<Layer> layers;
  std::map<std::string, int> uses;
  llvm::DenseSet<mlir::Value> stay_floats;
  for (mlir::Operation* op : ops_within(entry)) {
    std::optional<Layer> layer = layer_at(op, module);
    if (!layer || invariants.contains(op->getResult(0)) || is_empty(layer->weight->get()) ||
        dtype_of(layer->weight->get()) != f32)
      continue;
    const bool is_inside = op->getParentOp() != entry;
    ReadOp variable =
        invariants.contains(layer->weight->get()) ? main_variable(layer->weight->get()) : nullptr;
    if (!variable) continue;
    layer->name = variable.getVariable().str();
    if (const int use = ++uses[layer->name]; use > 1) layer->name += fmt::format("#{}", use);
    if (is_inside || (layer->input != nullptr && dtype_of(layer->input->get()) != f32))
      layer->input = nullptr;
    if (!except.contains(layer->name))
      layers.push_back(std::move(*layer));
    else if (layer->input != nullptr)
      stay_floats.insert(layer->input->get());
  }
  for (Layer& layer : layers)
    layer.shares_codes &= layer.input != nullptr && !stay_floats.contains(layer.input->get());
  return layers;
}

std::pair<Expr, Expr> encode_weight(const Layer& layer, Expr weight) {
  const Expr channels = reshape(weight, layer.channels);
  const Expr scales = reduce(Reduction::max, apply<AbsOp>(channels), {1, 3}) / largest_code;
  const Expr divisors =
      broadcast(select(equal(scales, scales.like(0)), scales.like(1), scales), layer.channels);
  return {cast(apply<RoundOp>(channels / divisors), i8), scales};
}

Expr decode_weight(const Layer& layer, Expr codes, Expr scales) {
  return reshape(cast(codes, f32) * broadcast(scales, layer.channels), shape_of(layer.weight->get()));
}

Grid::Grid(double least, double most) : scale(static_cast<float>((most - least) / activation_steps)) {
  if (!std::isnormal(scale)) scale = 1;
  zero_point = std::round(-least / scale);
}

Expr Grid::rounded(Expr x) const {
  const Expr codes = cast(apply<RoundOp>(x / scale) + zero_point, u8);
  return (cast(codes, f32) - zero_point) * scale;
}

std::vector<mlir::OpOperand*> picked_from(mlir::Value value) {
  std::vector<mlir::OpOperand*> found;
  if (value.hasOneUse()) collect_picked(*value.use_begin(), false, found);
  return found;
}

}  // namespace weft::passes
