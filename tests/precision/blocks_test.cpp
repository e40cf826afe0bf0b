// Weights in blocks with offsets, and their products with bytes.

#include "frontend/expect.h"
#include "support/devices.h"
#include "support/temporary.h"
#include "weft/calibrate.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor random_bytes(const Shape& shape, uint64_t seed) {
  return evaluate([&] { return cast(floor((constant(noise(shape, seed)) + 1) * 128), u8); });
}

/// Rows that lose nothing as bytes: integers, with 127 of either sign in each run.
Tensor exact_rows(int64_t rows, int64_t depth) {
  Tensor x = evaluate([&] { return round(constant(noise({rows, depth}, 4)) * 127); });
  for (int64_t i = 0; i < x.size(); i += 32) x.set(i + i / 32 % 32, i % 64 == 0 ? 127 : -127);
  // The largest products of all, which must not saturate.
  std::fill_n(x.data<float>(), 32, 127);
  return x;
}

double squared_error(const Tensor& found, const Tensor& exact) {
  double total = 0;
  for (int64_t i = 0; i < exact.size(); ++i)
    total += std::pow(found.span<float>()[i] - exact.span<float>()[i], 2);
  return total;
}

}  // namespace

TEST_CASE("a level counts from zero with an offset, and from the middle without") {
  const Tensor levels = Tensor::full({u8, {32}}, 0xf3), scales = Tensor::from<float>({2, 10});
  const auto ends = [&](int64_t bits, bool has_offsets) {
    return evaluate([&] {
      const auto offsets =
          has_offsets ? std::optional(constant(Tensor::from<float>({0.5, -1}))) : std::nullopt;
      return slice(dequantize(QuantizedBlocks{constant(levels), bits, constant(scales), offsets}), 0, 15, 17);
    });
  };
  check_values(ends(4, true), {6.5, 29}, 0);
  check_values(ends(4, false), {-10, -50}, 0);
  check_values(ends(5, false), {6, 30}, 0);
  check_values(ends(8, true), {486.5, 2429}, 0);

  const Graph graph;
  const Value bytes = zeros({2, 96}, u8);
  check_error("4, 5, 6 or 8 bits, found 7", [&] { dequantize(QuantizedBlocks{bytes, 7, zeros({2, 3})}); });
  check_error("blocks of 16 or a multiple of 32, found 48",
              [&] { dequantize(QuantizedBlocks{bytes, 4, zeros({2, 2})}); });
  check_error("an offset for each",
              [&] { dequantize(QuantizedBlocks{bytes, 4, zeros({2, 3}), zeros({2, 1})}); });
  check_error("a multiple of 32", [] { quantize_blocks(zeros({2, 33}), 4); });
}

TEST_CASE("integer products are exact for every width of level and of block, on every device") {
  struct Case {
    int64_t bits, block;
    bool has_offsets, has_coded_scales;
    int64_t rows, channels;
  };
  constexpr int64_t depth = 128;
  for (const Case& each : std::vector<Case>{{4, 32, true, true, 1, 33},
                                            {4, 32, false, false, 7, 16},
                                            {5, 64, true, false, 70, 5},
                                            {6, 16, false, true, 5, 200},
                                            {8, 32, false, false, 2, 25},
                                            {8, 16, true, true, 1, 1}}) {
    const Shape by_block{each.channels, depth / each.block};
    const Tensor bytes = random_bytes({each.channels, depth}, 1);
    std::fill_n(bytes.data<uint8_t>(), 32, 255);
    const Variable levels("levels", bytes), factors("factors", noise({each.channels, 2}, 2, f16));
    const auto numbers = [&, codes = Variable("codes", random_bytes(by_block, 5))](uint64_t seed) {
      return each.has_coded_scales ? dequantize(bitcast(codes ^ seed, i8), factors / 64)
                                   : constant(noise(by_block, seed, f16));
    };
    Graph graph;
    const Value w = dequantize(QuantizedBlocks{levels, each.bits, numbers(3),
                                               each.has_offsets ? std::optional(numbers(6)) : std::nullopt});
    const Value x = graph.input("x", f32, {each.rows, depth}, {.axes = {each.rows > 1 ? "rows" : "", ""}});
    // In these units the terms of a sum are near 1.
    graph.output("y", matmul(x, transpose(w)) / (127 << each.bits) + 1);
    graph.output("gathered", index_select(w, 0, graph.input("ids", i64, {2})) / (1 << each.bits));
    for (const Device& device : devices()) {
      if (device.share == 1 && device.options.target != "cpu") continue;
      CompileOptions options = device.options;
      options.quantize_activations = true;
      Context context(compile(graph, options));
      for (const int64_t rows : {each.rows, (each.rows + 1) / 2}) {
        INFO(each.bits, " bits in blocks of ", each.block, ", ", rows, " rows on ", device.name);
        const std::vector inputs{exact_rows(rows, depth), Tensor::from<int64_t>({each.channels - 1, 0})};
        const auto found = context.run(inputs), expected = interpret(graph, inputs);
        for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-5);
      }
    }
  }
}

TEST_CASE("activations are rounded by a small share of their run's largest, and a NaN spoils only its row") {
  const Variable w("w", noise({40, 45}, 1));
  const Tensor x = noise({3, 45}, 2);
  const auto product = [&](bool rounds) {
    return jit([&](Value v) { return matmul(v, transpose(w)); },
               {.compile = {.weights = WeightType::int4, .quantize_activations = rounds}})(x);
  };
  // 45 errors of up to 1/254, times weights below 1.
  check_values(product(true), product(false), 0.04);
  CHECK(squared_error(product(true), product(false)) > 0);
  x.set(50, NAN);
  const Tensor spoilt = product(true);
  CHECK(std::ranges::count_if(spoilt.span<float>(), [](float y) { return std::isnan(y); }) == 40);
}

TEST_CASE("a head that comes quantised sees small inputs beside a huge one") {
  const Variable table("table", noise({3, 32}, 1)), levels("levels", random_bytes({20, 32}, 2));
  table.storage().set(32, 300);
  const auto logits = [&](bool rounds) {
    const auto run = [&](Value ids) {
      return matmul(index_select(table, 0, ids),
                    transpose(dequantize(QuantizedBlocks{levels, 4, full({20, 1}, 0.125)})));
    };
    return jit(run, {.compile = {.quantize_activations = rounds}})(Tensor::from<int64_t>({1, 2}));
  };
  // With one byte, all the others would be rounded to zero.
  CHECK(squared_error(logits(true), logits(false)) < 0.05);
}

TEST_CASE("the fit of blocks beats plain rounding, at any magnitude") {
  for (const double magnitude : {1e-30, 1.0, 1e30}) {
    const Tensor unit = noise({16, 128}, 1);
    std::fill_n(unit.data<float>(), 64, 0.5F);
    const auto [fitted, plain] = evaluate([&] {
      const auto [codes, scales] = quantize(unit, WeightType::int4);
      return std::pair{dequantize(quantize_blocks(constant(unit) * magnitude, 4)) / magnitude,
                       dequantize(codes, scales)};
    });
    CHECK(squared_error(fitted, unit) < 0.9 * squared_error(plain, unit));
  }
}

TEST_CASE("measured importance lowers the error on inputs like the samples") {
  const Variable w("w", noise({64, 96}, 1));
  const auto inputs = [](uint64_t seed) {
    return evaluate([&] { return constant(noise({20, 96}, seed)) * where(arange(96) % 16 == 3, 30.0, 1.0); });
  };
  Graph graph;
  graph.output("y", matmul(graph.input("x", f32, {32, 96}, {.axes = {"rows", ""}}), transpose(w)));
  const TensorMap importance = measure_importance(graph, {{inputs(2)}, {inputs(3)}});
  REQUIRE(importance.size() == 1);
  // Each row adds 1 in all, and padding nothing.
  check_values(evaluate([&] { return sum(importance.at("w")); }), {40}, 1e-5);
  const Tensor x = inputs(4), exact = interpret(graph, {x})[0];
  const auto error = [&](const TensorMap& given) {
    return squared_error(
        Context(compile(graph, {.weights = WeightType::int4, .importance = given})).run({x})[0], exact);
  };
  CHECK(error(importance) < 0.4 * error({}));
  check_error("the graph has no weight 'v'", [&] { error({{"v", importance.at("w")}}); });
}

TEST_CASE("a sensitive weight gets eight bits, also in a stack") {
  const Variable w("w", noise({40, 64}, 1)), stack("stack", noise({3, 40, 64}, 2));
  Graph graph;
  const Value x = graph.input("x", f32, {2, 64});
  graph.output("plain", matmul(x, transpose(w)));
  graph.output("picked",
               matmul(x, transpose(squeeze(index_select(stack, 0, graph.input("which", i64, {1})), 0))));
  const std::vector inputs{exact_rows(2, 64), Tensor::from<int64_t>({1})};
  const std::vector<Tensor> exact = interpret(graph, inputs);
  const auto error = [&](size_t output, const std::vector<std::string>& names) {
    return squared_error(Context(compile(graph, {.weights = WeightType::int4, .sensitive_weights = names}))
                             .run(inputs)[output],
                         exact[output]);
  };
  // Four more bits divide the squared error by about 256.
  CHECK(error(0, {"w"}) < error(0, {"stack"}) / 100);
  CHECK(error(1, {"stack"}) < error(1, {"w"}) / 100);
  const Tensor finer =
      Context(compile(graph, {.weights = WeightType::fp8, .sensitive_weights = {"w"}})).run(inputs)[0];
  CHECK(squared_error(finer, exact[0]) < error(0, {}) / 100);
  check_error("sensitive_weights: the graph has no weight 'v'", [&] { error(0, {"v"}); });
}

TEST_CASE("blocks are saved as graph text, and a dump with integer products opens too") {
  const Variable w("w", noise({20, 64}, 1));
  Graph graph;
  graph.output("y", matmul(graph.input("x", f32, {2, 64}), transpose(dequantize(quantize_blocks(w, 5)))));
  const TemporaryFolder folder;
  graph.save(folder / "model.mlir");
  const std::vector inputs{exact_rows(2, 64)};
  const Tensor expected = interpret(graph, inputs)[0];
  check_values(interpret(Graph::load(folder / "model.mlir"), inputs)[0], expected, 0);
  const std::string dump =
      inspect(graph, Stage::optimized, {.prepare_weights = false, .quantize_activations = true});
  CHECK(count_in(dump, "weft.block_matmul") == 1);
  check_values(interpret(Graph::load(folder.write("model.mlir", dump)), inputs)[0], expected, 1e-4);
}

TEST_CASE("a few rows of a bounded batch give the same bits at any count, on every processor") {
  for (const auto& [dtype, depth, columns] : {std::tuple{f32, 132, 100}, {bf16, 64, 17}}) {
    const Variable w("w", noise({columns, depth}, 1, dtype));
    Graph graph;
    graph.output("y", relu(matmul(graph.input("x", f32, {19, depth}, {.axes = {"rows", ""}}), transpose(w))));
    CHECK(count_in(inspect(graph, Stage::kernel), "the weight streams in strips") == 1);
    const Tensor x = noise({19, depth}, 2);
    for (const Device& device : devices()) {
      if (device.options.target != "cpu") continue;
      INFO(device.name);
      Context context(compile(graph, device.options));
      const Tensor all = context.run({x})[0];
      check_values(all, interpret(graph, {x})[0], 1e-5);
      for (int64_t first = 1; first <= 19; ++first)
        check_values(context.run({x.rows(first, 19)})[0], all.rows(first, 19), 0);
    }
  }
}
