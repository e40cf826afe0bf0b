#pragma once

#include "weft/runtime/artifact.h"

namespace weft::artifact {

bool overlap(const Operand& a, const Operand& b);

/// Each throws unless the call is one that its library defines, and stays within its operands.
void verify_operands(const Gemm& gemm);
void verify_operands(const Convolution& c);
/// Throws unless the view lies within the operand.
void verify_tensor_map(const TmaMap& map, const Operand& operand);

}  // namespace weft::artifact
