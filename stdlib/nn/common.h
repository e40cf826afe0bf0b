#pragma once

// What the built-in layers share.

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "weft/nn/init.h"
#include "weft/nn/module.h"
#include "weft/runtime/fail.h"

namespace weft::nn {

/// Returns `value`, which is the option `name` of a layer's constructor.
inline int64_t at_least(int64_t least, int64_t value, std::string_view kind, std::string_view name) {
  if (value < least) fail("{}: {} is {}, but must be {} or more", kind, name, value, least);
  return value;
}

inline double probability(double value, std::string_view kind) {
  const bool is_valid = value >= 0 && value <= 1;
  if (!is_valid) fail("{}: the probability of dropout is {}, but must be in [0, 1]", kind, value);
  return value;
}

inline void expect_multiple(std::string_view kind, std::string_view name, int64_t value,
                            std::string_view divisor_name, int64_t divisor) {
  if (value % at_least(1, divisor, kind, divisor_name) != 0)
    fail("{}: {} is {}, but must be a multiple of {}, which is {}", kind, name, value, divisor_name, divisor);
}

/// PyTorch's default for most weights and biases.
inline Variable within_fan(const Variable& variable, int64_t fan) {
  const double bound = fan > 0 ? 1 / std::sqrt(fan) : 0;
  init::uniform(variable, -bound, bound);
  return variable;
}

inline std::optional<Operand> operand(const std::optional<Variable>& variable) {
  return variable ? std::optional<Operand>(*variable) : std::nullopt;
}

/// A narrow float as an f32, so that a formula of several ops rounds once.
inline Value widened(const Operand& x) { return is_narrow_float(x.type().dtype) ? cast(x, f32) : x.value(); }

}  // namespace weft::nn
