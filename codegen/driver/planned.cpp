#include "driver/planned.h"

#include "cpu/levels.h"
#include "gpu/kernels.h"
#include "gpu/megakernel.h"
#include "weft/codegen/configure.h"
#include "weft/codegen/phases.h"

namespace weft::codegen {

Planned::Planned(Subject& subject, PlanRecord* record, Choices tuned)
    : kernels(subject.module.context()), choices(std::move(tuned)) {
  run_passes(subject, Stage::fused);
  artifact = plan(subject.module, kernels, subject.target, record);
  target = cpu::least_level(kernels.module(), subject.target);
  PhaseListener::announce("configure");
  configure(kernels.module(), target);
  choices.apply_to(kernels.module(), target);
  choices.apply_to(artifact);
}

artifact::Code Planned::gpu_code(const Target& device, bool verify) {
  PhaseListener::announce("scheduling kernels");
  if (device.architecture != target.architecture) configure(kernels.module(), device);
  choices.apply_to(kernels.module(), device);
  gpu::Kernels loops(kernels.module(), device, verify);
  if (device.has_megakernel) gpu::merge_small_launches(artifact, loops, device);
  return gpu::print_source(loops, device);
}

}  // namespace weft::codegen
