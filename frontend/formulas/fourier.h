#pragma once

#include "weft/ops/fft.h"

namespace weft::detail {

/// The first `kept` of the sums of `x[j] * exp(sign * 2 pi i * j * k / length)` along the last axis, in f32
/// or f64. Without an imaginary part the signal is real.
Complex fourier(const Value& real, const std::optional<Value>& imag, int sign, int64_t kept);

}  // namespace weft::detail
