#include "cpu/machine_code.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <mutex>

#include "cpu/link.h"
#include "cpu/lower.h"
#include "weft/ir/diagnostics.h"

namespace weft::codegen::cpu {
namespace {

// Schedules have already vectorised, tiled and hoisted, so LLVM only tidies; its full pipeline takes several
// times as long and the kernels run no faster.
constexpr const char* cleanup =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),simplifycfg)";

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  std::string error;
  const llvm::Triple triple(target.triple);
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) fail("cannot generate code for {}: {}", target.triple, error);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.level, "", llvm::TargetOptions(), llvm::Reloc::PIC_,
                                   std::nullopt, llvm::CodeGenOptLevel::Default));
}

/// Replaces a function of separate buffers by one that takes an array of them.
void adopt_kernel_signature(llvm::Function& body, const Target& target) {
  llvm::IRBuilder<> builder(body.getContext());
  llvm::Type* pointer = builder.getPtrTy();
  auto* type =
      llvm::FunctionType::get(builder.getVoidTy(), {pointer, builder.getInt64Ty(), pointer, pointer}, false);
  auto* kernel = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "", body.getParent());
  kernel->takeName(&body);
  kernel->setDoesNotThrow();
  kernel->addFnAttr("tune-cpu", target.tuning);
  kernel->addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
  kernel->addFnAttr("no-builtins");
  for (auto [argument, name] : llvm::zip(kernel->args(), std::array{"buffers", "task", "scratch", "status"}))
    argument.setName(name);

  builder.SetInsertPoint(llvm::BasicBlock::Create(body.getContext(), "", kernel));
  llvm::SmallVector<llvm::Value*> arguments;
  for (unsigned i = 0; i + 3 < body.arg_size(); ++i)
    arguments.push_back(
        builder.CreateLoad(pointer, builder.CreateConstGEP1_32(pointer, kernel->getArg(0), i), "buffer"));
  arguments.append({kernel->getArg(1), kernel->getArg(2), kernel->getArg(3)});
  llvm::CallInst* call = builder.CreateCall(&body, arguments);
  builder.CreateRetVoid();

  llvm::InlineFunctionInfo inlining;
  if (!llvm::InlineFunction(*call, inlining).isSuccess()) ir::internal_error("a kernel could not be inlined");
  body.eraseFromParent();
}

void clean_up(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  if (auto error = builder.parsePassPipeline(passes, cleanup))
    ir::internal_error(llvm::toString(std::move(error)));
  passes.run(module, modules);
}

}  // namespace

MachineCode::MachineCode(mlir::ModuleOp kernels, const Target& target)
    : machine_(make_machine(target)), module_(lower_to_llvm(kernels, context_)) {
  module_->setTargetTriple(machine_->getTargetTriple());
  module_->setDataLayout(machine_->createDataLayout());
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(*module_)))
    if (!function->isDeclaration()) adopt_kernel_signature(*function, target);
  clean_up(*module_, *machine_);
}

std::string MachineCode::llvm_text() const {
  std::string text;
  llvm::raw_string_ostream(text) << *module_;
  return text;
}

llvm::SmallString<0> MachineCode::generate(llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (machine_->addPassesToEmitFile(passes, stream, nullptr, type))
    ir::internal_error("LLVM cannot emit this kind of file");
  passes.run(*module_);
  return bytes;
}

std::string MachineCode::assembly() && { return std::string(generate(llvm::CodeGenFileType::AssemblyFile)); }

std::vector<std::byte> MachineCode::shared_object() && {
  return link_shared(generate(llvm::CodeGenFileType::ObjectFile).str());
}

}  // namespace weft::codegen::cpu
