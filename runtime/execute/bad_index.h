#pragma once

#include <span>
#include <string>

#include "weft/context.h"
#include "weft/runtime/artifact.h"

namespace weft {

/// The error of a check that failed in a call with these inputs. For a check of an input's indices, it shows
/// the first that is out of range.
std::string message_of_check(const artifact::Program& entry, uint32_t check,
                             std::span<const TensorView> inputs);

}  // namespace weft
