// Reductions, cumulative ops and sorting.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

constexpr Domain with_some_edges{{.edge_floats = 0.03, .edge_integers = 0.5}};
/// Long products of these neither overflow nor vanish. As integers they are 1, 2 or edge values.
constexpr Domain near_one{{0.9, 1.1, 0, 0.3}};
constexpr Domain mostly_false{{0, 0.05, 0.05, 0.03}}, mostly_true{{0.95, 2, 0.05, 0.03}};

const Layouts matrices = each_of({{5, 37}, {33, 3}, {1, 1}, {2, 65, 3}});
const Layouts matrices_and_empty = each_of({{5, 37}, {33, 3}, {2, 65, 3}, {0, 4}, {4, 0}});
const Layouts volumes = each_of({{3, 5, 19}, {17, 1, 2}, {2, 3, 4, 5}});

Layouts lengths(bool are_rows) {
  Layouts layouts;
  for (const int64_t size : straddling) layouts.push_back({are_rows ? Shape{3, size} : Shape{5, size}});
  // Long enough to be split among threads, each way.
  for (const Shape& shape : {Shape{2, 40001}, Shape{20001, 3}}) layouts.push_back({shape});
  return layouts;
}

}  // namespace

std::vector<Op> table() {
  return {
      {"sum", CALL(sum(a, 1)), every_type, summed, {ordinary}, matrices_and_empty},
      {"sum rows", CALL(sum(a, 1)), wide_floats, summed, {ordinary}, lengths(true)},
      {"sum_columns", CALL(sum(a, 0, true)), every_type, summed, {ordinary}, lengths(false)},
      {"sum_all", CALL(sum(a)), every_type, summed, {ordinary}, each_of({{7, 19}, {}, {0}, {100003}})},
      {"sum_apart", CALL(sum(a, {0, 2})), every_width, summed, {ordinary}, volumes},
      {"mean", CALL(mean(a, 1)), every_type, summed, {small}, matrices_and_empty},
      {"mean_apart", CALL(mean(a, {0, -1}, true)), wide_floats, summed, {small}, volumes},
      {"prod", CALL(prod(a, 1)), every_type, summed, {near_one}, matrices_and_empty},
      {"prod_apart", CALL(prod(a, {0, 2})), wide_floats, summed, {near_one}, volumes},
      {"max", CALL(max(a, 1)), every_type, relative, {with_some_edges}, matrices},  // either zero may win
      {"max rows", CALL(max(a, 1)), {u8, f32, i16, f64, i8}, relative, {small}, lengths(true)},
      {"min", CALL(min(a, 1)), every_type, relative, {with_some_edges}, matrices},
      {"min_columns", CALL(min(a, 0)), every_type, relative, {with_some_edges}, lengths(false)},
      {"max_apart", CALL(max(a, {0, 2}, true)), every_width, relative, {with_some_edges}, volumes},
      {"argmax", CALL(argmax(a, 1)), every_type, exact, {with_some_edges}, matrices},
      {"argmin", CALL(argmin(a, 0, true)), every_type, exact, {with_some_edges}, matrices},
      {"argmax_all", CALL(argmax(a)), every_width, exact, {ordinary}, each_of({{7, 19}, {}, {50021}})},
      {"var", CALL(var(a, 1)), every_type, summed, {small}, each_of({{5, 37}, {2, 65, 3}, {0, 4}})},
      {"var_biased",
       CALL(var(a, {0, 2}, {.correction = 0, .keepdim = true})),
       wide_floats,
       summed,
       {small},
       volumes},
      {"std", CALL(stddev(a, 0)), every_type, summed, {small}, each_of({{5, 37}, {33, 3}, {4, 0}})},
      {"logsumexp",
       CALL(logsumexp(a, 1)),
       every_type,
       summed,
       {small},
       each_of({{5, 37}, {2, 65, 3}, {1, 1}, {0, 4}})},
      {"logsumexp_apart", CALL(logsumexp(a, {0, 2}, true)), wide_floats, summed, {small}, volumes},
      {"any", CALL(any(a, 1)), every_type, exact, {mostly_false}, matrices_and_empty},
      {"all", CALL(all(a, 0)), every_type, exact, {mostly_true}, matrices_and_empty},

      {"cumsum", CALL(cumsum(a, 1)), every_type, summed, {ordinary}, matrices_and_empty},
      {"cumsum_columns", CALL(cumsum(a, 0)), every_width, summed, {ordinary}, matrices_and_empty},
      {"cumprod", CALL(cumprod(a, 1)), every_type, summed, {near_one}, matrices_and_empty},
      {"linear_recurrence",
       CALL(linear_recurrence(a, b, 1)),
       numbers,
       summed,
       {{{-1, 1, 0, 0.3}}, ordinary},
       {{{5, 37}, {5, 37}}, {{}, {2, 9, 17}}, {{3, 1}, {3, 1}}}},

      {"sort",
       CALL(sort(a)),
       every_type,
       exact,
       {anything},
       each_of({{5, 37}, {1}, {2, 3, 64}, {1001}, {3, 0}})},
      {"sort_descending", CALL(sort(a, 0, true)), every_type, exact, {anything}, matrices_and_empty},
      {"argsort", CALL(argsort(a, 1)), every_width, exact, {anything}, matrices},
      {"topk", CALL(topk(a, 3)), every_type, exact, {anything}, each_of({{5, 37}, {3}, {0, 4}})},
      {"topk_smallest",
       CALL(topk(a, 2, 0, false)),
       every_width,
       exact,
       {anything},
       each_of({{33, 3}, {2, 17}})},
  };
}

}  // namespace weft::testing
