// Kernels that only a GPU merges, against the interpreter.

#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "weft/inspect.h"
#include "weft/nn.h"

using namespace weft;
using namespace weft::testing;

namespace {

Case case_of(const std::string& name, const Function& function, const std::vector<Shape>& shapes,
             DType dtype = f32) {
  Case each{name, function};
  for (const Shape& shape : shapes) each.operands.push_back(noise(shape, each.operands.size(), dtype));
  each.expected = interpreted(function, each.operands);
  for (const Tensor& result : each.expected) each.tolerances.push_back({32, largest_magnitude(result)});
  return each;
}

Graph graph_of(const Case& each) { return jit(each.function).graph(each.operands); }

size_t kernels_of(const Case& each) {
  return report(graph_of(each), {.target = "cuda"}).entries.at(0).kernels;
}

}  // namespace

TEST_CASE("a norm's gradient sums those of its parameters in the same pass") {
  const Function gradients = [](const Values& x) {
    return grad(layer_norm(x[0], x[1], x[2]) + x[0], {x[0], x[1], x[2]}, x[3]);
  };
  std::vector<Case> cases;
  // Whole teams and idle threads, one step along the row and several, and a last turn that is short.
  for (const auto& [rows, columns] : {std::pair{8448, 256}, {2850, 772}, {1056, 2560}}) {
    cases.push_back(case_of(fmt::format("{} x {}", rows, columns), gradients,
                            {{rows, columns}, {columns}, {columns}, {rows, columns}}));
    INFO(cases.back().name);
    CHECK(count_in(inspect(graph_of(cases.back()), Stage::fused, {.target = "cuda"}), "weft.column_sum") ==
          2);
  }
  for (const Device& device : gpus()) check_compiled(cases, device);
}

TEST_CASE("a norm, a gated product of one row and the product after it are two kernels") {
  const Function layer = [](const Values& x) -> Values {
    const Values halves = split(nn::linear(layer_norm(x[0], x[1], x[1]), x[2]), x[3].shape(1), -1);
    return {x[0] + nn::linear(gelu(halves[0], Gelu::tanh) * halves[1], x[3])};
  };
  std::vector<Case> cases;
  for (const auto& [width, inner] : {std::pair{256, 384}, {100, 70}, {2048, 136}})
    cases.push_back(case_of(fmt::format("width {}", width), layer,
                            {{1, width}, {width}, {2 * inner, width}, {width, inner}}));
  for (const Case& each : cases) CHECK(kernels_of(each) <= 2);
  for (const Device& device : gpus()) check_compiled(cases, device);
}

TEST_CASE("the keys and the values of a token are written by one kernel") {
  const Function step = [](const Values& x) -> Values {
    const Value position = cast(abs(x[5]) * 30, i64);
    const Value keys = dynamic_update(x[0], 1, position, x[2]),
                values = dynamic_update(x[1], 1, position, x[3] * 2);
    return {scaled_dot_product_attention(x[4], keys, values), keys, values};
  };
  const Case each =
      case_of("cache", step, {{2, 40, 16}, {2, 40, 16}, {2, 1, 16}, {2, 1, 16}, {2, 1, 16}, {}});
  CHECK(count_in(inspect(graph_of(each), Stage::fused, {.target = "cuda"}), "weft.kernel update") == 1);
  for (const Device& device : gpus()) check_compiled({&each, 1}, device);
}
