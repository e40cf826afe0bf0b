#include "weft/ir/builder.h"

#include <numeric>

namespace weft::ir {

Expr Expr::like(Scalar value) const { return builder_->constant(dtype(), shape(), value); }

mlir::Operation* Builder::add(mlir::TypeID op, mlir::TypeRange types, mlir::ValueRange operands,
                              Attributes attributes, unsigned regions) {
  const auto name = mlir::RegisteredOperationName::lookup(op, getContext());
  if (!name) internal_error("the weft dialect is not loaded");
  mlir::OperationState state(getLoc(), *name, operands, types, attributes);
  for (unsigned i = 0; i < regions; ++i) state.addRegion();
  return OpBuilder::create(state);
}

Expr Builder::constant(DType dtype, Extents shape, Scalar value) {
  const mlir::RankedTensorType tensor = type(dtype, shape);
  const llvm::APInt bits(tensor.getElementTypeBitWidth(), value.bits(dtype));
  mlir::DenseElementsAttr elements;
  if (tensor.getNumElements() == 0)
    elements = mlir::DenseElementsAttr::getFromRawBuffer(tensor, {});
  else if (auto floats = llvm::dyn_cast<mlir::FloatType>(tensor.getElementType()))
    elements = mlir::DenseElementsAttr::get(tensor, llvm::APFloat(floats.getFloatSemantics(), bits));
  else
    elements = mlir::DenseElementsAttr::get(tensor, bits);
  return this->value<ConstantOp>(dtype, shape, {}, {{"value", elements}});
}

Expr Builder::iota(Extents shape, int64_t axis) {
  return broadcast(value<IotaOp>(i64, with_extent(Shape(shape.size(), 1), axis, shape[axis]), {}), shape);
}

Expr Builder::read(VariableOp variable) {
  return {*this, add<ReadOp>(variable.getType(), {}, {{"variable", mlir::SymbolRefAttr::get(variable)}})};
}

AssignOp Builder::assign(VariableOp variable, mlir::Value value) {
  return add<AssignOp>({}, value, {{"variable", mlir::SymbolRefAttr::get(variable)}});
}

void Builder::check(mlir::Value condition, std::string_view message) {
  add<CheckOp>({}, condition, {{"message", getStringAttr(message)}});
}

void Builder::fill(mlir::Region& region, mlir::TypeRange arguments,
                   llvm::function_ref<Values(mlir::ValueRange)> fill) {
  const InsertionGuard guard(*this);
  mlir::Block* block =
      createBlock(&region, {}, arguments, llvm::SmallVector<mlir::Location>(arguments.size(), getLoc()));
  add<YieldOp>({}, fill(block->getArguments()));
}

Values Builder::copy_body(mlir::Region& body, mlir::ValueRange arguments, mlir::IRMapping& mapping) {
  mapping.map(body.getArguments(), arguments);
  for (mlir::Operation& op : body.front().without_terminator()) clone(op, mapping);
  return llvm::map_to_vector(yielded(body),
                             [&](mlir::Value value) { return mapping.lookupOrDefault(value); });
}

Expr compare(Comparison comparison, Expr a, Expr b) {
  Builder& builder = a.builder();
  return builder.value<CompareOp>(boolean, a.shape(), {a, b}, builder.choice("comparison", comparison));
}

Expr select(Expr condition, Expr if_true, Expr if_false) {
  return condition.builder().value<SelectOp>(if_true.dtype(), if_true.shape(),
                                             {condition, if_true, if_false});
}

Expr cast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().value<CastOp>(dtype, x.shape(), x);
}

Expr broadcast(Expr x, Extents shape) {
  return x.shape() == shape ? x : x.builder().value<BroadcastOp>(x.dtype(), shape, x);
}

Expr reshape(Expr x, Extents shape) {
  return x.shape() == shape ? x : x.builder().value<ReshapeOp>(x.dtype(), shape, x);
}

Expr transpose(Expr x, Extents permutation) {
  const auto shape = llvm::map_to_vector(permutation, [&](int64_t axis) { return x.shape()[axis]; });
  return x.builder().value<TransposeOp>(x.dtype(), shape, x,
                                        x.builder().integers("permutation", permutation));
}

Expr transpose(Expr x) {
  Shape permutation(x.rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation[x.rank() - 2], permutation[x.rank() - 1]);
  return transpose(x, permutation);
}

Expr move_axis(Expr x, int64_t from, int64_t to) {
  Shape permutation(x.rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return from == to ? x : transpose(x, permutation);
}

Expr slice(Expr x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  Builder& b = x.builder();
  return b.value<SliceOp>(x.dtype(), with_extent(x.shape(), axis, count), x,
                          {b.integer("axis", axis), b.integer("start", count > 0 ? start : 0),
                           b.integer("step", count > 1 ? step : 1)});
}

Expr flip(Expr x, int64_t axis) { return slice(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1); }

Expr concat(llvm::ArrayRef<Expr> parts, int64_t axis) {
  int64_t extent = 0;
  for (Expr part : parts) extent += part.shape()[axis];
  Builder& b = parts[0].builder();
  return b.value<ConcatOp>(parts[0].dtype(), with_extent(parts[0].shape(), axis, extent),
                           Values(parts.begin(), parts.end()), b.integer("axis", axis));
}

Expr pad(Expr x, int64_t axis, int64_t before, int64_t after, Scalar value) {
  const auto margin = [&](int64_t extent) {
    return x.builder().constant(x.dtype(), with_extent(x.shape(), axis, extent), value);
  };
  llvm::SmallVector<Expr> parts;
  if (before > 0) parts.push_back(margin(before));
  parts.push_back(x);
  if (after > 0) parts.push_back(margin(after));
  return parts.size() == 1 ? x : concat(parts, axis);
}

Expr shift(Expr x, int64_t axis, int distance, Scalar value) {
  const int64_t extent = x.shape()[axis];
  if (extent == 0) return x;
  return pad(slice(x, axis, distance < 0, extent - 1), axis, distance > 0, distance < 0, value);
}

Expr reframe(Expr x, int64_t axis, int64_t before, int64_t extent) {
  const int64_t begin = std::max<int64_t>(before, 0), end = std::min(before + x.shape()[axis], extent);
  if (begin >= end) return x.builder().constant(x.dtype(), with_extent(x.shape(), axis, extent), 0);
  if (end - begin < x.shape()[axis]) x = slice(x, axis, begin - before, end - begin);
  return pad(x, axis, begin, extent - end);
}

Expr dilate(Expr x, int64_t axis, int64_t step) {
  const int64_t count = x.shape()[axis];
  if (step == 1 || count <= 1) return x;
  Shape apart = x.shape().vec();
  apart.insert(apart.begin() + axis + 1, 1);
  const Expr spaced = pad(reshape(x, apart), axis + 1, 0, step - 1);
  return slice(reshape(spaced, with_extent(x.shape(), axis, count * step)), axis, 0, (count - 1) * step + 1);
}

Expr window(Expr x, int64_t axis, int64_t count, int64_t size, int64_t stride, int64_t dilation) {
  Shape shape = with_extent(x.shape(), axis, size);
  shape.insert(shape.begin() + axis, count);
  if (size == 1 || count == 1)
    return reshape(slice(x, axis, 0, count * size, size == 1 ? stride : dilation), shape);
  if (stride == size && dilation == 1) return reshape(slice(x, axis, 0, count * size), shape);
  Builder& b = x.builder();
  return b.value<WindowOp>(
      x.dtype(), shape, x,
      {b.integer("axis", axis), b.integer("stride", stride), b.integer("dilation", dilation)});
}

Expr gather(Expr x, Expr indices, int64_t axis) {
  return x.builder().value<GatherOp>(x.dtype(), indices.shape(), {x, indices},
                                     x.builder().integer("axis", axis));
}

Expr scatter(Expr x, Expr indices, Expr updates, int64_t axis, bool add) {
  Builder& b = x.builder();
  llvm::SmallVector<mlir::NamedAttribute> attributes{b.integer("axis", axis)};
  if (add) attributes.emplace_back("add", b.getUnitAttr());
  return b.value<ScatterOp>(x.dtype(), x.shape(), {x, indices, updates}, attributes);
}

Expr dynamic_slice(Expr x, Expr start, int64_t axis, int64_t count) {
  Builder& b = x.builder();
  return b.value<DynamicSliceOp>(x.dtype(), with_extent(x.shape(), axis, count), {x, start},
                                 b.integer("axis", axis));
}

Expr dynamic_update(Expr x, Expr start, Expr updates, int64_t axis) {
  return x.builder().value<DynamicUpdateOp>(x.dtype(), x.shape(), {x, start, updates},
                                            x.builder().integer("axis", axis));
}

Expr reduce(Reduction kind, Expr x, Extents axes) {
  Builder& b = x.builder();
  return b.value<ReduceOp>(x.dtype(), reduced_shape(x.shape(), axes), x,
                           {b.choice("kind", kind), b.integers("axes", axes)});
}

Expr matmul(Expr a, Expr b, DType sums) {
  return a.builder().value<MatmulOp>(sums, with_extent(a.shape(), a.rank() - 1, b.shape().back()), {a, b});
}

Expr recurrence(Expr factors, Expr terms, int64_t axis) {
  return terms.builder().value<RecurrenceOp>(terms.dtype(), terms.shape(), {factors, terms},
                                             terms.builder().integer("axis", axis));
}

Expr cumulative_product(Expr x, int64_t axis) {
  const int64_t extent = x.shape()[axis];
  if (extent == 0) return x;
  // Adding -0 changes no number, whereas +0 would change -0.
  return recurrence(x, pad(slice(x, axis, 0, 1), axis, 0, extent - 1, -0.0), axis);
}

}  // namespace weft::ir
