#include <cmath>

#include "formulas/formula.h"

namespace weft {

Value arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Location where) {
  const Scope scope("arange", where);
  const bool is_real = start.kind() == f64 || stop.kind() == f64 || step.kind() == f64;
  // A long double holds every i64.
  const auto exact = [&](Scalar x) {
    return is_real ? x.as<double>() : static_cast<long double>(x.as<int64_t>());
  };
  const long double steps = is_real ? (stop.as<double>() - start.as<double>()) / step.as<double>()
                                    : (exact(stop) - exact(start)) / exact(step);
  if (!std::isfinite(steps) || steps < 0 || steps > max_elements)
    scope.fail(fmt::format("cannot go from {} to {} in steps of {}", to_string(start), to_string(stop),
                           to_string(step)));
  const Value positions = cast(arange(static_cast<int64_t>(std::ceil(steps))), is_real ? f64 : i64);
  return cast(positions * step + start, dtype.value_or(is_real ? f32 : i64));
}

// Each half counts from its own end, so both ends are exact.
Value linspace(double start, double stop, int64_t count, DType dtype, Location where) {
  const Scope scope("linspace", where);
  const Value positions = cast(arange(count), f64);
  const double step = count > 1 ? (stop - start) / (count - 1) : 0;
  return cast(weft::where(positions < std::max<int64_t>(count / 2, 1), start + positions * step,
                          stop - (count - 1 - positions) * step),
              dtype);
}

Value eye(int64_t rows, std::optional<int64_t> columns, DType dtype, Location where) {
  const Scope scope("eye", where);
  return cast(unsqueeze(arange(rows), 1) == arange(columns.value_or(rows)), dtype);
}

}  // namespace weft
