#pragma once

#include "weft/dtype.h"

namespace weft::passes {

/// The columns of a packed weight's panel. Widened to 32 bits or more, it is a cache line wide at every x86
/// level, so all entries and levels share one packed weight.
constexpr int panel_width(DType dtype) { return dtype == f64 || dtype == i64 || dtype == u64 ? 8 : 16; }

}  // namespace weft::passes
