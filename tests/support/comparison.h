#pragma once

#include <string>

#include "weft/tensor.h"

namespace weft::testing {

struct FloatLimits {
  double epsilon, least, least_normal, largest;
};
FloatLimits limits_of(DType dtype);

/// How far a float may be from the expected one, e: `epsilons * epsilon * max(|e|, scale)`, with the epsilon
/// of the type that it is computed in. A narrow float may also round to the next one. Integers and bools must
/// be equal, NaN must be NaN, and with no `epsilons` a float must have the same bits.
struct Tolerance {
  double epsilons = 0;
  double scale = 0;
};

/// How many elements are out of tolerance and which is the first, or else an empty string.
std::string mismatch(const Tensor& found, const Tensor& expected, Tolerance tolerance = {});

/// The largest magnitude among the finite elements.
double largest_magnitude(const Tensor& tensor);

/// The position of the first element out of tolerance, or the size. The types must be equal.
int64_t first_mismatch(const Tensor& found, const Tensor& expected, Tolerance tolerance = {});

}  // namespace weft::testing
