#pragma once

#include "plan/plan.h"
#include "tune/choices.h"
#include "weft/codegen/passes.h"

namespace weft::codegen {

/// A graph as steps and kernels that have no code yet. An executable, an object, a report and an inspection
/// all start from it, so they agree.
struct Planned {
  /// Runs all passes and the planner, and configures the kernels for `target`.
  explicit Planned(Subject& subject, PlanRecord* record = nullptr)
      : Planned(subject, record, Choices::read(subject.options.tuning)) {}
  Planned(Subject& subject, PlanRecord* record, Choices tuned);

  /// The source of the kernels for a GPU. The newest architecture must come first. Megakernels, if it has
  /// any, take their places among the steps.
  artifact::Code gpu_code(const Target& device, bool verify);
  /// Their machine code for `target`, which is a CPU.
  artifact::Code cpu_code(const CompileOptions& options) const;

  KernelSet kernels;
  artifact::Artifact artifact;
  /// What the kernels are scheduled for: the subject's target, less the instructions that none needs.
  Target target;
  Choices choices;
};

/// Binds a plan to the module's variables. `text` has the kernels that a CPU may run, whose code for other
/// levels is generated only if it is needed.
Executable bind(artifact::Artifact artifact, const ir::Module& module, const Planned& planned,
                std::string text, const CompileOptions& options);

}  // namespace weft::codegen
