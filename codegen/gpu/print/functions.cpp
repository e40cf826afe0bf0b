#include "gpu/print/functions.h"

#include <fmt/core.h>
#include <llvm/ADT/StringSwitch.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Matchers.h>
#include <mlir/IR/TypeUtilities.h>

#include "gpu/ops/ops.h"
#include "math/functions.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {

namespace {

/// Whether it is `exp(x) + 1`, which is never so small that a division would have to scale it.
bool is_logistic_denominator(mlir::Value value) {
  auto sum = value.getDefiningOp<mlir::arith::AddFOp>();
  if (!sum || !sum.getLhs().getDefiningOp<mlir::math::ExpOp>()) return false;
  auto repeated = sum.getRhs().getDefiningOp<mlir::vector::BroadcastOp>();
  return mlir::matchPattern(repeated ? repeated.getSource() : sum.getRhs(), mlir::m_OneFloat());
}

}  // namespace

std::string_view quick_function_for(mlir::Operation* op) {
  if (!op->hasAttr(ir::quick_marker)) return "";
  const llvm::StringRef name = op->getName().stripDialect();
  if (name == "divf") return is_logistic_denominator(op->getOperand(1)) ? "logistic_divide" : "quick_divide";
  return name == "exp" ? "quick_exp2" : name == "maximumf" ? "quick_maximum" : "";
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
  const auto exp2 = [&](Number power) { return power.with(ops::Ex2Op::create(b, type, power.value())); };
  mlir::func::ReturnOp::create(b,
                               (name == "powf"                                   ? math::pow(x, y)
                                : name == "atan2"                                ? math::atan2(x, y)
                                : name == "erf" && op->hasAttr(ir::quick_marker) ? math::coarse_erf(x, exp2)
                                                                                 : unary(x))
                                   .value());
  if (op->hasAttr(ir::quick_marker))
    function.walk(
        [&](mlir::arith::DivFOp quotient) { quotient->setAttr(ir::quick_marker, b.getUnitAttr()); });
  return function;
}

}  // namespace weft::codegen::gpu
