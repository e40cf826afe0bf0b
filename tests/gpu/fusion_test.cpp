// Kernels that only a GPU merges, against the interpreter.

#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "support/temporary.h"
#include "weft/inspect.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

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
    cases.push_back(noisy_case(fmt::format("{} x {}", rows, columns), gradients,
                               {{rows, columns}, {columns}, {columns}, {rows, columns}}));
    INFO(cases.back().name);
    CHECK(count_in(inspect(graph_of(cases.back()), Stage::fused, {.target = "cuda"}), "weft.column_sum") ==
          2);
  }
  for (const Device& device : gpus()) check_compiled(cases, device);
}

TEST_CASE(
    "the variance of narrow values takes one pass, and loses nothing far from zero or beside an outlier") {
  const Function variance = [](const Values& x) {
    const Value wide = cast(x[0], f32);
    return Values{mean(square(wide - unsqueeze(mean(wide, 0), 0)), 0)};
  };
  const int64_t rows = 784, columns = 16;
  const Tensor x = noise({rows, columns}, 0);
  for (int64_t row = 0; row < rows; ++row) {
    x.set(row * columns, 30000 + 300 * x.get(row * columns).as<double>());
    x.set(row * columns + 1, 0.3);
    x.set(row * columns + 7, row == 0 ? 258 : 256);
  }
  x.set(2, 1000);
  x.set(8, 1e18);
  x.set(3, NAN);
  x.set(4, HUGE_VAL);
  x.set(columns + 5, -HUGE_VAL);
  x.set(columns + 6, 1e25);
  // The outlier costs ten bits, which leaves six more than bf16 has.
  Case each{"variance", variance, {x.to(bf16)}};
  each.expected = interpreted(variance, each.operands);
  each.tolerances = {{2048, 0}};
  const auto has_one_pass = [&](DType dtype) {
    return count_in(inspect(jit(variance).graph(Tensors{x.to(dtype)}), Stage::optimized, {.target = "cuda"}),
                    "weft.slice") > 0;
  };
  CHECK(has_one_pass(bf16));
  CHECK_FALSE(has_one_pass(f32));
  for (const Device& device : gpus()) check_compiled({&each, 1}, device);
}

TEST_CASE("a norm, a gated product of one row and the product after it are two kernels") {
  const Function layer = [](const Values& x) -> Values {
    const Values halves = split(nn::linear(layer_norm(x[0], x[1], x[1]), x[2]), x[3].shape(1), -1);
    return {x[0] + nn::linear(gelu(halves[0], Gelu::tanh) * halves[1], x[3])};
  };
  std::vector<Case> cases;
  for (const auto& [width, inner] : {std::pair{256, 384}, {100, 70}, {2048, 136}})
    cases.push_back(noisy_case(fmt::format("width {}", width), layer,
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
      noisy_case("cache", step, {{2, 40, 16}, {2, 40, 16}, {2, 1, 16}, {2, 1, 16}, {2, 1, 16}, {}});
  CHECK(count_in(inspect(graph_of(each), Stage::fused, {.target = "cuda"}), "weft.kernel update") == 1);
  for (const Device& device : gpus()) check_compiled({&each, 1}, device);
}

TEST_CASE("a prologue stays within its buffer, however many threads the kernel around it has") {
  const Function function = [](const Values& x) -> Values {
    return {softmax(cast(tile(tanh(slice(x[0], 0, 0, 10240, 2)), {3}) * x[1], f32), 0)};
  };
  Case each = noisy_case("wide block", function, {{10240}, {15360}}, f16);
  each.tolerances = {{32768, largest_magnitude(each.expected[0])}};  // in f32, for roundings of f16
  CHECK(count_in(inspect(graph_of(each), Stage::cuda), "prologue[") > 0);
  for (const Device& device : gpus()) check_compiled({&each, 1}, device);
}

TEST_CASE("the host can prepare a weight whose rows and columns are summed") {
  const Variable weight("w", noise({2048, 768}, 1));
  Graph graph;
  graph.output("y", graph.input("x", f32, {768}) + sum(weight / sum(abs(weight), 1, true), 0));
  const Tensor x = noise({768}, 2), expected = Context(compile(graph)).run({x})[0];
  const TemporaryFolder folder;
  for (const Device& device : gpus()) {
    compile(graph, device.options).save(folder / "model.weft");
    check_values(Context(Executable::load(folder / "model.weft")).run({x})[0], expected, 1e-5);
  }
}

TEST_CASE("a step with a loss scale has no branch, and still skips an update that overflows") {
  for (const Device& device : gpus()) {
    INFO(device.name);
    const auto train = [](const CompileOptions& options) {
      const Variable weight("w", noise({40, 8}, 1));
      const optim::Adam adam({weight}, {.lr = 0.1}, {.loss_scaling = optim::LossScaling{}, .clip_norm = 1});
      const auto step = jit(
          [&](Value x) {
            const Value loss = sum(tanh(matmul(x, weight)) * x.shape(0));
            adam.minimize(loss);
            return loss;
          },
          {options});
      Tensor x = noise({16, 40}, 2), huge = x.clone();
      huge.set(5, INFINITY);
      if (options.target != "cpu" && options.optimize)
        CHECK(count_in(inspect(step.graph(x), Stage::optimized, options), "weft.cond") == 0);
      for (const Tensor& batch : {x, huge, x}) step(batch);
      CHECK(adam.loss_scale() == 32768);
      return weight.value();
    };
    check_values(train(device.options), train({}), 1e-4);
  }
}
