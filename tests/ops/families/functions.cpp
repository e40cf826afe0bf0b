// Functions of one element. math_test.cpp measures their errors over the whole range.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

Op unary(std::string name, decltype(Op::call) call, Accuracy accuracy, Domain domain = anything,
         const Types& types = every_type) {
  return {std::move(name), call, types, accuracy, {domain}, each_of({{3, 67}, {}, {2, 0}})};
}

}  // namespace

std::vector<Op> table() {
  const Domain positive = between(0.25, 8), inside_unit = between(-0.9, 0.9);
  return {
      unary("exp", CALL(exp(a)), relative),
      unary("expm1", CALL(expm1(a)), relative),
      unary("log", CALL(log(a)), relative, positive),
      unary("log1p", CALL(log1p(a)), relative, between(-0.75, 4)),
      unary("sqrt", CALL(sqrt(a)), exact, positive),
      unary("rsqrt", CALL(rsqrt(a)), relative, positive),
      unary("erf", CALL(erf(a)), relative),
      unary("sin", CALL(sin(a)), relative),
      unary("cos", CALL(cos(a)), relative),
      unary("tan", CALL(tan(a)), relative, between(-1.3, 1.3)),
      unary("asin", CALL(asin(a)), relative, inside_unit),
      unary("acos", CALL(acos(a)), relative, inside_unit),
      unary("atan", CALL(atan(a)), relative),
      unary("sinh", CALL(sinh(a)), relative),
      unary("cosh", CALL(cosh(a)), relative),
      unary("tanh", CALL(tanh(a)), relative),
      unary("asinh", CALL(asinh(a)), relative),
      unary("acosh", CALL(acosh(a)), relative, between(1.1, 8)),
      unary("atanh", CALL(atanh(a)), relative, inside_unit),
      unary("abs", CALL(abs(a)), exact, anything, numbers),
      unary("sign", CALL(sign(a)), exact),
      unary("reciprocal", CALL(reciprocal(a)), exact, positive),
      unary("square", CALL(square(a)), exact),
      unary("rounding", CALL(Values{floor(a), ceil(a), trunc(a), round(a)}), exact),
      unary("classify", CALL(Values{isnan(a), isinf(a), isfinite(a)}), exact),
  };
}

}  // namespace weft::testing
