// From planned steps and kernels to an executable or an object.

#include "weft/codegen/pipeline.h"

#include <llvm/TargetParser/Triple.h>

#include "cpu/image.h"
#include "cpu/kernels.h"
#include "cpu/levels.h"
#include "driver/cache.h"
#include "driver/planned.h"
#include "gpu/kernels.h"
#include "object/object.h"
#include "plan/index_checks.h"
#include "weft/codegen/configure.h"
#include "weft/codegen/phases.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/steps.h"

namespace weft::codegen {
namespace {

/// Schedules, lowers and links the kernels of a `KernelSet`, which are given as text and, if it is at hand,
/// as a module that is configured for the target.
artifact::Code code_for(const std::string& text, mlir::ModuleOp kernels, const Target& target,
                        const CompileOptions& options, const Choices& choices = {}) {
  PhaseListener::announce("scheduling kernels");
  const auto generate = [&] {
    const auto parsed = kernels ? std::nullopt : std::optional(ir::Module::parse(text, "kernels"));
    if (parsed) {
      configure(parsed->op(), target);
      choices.apply_to(parsed->op(), target);
    }
    const cpu::Kernels loops(parsed ? parsed->op() : kernels, target, options.verify_passes);
    artifact::Code code{target.level, loops.table};
    if (llvm::all_of(code.kernels, [](const artifact::Kernel& kernel) { return kernel.symbol.empty(); }))
      return code;
    PhaseListener::announce(fmt::format("{} code for {} kernels", target.level, code.kernels.size()));
    code.image = cpu::image_of(*loops.functions, target);
    return code;
  };
  const NoFork no_fork;
  if (!options.cache || options.verify_passes) return generate();
  std::string key = text;
  for (const auto& [work, choice] : choices.by_key) key += fmt::format("{} {}\n", work, choice);
  return cached_code(key, target, generate);
}

/// The code for each architecture that has any of its own. The oldest's serves every GPU.
std::vector<artifact::Code> code_for_each_gpu(Planned& planned, const CompileOptions& options) {
  std::vector<artifact::Code> all;
  const std::vector<Target> targets = targets_for(options);
  for (const Target& target : targets) {
    artifact::Code code = planned.gpu_code(target, options.verify_passes);
    if (!all.empty() && all.back().image == code.image) all.pop_back();
    all.push_back(std::move(code));
    const bool is_last_width = target.warp_threads == targets.back().warp_threads;
    if (is_last_width && !gpu::depends_on_architecture(planned.kernels.module())) break;
  }
  all.back().architecture = 0;
  return all;
}

/// Takes the name from each batch axis that may not be split and has no length, so that every caller sees a
/// fixed size. An entry that may have no batch at all keeps it, for `bind` to refuse.
void fix_unsplittable_batches(artifact::Artifact& artifact) {
  for (artifact::Program& entry : artifact.entries) {
    if (entry.split_refusal.empty() || !artifact::splits(entry.signature) || !entry.writes.empty() ||
        artifact::involves_others(entry.steps))
      continue;
    for (Port& port : llvm::concat<Port>(entry.signature.inputs, entry.signature.outputs))
      llvm::replace(port.axes, std::string(batch_axis), std::string());
  }
}

bool is_for_linux(const Target& target) { return llvm::Triple(target.triple).isOSLinux(); }

}  // namespace

artifact::Code Planned::cpu_code(const CompileOptions& options) const {
  choices.apply_to(kernels.module(), target);
  return code_for(kernels.text(), kernels.module(), target, options);
}

Executable bind(artifact::Artifact artifact, const ir::Module& module, const Planned& planned,
                std::string text, const CompileOptions& options) {
  artifact::Bindings bindings;
  bindings.reserve(artifact.variables.size());
  for (const artifact::VariableInfo& variable : artifact.variables)
    bindings.push_back(variable.role == artifact::Role::prepared ? std::nullopt
                                                                 : std::optional(module.data(variable.name)));

  artifact::CodeSource source;
  if (options.target == "cpu")
    for (const Target& target : cpu::least_levels(planned.kernels.module(), targets_for(options)))
      source.levels.push_back(target.level);
  source.device = options.target;
  source.generate = [text = std::move(text), options,
                     choices =
                         planned.target.is_gpu() ? Choices() : planned.choices](const std::string& level) {
    return code_for(text, nullptr,
                    target_for({.triple = level == "native" ? "" : options.triple, .cpu = level}), options,
                    choices);
  };
  return artifact::bind(std::move(artifact), std::move(bindings), std::move(source));
}

Executable compile(ir::Module module, const CompileOptions& options) {
  Subject subject(std::move(module), options);
  if (!subject.target.is_gpu() && !is_for_linux(subject.target))
    fail("the runtime is for Linux, so an artifact cannot be for {}; compile an object", options.triple);
  const IndexChecks index_checks(subject.module);
  Planned planned(subject);
  auto& [kernels, artifact, target, choices] = planned;
  fix_unsplittable_batches(artifact);
  index_checks.add_to(artifact);
  // Of a GPU's programs, the host runs only those that prepare.
  std::string text = target.is_gpu() ? kernels.text_for(artifact.prepares) : kernels.text();
  artifact.code = target.is_gpu() ? code_for_each_gpu(planned, options)
                                  : std::vector{code_for(text, kernels.module(), target, options)};
  artifact.graph_capture = artifact::is_like_cuda(target.level) && options.gpu.graph_capture;
  artifact.capture_libraries = artifact.graph_capture && options.gpu.capture_libraries;
  artifact.pinned_staging = artifact::is_like_cuda(target.level) && options.gpu.pinned_staging;
  return codegen::bind(std::move(artifact), subject.module, planned, std::move(text), options);
}

void compile_object(ir::Module module, const std::filesystem::path& path, const ObjectOptions& object,
                    const CompileOptions& options) {
  Subject subject(std::move(module), options);
  if (subject.target.is_gpu())
    fail("an object is for the target cpu; for {} save an artifact", options.target);
  if (object.shared && !is_for_linux(subject.target))
    fail("a shared library is for Linux; for {} compile an object, and link it with that system's tools",
         options.triple);
  Planned planned(subject);
  auto& [kernels, artifact, target, choices] = planned;
  subject.module.op().walk([](mlir::Operation* op) {
    if (ir::has<ir::trait::Collective>(op))
      ir::fail_at(op->getLoc(), "{}: an object has no runtime to reach other ranks with; save an artifact",
                  ir::mnemonic(op));
  });
  const std::vector<Target> targets = cpu::least_levels(kernels.module(), targets_for(options));
  std::vector<object::Level> levels;
  levels.reserve(targets.size());
  for (const Target& each : targets) {
    configure(kernels.module(), each);
    choices.apply_to(kernels.module(), each);
    levels.push_back({each, {kernels.module(), each, options.verify_passes}});
  }
  // No processor has this level, so the host's code is generated only if there are weights to prepare.
  artifact.code = {{"none", levels[0].kernels.table}};
  object::write(artifact::take_snapshot(
                    codegen::bind(std::move(artifact), subject.module, planned, kernels.text(), options)),
                levels, path, object);
}

}  // namespace weft::codegen
