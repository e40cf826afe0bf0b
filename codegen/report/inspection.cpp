#include "weft/codegen/inspection.h"

#include "cpu/kernels.h"
#include "cpu/machine_code.h"
#include "driver/planned.h"
#include "gpu/kernels.h"
#include "gpu/print/language.h"
#include "report/explain.h"
#include "report/outline.h"

#include "weft/codegen/origins.h"
#include "weft/runtime/suggest.h"

namespace weft::codegen {
namespace {

std::string text_of(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module << "\n";
  return text;
}

std::string text_of(const Subject& subject) {
  std::string comments;
  for (const std::string& remark : subject.remarks) comments += "// " + remark + "\n";
  return comments + subject.module.print(/*with_locations=*/false);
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
  Subject subject(std::move(module), options);
  run_passes(subject, Stage::autodiff);
  return std::move(subject.remarks);
}

Report report_on(ir::Module module, const CompileOptions& options) {
  Subject subject(std::move(module), options);
  const std::vector<Origin> origins = number_origins(subject.module);
  PlanRecord record;
  Planned planned(subject, &record);
  Report report =
      explain(std::move(planned.artifact), record, planned.kernels, origins, planned.target, options);
  report.remarks = std::move(subject.remarks);
  return report;
}

std::vector<Outline> outlines_at(ir::Module module, Stage stage, const CompileOptions& options) {
  if (stage >= Stage::fused) fail("outline: expected a stage before fused; a report describes the others");
  Subject subject(std::move(module), options);
  run_passes(subject, stage);
  std::vector<Outline> outlines;
  std::ranges::transform(subject.module.entries(), std::back_inserter(outlines), outline_of);
  return outlines;
}

std::string print_after(ir::Module module, std::string_view pass, const CompileOptions& options) {
  Subject subject(std::move(module), options);
  run_passes(subject, pass);
  return text_of(subject);
}

std::string print_stage(ir::Module module, Stage stage, CompileOptions options, std::string_view kernel) {
  for (const gpu::Language* language : gpu::languages)
    if (stage == language->stage && !options.target.starts_with(language->level))
      options.target = language->level;
  Subject subject(std::move(module), options);
  if (subject.target.is_gpu() && (stage == Stage::llvm || stage == Stage::assembly))
    fail("the stages llvm and asm are of the target cpu; {0} ends at the stage {0}", subject.target.level);
  if (stage <= Stage::fused && kernel.empty()) {
    run_passes(subject, stage);
    return text_of(subject);
  }

  Planned planned(subject);
  const Target& target = planned.target;
  const mlir::ModuleOp kernels = planned.kernels.module();
  if (!kernel.empty()) {
    keep_only(kernel, kernels);
    planned.artifact.entries.clear();
  }
  if (stage == Stage::fused) return text_of(kernels);
  if (target.is_gpu()) {
    if (stage == Stage::kernel)
      return text_of(*gpu::Kernels(kernels, target, options.verify_passes).functions);
    const std::vector<std::byte> source = planned.gpu_code(target, options.verify_passes).image;
    return {reinterpret_cast<const char*>(source.data()), source.size()};
  }
  const cpu::Kernels loops(kernels, target, options.verify_passes);
  if (stage == Stage::kernel) return text_of(*loops.functions);
  cpu::MachineCode code(target);
  code.add_kernels(*loops.functions, target);
  return stage == Stage::llvm ? code.llvm_text() : std::move(code).assembly();
}

}  // namespace weft::codegen
