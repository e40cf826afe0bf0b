#include "cpu/lower.h"

#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/LLVMCommon/ConversionTarget.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Dominance.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>
#include <mlir/Transforms/CSE.h>
#include <mlir/Transforms/DialectConversion.h>
#include <mlir/Transforms/LoopInvariantCodeMotionUtils.h>

#include "emit/kernel_builder.h"
#include "weft/ir/diagnostics.h"

namespace weft::codegen::cpu {
namespace {

void require(mlir::MLIRContext* context, llvm::function_ref<llvm::LogicalResult()> action) {
  if (auto error = ir::first_error(context, action))
    ir::internal_error("a kernel could not be lowered: " + *error);
}

/// Whether the op loads a scalar from an input of its kernel. A result may share that memory, but the kernel
/// wants what was there before, so the load may always move up.
bool reads_input(mlir::Operation* op) {
  auto load = llvm::dyn_cast<mlir::memref::LoadOp>(op);
  auto buffer = load ? llvm::dyn_cast<mlir::BlockArgument>(load.getMemRef()) : nullptr;
  return buffer && op->getParentOfType<mlir::func::FuncOp>().getArgAttr(buffer.getArgNumber(), input_marker);
}

mlir::LogicalResult convert_to_llvm_dialect(mlir::ModuleOp kernels) {
  mlir::MLIRContext* context = kernels.getContext();
  mlir::LowerToLLVMOptions options(context);
  options.useBarePtrCallConv = true;
  mlir::LLVMTypeConverter types(context, options);

  mlir::RewritePatternSet patterns(context);
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(types, patterns);
  mlir::populateFuncToLLVMConversionPatterns(types, patterns);

  mlir::LLVMConversionTarget target(*context);
  target.addLegalOp<mlir::ModuleOp>();
  mlir::ConversionConfig config;
  config.foldingMode = mlir::DialectConversionFoldingMode::Never;  // LLVM folds far faster
  config.allowPatternRollback = false;
  if (mlir::failed(mlir::applyFullConversion(kernels, target, std::move(patterns), config)))
    return mlir::failure();

  llvm::SmallVector<mlir::UnrealizedConversionCastOp> casts;
  kernels.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts);
  return mlir::success();
}

}  // namespace

void load_kernel_dialects(mlir::MLIRContext& context) {
  if (context.getLoadedDialect<mlir::LLVM::LLVMDialect>() != nullptr) return;
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
  context.loadDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect, mlir::LLVM::LLVMDialect,
                      mlir::math::MathDialect, mlir::memref::MemRefDialect, mlir::scf::SCFDialect,
                      mlir::vector::VectorDialect>();
}

void tidy_kernels(mlir::ModuleOp kernels) {
  kernels.walk([](mlir::scf::ForOp loop) {
    mlir::moveLoopInvariantCode(
        &loop.getRegion(),
        [&](mlir::Value value, mlir::Region*) { return loop.isDefinedOutsideOfLoop(value); },
        [](mlir::Operation* op, mlir::Region*) { return mlir::isPure(op) || reads_input(op); },
        [&](mlir::Operation* op, mlir::Region*) { loop.moveOutOfLoop(op); });
  });
  mlir::IRRewriter rewriter(kernels.getContext());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, kernels);
}

std::unique_ptr<llvm::Module> lower_to_llvm(mlir::ModuleOp kernels, llvm::LLVMContext& context) {
  std::unique_ptr<llvm::Module> module;
  require(kernels.getContext(), [&] {
    if (mlir::succeeded(convert_to_llvm_dialect(kernels)))
      module = mlir::translateModuleToLLVMIR(kernels, context, "weft", /*disableVerification=*/true);
    return mlir::success(module != nullptr);
  });
  return module;
}

}  // namespace weft::codegen::cpu
