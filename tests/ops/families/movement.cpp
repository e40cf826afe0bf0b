// Ops that make or rearrange elements.

#include "ops/table.h"

namespace weft::testing {
namespace {

using enum Accuracy;

Op move(std::string name, decltype(Op::call) call, const std::vector<Shape>& shapes,
        const Types& types = every_type) {
  return {std::move(name), call, types, exact, {anything}, each_of(shapes)};
}

Op make(std::string name, decltype(Op::call) call, const Types& types = every_type,
        Accuracy accuracy = exact) {
  return {std::move(name), call, types, accuracy, {}, {Layout{}}};
}

}  // namespace

std::vector<Op> table() {
  const std::vector<Shape> matrices = {{5, 37}, {33, 4}, {2, 4, 16}},
                           volumes = {{3, 5, 19}, {17, 2, 1}, {2, 0, 3}};
  const std::vector<Shape> tiles = {{17, 33}, {8, 8},  {16, 16}, {7, 9},    {15, 64},
                                    {65, 31}, {1, 40}, {130, 3}, {300, 301}};
  return {
      make("filled",
           CALL(Values{zeros({3, 11}, type), ones({67}, type), full({2, 0}, 3, type), scalar(5, type)})),
      make("from_data", CALL(constant(Tensor::from<float>({0, 1, 2, 3, 4, 6}, Shape{2, 3}).to(type)))),
      make("arange",
           CALL(Values{arange(3, 70, 2, type), arange(9, 0, -4, type), arange(2, 2, 1, type), arange(5)})),
      make("arange_real", CALL(arange(-1, 2.1, 0.25, type)), floats),
      make("linspace",
           CALL(Values{linspace(1, 9, 33, type), linspace(2, 7, 1, type), linspace(0, 1, 0, type)})),
      make("linspace_inexact", CALL(linspace(-0.3, 1, 20, type)), floats, absolute),
      make("eye", CALL(Values{eye(5, {}, type), eye(3, 19, type), eye(0, 2, type)})),
      move("filled_like", CALL(Values{zeros_like(a), ones_like(a), full_like(a, 3)}), {{3, 11}}, {i32, f16}),

      move("reshape", CALL(reshape(a, {-1, 2, 3})), {{4, 3, 7}, {6}}),
      move("flatten", CALL(Values{flatten(a), flatten(a, 1), flatten(a, 0, -2)}), volumes),
      move("squeeze", CALL(Values{squeeze(a), squeeze(a, 1), squeeze(a, {0, -1})}),
           {{1, 1, 19, 1}, {2, 1, 0}}),
      move("unsqueeze", CALL(Values{unsqueeze(a, 0), unsqueeze(a, -1)}), {{5, 7}, {}, {0}}),
      move("expand", CALL(expand(a, {3, -1, 17})), {{5, 1}, {1, 2, 17}, {3, 1, 1}, {0, 1}}),
      move("transpose", CALL(transpose(a)), {{17, 33}, {2, 9, 5}, {0, 3}}),
      {"transpose tiles", CALL(transpose(a)), every_width, exact, {anything}, each_of(tiles), true},
      move("permute", CALL(permute(a, {2, 0, -2})), volumes),
      move("slice",
           CALL(Values{slice(a, 1, 1, -1), slice(a, 0, -3), slice(a, -1, 2, 1000, 3), slice(a, 1, 3, 1)}),
           matrices),
      move("slice_backwards", CALL(Values{slice(a, -1, {}, {}, -2), slice(a, 0, -2, 0, -1)}), matrices,
           every_width),
      move("select", CALL(Values{select(a, 0, 1), select(a, -1, -2)}), matrices, every_width),
      move("split", CALL(split(a, 15, 1)), {{5, 37}, {2, 15}, {3, 0}}),
      move("split_sizes", CALL(split(a, {1, 0, 2}, 0)), {{3, 37}, {3}}, every_width),
      move("flip", CALL(flip(a, {0, -1})), {{5, 67}, {3, 4, 16}, {9, 1}, {0, 2}}),
      move("tile", CALL(tile(a, {2, 1, 3})), {{5, 7}, {2, 2, 3, 16}, {}, {0}}),
      move("pad", CALL(pad(a, {2, 3, 1, 0}, {.value = 1})), {{5, 37}, {2, 1, 16}, {3, 0}}),
      move("pad_negative", CALL(pad(a, {-1, 2, 1, -2})), matrices, every_width),
      move("pad_reflect", CALL(pad(a, {2, 3, 1, 0}, {PadMode::reflect})), matrices, every_width),
      move("pad_replicate", CALL(pad(a, {2, 3, 1, 0}, {PadMode::replicate})), matrices, every_width),
      move("pad_circular", CALL(pad(a, {2, 3, 1, 0}, {PadMode::circular})), matrices, every_width),
      move("tril", CALL(Values{tril(a), tril(a, -2)}), {{5, 37}, {2, 17, 16}, {0, 3}}),
      move("triu", CALL(Values{triu(a), triu(a, 1)}), {{37, 5}, {2, 16, 17}, {3, 0}}),
      move("reshape_transposed", CALL(slice(reshape(transpose(a), {-1, 6}), 1, 1, 5)),
           {{9, 22}, {6, 16}, {32, 3}}, every_width),

      {"concat",
       CALL(concat({a, b, a}, -1)),
       every_type,
       exact,
       {anything, anything},
       {{{3, 17}, {3, 35}}, {{16}, {64}}, {{9, 1}, {9, 2}}, {{2, 0}, {2, 7}}, {{0, 3}, {0, 1}}}},
      {"concat_rows",
       CALL(concat({a, b})),
       every_width,
       exact,
       {anything, anything},
       {{{3, 17}, {1, 17}}, {{5, 2, 3}, {14, 2, 3}}}},
      {"stack",
       CALL(Values{stack({a, b}), stack({a, b, a}, -1)}),
       every_type,
       exact,
       {anything, anything},
       {{{3, 17}, {3, 17}}, {{}, {}}, {{0}, {0}}}},
  };
}

}  // namespace weft::testing
