#pragma once

#include <functional>
#include <string>

#include "weft/runtime/artifact.h"

namespace weft {

/// The error of a run whose status word is not 0. If the check is of the indices in an input, it shows the
/// first bad one, for which it asks for that input on the host.
std::string message_of_status(const artifact::Program& entry, uint32_t status,
                              const std::function<Tensor(size_t input)>& input_at);

}  // namespace weft
