#include "weft/ir/types.h"

#include <optional>

#include "weft/ir/diagnostics.h"

namespace weft::ir {
namespace {

std::optional<DType> find_dtype(mlir::Type type) {
  if (auto integer = llvm::dyn_cast<mlir::IntegerType>(type)) {
    if (integer.isSigned()) return std::nullopt;
    const bool is_unsigned = integer.isUnsigned();
    switch (integer.getWidth()) {
      case 1: return is_unsigned ? std::nullopt : std::optional(boolean);
      case 8: return is_unsigned ? u8 : i8;
      case 16: return is_unsigned ? u16 : i16;
      case 32: return is_unsigned ? u32 : i32;
      case 64: return is_unsigned ? u64 : i64;
      default: return std::nullopt;
    }
  }
  if (type.isF32()) return f32;
  if (type.isF64()) return f64;
  if (type.isF16()) return f16;
  if (type.isBF16()) return bf16;
  if (llvm::isa<mlir::Float8E4M3FNType>(type)) return f8e4m3fn;
  if (llvm::isa<mlir::Float8E5M2Type>(type)) return f8e5m2;
  return std::nullopt;
}

DType verified_dtype(mlir::Type type) {
  if (auto dtype = find_dtype(llvm::cast<mlir::RankedTensorType>(type).getElementType())) return *dtype;
  internal_error("a tensor has an unknown element type");
}

bool within_limits(Extents shape) {
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0 || extent > max_elements / count) return false;
    count *= std::max<int64_t>(extent, 1);
  }
  return shape.size() <= max_rank;
}

}  // namespace

mlir::Type element_type(mlir::MLIRContext* context, DType dtype) {
  switch (dtype) {
    case boolean: return mlir::IntegerType::get(context, 1);
    case f8e4m3fn: return mlir::Float8E4M3FNType::get(context);
    case f8e5m2: return mlir::Float8E5M2Type::get(context);
    case f16: return mlir::Float16Type::get(context);
    case bf16: return mlir::BFloat16Type::get(context);
    case f32: return mlir::Float32Type::get(context);
    case f64: return mlir::Float64Type::get(context);
    default:
      return mlir::IntegerType::get(
          context, 8 * size_of(dtype),
          is_unsigned(dtype) ? mlir::IntegerType::Unsigned : mlir::IntegerType::Signless);
  }
}

mlir::RankedTensorType tensor_type(mlir::MLIRContext* context, DType dtype, Extents shape) {
  return mlir::RankedTensorType::get(shape, element_type(context, dtype));
}

bool is_tensor(mlir::Type type, llvm::function_ref<bool(DType)> accept) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() || !within_limits(tensor.getShape())) return false;
  auto dtype = find_dtype(tensor.getElementType());
  return dtype && accept(*dtype);
}

mlir::Type bools_like(mlir::Type type) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  return tensor ? tensor_type(type.getContext(), boolean, tensor.getShape()) : type;
}

DType dtype_of(mlir::Value value) { return verified_dtype(value.getType()); }

TensorType type_of(mlir::Type type) {
  return {verified_dtype(type), llvm::cast<mlir::RankedTensorType>(type).getShape().vec()};
}

Shape with_extent(Extents shape, int64_t axis, int64_t extent) {
  Shape result = shape.vec();
  result[axis] = extent;
  return result;
}

Shape reduced_shape(Extents shape, Extents axes) {
  Shape result = shape.vec();
  for (int64_t axis : axes) result[axis] = 1;
  return result;
}

int64_t reduced_size(Extents shape, Extents axes) {
  int64_t size = 1;
  for (int64_t axis : axes) size *= shape[axis];
  return size;
}

Shape inverse_of(Extents permutation) {
  Shape inverse(permutation.size());
  for (auto [axis, source] : llvm::enumerate(permutation)) inverse[source] = axis;
  return inverse;
}

AxisSplit split_at(Extents shape, int64_t axis) {
  return {mlir::ShapedType::getNumElements(shape.take_front(axis)), shape[axis],
          mlir::ShapedType::getNumElements(shape.drop_front(axis + 1))};
}

}  // namespace weft::ir
