#pragma once

// The part of a report that only the graph can tell.

#include "plan/kernel_set.h"
#include "plan/record.h"
#include "weft/codegen/target.h"
#include "weft/report.h"

namespace weft::codegen {

/// The report of a plan, with its kernels scheduled. `origins` are those of the module that it was made of.
Report explain(artifact::Artifact artifact, const PlanRecord& record, const KernelSet& kernels,
               const std::vector<Origin>& origins, const Target& target, const CompileOptions& options);

}  // namespace weft::codegen
