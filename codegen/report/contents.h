#pragma once

// The part of a report that an artifact can tell.

#include "weft/report.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

Report report_contents(const artifact::Artifact& artifact);

/// An operand without its access and its source. The index of one in the arena is left as it is.
Report::Operand report_operand(const artifact::Operand& operand, const Signature& signature,
                               const std::vector<Report::Data>& variables);

}  // namespace weft::codegen
