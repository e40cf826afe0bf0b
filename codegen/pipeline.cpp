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

/// Runs the graph passes until the module is at `stage`, or fused. Returns their remarks.
std::vector<std::string> transform(ir::Module& module, Stage stage, const CompileOptions& options) {
  const auto run = [&](std::string_view name, llvm::function_ref<void(ir::Module&)> pass) {
    pass(module);
    if (!options.verify_passes) return;
    if (auto error = ir::first_error(module.context(), [&] { return mlir::verify(module.op()); }))
      ir::internal_error(fmt::format("after {}: {}", name, *error));
  };
  std::vector<std::string> remarks;
  if (stage == Stage::graph) return remarks;

  if (options.optimize && !options.check_finite)
    run("recognize-attention", [&](ir::Module& each) { remarks = passes::recognize_attention(each); });
  run("differentiate", passes::differentiate);
  if (stage == Stage::autodiff) return remarks;

  if (options.check_finite) run("check-finite", passes::add_finite_checks);
  if (options.optimize && options.prepare_weights) run("fold-batch-norms", passes::fold_batch_norms);
  run("legalize", passes::legalize);
  if (options.optimize) {
    run("split-attention", passes::split_attention);
    run("simplify", passes::simplify);
  }
  run("lower-convolutions", [&](ir::Module& each) {
    if (passes::lower_convolutions(each, options.optimize) && options.optimize) passes::simplify(each);
  });
  if (options.optimize) {
    run("lay-out-matmuls", [&](ir::Module& each) { passes::lay_out_matmuls(each, options.prepare_weights); });
    if (options.prepare_weights) run("hoist-invariants", passes::hoist_invariants);
  }
  run("split-reductions", passes::split_reductions);
  if (stage == Stage::optimized) return remarks;

  run("fuse", [&](ir::Module& each) { passes::fuse(each, options.optimize); });
  return remarks;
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

std::vector<std::string> remarks_on(ir::Module module, const CompileOptions& options) {
  return transform(module, Stage::autodiff, options);
}

std::string print_stage(ir::Module module, Stage stage, const CompileOptions& options) {
  const Target target = Target::from(options);
  std::string comments;
  for (const std::string& remark : transform(module, stage, options)) comments += "// " + remark + "\n";
  if (stage <= Stage::fused) return comments + module.print(/*with_locations=*/false);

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
