// Each path of each GPU schedule, at the smallest size that takes it.

#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "weft/inspect.h"

using namespace weft;
using namespace weft::testing;

#define OF(...) [](const Values& x) -> Values { return {__VA_ARGS__}; }

namespace {

struct Path {
  const char* name;
  Function function;
  std::vector<Shape> shapes;
  /// What the source must have for the case to be of use.
  const char* evidence = "";
  DType dtype = f32;
};

Values with_gradients(const Value& y, const Values& x) {
  Values all = grad(y, x, y);
  all.push_back(y);
  return all;
}

Value attend(const Values& x, bool causal) {
  return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = causal});
}

/// Convolutions put the channels last.
Value pool_between(const Value& image, const Value& filter) {
  return conv2d(max_pool2d(conv2d(image, filter), 3, {.stride = 2, .padding = 1}), filter);
}

Value sum_of_all(const Values& x) {
  Values level = x;
  while (level.size() > 1) {
    level.push_back(level[0] + level[1]);
    level.erase(level.begin(), level.begin() + 2);
  }
  return level[0];
}

const Path paths[] = {
    {"vector map", OF(x[0] * x[1] + slice(pad(x[0], {1, 0}), 1, 0, 36)), {{30, 36}, {36}}},
    {"aligned map", OF(relu(x[0] + x[1])), {{30, 36}, {36}}, "float_x4*)(in0"},
    {"narrow map", OF(x[0] * 3), {{1000}}, "ushort_x8*)(in0", f16},
    {"several vectors each", OF(x[0] * x[1]), {{512, 64}, {64}}},
    {"transpose", OF(transpose(x[0]) + x[1]), {{2, 45, 70}, {2, 70, 45}}, "tile["},
    {"permutation", OF(permute(x[0], {2, 1, 0})), {{9, 3, 33}}, "tile[", f64},
    {"short rows", OF(softmax(x[0], 1), max(x[0], 1)), {{37, 100}}, "exchange"},
    {"long rows", OF(layer_norm(x[0], x[1], x[1])), {{2, 4500}, {4500}}, "exchange"},
    {"columns", OF(sum(x[0], 0), softmax(x[0], 0)), {{300, 37}}, "exchange"},
    {"vectors of columns", OF(sum(x[0] * x[1], 0), softmax(x[0], 0)), {{70, 256}, {70, 256}}, "exchange"},
    {"padded pool", OF(pool_between(x[0], x[1])), {{1, 16, 14, 14}, {16, 16, 1, 1}}},
    {"rows of many vectors", OF(softmax(x[0], 1)), {{2, 9000}}, "exchange"},
    {"two reductions", OF(min(x[0]), max(x[0])), {{432}}, "exchange"},
    {"whole tensor", OF(sum(x[0])), {{70'001}}, "exchange", f64},
    {"matmul", OF(relu(matmul(x[0], x[1]) + x[2])), {{70, 36}, {36, 68}, {68}}, "left["},
    {"transposed matmul",
     OF(matmul(transpose(x[0]), transpose(x[1]))),
     {{2, 19, 33}, {2, 35, 19}},
     "left[",
     f64},
    {"convolution",
     [](const Values& x) { return with_gradients(conv2d(x[0], x[1], {.stride = 2, .padding = 1}), x); },
     {{2, 4, 9, 9}, {8, 4, 3, 3}},
     "left["},
    {"attention",
     [](const Values& x) { return with_gradients(attend(x, true), x); },
     {{1, 70, 8}, {1, 70, 8}, {1, 70, 12}},
     "weights["},
    {"wide attention",
     [](const Values& x) { return with_gradients(attend(x, false), x); },
     {{17, 70}, {5, 70}, {5, 70}},
     "weights[",
     f64},
    {"decoding", OF(attend(x, false)), {{2, 1, 16}, {2, 600, 16}, {2, 600, 16}}, "weights["},
    {"scatter",
     OF(scatter_add(x[0], 0, cast(abs(x[1]) * 20, i64), x[1]),
        scatter(x[0], 0, cast(abs(x[1]) * 20, i64), x[1])),
     {{20, 3}, {200, 3}}},
    {"long scatter",
     OF(scatter_add(x[0], 0, expand(cast(abs(x[1]) * 20, i64), {8200, 2}), x[2])),
     {{20, 2}, {8200, 1}, {8200, 2}},
     "sort_"},
    {"long sum", OF(cumsum(cast(x[0] * 9, i32), 0)), {{66'000}}, "recurrence_1"},
    {"one maximum for a row", OF(abs(sum(sign(1 / max(x[0] * 0, 1, true) + x[0]), 1))), {{8, 64}}},
    {"cumulative",
     OF(cumsum(x[0], 1), cumsum(transpose(x[0]), 0), cumprod(1 + x[0] / 64, 1)),
     {{3, 1100}},
     "exchange",
     f64},
    {"short sort", OF(argsort(floor(x[0] * 4), 1), argsort(x[0], 0)), {{5, 300}}, "places["},
    {"long sort", OF(argsort(floor(x[0] * 50), 0)), {{2100}}, "phase"},
    {"many operands", OF(concat(x, 0), sum_of_all(x)), std::vector<Shape>(70, {3})},
};

}  // namespace

TEST_CASE("each path agrees with the interpreter") {
  std::vector<Case> cases;
  for (const Path& path : paths) {
    Case& each = cases.emplace_back(Case{path.name, path.function});
    for (const Shape& shape : path.shapes)
      each.operands.push_back(noise(shape, each.operands.size(), path.dtype));
    each.expected = interpreted(path.function, each.operands);
    for (const Tensor& result : each.expected) each.tolerances.push_back({32, largest_magnitude(result)});

    INFO(each.name);
    const std::string source = inspect(jit(path.function).graph(each.operands), Stage::opencl);
    CHECK(source.find(path.evidence) != std::string::npos);
    CHECK(count_in(source, "#include") + count_in(source, "in62") == 0);
    CHECK((count_in(source, "double") > 0) == (path.dtype == f64));
  }
  for (const Device& device : gpus()) check_compiled(cases, device);
  // No other device has warps of 64 threads.
  if (std::getenv("WEFT_TEST_DEVICES") == nullptr)
    for (const Device& device : hip_devices())
      if (device.name == "hip") check_compiled(cases, device);
}

TEST_CASE("a padded pool loads vectors of channels, whatever the image's size") {
  for (const int64_t side : {112, 128, 150}) {
    Graph graph;
    graph.output(
        "y", pool_between(graph.input("x", f32, {4, 64, side, side}), graph.input("w", f32, {64, 64, 1, 1})));
    const std::vector<Report::Kernel> kernels = report(graph, {.target = "cuda"}).kernels;
    const auto pool = std::ranges::find(kernels, "reduction", &Report::Kernel::kind);
    REQUIRE(pool != kernels.end());
    CHECK(count_in(pool->listings.back().text, "float_x4*)(in0") > 0);
  }
}

TEST_CASE("cumulative ops have a CPU's range and order, and need no f64 where there is none") {
  const Tensor factors = Tensor::from<float>({1e30F, 1e30F, 1e-30F, 0}), terms = noise({4096}, 1);
  const auto both = [](Value x, Value y) { return std::pair{cumprod(x, 0), cumsum(pow(y, 8), 0)}; };
  for (const Device& device : gpus()) {
    INFO(device.name);
    const auto [products, sums] = jit(both, {device.options})(factors, terms);
    CHECK(identical(products, jit(both)(factors, terms).first));
    CHECK(std::ranges::is_sorted(sums.span<float>()));

    CompileOptions without = device.options;
    without.gpu.has_f64 = false;
    check_values(jit(both, {without})(factors, terms).second, sums, 1e-5);
    CHECK(count_in(inspect(jit(both).graph(factors, terms), Stage::opencl, without), "double") == 0);
  }
}

TEST_CASE("kernels of every kind write no variable once a check has failed") {
  const Tensor x = noise({40, 40}, 1);
  const auto results = [](const Value& v) -> Values {
    return {matmul(v, v), softmax(v, 1), transpose(v) + 1, cumsum(v, 1), v};
  };
  const Tensors expected = jit(results)(x);
  for (const Device& device : gpus()) {
    INFO(device.name);
    std::vector<Variable> variables;
    variables.reserve(expected.size());
    for (size_t i = 0; i < expected.size(); ++i) variables.emplace_back("result", Tensor(f32, x.shape()));
    const auto step = jit(
        [&](Value v, Value is_fine) {
          check(is_fine, "not fine");
          for (size_t i = 0; const Value& result : results(v)) assign(variables[i++], result);
        },
        {device.options});
    check_error("not fine", [&] { step(x, false); });
    for (const Variable& variable : variables) CHECK(largest_magnitude(variable.value()) == 0);
    step(x, true);
    for (size_t i = 0; i < expected.size(); ++i) check_values(variables[i].value(), expected[i], 1e-5);
  }
}
