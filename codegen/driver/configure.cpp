#include "weft/codegen/configure.h"

#include "cpu/kernels.h"
#include "gpu/kernels.h"
#include "plan/kernel_set.h"

namespace weft::codegen {

void configure(mlir::Operation* root, const Target& target) {
  root->walk<mlir::WalkOrder::PreOrder>([&](ir::KernelOp op) {
    if (const KernelView view(op); view.domain.size() > 0)
      (target.is_gpu() ? gpu::configure : cpu::configure)(view, target);
    return mlir::WalkResult::skip();
  });
}

std::string print_loops(const ir::Module& module, const Target& target) {
  KernelSet kernels(module.context());
  module.op().walk([&](ir::KernelOp op) { kernels.add(op, /*is_guarded=*/false); });
  const auto functions = target.is_gpu() ? gpu::Kernels(kernels.module(), target, /*verify=*/true).functions
                                         : cpu::Kernels(kernels.module(), target, /*verify=*/true).functions;
  std::string text;
  llvm::raw_string_ostream(text) << functions.get() << "\n";
  return text;
}

}  // namespace weft::codegen
