#pragma once

#include "math/coefficients.h"
#include "math/format.h"

namespace weft::codegen::math {

using Table = llvm::ArrayRef<double>;

/// `scale * (table[0] + table[1] * x + ...)` by Horner's rule, where `scale` is a power of two.
inline Number polynomial(Number x, Table table, double scale = 1) {
  Number sum = x.like(scale * table.back());
  for (double coefficient : llvm::reverse(table.drop_back())) sum = fma(sum, x, scale * coefficient);
  return sum;
}

/// The polynomial for the type of `x`.
inline Number polynomial(Number x, Table for_f32, Table for_f64, double scale = 1) {
  return polynomial(x, Format(x).pick(for_f32, for_f64), scale);
}

// Constants as sums of three floats, the largest first.
inline Table ln2(const Format& format) {
  return format.pick<Table>(coefficients::ln2_f32, coefficients::ln2_f64);
}
inline Table half_pi(const Format& format) {
  return format.pick<Table>(coefficients::half_pi_f32, coefficients::half_pi_f64);
}

}  // namespace weft::codegen::math
