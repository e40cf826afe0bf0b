// Ops that make, move or replace elements.

#include "translator.h"

namespace weft::onnx::exporter {
namespace {

using namespace ir;

/// Indices are clamped, since ONNX would count a negative one from the back.
Wire clamped(const Wire& indices, int64_t last) {
  if (indices.number) return indices.like(std::clamp<int64_t>(indices.number->as<int64_t>(), 0, last));
  return elementwise("Clip", {indices, indices.like(0), indices.like(last)});
}

/// A list of positions, laid along one axis of `shape` and repeated along the others.
Wire laid_along(const Wire& positions, Extents shape, int64_t axis) {
  return expand(reshape(positions, with_extent(Shape(shape.size() - axis, 1), 0, shape[axis])), shape);
}

Wire window_positions(Translator& t, mlir::Value start, int64_t count, int64_t extent) {
  const Wire first = clamped(t.compact(start), extent - count);
  return first + range(t.writer(), count);
}

Wire scatter(const Wire& x, const Wire& indices, const Wire& updates, int64_t axis,
             std::string_view reduction) {
  return node("ScatterElements", {x, indices, updates}, x.shape, {{"axis", axis}, {"reduction", reduction}});
}

Wire rule(Translator& t, ConstantOp op) { return t.writer().number(dtype_of(op), op.scalar()); }

Wire rule(Translator& t, IotaOp op) { return reshape(range(t.writer(), size_of(op)), shape_of(op)); }

Wire rule(Translator& t, BroadcastOp op) { return t.compact(op.getInput()); }

Wire rule(Translator& t, ReshapeOp op) { return reshape(t.full(op.getInput()), shape_of(op)); }

Wire rule(Translator& t, TransposeOp op) {
  const Extents permutation = op.getPermutation();
  if (llvm::is_sorted(permutation)) return t.compact(op.getInput());
  const Wire x = t.along(op.getInput(), {});
  const auto shape = llvm::map_to_vector(permutation, [&](int64_t axis) { return x.shape[axis]; });
  return node("Transpose", {x}, shape, {{"perm", permutation.vec()}});
}

Wire rule(Translator& t, SliceOp op) {
  const int64_t axis = op.getAxis();
  return slice(t.along(op.getInput(), axis), axis, op.getStart(), shape_of(op)[axis], op.getStep());
}

Wire rule(Translator& t, ConcatOp op) {
  Wires parts;
  for (const mlir::Value part : op.getInputs()) parts.push_back(t.full(part));
  return concat(parts, op.getAxis());
}

Wire rule(Translator& t, WindowOp op) {
  const int64_t axis = op.getAxis(), count = shape_of(op)[axis], size = shape_of(op)[axis + 1];
  const Wire starts = reshape(range(t.writer(), count) * op.getStride(), {count, 1});
  const Wire positions = starts + range(t.writer(), size) * op.getDilation();
  return gather(t.along(op.getInput(), axis), positions, axis);
}

// Indices that vary only along the axis pick whole slices, as an embedding does.
Wire rule(Translator& t, GatherOp op) {
  const int64_t axis = op.getAxis(), count = shape_of(op)[axis];
  const Wire indices = clamped(t.along(op.getIndices(), axis), shape_of(op.getInput())[axis] - 1);
  if (indices.size() == count) {
    const Wire list = reshape(indices, count);
    return gather(t.along(op.getInput(), axis), list, axis);
  }
  const Wire all = expand(indices, shape_of(op));
  return gather_elements(t.full(op.getInput()), all, axis);
}

Wire rule(Translator& t, DynamicSliceOp op) {
  const int64_t axis = op.getAxis();
  const Wire x = t.along(op.getInput(), axis);
  return gather(x, window_positions(t, op.getStart(), shape_of(op)[axis], x.shape[axis]), axis);
}

Wire rule(Translator& t, ScatterOp op) {
  const int64_t axis = op.getAxis();
  const Wire x = t.full(op.getInput()), updates = t.full(op.getUpdates());
  const Wire indices = expand(clamped(t.compact(op.getIndices()), x.shape[axis] - 1), updates.shape);
  if (op.getAdd() || indices.shape[axis] == 1)
    return scatter(x, indices, updates, axis, op.getAdd() ? "add" : "none");
  // ONNX leaves open which of several updates of an element wins, so they all become the last.
  const Wire order = laid_along(range(t.writer(), indices.shape[axis]), indices.shape, axis);
  const Wire last = scatter(expand(order.like(0), x.shape), indices, order, axis, "max");
  return scatter(x, indices, gather_elements(updates, gather_elements(last, indices, axis), axis), axis,
                 "none");
}

Wire rule(Translator& t, DynamicUpdateOp op) {
  const int64_t axis = op.getAxis();
  const Wire x = t.full(op.getInput()), updates = t.full(op.getUpdates());
  const Wire positions = window_positions(t, op.getStart(), updates.shape[axis], x.shape[axis]);
  return scatter(x, laid_along(positions, updates.shape, axis), updates, axis, "none");
}

}  // namespace

Wire translate_movement(Translator& t, mlir::Operation* op) {
  if (has<trait::Movement>(op) && !llvm::isa<ConcatOp>(op))
    if (Wire source = t.compact(op->getOperand(0)); source.rank() == 0) return source;
  std::optional<Wire> result;
  visit(op, [&](auto typed) {
    if constexpr (requires { rule(t, typed); }) result = rule(t, typed);
  });
  if (!result) internal_error(fmt::format("{} has no ONNX form", mnemonic(op)));
  return *result;
}

}  // namespace weft::onnx::exporter
