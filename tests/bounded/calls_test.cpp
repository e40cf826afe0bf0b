// How bounded axes look from outside: ports, calls, `jit` and files.

#include "frontend/expect.h"
#include "support/devices.h"
#include "support/temporary.h"
#include "weft/c_api.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor floats(const std::vector<float>& elements) { return Tensor::from(elements); }

/// Its outputs have a derived size and one that depends on data.
Graph joining() {
  Graph graph;
  const Value past = graph.input("past", f32, {6}, {.axes = {"past"}, .pad_value = NAN});
  const Value fresh = graph.input("fresh", f32, {3}, {.axes = {"fresh"}, .pad_value = NAN, .least = {1}});
  const Value all = concat({past, fresh});
  graph.output("all", flip(all - mean(all), 0));
  graph.output("large", masked_select(all, all > 2));
  return graph;
}

void check_joining(const Executable& executable) {
  Context context(executable);
  std::vector<Tensor> results = context.run({floats({1, 2, 3}), floats({4, 5})});
  check_values(results[0], floats({2, 1, 0, -1, -2}));
  check_values(results[1], floats({3, 4, 5}));
  results = context.run({floats({}), floats({1})});
  check_values(results[0], floats({0}));
  CHECK(results[1].shape() == Shape{0});
}

}  // namespace

TEST_CASE("outputs have their true sizes on each device") {
  for (const Device& device : devices()) {
    INFO(device.name);
    check_joining(compile(joining(), device.options));
  }
}

TEST_CASE("a signature lists its bounds, and an artifact and graph text keep them") {
  const TemporaryFolder folder;
  joining().save(folder / "graph.mlir");
  compile(Graph::load(folder / "graph.mlir")).save(folder / "model.weft");
  const Executable executable = Executable::load(folder / "model.weft");
  check_joining(executable);
  const Signature entry = executable.entries()[0];
  CHECK(entry.inputs.size() == 2);
  CHECK(entry.outputs.size() == 2);
  std::string bounds;
  for (const auto& [axis, least, most, kind] : entry.bounds)
    bounds += fmt::format("{} {}..{} {}; ", axis, least, most, static_cast<int>(kind));
  CHECK(bounds == "past 0..6 0; fresh 1..3 0; fresh + past 1..9 1; large.0 0..9 2; ");
}

TEST_CASE("the C API gives a derived size before the run, and one that depends on data after it") {
  const TemporaryFolder folder;
  compile(joining()).save(folder / "model.weft");
  weft_executable* model = nullptr;
  weft_context* context = nullptr;
  REQUIRE(weft_executable_load((folder / "model.weft").c_str(), 0, &model) == 0);
  REQUIRE(weft_context_create(model, nullptr, &context) == 0);
  std::vector<float> numbers{1, 2, 3}, all(6), large(9);
  const int64_t given = 3;
  const weft_tensor input{numbers.data(), WEFT_F32, 1, &given}, inputs[] = {input, input};
  int64_t sizes[2] = {}, kept = 0;
  for (size_t i = 0; i < 2; ++i)
    CHECK(weft_executable_output_shape(model, nullptr, inputs, 2, i, &sizes[i]) == 0);
  REQUIRE(sizes[0] == 6);
  REQUIRE(sizes[1] == 9);
  const weft_tensor outputs[] = {{all.data(), WEFT_F32, 1, &sizes[0]},
                                 {large.data(), WEFT_F32, 1, &sizes[1]}};
  CHECK(weft_context_run(context, nullptr, inputs, 2, outputs, 2) == 0);
  CHECK(weft_context_result_shape(context, 1, &kept) == 0);
  CHECK(kept == 2);
  CHECK(all == std::vector<float>{1, 0, -1, 1, 0, -1});
  CHECK(large[1] == 3);
  weft_context_free(context);
  weft_executable_free(model);
}

TEST_CASE("a size outside its bound is an error that changes no variable") {
  const Variable total("total", Tensor::scalar(0.0F));
  Graph graph;
  const Value x = graph.input("x", f32, {4}, {.axes = {"n"}, .least = {2}});
  const Value count = graph.input("count", i64, {});
  assign(total, total + sum(x * graph.input("y", f32, {4}, {.axes = {"n"}})));
  graph.output("steps", dynamic_arange(count, 5));
  for (const Device& device : devices()) {
    INFO(device.name);
    total.set(Tensor::scalar(0.0F));
    Context context(compile(graph, device.options));
    const auto run = [&](int64_t first, int64_t second, int64_t steps) {
      return context.run(
          {Tensor::full({f32, {first}}, 1), Tensor::scalar(steps), Tensor::full({f32, {second}}, 2)});
    };
    check_values(run(3, 3, 2)[0], {0, 1});
    check_error("'n' is 5", [&] { run(5, 5, 2); });
    check_error("'n' is 1", [&] { run(1, 1, 2); });
    check_error("'n' is 2 in 'x', but 3 in 'y'", [&] { run(2, 3, 2); });
    check_error("bound of 5", [&] { run(2, 2, 6); });
    CHECK(total.value().item<float>() == 6);
  }
}

TEST_CASE("lengths that must agree are checked") {
  Graph graph;
  const Value a = graph.input("a", f32, {8}, {.axes = {"a"}}),
              b = graph.input("b", f32, {5}, {.axes = {"b"}});
  graph.output("sum", a + b);
  graph.output("third", select(a, 0, 2));
  Context context(compile(graph));
  check_values(context.run({floats({1, 2, 3}), floats({4, 5, 6})})[0], floats({5, 7, 9}));
  check_error("the lengths of its operands differ",
              [&] { context.run({floats({1, 2, 3}), floats({4, 5})}); });
  check_error("no position 2", [&] { context.run({floats({1, 2}), floats({4, 5})}); });
}

TEST_CASE("an index into the padding fails, and one that lies in padding is not looked at") {
  Graph graph;
  const Value table = graph.input("table", f32, {8}, {.axes = {"rows"}});
  graph.output("picked",
               index_select(table, 0, graph.input("ids", i64, {4}, {.axes = {"ids"}, .pad_value = -7})));
  Context context(compile(graph));
  check_values(context.run({floats({5, 6, 7}), Tensor::from<int64_t>({2, 0})})[0], floats({7, 5}));
  check_error("past the length", [&] { context.run({floats({5, 6, 7}), Tensor::from<int64_t>({3})}); });
}

TEST_CASE("jit compiles once for the axes that vary") {
  const auto centre = jit([](Value x) { return x - mean(x); }, {.axes = {{"n"}}, .bounds = {{"n", 8}}});
  check_values(centre(floats({1, 3})), floats({-1, 1}));
  check_values(centre(floats({1, 2, 6})), floats({-2, -1, 3}));
  check_values(centre(floats({4})), floats({0}));
  CHECK(centre.specializations() == 1);
  check_error("past its bound of 8", [&] { centre(Tensor(f32, {9})); });

  const auto total = jit([](Value x) { return sum(x); }, {.axes = {{"n"}}});
  for (const int64_t size : {4, 3, 8, 5, 2})
    CHECK(total(Tensor::full({f32, {size}}, 1)).item<float>() == size);
  CHECK(total.specializations() == 2);
}

TEST_CASE("a short last batch trains as it would at its own size, and costs no compile") {
  const auto train = [](const JitOptions& options, size_t forms) {
    manual_seed(1);
    const nn::Sequential model(nn::Linear(6, 8), nn::BatchNorm1d(8), nn::ReLU(), nn::Linear(8, 3));
    const optim::SGD sgd(model.parameters(), {.lr = 0.1, .momentum = 0.9});
    const auto step = jit([&](Value x, Value y) { sgd.minimize(nn::cross_entropy(model(x), y)); }, options);
    for (const int64_t rows : {8, 3, 8, 5})
      step(noise({rows, 6}, rows), Tensor::full({i64, {rows}}, rows % 3));
    CHECK(step.specializations() == forms);
    return model.state_dict();
  };
  const TensorMap expected = train({}, 3), found = train({.axes = {{"rows"}, {"rows"}}}, 1);
  for (const auto& [name, tensor] : expected) check_values(found.at(name), tensor, 1e-5);
}

TEST_CASE("noise, a few fixed indices and an ambiguous reshape") {
  const JitOptions options{.axes = {{"n"}}, .bounds = {{"n", 4}}};
  CHECK(jit([](Value x) { return randn_like(x); }, options)(floats({1, 2})).shape() == Shape{2});
  const auto first = jit([](Value x) { return scatter(x, 1, ones({1, 1}, i64), 9); }, options);
  check_values(first(Tensor(f32, {3, 2})), {0, 9, 0, 0, 0, 0});
  check_error("use dynamic_reshape",
              [&] { jit([](Value x) { return reshape(x, {2, -1}); }, options)(floats({1, 2})); });
  check_error("use lengths", [] {
    jit([](Value x) { return length(with_lengths(x, 1, Tensor::from<int64_t>({1, 2})), 1); })(
        Tensor(f32, {2, 2}));
  });
}

TEST_CASE("a loop and a branch carry lengths") {
  const auto halve = jit(
      [](Value x) {
        const Value small = while_loop([](Value v) { return max(v) > 1; }, [](Value v) { return v / 2; }, x);
        return cond(
            length(x, 0) > 2, [&] { return slice(small, 0, 1); }, [&] { return concat({small, small}); });
      },
      {.axes = {{"n"}}, .bounds = {{"n", 6}}});
  check_values(halve(floats({1, 2, 4})), floats({0.5, 1}));
  check_values(halve(floats({2, 1})), floats({1, 0.5, 1, 0.5}));
}

TEST_CASE("a length for each example is checked, and its padding comes out as zeros") {
  const auto run = jit([](Value x, Value counts) {
    const Value own = with_lengths(x, 1, counts);
    return std::tuple{flip(own, 1), mean(own, 1), mean(own), padded(own, -1)};
  });
  const Tensor x = Tensor::from<float>({1, 2, 3, 4, 8, NAN}, {2, 3});
  const auto [flipped, means, all, filled] = run(x, Tensor::from<int64_t>({3, 2}));
  check_values(flipped, {3, 2, 1, 8, 4, 0});
  check_values(means, {2, 6});
  check_values(all, std::vector{3.6});
  check_values(filled, {1, 2, 3, 4, 8, -1});
  for (const int64_t count : {-1, 4})
    check_error("a length is negative, or larger than the axis",
                [&] { run(x, Tensor::from<int64_t>({3, count})); });
}
