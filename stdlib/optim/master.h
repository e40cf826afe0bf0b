#pragma once

#include "weft/ops.h"

namespace weft::optim {

/// The name of the f32 copy through which a narrow parameter trains. Without it, a step below half the
/// parameter's spacing would be rounded away, every time.
inline constexpr const char* master_slot = "master_weight";

/// A narrow parameter as its copy has it. An element that the copy does not round to was set by someone else,
/// as by loading weights, and is taken as it is. So the copy can start as zeros.
inline Value with_master(const Value& parameter, const Value& master) {
  return where(cast(master, parameter.dtype()) == parameter, master, cast(parameter, master.dtype()));
}

}  // namespace weft::optim
