// The way of a graph, from top to bottom.

#include "weft/codegen/pipeline.h"

#include <mlir/IR/Verifier.h>

#include "cache.h"
#include "cpu/image.h"
#include "cpu/kernels.h"
#include "cpu/levels.h"
#include "gpu/kernels.h"
#include "gpu/megakernel.h"
#include "object/object.h"
#include "plan/index_checks.h"
#include "plan/plan.h"
#include "stages.h"
#include "weft/codegen/phases.h"
#include "weft/codegen/weight_types.h"
#include "weft/passes/batch.h"
#include "weft/passes/data_parallel.h"
#include "weft/passes/libraries.h"
#include "weft/passes/precision.h"
#include "weft/passes/tensor_cores.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/steps.h"

namespace weft::codegen {

std::vector<std::string> transform(ir::Module& module, Stage stage, const Target& target,
                                   const CompileOptions& options) {
  const auto processor = target.is_gpu() ? passes::Processor::gpu : passes::Processor::cpu;
  const auto run = [&](std::string_view name, llvm::function_ref<void(ir::Module&)> pass) {
    PhaseListener::announce(name);
    pass(module);
    if (!options.verify_passes) return;
    if (auto error = ir::first_error(module.context(), [&] { return mlir::verify(module.op()); }))
      ir::internal_error(fmt::format("after {}: {}", name, *error));
  };
  std::vector<std::string> remarks;
  if (stage == Stage::graph) return remarks;

  run("prove-batches", passes::mark_unsplittable);
  if (options.optimize && !options.check_finite)
    run("recognize-attention", [&](ir::Module& each) { remarks = passes::recognize_attention(each); });
  run("differentiate", [&](ir::Module& each) {
    const auto& [bucket_bytes, batch_input, batch_axis, loss_is_sum] = options.averaging;
    if (!options.data_parallel) return passes::differentiate_alone(each);
    const std::string precision =
        fmt::format("{} {}", name_of(options.weights), name_of(options.mixed_precision.value_or(f32)));
    passes::differentiate_over_ranks(each, {bucket_bytes, batch_input, batch_axis, loss_is_sum}, precision);
  });
  if (stage == Stage::autodiff) return remarks;

  if (options.check_finite) run("add-finite-checks", passes::add_finite_checks);
  if (options.optimize && options.prepare_weights) run("fold-batch-norms", passes::fold_batch_norms);
  if (options.optimize) run("sum-after-scans", passes::sum_after_scans);
  run("legalize", passes::legalize);
  if (options.optimize) {
    if (target.splits_keys)
      run("split-attention", [&](ir::Module& each) { passes::split_attention(each, processor); });
    run("simplify", passes::simplify);
  }
  run("lower-convolutions", [&](ir::Module& each) {
    // Weights are quantised in matmuls, which a library would go round.
    const bool may_offer = options.optimize && target.has_dnn && options.weights == WeightType::unchanged;
    const bool use_winograd = options.optimize && options.winograd && !target.is_gpu() &&
                              options.weights == WeightType::unchanged && !options.mixed_precision;
    const bool has_any = may_offer ? passes::offer_convolutions(each, options.mixed_precision)
                                   : passes::lower_convolutions(each, options.optimize, use_winograd);
    if (has_any && options.optimize) passes::simplify(each);
  });
  const std::optional<ir::Encoding> encoding = encoding_of(options.weights);
  if (encoding)
    run("quantize-weights", [&](ir::Module& each) {
      expect_encodable(each, passes::quantize_weights(each, *encoding), *encoding,
                       fmt::format("weights of {}", name_of(options.weights)));
    });
  if (const std::optional<DType> narrow = options.mixed_precision) {
    if (narrow != bf16 && narrow != f16)
      fail("mixed_precision is {}, but must be bf16 or f16", name_of(*narrow));
    run("mix-precision", [&](ir::Module& each) {
      expect_encodable(each, passes::mix_precision(each, *narrow, processor), {*narrow},
                       fmt::format("mixed precision in {}", name_of(*narrow)));
    });
  }
  if (options.optimize && (encoding || options.mixed_precision)) run("simplify", passes::simplify);
  run("lower-dequantize", [&](ir::Module& each) {
    passes::lower_dequantize(each, options.optimize && options.prepare_weights && !target.is_gpu());
  });
  if (options.optimize) {
    run("lay-out-matmuls",
        [&](ir::Module& each) { passes::lay_out_matmuls(each, options.prepare_weights, processor); });
    if (target.has_blas)
      run("isolate-matmuls", [&](ir::Module& each) {
        target.has_blas_lt ? passes::isolate_matmuls_with_epilogues(each, target.allows_tf32)
                           : passes::isolate_matmuls(each);
      });
    if (options.prepare_weights) run("hoist-invariants", passes::hoist_invariants);
  }
  run("split-reductions", [&](ir::Module& each) { passes::split_reductions(each, processor); });
  run("split-concats", passes::split_concats);
  if (target.is_gpu())
    run("split-for-gpu", [&](ir::Module& each) { passes::split_for_gpu(each, target.has_f64); });
  if (target.has_tensor_cores && options.optimize)
    run("expose-narrow-operands", passes::expose_narrow_operands);
  if (stage == Stage::optimized) return remarks;

  run("fuse", [&](ir::Module& each) { passes::fuse(each, options.optimize, processor); });
  return remarks;
}

artifact::Code gpu_code_for(artifact::Artifact& artifact, mlir::ModuleOp kernels, const Target& target,
                            const CompileOptions& options) {
  PhaseListener::announce("scheduling kernels");
  gpu::Kernels loops(kernels, target, options.verify_passes);
  if (target.has_megakernel) gpu::merge_small_launches(artifact, loops, target);
  return gpu::print_source(loops, target);
}

namespace {

/// Schedules, lowers and links the kernels of a `KernelSet`, which are given as text and, if it is at hand,
/// as a module.
artifact::Code code_for(const std::string& text, mlir::ModuleOp kernels, const Target& target,
                        const CompileOptions& options) {
  PhaseListener::announce("scheduling kernels");
  const auto generate = [&] {
    const auto parsed = kernels ? std::nullopt : std::optional(ir::Module::parse(text, "kernels"));
    const cpu::Kernels loops(parsed ? parsed->op() : kernels, target, options.verify_passes);
    artifact::Code code{target.level, loops.table};
    if (code.kernels.empty()) return code;
    PhaseListener::announce(fmt::format("{} code for {} kernels", target.level, code.kernels.size()));
    code.image = cpu::image_of(*loops.functions, target);
    return code;
  };
  const NoFork no_fork;
  return options.cache && !options.verify_passes ? cached_code(text, target, generate) : generate();
}

/// Takes the name from each batch axis that may not be split, so that every runtime and every caller sees a
/// fixed size. An entry that may have no batch at all keeps it, for `bind` to refuse.
void fix_unsplittable_batches(artifact::Artifact& artifact) {
  for (artifact::Program& entry : artifact.entries) {
    if (entry.split_refusal.empty() || !entry.writes.empty() || artifact::involves_others(entry.steps))
      continue;
    for (Port& port : llvm::concat<Port>(entry.signature.inputs, entry.signature.outputs))
      llvm::replace(port.axes, std::string(batch_axis), std::string());
  }
}

/// Binds a plan to the module's variables. The code of other levels is generated only if it is saved.
Executable bind(artifact::Artifact artifact, const ir::Module& module, const KernelSet& kernels,
                std::string text, const CompileOptions& options) {
  artifact::Bindings bindings;
  bindings.reserve(artifact.variables.size());
  for (const artifact::VariableInfo& variable : artifact.variables)
    bindings.push_back(variable.role == artifact::Role::prepared ? std::nullopt
                                                                 : std::optional(module.data(variable.name)));

  artifact::CodeSource source;
  if (options.target == "cpu")
    for (const Target& target : cpu::least_levels(kernels.module(), Target::all_for(options)))
      source.levels.push_back(target.level);
  source.device = options.target;
  source.generate = [text = std::move(text), options](const std::string& level) {
    return code_for(text, nullptr,
                    Target::from({.triple = level == "native" ? "" : options.triple, .cpu = level}), options);
  };
  return artifact::bind(std::move(artifact), std::move(bindings), std::move(source));
}

}  // namespace

Executable compile(ir::Module module, const CompileOptions& options) {
  const Target target = Target::from(options);
  const IndexChecks index_checks(module);
  transform(module, Stage::fused, target, options);
  KernelSet kernels(module.context());
  artifact::Artifact artifact = plan(module, kernels, target);
  fix_unsplittable_batches(artifact);
  index_checks.add_to(artifact);
  std::string text = kernels.text();
  artifact.code = {target.is_gpu() ? gpu_code_for(artifact, kernels.module(), target, options)
                                   : code_for(text, kernels.module(),
                                              cpu::least_level(kernels.module(), target), options)};
  artifact.graph_capture = target.level == "cuda" && options.gpu.graph_capture;
  artifact.capture_libraries = artifact.graph_capture && options.gpu.capture_libraries;
  artifact.pinned_staging = target.level == "cuda" && options.gpu.pinned_staging;
  return codegen::bind(std::move(artifact), module, kernels, std::move(text), options);
}

void compile_object(ir::Module module, const std::filesystem::path& path, const ObjectOptions& object,
                    const CompileOptions& options) {
  const std::vector<Target> targets = Target::all_for(options);
  if (targets[0].is_gpu()) fail("an object is for the target cpu; for {} save an artifact", options.target);
  transform(module, Stage::fused, targets[0], options);
  module.op().walk([](mlir::Operation* op) {
    if (ir::has<ir::trait::Collective>(op))
      ir::fail_at(op->getLoc(), "{}: an object has no runtime to reach other ranks with; save an artifact",
                  ir::mnemonic(op));
  });
  KernelSet kernels(module.context());
  artifact::Artifact artifact = plan(module, kernels, targets[0]);
  std::vector<object::Level> levels;
  levels.reserve(targets.size());
  for (const Target& target : cpu::least_levels(kernels.module(), targets))
    levels.push_back({target, {kernels.module(), target, options.verify_passes}});
  // No processor has this level, so the host's code is generated only if there are weights to prepare.
  artifact.code = {{"none", levels[0].kernels.table}};
  object::write(
      artifact::take_snapshot(codegen::bind(std::move(artifact), module, kernels, kernels.text(), options)),
      levels, path, object);
}

}  // namespace weft::codegen
