#pragma once

#include "emit/kernel_view.h"
#include "weft/ir/module.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// Where a back end keeps the kernels that a plan launches.
class KernelTable {
 public:
  virtual ~KernelTable() = default;
  /// The number of a function for this kernel. If it writes variables, it does nothing once a check has
  /// failed.
  virtual uint32_t add(const KernelView& view, bool writes_variables) = 0;
};

/// Turns a fused module into step lists over planned arenas: an artifact without its code. Its variables are
/// the module's, in order.
artifact::Artifact plan(const ir::Module& module, KernelTable& kernels);

}  // namespace weft::codegen
