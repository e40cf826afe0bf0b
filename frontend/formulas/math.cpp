#include <cmath>
#include <limits>
#include <numbers>

#include "formulas/formula.h"

namespace weft {

using detail::formula;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Beyond this, 1 is lost beside x * x even in f64, and x * x could overflow.
constexpr double huge = 0x1p28;

/// An odd function, from its value at `abs(x)`.
Value odd(const Value& x, const Value& magnitude) {
  return where(x < 0, -magnitude, where(x == 0, x, magnitude));
}

Value one_minus_square(const Value& x) { return (1 - x) * (1 + x); }

}  // namespace

Value rsqrt(const Operand& x) {
  return formula(
      "rsqrt", x, [](Value v) { return 1 / sqrt(v); }, [](Value, Value y) { return -0.5 * y * y * y; });
}

Value reciprocal(const Operand& x) {
  return formula("reciprocal", x, [](Value v) { return 1 / v; });
}

Value tan(const Operand& x) {
  return formula("tan", x, [](Value v) { return sin(v) / cos(v); }, [](Value, Value y) { return 1 + y * y; });
}

Value asin(const Operand& x) {
  return formula(
      "asin", x, [](Value v) { return atan2(v, sqrt(one_minus_square(v))); },
      [](Value v, Value) { return rsqrt(one_minus_square(v)); });
}

Value acos(const Operand& x) {
  return formula(
      "acos", x, [](Value v) { return atan2(sqrt(one_minus_square(v)), v); },
      [](Value v, Value) { return -rsqrt(one_minus_square(v)); });
}

Value atan(const Operand& x) {
  return formula("atan", x, [](Value v) { return atan2(v, 1); });
}

// Near 0 through expm1, and far out as a square, since exp(x) overflows before exp(x) / 2 does.
Value sinh(const Operand& x) {
  const auto body = [](Value v) {
    const Value size = abs(v), near = expm1(size), root = exp(size * 0.5);
    return odd(v, where(size < 32, 0.5 * (near + near / (near + 1)), 0.5 * root * root));
  };
  // Not `cosh`, whose derivative is this function: tracing them would never end.
  const auto slope = [](Value v, Value) {
    const Value up = exp(v * 0.5), down = exp(v * -0.5);
    return 0.5 * up * up + 0.5 * down * down;
  };
  return formula("sinh", x, body, slope);
}

Value cosh(const Operand& x) {
  const auto body = [](Value v) {
    const Value size = abs(v), is_near = size < 32, power = exp(where(is_near, size, size * 0.5));
    return where(is_near, 0.5 * power + 0.5 / power, 0.5 * power * power);
  };
  return formula("cosh", x, body, [](Value v, Value) { return sinh(v); });
}

Value asinh(const Operand& x) {
  const auto body = [](Value v) {
    const Value size = abs(v), is_huge = size > huge;
    const Value logarithm = log1p(where(is_huge, size, size + v * v / (1 + sqrt(1 + v * v))));
    return odd(v, where(is_huge, log(size) + std::numbers::ln2, logarithm));
  };
  return formula("asinh", x, body, [](Value v, Value) { return rsqrt(v * v + 1); });
}

Value acosh(const Operand& x) {
  const auto body = [](Value v) {
    const Value above = v - 1;
    return where(v > huge, log(v) + std::numbers::ln2,
                 log1p(above + sqrt(where(v < 1, -1, above * (v + 1)))));
  };
  // Adding 0 turns the -0 at -1 into 0.
  return formula("acosh", x, body, [](Value v, Value) { return rsqrt((v - 1) * (v + 1) + 0); });
}

Value atanh(const Operand& x) {
  const auto body = [](Value v) { return odd(v, 0.5 * log1p(2 * abs(v) / (1 - abs(v)))); };
  return formula("atanh", x, body, [](Value v, Value) { return 1 / one_minus_square(v); });
}

Value sign(const Operand& x) {
  const Scope scope("sign", x);
  const DType dtype = x.type().dtype;
  return dtype == boolean ? cast(x, dtype) : cast(x > 0, dtype) - cast(x < 0, dtype);
}

Value square(const Operand& x) {
  const Scope scope("square", x);
  return x * x;
}

Value clip(const Operand& x, const Operand& low, const Operand& high) {
  const Scope scope("clip", x);
  const auto is_plain = [](const Operand& bound) {
    return bound.number() != nullptr && !std::isnan(bound.number()->as<double>());
  };
  if (!is_plain(low) || !is_plain(high)) return minimum(maximum(x, low), high);
  const Value raised = where(x <= low, low, x);
  return where(raised >= high, high, raised);
}

Value trunc(const Operand& x) {
  const Scope scope("trunc", x);
  return is_float(x.type().dtype) ? where(x < 0, ceil(x), floor(x)) : floor(x);
}

Value isnan(const Operand& x) {
  const Scope scope("isnan", x);
  const Value value = x.value();
  return value != value;  // NOLINT(misc-redundant-expression): true of NaN alone
}

Value isinf(const Operand& x) {
  const Scope scope("isinf", x);
  return abs(detail::widened(x)) == infinity;
}

Value isfinite(const Operand& x) {
  const Scope scope("isfinite", x);
  return abs(detail::widened(x)) < infinity;
}

}  // namespace weft
