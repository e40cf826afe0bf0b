// Ops that combine many elements, and the composites that ONNX has too.

#include <cmath>

#include "translator.h"

namespace weft::onnx::exporter {
namespace {

using namespace ir;

/// Maps u64 to i64 and back without changing the order, for the nodes that ONNX Runtime has only for the
/// latter.
Wire flip_sign(const Wire& x) { return x.dtype == u64 ? x ^ x.like(uint64_t{1} << 63) : x; }

/// ONNX Runtime's sums and products of integers go through doubles, and neither wrap nor keep 64 bits. This
/// combines the two halves of an axis until one position is left.
Wire reduce_by_halves(std::string_view op, Wire x, Extents axes) {
  for (const int64_t axis : axes) {
    while (x.shape[axis] > 1) {
      const int64_t half = x.shape[axis] / 2;
      Wires parts{elementwise(op, {slice(x, axis, 0, half), slice(x, axis, half, half)})};
      if (x.shape[axis] % 2 == 1) parts.push_back(slice(x, axis, 2 * half, 1));
      x = concat(parts, axis);
    }
  }
  return x;
}

Wire cumulative_sum(const Wire& x, int64_t axis) {
  return node("CumSum", {x, x.writer->number(i64, axis)}, x.shape);
}

Wire sum(Wire x, Extents axes) {
  if (is_float(x.dtype)) return reduce("ReduceSum", x, axes);
  for (const int64_t axis : axes) x = slice(cumulative_sum(x, axis), axis, x.shape[axis] - 1, 1);
  return x;
}

Wire extreme(std::string_view op, const Wire& x, Extents axes) {
  if (!is_float(x.dtype)) return flip_sign(reduce(op, flip_sign(x), axes));
  // ONNX leaves NaN open here, and ONNX Runtime may pass over it.
  const Wire plain = reduce(op, x, axes);
  return where(reduce("ReduceMax", is_nan(x), axes), x.like(std::nan("")), plain);
}

Wire rule(Translator& t, ReduceOp op) {
  const Extents axes = op.getAxes();
  const int64_t count = reduced_size(shape_of(op.getInput()), axes);
  if (count == 1) return t.compact(op.getInput());
  if (const std::optional<Wire> pool = as_pool(t, op))
    return reshape(op.getKind() == Reduction::sum ? *pool * count : *pool, shape_of(op));
  const Wire x = t.along(op.getInput(), axes);
  const bool is_logical = x.dtype == boolean;
  switch (op.getKind()) {
    case Reduction::sum: return is_logical ? extreme("ReduceMax", x, axes) : sum(x, axes);
    case Reduction::prod:
      if (is_logical) return extreme("ReduceMin", x, axes);
      return is_float(x.dtype) ? reduce("ReduceProd", x, axes) : reduce_by_halves("Mul", x, axes);
    case Reduction::max: return extreme("ReduceMax", x, axes);
    case Reduction::min: return extreme("ReduceMin", x, axes);
  }
  internal_error("unknown reduction");
}

Wire rule(Translator& t, MatmulOp op) {
  const int64_t last = std::ssize(shape_of(op)) - 1;
  const Wire a = t.along(op.getLhs(), {last - 1, last}), b = t.along(op.getRhs(), {last - 1, last});
  Shape shape = broadcast_shape(Extents(a.shape).drop_back(2), Extents(b.shape).drop_back(2));
  shape.insert(shape.end(), {a.shape[last - 1], b.shape[last]});
  return node("MatMul", {a, b}, shape);
}

/// `lower` leaves only those whose factors are 1.
Wire rule(Translator& t, RecurrenceOp op) {
  return cumulative_sum(t.along(op.getTerms(), op.getAxis()), op.getAxis());
}

Wire stable_order(const Wire& keys, int64_t axis, bool descending) {
  const Wire wide = widened_for("TopK", flip_sign(keys));
  return keys.writer->node_with_results("TopK", {wide, wide.list(wide.shape[axis])},
                                        {{wide.dtype, wide.shape}, {i64, wide.shape}},
                                        {{"axis", axis}, {"largest", int64_t{descending}}})[1];
}

// ONNX gives NaN no place, so a second sort parts it from the infinities that stood for it in the first.
Wire rule(Translator& t, ArgsortOp op) {
  const int64_t axis = op.getAxis();
  const Wire x = widen(t.along(op.getInput(), axis));
  if (!is_float(x.dtype)) return stable_order(x, axis, op.getDescending());
  const Wire nans = is_nan(x),
             order = stable_order(where(nans, x.like(HUGE_VAL), x), axis, op.getDescending());
  return gather_elements(order, stable_order(gather_elements(nans, order, axis), axis, op.getDescending()),
                         axis);
}

Wire rule(Translator& t, ReluOp op) {
  const Wire x = t.compact(op.getInput());
  return is_float(x.dtype) ? elementwise("Relu", {x}) : maximum(x, x.like(0));
}

Wire rule(Translator& t, SigmoidOp op) { return elementwise("Sigmoid", {t.compact(op.getInput())}); }

Wire rule(Translator& t, GeluOp op) { return elementwise("Gelu", {t.compact(op.getInput())}); }

Wire rule(Translator& t, GeluTanhOp op) {
  return elementwise("Gelu", {t.compact(op.getInput())}, {{"approximate", "tanh"}});
}

Wire rule(Translator& t, SoftmaxOp op) {
  return elementwise("Softmax", {t.along(op.getInput(), op.getAxis())}, {{"axis", op.getAxis()}});
}

Wire rule(Translator& t, LogSoftmaxOp op) {
  return elementwise("LogSoftmax", {t.along(op.getInput(), op.getAxis())}, {{"axis", op.getAxis()}});
}

/// The axes are the last ones. `affine` is a weight, and perhaps a bias.
Wire layer_norm(Translator& t, NormalizeOp op, const Wires& affine) {
  const int64_t count = std::ssize(op.getAxes());
  Wires inputs{t.along(op.getInput(), op.getAxes())};
  for (const Wire& each : affine) inputs.push_back(expand(each, shape_of(op).take_back(count)));
  return node("LayerNormalization", inputs, inputs[0].shape,
              {{"axis", -count}, {"epsilon", static_cast<float>(op.getEpsilon().convertToDouble())}});
}

Wire rule(Translator& t, NormalizeOp op) { return layer_norm(t, op, {t.writer().number(dtype_of(op), 1)}); }

// The scale already holds the variance.
Wire rule(Translator& t, BatchNormOp op) {
  const Wire x = t.full(op.getInput()), scale = t.full(op.getScale());
  const Wires inputs{x, scale, t.full(op.getShift()), t.full(op.getMean()),
                     expand(scale.like(1), scale.shape)};
  return node("BatchNormalization", inputs, x.shape, {{"epsilon", 0.0F}});
}

}  // namespace

std::optional<Wire> as_layer_norm(Translator& t, AddOp op) {
  auto scaled = op.getLhs().getDefiningOp<MulOp>();
  auto norm = scaled && scaled->hasOneUse() ? scaled.getLhs().getDefiningOp<NormalizeOp>() : nullptr;
  if (!norm || !norm->hasOneUse() || dtype_of(op) != f32) return std::nullopt;
  const Wires affine{t.compact(scaled.getRhs()), t.compact(op.getRhs())};
  if (llvm::any_of(affine, [&](const Wire& each) { return each.rank() > std::ssize(norm.getAxes()); }))
    return std::nullopt;
  return layer_norm(t, norm, affine);
}

std::optional<Wire> as_mean(Translator& t, DivOp op) {
  mlir::Value total = op.getLhs();
  while (auto reshaped = total.getDefiningOp<ReshapeOp>()) total = reshaped.getInput();
  auto sum = total.getDefiningOp<ReduceOp>();
  if (!sum || sum.getKind() != Reduction::sum || (dtype_of(op) != f32 && dtype_of(op) != f64) ||
      !t.compact(op.getRhs()).is(reduced_size(shape_of(sum.getInput()), sum.getAxes())))
    return std::nullopt;
  if (const std::optional<Wire> pool = as_pool(t, sum)) return reshape(*pool, shape_of(op));
  return reshape(
      expand(reduce("ReduceMean", t.along(sum.getInput(), sum.getAxes()), sum.getAxes()), shape_of(sum)),
      shape_of(op));
}

Wire translate_combining(Translator& t, mlir::Operation* op) {
  std::optional<Wire> result;
  visit(op, [&](auto typed) {
    if constexpr (requires { rule(t, typed); }) result = rule(t, typed);
  });
  if (!result) internal_error(fmt::format("{} has no ONNX form", mnemonic(op)));
  return *result;
}

}  // namespace weft::onnx::exporter
