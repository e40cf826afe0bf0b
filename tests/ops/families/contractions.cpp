// Matrix products. A register tile has up to 6 rows (12 if it is narrow) and 16, 32 or 64 columns, and the
// depth is cut into slabs of 512 f32s or 256 f64s.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

struct Size {
  int64_t rows, depth, columns;
};
using Sizes = std::vector<Size>;

const Sizes tiles = {{7, 19, 33},  {5, 8, 15},   {6, 16, 16},   {7, 3, 17},   {11, 9, 31},  {12, 17, 32},
                     {13, 33, 63}, {6, 7, 64},   {19, 5, 65},   {2, 31, 129}, {25, 12, 7},  {3, 1, 9},
                     {1, 37, 131}, {1, 4100, 9}, {37, 67, 1},   {1, 67, 1},   {7, 511, 17}, {13, 512, 8},
                     {8, 513, 33}, {7, 1030, 5}, {70, 90, 150}, {2, 6, 24},   {19, 5, 48},  {19, 5, 96},
                     {5, 4099, 3}, {5, 8192, 3}, {4, 0, 4},     {0, 3, 4},    {4, 3, 0}};
const Sizes some_tiles = {{13, 19, 33}, {5, 16, 15}, {19, 7, 65}, {1, 37, 67}, {37, 33, 1}, {20, 515, 17}};

Layouts products(const Sizes& sizes, bool left_transposed = false, bool right_transposed = false) {
  Layouts layouts;
  for (const auto [rows, depth, columns] : sizes)
    layouts.push_back({left_transposed ? Shape{depth, rows} : Shape{rows, depth},
                       right_transposed ? Shape{columns, depth} : Shape{depth, columns},
                       {columns}});
  return layouts;
}

/// Sums of products of these are about as large as their terms, whatever the depth.
constexpr Domain factors{{-1, 1, 0, 0.3}};
constexpr Domain constants{factors.distribution, {}, {}, Source::constant};
constexpr Domain weights{factors.distribution, {}, {}, Source::variable};

Op product(std::string name, decltype(Op::call) call, Layouts layouts, const Types& types = wide_floats,
           std::vector<Domain> domains = {factors, factors}) {
  return {std::move(name), call, types, summed, std::move(domains), std::move(layouts)};
}

}  // namespace

std::vector<Op> table() {
  const Layouts batches = {
      {{3, 7, 9}, {3, 9, 17}},  {{2, 1, 5, 4}, {3, 4, 33}}, {{4, 3, 19}, {19, 8}}, {{7, 5}, {2, 5, 16}},
      {{5, 1, 33}, {5, 33, 1}}, {{0, 2, 3}, {0, 3, 4}},     {{19}, {19}},          {{19}, {2, 19, 5}},
      {{2, 7, 19}, {19}}};
  return {
      product("matmul", CALL(matmul(a, b)), products({{7, 19, 33}, {1, 70, 70}, {13, 600, 3}}), numbers),
      {"matmul tiles", CALL(matmul(a, b)), wide_floats, summed, {factors, factors}, products(tiles), true},
      product("matmul batches", CALL(matmul(a, b)), batches, {f32, f64, i32, bf16}),
      product("matmul constant", CALL(matmul(a, b)), products(some_tiles), {f32, f64, f16, i8},
              {factors, constants}),
      product("matmul variable", CALL(matmul(a, b)), products(some_tiles), {f32, f64, bf16},
              {factors, weights}),
      product("matmul variable on the left", CALL(matmul(a, b)), products({some_tiles[0], some_tiles[4]}),
              wide_floats, {weights, factors}),
      product("matmul batched variable", CALL(matmul(a, b)), {batches[0], batches[1], batches[2]},
              wide_floats, {factors, weights}),
      product("matmul_left_transposed", CALL(matmul(transpose(a), b)), products(some_tiles, true)),
      product("matmul_right_transposed", CALL(matmul(a, transpose(b))), products(some_tiles, false, true)),
      product("matmul_both_transposed", CALL(matmul(transpose(a), transpose(b))),
              products(some_tiles, true, true)),
      // Large enough to prefetch.
      product("matmul large", CALL(matmul(a, b)), products({{7, 9, 5}, {70, 1000, 70}})),
      product("matmul_both_transposed large", CALL(matmul(transpose(a), transpose(b))),
              products({{7, 9, 5}, {270, 260, 260}}, true, true), {f32}),
      product("matmul_prologue", CALL(matmul(tanh(a), flip(b, 1) * 2)), products(some_tiles)),
      product("matmul_result_transposed", CALL(transpose(matmul(a, b))),
              products({some_tiles[0], some_tiles[2]})),
      product("linear", CALL(relu(matmul(a, transpose(b)) + c)), products(some_tiles, false, true),
              wide_floats, {factors, weights, weights}),
      product("linear_two_results", CALL([](Value z) { return Values{z, gelu(z)}; }(matmul(a, b) + c)),
              products(some_tiles), wide_floats, {factors, factors, factors}),
      product("linear_softmax", CALL(softmax(matmul(a, b) + c, -1)), products({some_tiles[0], some_tiles[3]}),
              wide_floats, {factors, constants, factors}),

      product("einsum_batched", CALL(einsum("bij,bjk->bik", {a, b})), {batches[0], {{1, 2, 3}, {4, 3, 5}}},
              numbers),
      product("einsum_heads", CALL(einsum("...qhd,...khd->...hqk", {a, b})),
              {{{2, 5, 3, 8}, {2, 7, 3, 8}}, {{3, 2, 17}, {2, 1, 2, 17}}}),
      product("einsum_implicit", CALL(einsum("kj,ji", {a, b})), products({some_tiles[0]})),
      product("einsum_outer", CALL(einsum("i,j->ij", {a, b})), {{{7}, {17}}, {{0}, {2}}}),
      product("einsum_three", CALL(einsum("ij,jk,k->i", {a, b, c})), products({some_tiles[0]}), wide_floats,
              {factors, factors, factors}),
      product("einsum_ordered", CALL(einsum("ij,kl,jk,l->i", {a, b, c, d})),
              {{{5, 7}, {9, 6}, {7, 9}, {6}}, {{1, 4}, {5, 6}, {4, 5}, {6}}}, wide_floats,
              {factors, factors, factors, factors}),
      product("einsum_diagonal", CALL(Values{einsum("ii->i", {a}), einsum("ii", {a}), einsum("ij->j", {a})}),
              each_of({{9, 9}, {1, 1}, {0, 0}}), wide_floats, {factors}),
  };
}

}  // namespace weft::testing
