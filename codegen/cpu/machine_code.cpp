#include "cpu/machine_code.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <mutex>

#include "cpu/lower.h"
#include "cpu/wasm.h"
#include "weft/ir/diagnostics.h"

namespace weft::codegen::cpu {
namespace {

// Schedules have already vectorised, tiled and hoisted, so LLVM only tidies; its full pipeline takes several
// times as long and the kernels run no faster.
constexpr const char* cleanup =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),simplifycfg)";

// Every engine with SIMD has the others. Bulk memory takes the place of `memcpy` and `memset`.
constexpr const char* wasm_features = "+simd128,+bulk-memory,+nontrapping-fptoint,+sign-ext";

/// The processor that has no more than all of its architecture have.
const char* base_processor(const Target& target) {
  return target.is_x86() ? "x86-64" : target.is_wasm() ? "mvp" : "generic";
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeWebAssemblyTargetInfo();
    LLVMInitializeWebAssemblyTarget();
    LLVMInitializeWebAssemblyTargetMC();
    LLVMInitializeWebAssemblyAsmPrinter();
  });
  std::string error;
  const llvm::Triple triple(target.triple);
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) fail("cannot generate code for {}: {}", target.triple, error);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, base_processor(target), target.is_wasm() ? wasm_features : "", llvm::TargetOptions(),
      target.is_wasm() ? llvm::Reloc::Static : llvm::Reloc::PIC_, std::nullopt,
      llvm::CodeGenOptLevel::Default));
}

const char* dot_features(const Target& target) {
  if (!target.is_x86()) return "+dotprod";
  if (target.base_level() == "x86-64-v3") return "+avxvnni";
  return target.has_bf16() ? "+avx512vnni,+avx512bf16" : "+avx512vnni";
}

/// Replaces a function of separate buffers by one that takes an array of them.
void adopt_kernel_signature(llvm::Function& body, const Target& target, std::string_view prefix) {
  llvm::IRBuilder<> builder(body.getContext());
  llvm::Type* pointer = builder.getPtrTy();
  auto* type =
      llvm::FunctionType::get(builder.getVoidTy(), {pointer, builder.getInt64Ty(), pointer, pointer}, false);
  auto* kernel = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "", body.getParent());
  kernel->takeName(&body);
  if (!prefix.empty()) kernel->setName(std::string(prefix) + kernel->getName().str());
  kernel->addFnAttr("target-cpu", target.is_x86() ? target.base_level() : base_processor(target));
  if (target.has_byte_dots()) kernel->addFnAttr("target-features", dot_features(target));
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

MachineCode::MachineCode(const Target& target) : machine_(make_machine(target)) {}

void MachineCode::add(std::unique_ptr<llvm::Module> part) {
  if (!module_)
    module_ = std::move(part);
  else if (llvm::Linker::linkModules(*module_, std::move(part)))
    ir::internal_error("LLVM modules could not be joined");
}

void MachineCode::add_kernels(mlir::ModuleOp kernels, const Target& target, std::string_view prefix) {
  if (target.is_wasm()) expand_for_wasm(kernels);
  std::unique_ptr<llvm::Module> part = lower_to_llvm(kernels, context_);
  part->setTargetTriple(machine_->getTargetTriple());
  part->setDataLayout(machine_->createDataLayout());
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(*part)))
    if (!function->isDeclaration()) adopt_kernel_signature(*function, target, prefix);
  clean_up(*part, *machine_);
  add(std::move(part));
}

void MachineCode::add_text(std::string_view text) {
  llvm::SMDiagnostic error;
  std::unique_ptr<llvm::Module> part = llvm::parseAssemblyString(text, error, context_);
  if (!part)
    ir::internal_error(fmt::format("{}: {}", error.getMessage().str(), error.getLineContents().str()));
  part->setTargetTriple(machine_->getTargetTriple());
  part->setDataLayout(machine_->createDataLayout());
  add(std::move(part));
}

std::string MachineCode::llvm_text() const {
  std::string text;
  llvm::raw_string_ostream(text) << *module_;
  return text;
}

std::string MachineCode::generate(llvm::CodeGenFileType type) {
  // What each system's debuggers and profilers need to walk the stack.
  for (llvm::Function& function : *module_) {
    if (function.isDeclaration()) continue;
    if (machine_->getTargetTriple().isOSWindows()) function.setUWTableKind(llvm::UWTableKind::Default);
    if (machine_->getTargetTriple().isMacOSX()) function.addFnAttr("frame-pointer", "non-leaf");
  }
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (machine_->addPassesToEmitFile(passes, stream, nullptr, type))
    ir::internal_error("LLVM cannot emit this kind of file");
  passes.run(*module_);
  return std::string(bytes);
}

std::string MachineCode::assembly() && { return generate(llvm::CodeGenFileType::AssemblyFile); }

std::string MachineCode::object() && { return generate(llvm::CodeGenFileType::ObjectFile); }

}  // namespace weft::codegen::cpu
