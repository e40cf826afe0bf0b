// Operators, casts and selection, and the schedule of elementwise kernels.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

const Layouts pairs = {{{7, 131}, {7, 131}}, {{5, 1, 17}, {3, 1}}, {{}, {}}, {{0, 3}, {3}}};
const Layouts singles = each_of({{3, 131}, {}, {2, 0}});

Op binary(std::string name, decltype(Op::call) call, const Types& types, Accuracy accuracy = exact,
          Domain left = anything, Domain right = anything) {
  return {std::move(name), call, types, accuracy, {left, right}, pairs};
}

Op unary(std::string name, decltype(Op::call) call, const Types& types, Accuracy accuracy = exact) {
  return {std::move(name), call, types, accuracy, {anything}, singles};
}

Layouts lengths() {
  Layouts layouts;
  for (const int64_t size : straddling) layouts.push_back({{size}, {size}});
  return layouts;
}

const Layouts broadcasts = {
    {{5, 33}, {33}},     {{5, 33}, {5, 1}},  {{17, 1}, {1, 9}},
    {{67, 3}, {3}},      {{67, 2}, {67, 1}}, {{2, 3, 4, 5, 7}, {3, 1, 5, 1}},
    {{}, {65}},          {{1, 1}, {1}},      {{3, 0, 5}, {1, 5}},
    {{301, 257}, {257}},  // enough for several threads
};

}  // namespace

std::vector<Op> table() {
  const Domain divisors = between(0.5, 4), counts{{0, 7, 0, 0.3}};
  return {
      binary("add", CALL(a + b), every_type),
      binary("sub", CALL(a - b), numbers),
      binary("mul", CALL(a * b), every_type),
      binary("div", CALL(a / b), every_type, exact, anything, divisors),
      binary("floor_divide", CALL(floor_divide(a, b)), numbers, exact, anything, divisors),
      binary("trunc_divide", CALL(trunc_divide(a, b)), numbers, exact, anything, divisors),
      binary("remainder", CALL(remainder(a, b)), numbers, exact, anything, divisors),
      binary("fmod", CALL(fmod(a, b)), numbers, exact, anything, divisors),
      binary("pow", CALL(pow(a, b)), numbers, relative, divisors),
      binary("atan2", CALL(atan2(a, b)), every_type, relative),
      binary("maximum", CALL(maximum(a, b)), every_type, relative),  // either zero may win
      binary("minimum", CALL(minimum(a, b)), every_type, relative),
      binary("compare", CALL(Values{a == b, a != b, (a < b), a <= b, (a > b), a >= b}), every_type),
      binary("logic", CALL(Values{!a, a && b, a || b, logical_xor(a, b)}), every_type),
      binary("bitwise", CALL(Values{~a, a & b, a | b, a ^ b}), integers_and_bool),
      binary("shift", CALL(Values{a << b, a >> b}), integers, exact, anything, counts),
      unary("neg", CALL(-a), numbers),

      // C++ numbers, which simplification sees.
      unary("with_numbers", CALL(Values{a + 1, 2 - a, a * 3, a + 0, a * 1, a * 0}), every_type),
      unary("divided_by_numbers", CALL(Values{a / 3, a / 4, a / 1, 2.5 / a}), numbers, relative),
      unary("modulo_numbers", CALL(Values{floor_divide(a, 4), a % 4, a % 7}), numbers),
      unary("integer_powers", CALL(Values{pow(a, 0), pow(a, 1), pow(a, 2), pow(a, 3)}), numbers, relative),
      {"real_powers",
       CALL(Values{pow(a, 0.5), pow(a, -1), pow(a, -0.5), pow(a, 2.5), pow(2, a)}),
       floats,
       relative,
       {between(0.5, 4)},
       singles},

      // The conversions themselves are in conversion_test.cpp.
      {"cast", CALL(cast(a, type)), every_type, exact, {{{-3, 3, 0.4}, f64}}, singles},
      {"saturate_cast", CALL(saturate_cast(a, type)), floats, exact, {{{-1e5, 1e5, 0.4}, f64}}, singles},
      unary("bitcast",
            CALL(bitcast(a, size_of(a.dtype()) == 1   ? i8
                            : size_of(a.dtype()) == 2 ? i16
                            : size_of(a.dtype()) == 4 ? i32
                                                      : i64)),
            numbers),
      binary("add promoted", CALL(a + b), {f32, f16, bf16, i8, u8, u16, u32, i64, boolean}, exact, anything,
             {anything.distribution, i16}),

      {"where",
       CALL(where(a, b, c)),
       every_type,
       exact,
       {conditions, anything, anything},
       {{{3, 131}, {3, 131}, {3, 131}}, {{5, 1}, {17}, {}}, {{}, {33}, {33}}, {{0}, {1}, {}}}},
      {"clip",
       CALL(clip(a, b, c)),
       every_type,
       relative,
       {anything, between(-2, 0), between(-0.5, 2)},
       {{{7, 131}, {7, 131}, {7, 131}}, {{5, 17}, {}, {5, 1}}, {{0}, {}, {}}}},
      unary("clip_to_numbers", CALL(clip(a, 1, 2)), numbers),

      {"add lengths", CALL(a + b), every_width, exact, {anything, anything}, lengths(), true},
      {"mul broadcasts", CALL(a * b), every_width, exact, {anything, anything}, broadcasts, true},
      {"mixed_widths",
       CALL(where(a < b, cast(a, f64), cast(cast(b, i8), f64))),
       {f32, f16},
       exact,
       {ordinary, ordinary},
       lengths()},
  };
}

}  // namespace weft::testing
