#include "wire.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "weft/ir/diagnostics.h"
#include "writer.h"

namespace weft::onnx::exporter {
namespace {

/// The types that both ONNX and the CPU kernels of ONNX Runtime allow an op.
bool is_supported(std::string_view op, DType dtype) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> ops) {
    return llvm::is_contained(ops, op);
  };
  if (dtype == f32 || dtype == f64 || dtype == i32 || dtype == i64) return true;
  if (is_one_of({"Concat", "Gather", "GatherElements", "Reshape", "Slice", "Transpose"}))
    return !is_fp8(dtype);
  if (op == "Expand") return !is_narrow_float(dtype) || dtype == f16;
  if (is_one_of({"And", "Not", "Or", "Xor"})) return true;
  if (op.starts_with("Bit")) return true;
  // Others give the same bits whether they take a u64 or an i64.
  return dtype == u64 && is_one_of({"Div", "Less", "LessOrEqual", "Max", "Min"});
}

Wires widened_for(std::string_view op, const Wires& inputs) {
  Wires wide;
  for (const Wire& input : inputs) wide.push_back(widened_for(op, input));
  return wide;
}

Wire predicate(std::string_view op, const Wires& inputs) {
  const Shape shape = broadcast_shape(inputs.front().shape, inputs.back().shape);
  return inputs[0].writer->node(op, widened_for(op, inputs), {boolean, shape});
}

Wire logical(std::string_view op, const Wires& inputs) {
  return elementwise(fmt::format("{}{}", inputs[0].dtype == boolean ? "" : "Bitwise", op), inputs);
}

/// ONNX Runtime turns some numbers just past the range of f8e4m3fn into its largest, 448.
Wire with_overflow_as_nan(const Wire& x) {
  const Wire wide = cast(x, x.dtype == f64 ? f64 : f32), magnitude = elementwise("Abs", {wide});
  return where(less(wide.like(464), magnitude), wide.like(std::nan("")), wide);
}

}  // namespace

Wire Wire::like(Scalar value) const { return writer->number(dtype, value); }

Wire Wire::list(Extents values) const { return writer->constant(Tensor::from(values.vec())); }

Wire widened_for(std::string_view op, const Wire& x) {
  if (is_supported(op, x.dtype)) return x;
  return cast(x, is_float(x.dtype) ? f32 : size_of(x.dtype) < 4 ? i32 : i64);
}

Wire node(std::string_view op, const Wires& inputs, Extents shape, const Attributes& attributes) {
  const Wires wide = widened_for(op, inputs);
  return cast(wide[0].writer->node(op, wide, {wide[0].dtype, shape.vec()}, attributes), inputs[0].dtype);
}

Wire elementwise(std::string_view op, const Wires& inputs, const Attributes& attributes) {
  Shape shape;
  for (const Wire& input : inputs) shape = broadcast_shape(shape, input.shape);
  return node(op, inputs, shape, attributes);
}

Shape broadcast_shape(Extents a, Extents b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape shape = a.vec();
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(b)))
    extent = std::max(extent, other);
  return shape;
}

Wire operator*(const Wire& a, const Wire& b) {
  return b.is(1) ? a : a.is(1) ? b : elementwise("Mul", {a, b});
}
Wire operator/(const Wire& a, const Wire& b) { return b.is(1) ? a : elementwise("Div", {a, b}); }
Wire operator~(const Wire& x) { return logical("Not", {x}); }
Wire operator&(const Wire& a, const Wire& b) { return logical("And", {a, b}); }
Wire operator|(const Wire& a, const Wire& b) { return logical("Or", {a, b}); }
Wire operator^(const Wire& a, const Wire& b) { return logical("Xor", {a, b}); }

Wire maximum(const Wire& a, const Wire& b) { return a.dtype == boolean ? a | b : elementwise("Max", {a, b}); }
Wire minimum(const Wire& a, const Wire& b) { return a.dtype == boolean ? a & b : elementwise("Min", {a, b}); }
Wire equal(const Wire& a, const Wire& b) { return predicate("Equal", {a, b}); }
Wire less(const Wire& a, const Wire& b) { return predicate("Less", {a, b}); }
Wire less_equal(const Wire& a, const Wire& b) { return predicate("LessOrEqual", {a, b}); }
Wire is_nan(const Wire& x) { return predicate("IsNaN", {x}); }

Wire where(const Wire& condition, const Wire& if_true, const Wire& if_false) {
  if (condition.number) return condition.is(0) ? if_false : if_true;
  const Wires wide = widened_for("Where", {if_true, if_false});
  const Shape shape = broadcast_shape(condition.shape, broadcast_shape(if_true.shape, if_false.shape));
  return cast(condition.writer->node("Where", {condition, wide[0], wide[1]}, {wide[0].dtype, shape}),
              if_true.dtype);
}

Wire cast(const Wire& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (x.number) return x.writer->number(dtype, *x.number);
  Attributes attributes{{"to", number_of(dtype)}};
  if (is_fp8(dtype)) attributes.push_back({"saturate", 0});
  return x.writer->node("Cast", {dtype == f8e4m3fn ? with_overflow_as_nan(x) : x}, {dtype, x.shape},
                        attributes);
}

Wire reshape(const Wire& x, Extents shape) {
  const Wire& source = x.unshaped ? *x.unshaped : x;
  if (Extents(x.shape) == shape) return x;
  if (Extents(source.shape) == shape) return source;
  Wire result = node("Reshape", {source, x.list(shape)}, shape);
  result.unshaped = std::make_shared<Wire>(source);
  return result;
}

Wire expand(const Wire& x, Extents shape) {
  if (element_count(shape) == 0) return x.writer->constant(Tensor(x.dtype, shape.vec()));
  return x.size() == element_count(shape) ? reshape(x, shape) : node("Expand", {x, x.list(shape)}, shape);
}

Wire slice(const Wire& x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  if (count == x.shape[axis] && step == 1) return x;
  // A negative end would count from the back.
  const int64_t last = start + (count - 1) * step, end = step > 0   ? last + 1
                                                         : last > 0 ? last - 1
                                                                    : INT64_MIN;
  Wires inputs{x, x.list(start), x.list(end), x.list(axis)};
  if (step != 1) inputs.push_back(x.list(step));
  return node("Slice", inputs, ir::with_extent(x.shape, axis, count));
}

Wire concat(const Wires& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  int64_t extent = 0;
  for (const Wire& part : parts) extent += part.shape[axis];
  return node("Concat", parts, ir::with_extent(parts[0].shape, axis, extent), {{"axis", axis}});
}

Wire gather(const Wire& x, const Wire& indices, int64_t axis) {
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return node("Gather", {x, indices}, shape, {{"axis", axis}});
}

Wire gather_elements(const Wire& x, const Wire& indices, int64_t axis) {
  return node("GatherElements", {x, indices}, indices.shape, {{"axis", axis}});
}

Wire range(Writer& writer, int64_t count) {
  return node("Range", {writer.number(i64, 0), writer.number(i64, count), writer.number(i64, 1)}, count);
}

Wire reduce(std::string_view op, const Wire& x, Extents axes) {
  if (ir::reduced_size(x.shape, axes) == 1) return x;
  return node(op, {x, x.list(axes)}, ir::reduced_shape(x.shape, axes));
}

}  // namespace weft::onnx::exporter
