#pragma once

// Between weft's element types and MLIR's. Signed integers are signless there, and bool is i1.

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Value.h>

#include "weft/scalar.h"
#include "weft/shape.h"

namespace weft::ir {

using Extents = llvm::ArrayRef<int64_t>;

mlir::Type element_type(mlir::MLIRContext* context, DType dtype);
mlir::RankedTensorType tensor_type(mlir::MLIRContext* context, DType dtype, Extents shape);

/// Whether `type` is a tensor that weft supports, with an element type that `accept` takes.
bool is_tensor(mlir::Type type, llvm::function_ref<bool(DType)> accept);
/// Bools in the shape of a tensor type.
mlir::Type bools_like(mlir::Type type);

DType dtype_of(mlir::Value value);
TensorType type_of(mlir::Type type);
inline TensorType type_of(mlir::Value value) { return type_of(value.getType()); }
inline Extents shape_of(mlir::Value value) {
  return llvm::cast<mlir::RankedTensorType>(value.getType()).getShape();
}
inline int64_t size_of(mlir::Value value) { return mlir::ShapedType::getNumElements(shape_of(value)); }
using weft::size_of;
inline bool is_empty(mlir::Value value) { return size_of(value) == 0; }

/// The type in which elements of this type are computed.
constexpr DType compute_type(DType dtype) { return is_narrow_float(dtype) ? f32 : dtype; }

/// `shape` with another extent along `axis`.
Shape with_extent(Extents shape, int64_t axis, int64_t extent);
/// `shape` with extent 1 along `axes`.
Shape reduced_shape(Extents shape, Extents axes);
/// The product of the extents along `axes`.
int64_t reduced_size(Extents shape, Extents axes);

/// The permutation that undoes this one.
Shape inverse_of(Extents permutation);

/// A shape seen as [before, along, after] around one axis.
struct AxisSplit {
  int64_t before, along, after;
};
AxisSplit split_at(Extents shape, int64_t axis);

}  // namespace weft::ir
