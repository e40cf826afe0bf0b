// The way of a graph, from top to bottom.

#include "weft/codegen/pipeline.h"

#include <mlir/IR/Verifier.h>

#include "cpu/kernels.h"
#include "cpu/lower.h"
#include "cpu/machine_code.h"
#include "plan/plan.h"
#include "weft/passes/passes.h"

namespace weft::codegen {
namespace {

/// Runs the graph passes until the module is at `stage`, or fused.
void transform(ir::Module& module, Stage stage, const CompileOptions& options) {
  const auto run = [&](std::string_view name, llvm::function_ref<void(ir::Module&)> pass) {
    pass(module);
    if (!options.verify_passes) return;
    if (auto error = ir::first_error(module.context(), [&] { return mlir::verify(module.op()); }))
      ir::internal_error(fmt::format("after {}: {}", name, *error));
  };
  if (stage == Stage::graph) return;

  run("differentiate", passes::differentiate);
  if (stage == Stage::autodiff) return;

  if (options.check_finite) run("check-finite", passes::add_finite_checks);
  run("legalize", passes::legalize);
  if (options.optimize) {
    run("simplify", passes::simplify);
    run("lay-out-matmuls", [&](ir::Module& each) { passes::lay_out_matmuls(each, options.prepare_weights); });
    if (options.prepare_weights) run("hoist-invariants", passes::hoist_invariants);
  }
  run("split-reductions", passes::split_reductions);
  if (stage == Stage::optimized) return;

  run("fuse", [&](ir::Module& each) { passes::fuse(each, options.optimize); });
}

/// Plans the memory of a fused module and schedules its kernels.
artifact::Artifact schedule(const ir::Module& module, cpu::Kernels& kernels, const CompileOptions& options) {
  artifact::Artifact artifact = plan(module, kernels);
  if (options.verify_passes)
    if (auto error = ir::first_error(module.context(), [&] { return mlir::verify(kernels.functions()); }))
      ir::internal_error("after scheduling: " + *error);
  cpu::tidy_kernels(kernels.functions());
  return artifact;
}

}  // namespace

Executable compile(ir::Module module, const CompileOptions& options) {
  const Target target = Target::from(options);
  transform(module, Stage::fused, options);
  cpu::Kernels kernels(module.context(), target);
  artifact::Artifact artifact = schedule(module, kernels, options);
  artifact::Code& code = artifact.code.emplace_back(artifact::Code{target.level, kernels.table()});
  if (!code.kernels.empty()) code.image = cpu::MachineCode(kernels.functions(), target).shared_object();

  std::vector<std::optional<Variable>> bindings;
  bindings.reserve(artifact.variables.size());
  for (const artifact::VariableInfo& variable : artifact.variables)
    bindings.push_back(variable.role == artifact::Role::prepared ? std::nullopt
                                                                 : std::optional(module.data(variable.name)));
  return artifact::bind(std::move(artifact), std::move(bindings));
}

std::string print_stage(ir::Module module, Stage stage, const CompileOptions& options) {
  const Target target = Target::from(options);
  transform(module, stage, options);
  if (stage <= Stage::fused) return module.print(/*with_locations=*/false);

  cpu::Kernels kernels(module.context(), target);
  schedule(module, kernels, options);
  if (stage == Stage::kernel) {
    std::string text;
    llvm::raw_string_ostream(text) << kernels.functions() << "\n";
    return text;
  }
  cpu::MachineCode code(kernels.functions(), target);
  return stage == Stage::llvm ? code.llvm_text() : std::move(code).assembly();
}

}  // namespace weft::codegen
