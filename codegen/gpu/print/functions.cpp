#include "gpu/print/functions.h"

#include <fmt/core.h>
#include <llvm/ADT/StringSwitch.h>
#include <mlir/IR/TypeUtilities.h>

#include "math/functions.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {

std::string_view quick_function_for(mlir::Operation* op) {
  if (!op->hasAttr(ir::quick_marker)) return "";
  const llvm::StringRef name = op->getName().stripDialect();
  return name == "divf" ? "quick_divide" : name == "exp" ? "quick_exp2" : "";
}

std::string own_function_for(mlir::Operation* op) {
  if (!quick_function_for(op).empty()) return "";
  const llvm::StringRef name = op->getName().stripDialect();
  if (!llvm::is_contained({"exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "erf", "powf", "atan2"},
                          name))
    return "";
  return fmt::format("{}{}_f{}", op->hasAttr(ir::quick_marker) ? "quick_" : "",
                     name == "powf" ? "pow" : name.str(),
                     mlir::getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth());
}

mlir::OwningOpRef<mlir::func::FuncOp> define_own_function(mlir::Operation* op) {
  const mlir::Type type = mlir::getElementTypeOrSelf(op->getResult(0));
  mlir::ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  auto function = mlir::func::FuncOp::create(
      b, own_function_for(op),
      b.getFunctionType(llvm::SmallVector<mlir::Type>(op->getNumOperands(), type), type));
  b.setInsertionPointToEnd(function.addEntryBlock());
  const DType dtype = type.isF32() ? f32 : f64;
  const Number x(b, function.getArguments().front(), dtype), y(b, function.getArguments().back(), dtype);
  const llvm::StringRef name = op->getName().stripDialect();
  const auto unary = llvm::StringSwitch<Number (*)(Number)>(name)
                         .Case("exp", math::exp)
                         .Case("expm1", math::expm1)
                         .Case("log", math::log)
                         .Case("log1p", math::log1p)
                         .Case("sin", math::sin)
                         .Case("cos", math::cos)
                         .Case("tanh", math::tanh)
                         .Default(math::erf);
  mlir::func::ReturnOp::create(b, (name == "powf"    ? math::pow(x, y)
                                   : name == "atan2" ? math::atan2(x, y)
                                                     : unary(x))
                                      .value());
  if (op->hasAttr(ir::quick_marker))
    function.walk(
        [&](mlir::arith::DivFOp quotient) { quotient->setAttr(ir::quick_marker, b.getUnitAttr()); });
  return function;
}

}  // namespace weft::codegen::gpu
