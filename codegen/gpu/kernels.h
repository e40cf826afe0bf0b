#pragma once

#include <mlir/IR/BuiltinOps.h>

#include "emit/kernel_view.h"
#include "weft/codegen/target.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen::gpu {

/// Kernels that run one after the other within one launch.
struct Megakernel {
  struct Part {
    uint32_t kernel;
    std::vector<uint32_t> operands;  ///< positions among the megakernel's
    bool waits;                      ///< for every block to finish the parts before
    uint32_t first_block;            ///< that of its first task, counted around the grid

    auto operator<=>(const Part&) const = default;
  };

  std::vector<Part> parts;
  uint32_t operands = 0;

  auto operator<=>(const Megakernel&) const = default;
};

/// Chooses a kernel's schedule.
void configure(const KernelView& view, const Target& target);
/// That one, and then the others that are worth timing.
std::vector<mlir::DictionaryAttr> schedules_for(const KernelView& view, const Target& target);
/// Gives a kernel one of those.
void set_schedule(const KernelView& view, mlir::DictionaryAttr schedule, const Target& target);

/// Whether one of these configured kernels would have another schedule on an older architecture.
bool depends_on_architecture(mlir::ModuleOp kernels);

/// The configured kernels of a `KernelSet`: a function of loops for each, and how to launch it.
struct Kernels {
  Kernels(mlir::ModuleOp kernels, const Target& target, bool verify);

  mlir::OwningOpRef<mlir::ModuleOp> functions;
  std::vector<artifact::Kernel> table;
  std::vector<Megakernel> megakernels;  ///< in the table, they follow the functions
};

/// Them as CUDA C, HIP C++ or OpenCL C.
artifact::Code print_source(const Kernels& kernels, const Target& target);

}  // namespace weft::codegen::gpu
