#pragma once

#include "weft/codegen/target.h"
#include "weft/ir/ops.h"

namespace weft::codegen {

/// `artifact::Program::fingerprint` of a prepare program: a hash of its kernels and the target, without any
/// name or source line.
uint64_t fingerprint_of(ir::Function prepare, const Target& target);

}  // namespace weft::codegen
