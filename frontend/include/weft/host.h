#pragma once

#include <string_view>

namespace weft {

/// For work that happens at once and not in the graph. Throws while a `jit` function is being traced on this
/// thread, where `action` would happen once instead of on every call.
void expect_outside_jit(std::string_view action);

}  // namespace weft
