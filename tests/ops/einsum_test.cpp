// The order in which einsum contracts.

#include "frontend/expect.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// The memory for the intermediate values of an einsum of such operands.
size_t arena_of(std::string_view equation, const std::vector<Shape>& shapes) {
  Graph graph;
  std::vector<Value> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes)
    operands.push_back(graph.input(fmt::format("x{}", operands.size()), f32, shape));
  graph.output("y", einsum(equation, operands));
  return compile(graph).statistics().arena_bytes;
}

}  // namespace

TEST_CASE("einsum makes no large product that another order avoids") {
  constexpr int64_t n = 2000;
  CHECK(arena_of("ij,jk,k->i", {{n, n}, {n, n}, {n}}) < n * n);
  CHECK(arena_of("ij,kl,jk,lm->im", {{n, 2}, {n, n}, {2, n}, {n, 2}}) < n * n);
}

TEST_CASE("so does a chain that is too long to search, and its result is right") {
  constexpr int64_t count = 14, n = 200;
  std::string equation;
  for (char letter = 'a'; letter < 'a' + count; ++letter)
    equation += {letter, static_cast<char>(letter + 1), ','};
  equation += {'a' + count, '-', '>', 'a'};
  std::vector<Shape> shapes(count, {n, n});
  shapes.push_back({n});
  CHECK(arena_of(equation, shapes) < n * n);

  const auto [found, expected] = evaluate([&] {
    std::vector<Value> operands{constant(noise({3}, 0, f64))};
    Value product = operands.front();
    for (int64_t i = 1; i <= count; ++i) {
      operands.insert(operands.begin(), constant(noise({3, 3}, i, f64)));
      product = matmul(operands.front(), product);
    }
    return std::pair{einsum(equation, operands), product};
  });
  check_values(found, expected, 1e-13);
}
