#include "gpu/call.h"

#include <mlir/Dialect/EmitC/IR/EmitC.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>

namespace weft::codegen::gpu {

Call& Call::with(const Numbers& numbers) {
  for (const Number& number : numbers) operands_.push_back(number.value());
  return *this;
}

// The printer makes one pointer of a buffer's address and the operand after it.
Call& Call::with(const Place& place) {
  operands_.push_back(
      mlir::memref::ExtractAlignedPointerAsIndexOp::create(kernel_.builder(), place.buffer.memref));
  return with({kernel_.evaluate(place.position)});
}

Call& Call::defined_as(const std::string& text) {
  attributes_.set(definition_marker, kernel_.builder().getStringAttr(text));
  return *this;
}

Numbers Call::to(const std::string& name, size_t results, DType dtype) {
  auto& b = kernel_.builder();
  b.getContext()->loadDialect<mlir::emitc::EmitCDialect>();
  const llvm::SmallVector<mlir::Type> types(results, number_type(b.getContext(), dtype, 0));
  auto call = mlir::emitc::CallOpaqueOp::create(b, types, name, operands_);
  call->setDiscardableAttrs(attributes_.getAttrs());
  Numbers numbers;
  for (const mlir::Value result : call.getResults()) numbers.emplace_back(b, result, dtype);
  return numbers;
}

}  // namespace weft::codegen::gpu
