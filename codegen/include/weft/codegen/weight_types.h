#pragma once

#include "weft/compile_options.h"
#include "weft/passes/precision.h"

namespace weft::codegen {

/// How weights of a type are encoded, unless they are unchanged.
std::optional<ir::Encoding> encoding_of(WeightType type);

/// Throws, with its name, if one of the variables now has a number that the encoding would ruin. `option` is
/// what asked for that.
void expect_encodable(const ir::Module& module, const passes::Rounded& variables,
                      const ir::Encoding& encoding, std::string_view option);

}  // namespace weft::codegen
