#pragma once

#include "weft/control_flow.h"

namespace weft::detail {

/// As `cond`, but the results may differ in their sizes.
Values cond_of_any_size(const Operand& condition, const std::function<Values()>& if_true,
                        const std::function<Values()>& if_false);
/// As `while_loop`, but the state may change its size. An axis that keeps growing is bounded by `MaxSize`.
Values while_of_any_size(const std::function<Value(const Values&)>& condition,
                         const std::function<Values(const Values&)>& body, const Values& state);

}  // namespace weft::detail
