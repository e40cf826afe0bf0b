// Ops whose positions are known only when the graph runs.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

constexpr Domain indices(int64_t axis, std::optional<DType> dtype = i64) {
  return {.dtype = dtype, .indexes = axis};
}

constexpr Domain start{{1, 2}, i32};

Values by_positions(const Value& a) {
  return {a[-1], a[{Slice{1}, Slice{.step = 2}}], a[{ellipsis, new_axis, 0}], a[{0, Slice{-3, -1}, 1}]};
}

Values by_arrays(const Value& a, const Value& b, const Value& c) {
  return {a[{Slice{}, b - 3}], a[{b, c}],          a[{b, Slice{}, c - 2}],
          a[{1, b, c}],        a[{Slice{}, b, c}], a[{ellipsis, c}]};
}

/// From weights that leave chance no choice but the order.
Values certain_draws(const Value& a) {
  const Value best = topk(a, 3).indices;
  const Generator generator;
  return {sort(multinomial(scatter(zeros_like(a), -1, best, 1), 3, {.generator = generator})).values,
          multinomial(scatter(zeros_like(a), -1, slice(best, -1, 0, 1), 1), 4, {true, generator})};
}

}  // namespace

std::vector<Op> table() {
  const Layouts along_rows = {{{5, 37}, {5, 19}, {5, 19}},
                              {{4, 3}, {3, 33}, {4, 35}},
                              {{2, 9, 5}, {2, 4, 3}, {2, 4, 3}},
                              {{3, 4}, {3, 0}, {3, 0}},
                              {{16, 10}, {16, 1}, {16, 1}}};
  const Layouts along_columns = {{{7, 33}, {9, 33}, {9, 33}}, {{5}, {65}, {65}}, {{4, 17}, {2, 8}, {}}};
  const Layouts windows = {{{5, 37}, {}}, {{2, 5, 17}, {1}}, {{0, 6}, {}}};
  return {
      {"gather", CALL(gather(a, 1, b)), every_type, exact, {anything, indices(1)}, along_rows},
      {"gather_columns",
       CALL(gather(a, 0, b)),
       every_width,
       exact,
       {anything, indices(0, i32)},
       along_columns},
      {"gather index types",
       CALL(gather(a, 1, b)),
       integers,
       exact,
       {{.dtype = f32}, indices(1, {})},
       {along_rows[0]}},
      {"index_select",
       CALL(index_select(a, 1, b)),
       every_type,
       exact,
       {anything, indices(1)},
       {{{5, 37}, {19}}, {{2, 9, 17}, {2, 3}}, {{3, 4}, {}}, {{3, 4}, {0}}}},
      {"embedding",
       CALL(index_select(a, 0, b)),
       every_width,
       exact,
       {anything, indices(0, i32)},
       {{{11, 33}, {3, 5}}, {{4, 64}, {9}}, {{50, 3}, {17}}, {{9}, {65}}}},
      {"one_hot",
       CALL(one_hot(a, 19, type)),
       every_type,
       exact,
       {{{0, 18}, i64}},
       each_of({{7}, {}, {2, 17}, {0}})},
      {"scatter", CALL(scatter(a, 1, b, c)), every_type, exact, {anything, indices(1), anything}, along_rows},
      {"scatter_columns",
       CALL(scatter(a, 0, b, c)),
       every_width,
       exact,
       {anything, indices(0, u8), anything},
       along_columns},
      {"scatter_number",
       CALL(scatter(a, 1, b, 2)),
       every_width,
       exact,
       {anything, indices(1)},
       {along_rows[0]}},
      {"scatter_add",
       CALL(scatter_add(a, 1, b, c)),
       numbers,
       summed,
       {ordinary, indices(1), ordinary},
       along_rows},
      {"scatter_add_columns",
       CALL(scatter_add(a, 0, b, c)),
       every_width,
       summed,
       {ordinary, indices(0), ordinary},
       along_columns},
      {"dynamic_slice",
       CALL(dynamic_slice(a, 1, b, a.shape(1) - 2)),
       every_type,
       exact,
       {anything, start},
       windows},
      {"dynamic_slice_rows",
       CALL(dynamic_slice(a, 0, b, 1)),
       every_width,
       exact,
       {anything, start},
       {{{5, 37}, {}}, {{3}, {}}}},
      {"dynamic_update",
       CALL(dynamic_update(a, 1, b, c)),
       every_type,
       exact,
       {anything, start, anything},
       {{{5, 37}, {}, {5, 33}}, {{2, 5, 17}, {1}, {2, 1, 17}}, {{3, 4}, {}, {3, 0}}}},
      {"subscripts", CALL(by_positions(a)), every_width, exact, {anything}, each_of({{3, 4, 2}, {1, 2, 17}})},
      {"subscript_arrays",
       CALL(by_arrays(a, b, c)),
       every_width,
       exact,
       {anything, {{0, 2}, i64}, {{0, 1}, i32}},
       {{{3, 4, 2}, {2, 1}, {3}}, {{5, 3, 17}, {}, {9}}, {{3, 3, 2}, {0}, {1}}}},
      {"multinomial",
       CALL(certain_draws(a)),
       {f32, f64, bf16},
       exact,
       {small},
       each_of({{3, 9}, {3}, {2, 2, 64}})},
  };
}

}  // namespace weft::testing
