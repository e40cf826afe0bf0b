#pragma once

#include <mlir/IR/BuiltinOps.h>

#include "emit/kernel_view.h"
#include "weft/codegen/target.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen::cpu {

/// Chooses a kernel's schedule.
void configure(const KernelView& view, const Target& target);

/// That one, and then the others that are worth timing.
std::vector<mlir::DictionaryAttr> schedules_for(const KernelView& view, const Target& target);

/// The loops of each configured kernel of a `KernelSet`'s module, as a function of the same name.
struct Kernels {
  Kernels(mlir::ModuleOp kernels, const Target& target, bool verify);

  mlir::OwningOpRef<mlir::ModuleOp> functions;
  std::vector<artifact::Kernel> table;
};

}  // namespace weft::codegen::cpu
