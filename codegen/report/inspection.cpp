#include "weft/codegen/inspection.h"

#include "cpu/kernels.h"
#include "cpu/machine_code.h"
#include "gpu/kernels.h"
#include "plan/plan.h"
#include "report/explain.h"
#include "report/outline.h"
#include "stages.h"
#include "weft/codegen/origins.h"
#include "weft/runtime/suggest.h"

namespace weft::codegen {
namespace {

std::string text_of(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << "\n";
  return text;
}

void keep_only(std::string_view name, mlir::ModuleOp kernels) {
  std::vector<std::string> others;
  for (ir::Function holder : llvm::make_early_inc_range(kernels.getOps<ir::Function>())) {
    if (std::string_view(holder.getName()) == name) continue;
    others.push_back(holder.getName().str());
    holder.erase();
  }
  if (kernels.getBody()->empty()) fail("there is no kernel named '{}'{}", name, did_you_mean(name, others));
}

}  // namespace

std::vector<std::string> remarks_on(ir::Module module, const CompileOptions& options) {
  return transform(module, Stage::autodiff, Target::from(options), options);
}

Report report_on(ir::Module module, const CompileOptions& options) {
  const Target target = Target::from(options);
  const std::vector<Origin> origins = number_origins(module);
  std::vector<std::string> remarks = transform(module, Stage::fused, target, options);
  KernelSet kernels(module.context());
  PlanRecord record;
  artifact::Artifact artifact = plan(module, kernels, target, &record);
  Report report = explain(std::move(artifact), record, kernels, origins, target, options);
  report.remarks = std::move(remarks);
  return report;
}

std::vector<Outline> outlines_at(ir::Module module, Stage stage, const CompileOptions& options) {
  if (stage >= Stage::fused) fail("outline: expected a stage before fused; a report describes the others");
  transform(module, stage, Target::from(options), options);
  std::vector<Outline> outlines;
  std::ranges::transform(module.entries(), std::back_inserter(outlines), outline_of);
  return outlines;
}

std::string print_stage(ir::Module module, Stage stage, CompileOptions options, std::string_view kernel) {
  const char* language = stage == Stage::cuda ? "cuda" : stage == Stage::opencl ? "opencl" : nullptr;
  if (language != nullptr && !options.target.starts_with(language)) options.target = language;
  const Target target = Target::from(options);
  if (target.is_gpu() && (stage == Stage::llvm || stage == Stage::assembly))
    fail("the stages llvm and asm are of the target cpu; {0} ends at the stage {0}", target.level);
  std::string comments;
  for (const std::string& remark : transform(module, stage, target, options))
    comments += "// " + remark + "\n";
  if (stage <= Stage::fused && kernel.empty()) return comments + module.print(/*with_locations=*/false);

  KernelSet kernels(module.context());
  artifact::Artifact artifact = plan(module, kernels, target);
  if (!kernel.empty()) {
    keep_only(kernel, kernels.module());
    artifact.entries.clear();
  }
  if (stage == Stage::fused) return text_of(kernels.module());
  if (target.is_gpu()) {
    if (stage == Stage::kernel)
      return text_of(*gpu::Kernels(kernels.module(), target, options.verify_passes).functions);
    const std::vector<std::byte> source = gpu_code_for(artifact, kernels.module(), target, options).image;
    return {reinterpret_cast<const char*>(source.data()), source.size()};
  }
  const cpu::Kernels loops(kernels.module(), target, options.verify_passes);
  if (stage == Stage::kernel) return text_of(*loops.functions);
  cpu::MachineCode code(target);
  code.add_kernels(*loops.functions, target);
  return stage == Stage::llvm ? code.llvm_text() : std::move(code).assembly();
}

}  // namespace weft::codegen
