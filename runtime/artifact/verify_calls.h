#pragma once

#include "weft/runtime/artifact.h"

namespace weft::artifact {

bool overlap(const Operand& a, const Operand& b);

/// Each throws unless the call is one that its library defines, and stays within its operands.
void verify_operands(const Gemm& gemm);
void verify_operands(const Convolution& c);

}  // namespace weft::artifact
