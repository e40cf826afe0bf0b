// Weights that are stored narrow.

#include "frontend/expect.h"
#include "support/devices.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Format {
  WeightType type;
  double bits;
  /// The largest error of a weight in [-1, 1].
  double error;
};

constexpr Format formats[] = {{WeightType::f16, 16, 0x1p-12},   {WeightType::bf16, 16, 0x1p-9},
                              {WeightType::fp8, 8, 16.0 / 448}, {WeightType::fp8_e5m2, 8, 4096.0 / 57344},
                              {WeightType::int8, 8, 0.5 / 127}, {WeightType::int4, 4.5, 0.2}};

/// What a kernel should see of `matrix`, which is [channels, depth].
Tensor rounded(const Tensor& matrix, WeightType type, bool has_offsets = true,
               const CompileOptions& options = {}) {
  Graph graph;
  const int64_t depth = matrix.shape()[1];
  const Value x = graph.input("x", f32, matrix.shape());
  const Value whole = pad(x, {0, (32 - depth % 32) % 32});
  const auto [codes, scales] = quantize(whole, type);
  const bool is_in_blocks = type == WeightType::int4 && has_offsets;
  graph.output("y", slice(is_in_blocks ? dequantize(quantize_blocks(whole, 4)) : dequantize(codes, scales), 1,
                          0, depth));
  // Of two equally good fits, the order of a device's sums picks one.
  return is_in_blocks ? Context(compile(graph, options)).run({matrix})[0] : interpret(graph, {matrix})[0];
}

/// Each way in which an entry can read the weights `w`, [channels, depth].
void add_readers(Graph& graph, const Variable& w, int64_t channels, int64_t depth) {
  const Value x = graph.input("x", f32, {9, depth}), ids = graph.input("ids", i64, {3});
  const Value row = slice(x, 0, 0, 1);
  graph.output("rows", relu(matmul(x, transpose(w))));
  graph.output("row", matmul(row * 2, transpose(w)) + 1);
  graph.output("left", matmul(w, transpose(x)));
  graph.output("gathered", index_select(w, 0, ids));
  graph.output(
      "branch",
      cond(sum(ids) > 0, [&] { return matmul(row, transpose(w)); }, [&] { return zeros({1, channels}); }));
  const auto step = [&](const std::vector<Value>& state) {
    return std::vector{state[0] + 1, state[1] + matmul(row * cast(state[0], f32), transpose(w))};
  };
  graph.output("looped", while_loop([](const std::vector<Value>& state) { return state[0] < 2; }, step,
                                    std::vector{scalar(0), zeros({1, channels})})[1]);
}

size_t saved_bytes(const Executable& executable) {
  const TemporaryFolder folder;
  executable.save(folder / "model.weft");
  return file_size(folder / "model.weft");
}

}  // namespace

TEST_CASE("quantising and dequantising errs by no more than the type's step") {
  const Tensor w = noise({8, 64}, 1);
  for (const Format& format : formats) {
    CAPTURE(name_of(format.type));
    const Tensor found = rounded(w, format.type);
    double worst = 0;
    for (int64_t i = 0; i < w.size(); ++i)
      worst = std::max(worst, std::abs(found.get(i).as<double>() - w.get(i).as<double>()));
    CHECK(worst <= format.error);
    CHECK(worst > format.error / 8);
    check_values(rounded(Tensor(f32, {2, 32}), format.type), Tensor(f32, {2, 32}), 0);
  }
}

TEST_CASE("a byte is two codes of 4 bits, half a block apart") {
  const Tensor codes = Tensor::from<uint8_t>({0x81, 0x7f, 0x10, 0xe3}), scales = Tensor::from<float>({1, 10});
  check_values(evaluate([&] { return dequantize(codes, scales); }), {1, -1, -8, 7, 0, 30, 10, -20}, 0);
}

TEST_CASE("matmuls and gathers see the rounded weights, on every device") {
  for (uint64_t turn = 0; const Format& format : formats) {
    for (const int64_t depth : {64, 45}) {
      const Tensor w = noise({101, depth}, 1);
      const std::vector inputs{noise({9, depth}, 2), Tensor::from<int64_t>({100, 0, 17})};
      Graph graph;
      add_readers(graph, Variable("w", w), 101, depth);
      for (const Device& device : devices()) {
        if (device.share == 1 && ++turn % 3 != 0) continue;
        INFO(name_of(format.type), " of depth ", depth, " on ", device.name);
        const std::vector<Tensor> expected = [&] {
          Graph exact;
          add_readers(exact, Variable("w", rounded(w, format.type, true, device.options)), 101, depth);
          return interpret(exact, inputs);
        }();
        CompileOptions options = device.options;
        options.weights = format.type;
        options.quantize_activations = false;
        const std::vector<Tensor> found = Context(compile(graph, options)).run(inputs);
        for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-5);
      }
    }
  }
}

TEST_CASE("filters are quantised by output channel") {
  const Tensor filter = noise({20, 32, 1, 1}, 1), x = noise({2, 32, 5, 5}, 2);
  for (const WeightType type : {WeightType::int8, WeightType::int4}) {
    const Variable given("w", filter),
        exact("w", rounded(filter.reshape({20, 32}), type).reshape({20, 32, 1, 1}));
    check_values(jit([&](Value v) { return conv2d(v, given); },
                     {.compile = {.weights = type, .quantize_activations = false}})(x),
                 jit([&](Value v) { return conv2d(v, exact); })(x), 1e-5);
  }
}

TEST_CASE("no copy of full size exists, and entries and a tied embedding share one") {
  constexpr int64_t channels = 4100, depth = 256, floats = 4 * channels * depth;
  const Variable w("w", noise({channels, depth}, 1));
  Graph graph;
  for (const int64_t tokens : {1, 8}) {
    graph.add_entry(fmt::format("tied{}", tokens));
    graph.output("y", matmul(index_select(w, 0, graph.input("ids", i64, {tokens})), transpose(w)));
  }
  graph.add_entry("lookup");
  graph.output("y", index_select(w, 0, graph.input("ids", i64, {2})));
  const std::vector ids{Tensor::from<int64_t>({4099})};
  const Tensor exact = Context(compile(graph)).run("tied1", ids)[0];
  CHECK(saved_bytes(compile(graph, {.cpu = "x86-64-v3"})) < 1.1 * floats);

  for (const Format& format : formats) {
    for (const char* target : {"cpu", "cuda"}) {
      INFO(name_of(format.type), " for ", std::string(target));
      const bool is_cpu = target == std::string_view("cpu");
      const Executable executable =
          compile(graph, {.target = target, .cpu = is_cpu ? "x86-64-v3" : "", .weights = format.type});
      for (size_t i = 0; i < 3; ++i) CHECK(executable.statistics(i).arena_bytes < floats / 16);
      CHECK(saved_bytes(executable) <
            floats * (format.type == WeightType::int4 ? 6.5 : format.bits) / 32 + (150 << 10));
      // 256 errors of either sign, and a factor of 3 for the worst of 4,100 sums.
      if (is_cpu) check_values(Context(executable).run("tied1", ids)[0], exact, 48 * format.error);
    }
  }
}

TEST_CASE("a vocabulary's common mean and large columns do not set its scales") {
  Tensor table = noise({4096, 32}, 1);
  for (int64_t row = 0; row < 4096; ++row) table.span<float>()[row * 32] += 1000;
  const Variable w("w", table);
  const auto look_up = [&](Value ids) { return index_select(w, 0, ids); };
  const Tensor ids = Tensor::from<int64_t>({1, 4095});
  check_values(jit(look_up, {.compile = {.weights = WeightType::int8}})(ids), jit(look_up)(ids), 0.01);
}

TEST_CASE("weights are quantised again when they change, and those that an entry assigns are left alone") {
  const Variable w("w", noise({32, 20}, 1));
  const Tensor x = noise({1, 32}, 2);
  const JitOptions options{.compile = {.weights = WeightType::int4}};
  const auto apply = jit([&](Value v) { return matmul(v, w); }, options);
  apply(x);
  w.set(Tensor(f32, {32, 20}));
  check_values(apply(x), Tensor(f32, {1, 20}), 0);

  w.set(noise({32, 20}, 3));
  const Tensor exact = evaluate([&] { return matmul(x, w); });
  const auto train = [&](Value v) {
    Value y = matmul(v, w);
    assign(w, w * 0.5);
    return y;
  };
  check_values(jit(train, options)(x), exact);
}

TEST_CASE("codes that the user brings are read in place, by matmuls and convolutions") {
  const auto [packed, steps] = jit([](Value x) {
    const auto [codes, scales] = quantize(x, WeightType::int4);
    return std::pair{codes, scales};
  })(noise({256, 288}, 1));
  const Variable codes("codes", packed), scales("scales", steps);
  Graph graph;
  const Value w = dequantize(codes, scales);
  graph.output("product", matmul(graph.input("x", f32, {1, 288}), transpose(w)));
  graph.output("features", conv2d(graph.input("image", f32, {1, 32, 4, 4}), reshape(w, {256, 32, 3, 3})));
  const Executable executable = compile(graph, {.cpu = "x86-64-v3"});
  CHECK(executable.statistics().arena_bytes < 20'000);
  CHECK(saved_bytes(executable) < 256 * 288 * 2);
  const std::vector inputs{noise({1, 288}, 2), noise({1, 32, 4, 4}, 3)};
  const auto found = Context(executable).run(inputs), expected = interpret(graph, inputs);
  for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-5);
}

TEST_CASE("matrices that are picked from a stack are quantised by their own channels") {
  const Tensor all = noise({3 * 64, 96}, 1), x = noise({2, 96}, 2), which = Tensor::scalar(int64_t{2});
  for (const WeightType type : {WeightType::bf16, WeightType::int8, WeightType::int4}) {
    const auto graph_of = [&](const Tensor& weights) {
      const Variable w("w", weights.reshape({3, 64, 96}));
      Graph graph;
      const Value rows = graph.input("x", f32, x.shape()), expert = graph.input("expert", i64, {});
      graph.output("sliced", matmul(rows, transpose(reshape(dynamic_slice(w, 0, expert, 1), {64, 96}))));
      graph.output("gathered", matmul(index_select(w, 0, expert), transpose(rows)));
      return graph;
    };
    const Executable executable = compile(graph_of(all), {.cpu = "x86-64-v3", .weights = type});
    CHECK(saved_bytes(executable) < all.size() * 3);
    const auto found = Context(executable).run({x, which}),
               expected = interpret(graph_of(rounded(all, type, /*has_offsets=*/false)), {x, which});
    for (size_t i = 0; i < found.size(); ++i) check_values(found[i], expected[i], 1e-5);
  }
}

TEST_CASE("a gradient reads the codes of the forward pass, in f32 and in f64") {
  const Tensor w = noise({40, 64}, 1);
  for (const DType dtype : {f32, f64}) {
    const auto slope_by = [&](const Tensor& weights) {
      return [weight = Variable("w", weights)](Value x) {
        return grad(sum(tanh(matmul(x, transpose(weight)))), x);
      };
    };
    const Tensor x = noise({3, 64}, 2, dtype);
    check_values(
        jit(slope_by(w), {.compile = {.weights = WeightType::int4, .quantize_activations = false}})(x),
        jit(slope_by(rounded(w, WeightType::int4)))(x), 1e-5);
  }
}

TEST_CASE("masks and small tables are no embeddings") {
  Tensor mask = noise({128, 128}, 1);
  mask.set(1, -3e38);
  for (const Tensor& table : {mask, Tensor::from<float>({3, 5e4, 7, 1e4}, {2, 2})}) {
    const Variable w("w", table);
    const auto look_up = [&](Value ids) { return index_select(w, 0, ids); };
    const Tensor ids = Tensor::from<int64_t>({0, 1});
    check_values(jit(look_up, {.compile = {.weights = WeightType::int8}})(ids), jit(look_up)(ids), 0);
  }
}

TEST_CASE("a table that turns attention's queries stays exact, whatever its size") {
  const Variable table("cosines", noise({512, 16}, 1));
  const auto attend = [&](Value x, Value positions) {
    return scaled_dot_product_attention(x * index_select(table, 0, positions), x, x);
  };
  const Tensor x = noise({1, 3, 16}, 2), positions = Tensor::from<int64_t>({0, 7, 511});
  check_values(jit(attend, {.compile = {.weights = WeightType::int4}})(x, positions),
               jit(attend)(x, positions), 0);
}

TEST_CASE("a network's last product gets wider weights, whatever its shape and its entry") {
  const Variable first("first", noise({600, 32}, 1)), second("second", noise({32, 600}, 2)),
      last("last", noise({20, 32}, 3));
  const auto states = [&](const Value& x) {
    return matmul(relu(matmul(x, transpose(first))), transpose(second));
  };
  Graph graph("states");
  graph.output("y", states(graph.input("x", f32, {1, 32})));
  graph.add_entry("logits");
  graph.output("y", matmul(states(graph.input("x", f32, {1, 32})), transpose(last)));
  const std::string kernels = inspect(graph, Stage::kernel, {.weights = WeightType::int4});
  CHECK(count_in(kernels, "[32,20] in integers, on weights of 6 bits") == 1);
  CHECK(count_in(kernels, "of 6 bits") == 1);
}

TEST_CASE("bad codes and blocks are refused") {
  const Graph graph;
  check_error("blocks of 32", [] { quantize(zeros({4, 33}), WeightType::int4); });
  check_error("expected a type to store in", [] { quantize(zeros({4, 32}), WeightType::unchanged); });
  check_error("expected codes of i8, u8 or a narrow float",
              [] { dequantize(zeros({4, 32}), zeros({4, 1})); });
  check_error("do not cut the last axis", [] { dequantize(zeros({4, 32}, i8), zeros({4, 3})); });
}

TEST_CASE("a weight that a narrow type cannot hold is an error that names it") {
  const auto compile_with = [](double number, const CompileOptions& options, DType dtype = f32) {
    const Tensor elements = noise({20, 32}, 1, dtype);
    elements.set(77, number);
    const Variable w("head.weight", elements);
    Graph graph;
    graph.output("y", matmul(graph.input("x", dtype, {1, 32}), transpose(w)));
    return compile(graph, options);
  };
  const char* error = "the weight 'head.weight' has a number of magnitude";
  check_error("weights of f16: the weight 'head.weight' has a number of magnitude 100000",
              [&] { compile_with(-1e5, {.weights = WeightType::f16}); });
  check_error(error, [&] { compile_with(65520, {.weights = WeightType::f16}); });
  check_error(error, [&] { compile_with(3.4e38, {.weights = WeightType::bf16}); });
  check_error(error, [&] { compile_with(1e5, {.mixed_precision = f16}); });
  check_error(error, [&] { compile_with(1e39, {.weights = WeightType::int8}, f64); });
  for (const WeightType type : {WeightType::fp8, WeightType::int8, WeightType::int4})
    check_error(error, [&] { compile_with(INFINITY, {.weights = type}); });

  const Tensor x(f32, {1, 32});
  x.set(77 % 32, 1);
  const auto result = [&](double number, WeightType type) {
    return Context(compile_with(number, {.weights = type})).run({x})[0].get(77 / 32).as<double>();
  };
  CHECK(result(65519, WeightType::f16) == 65504);
  CHECK(result(INFINITY, WeightType::f16) == INFINITY);
  CHECK(result(1e5, WeightType::int8) == doctest::Approx(1e5));
}

TEST_CASE("so is one that overflows f16 once it is set anew or scaled") {
  const Variable w("w", Tensor::full({f32, {32, 20}}, 1));
  const Tensor x = Tensor::full({f32, {1, 32}}, 1);
  const JitOptions options{.compile = {.weights = WeightType::f16}};
  const auto apply = jit([&](Value v) { return matmul(v, w); }, options);
  check_values(apply(x), Tensor::full({f32, {1, 20}}, 32), 0);
  check_error("the weight 'w' has a number beyond 65504",
              [&] { jit([&](Value v) { return matmul(v, w * 1e5); }, options)(x); });
  w.set(Tensor::full(w.type(), 1e5));
  check_error("the weight 'w' has a number beyond 65504", [&] { apply(x); });
}
