#include "comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace weft::cli {
namespace {

/// A float may be off by `relative * (|expected| + the tensor's root mean square) + absolute`. The second
/// term allows for an element that cancels, and the third for a tensor that is nothing but rounding noise.
struct Tolerance {
  double relative = 0, absolute = 0;
};

// f32 and f64 gather rounding errors over long sums. Narrow floats are summed in f32, so theirs is a few
// units in the last place.
Tolerance tolerance_of(DType dtype) {
  switch (dtype) {
    case f64: return {1e-11, 1e-14};
    case f32: return {1e-4, 1e-6};
    case f16: return {4e-3, 1e-4};
    case bf16: return {3e-2, 1e-3};
    case f8e4m3fn: return {0.125, 2e-3};
    case f8e5m2: return {0.25, 2e-3};
    default: return {};
  }
}

/// Of the finite elements.
double root_mean_square(const Tensor& tensor) {
  const double weight = 1 / std::sqrt(static_cast<double>(tensor.size()));
  double result = 0;
  for (int64_t i = 0; i < tensor.size(); ++i)
    if (const auto x = tensor.get(i).as<double>(); std::isfinite(x)) result = std::hypot(result, x * weight);
  return result;
}

}  // namespace

Comparison::Comparison(const Tensor& found, const Tensor& expected) {
  const DType dtype = expected.dtype();
  const auto [relative, absolute] = tolerance_of(dtype);
  const double scale = root_mean_square(expected);
  double largest_error = 0;
  int64_t wrong = 0, first_wrong = 0, not_finite = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const auto x = found.get(i).as<double>(), y = expected.get(i).as<double>();
    bool is_near = false;
    if (!is_float(dtype)) {
      is_near = found.get(i).bits(dtype) == expected.get(i).bits(dtype);
    } else if (std::isfinite(y)) {
      is_near = std::abs(x - y) <= relative * std::abs(y) + relative * scale + absolute;
      largest_error = std::max(largest_error, std::abs(x - y));
    } else {
      is_near = x == y || (std::isnan(x) && std::isnan(y));
      ++not_finite;
    }
    if (!is_near && wrong++ == 0) first_wrong = i;
  }

  agrees = wrong == 0;
  detail = is_float(dtype) ? fmt::format("largest error {:.2g}, tolerance {:g} relative + {:g}",
                                         largest_error, relative, absolute)
                           : "compared exactly";
  if (not_finite > 0) detail += fmt::format("; {} expected elements are NaN or infinite", not_finite);
  if (wrong > 0)
    detail +=
        fmt::format("; {} of {} elements differ, first at {}: expected {}, found {}", wrong, expected.size(),
                    first_wrong, to_string(expected.get(first_wrong)), to_string(found.get(first_wrong)));
}

int64_t count_nans(const Tensor& tensor) {
  int64_t count = 0;
  for (int64_t i = 0; is_float(tensor.dtype()) && i < tensor.size(); ++i)
    count += std::isnan(tensor.get(i).as<double>());
  return count;
}

}  // namespace weft::cli
