#pragma once

#include "weft/runtime/artifact.h"

namespace weft::artifact {

/// Throws unless every index, operand and role keeps to what `artifact.h` says, so that the executor can
/// trust them. The machine code is not examined.
void verify(const Artifact& artifact);

/// The part of that which concerns named axes and entries that share a name.
void verify_signatures(const Artifact& artifact);

}  // namespace weft::artifact
