// The examples of docs/numerics.md: in the interpreter, and on each device with run-time and constant
// operands.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <locale>

#include "frontend/expect.h"
#include "support/cases.h"
#include "support/guarded.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr double nan_ = std::numeric_limits<double>::quiet_NaN(),
                 inf = std::numeric_limits<double>::infinity();
constexpr int64_t i32_min = INT32_MIN, i32_max = INT32_MAX, i64_min = INT64_MIN, i64_max = INT64_MAX;

Tensor of(DType dtype, const std::vector<Scalar>& elements, std::optional<Shape> shape = {}) {
  const Tensor tensor(dtype, {std::ssize(elements)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, elements[i]);
  return tensor.reshape(shape.value_or(tensor.shape()));
}

Tensor one(DType dtype, Scalar element) { return Tensor::full({dtype, {}}, element); }

#define OF(...) [](const Values& x) { return Values{__VA_ARGS__}; }

void check_everywhere(std::vector<Case> cases) {
  for (const Case& each : cases) check_interpreted(each);
  for (const Device& device : case_devices()) check_compiled(cases, device);
  for (Case& each : cases) {
    each.name += " of constants";
    each.sources.assign(each.operands.size(), Source::constant);
  }
  for (const Device& device : case_devices()) check_compiled(cases, device);
}

/// A NaN among ordinary numbers, in each row at another position.
Tensor nan_diagonal(DType dtype, int64_t size) {
  Tensor tensor = Tensor::full({dtype, {size, size}}, 1);
  for (int64_t i = 0; i < size; ++i) tensor.set(i * size + i, nan_);
  return tensor;
}

}  // namespace

TEST_CASE("NaN passes through") {
  std::vector<Case> cases;
  for (const DType type : {f32, f64, f16}) {
    const Tensor nan = one(type, nan_), nans = Tensor::full({type, {37}}, nan_);
    cases.insert(cases.end(),
                 {{"elementwise",
                   OF(relu(x[0]), maximum(x[0], x[1]), maximum(x[1], x[0]), minimum(x[0], x[1]),
                      minimum(x[1], x[0]), maximum(1, x[0]), clip(x[0], 0, 1), x[0] * 0, x[0] - x[0]),
                   {nan, one(type, 1)},
                   Tensors(9, nan)},
                  {"reductions",
                   OF(max(x[0], 0), max(x[0], 1), min(x[0], 0), min(x[0], 1)),
                   {nan_diagonal(type, 37)},
                   Tensors(4, nans)},
                  {"argmax",
                   OF(argmax(x[0]), argmin(x[0]), argmax(x[1]), argmin(x[1])),
                   {of(type, {3, nan_, 1, 5}), of(type, {2, 5, 1, 5, 1})},
                   {one(i64, 1), one(i64, 1), one(i64, 1), one(i64, 2)}}});
  }
  check_everywhere(cases);
}

TEST_CASE("sums keep their accuracy") {
  const Tensor halves = Tensor::full({f16, {20000}}, 1);
  check_everywhere({
      {"variance far from zero",
       OF(layer_norm(x[0]), var(x[0])),
       {of(f32, {40000, 40001, 40002, 40003})},
       {of(f32, {-1.3416354, -0.4472118, 0.4472118, 1.3416354}), one(f32, 5.0 / 3)},
       {{4}, {4}}},
      {"narrow sums",
       OF(sum(x[0]), mean(x[0]), matmul(x[0], x[0]), select(cumsum(x[0], 0), 0, -1),
          sum(reshape(x[0], {10000, 2}), 0)),
       {halves},
       {one(f16, 20000), one(f16, 1), one(f16, 20000), one(f16, 20000), of(f16, {10000, 10000})}},
      {"narrow scatter",
       OF(scatter_add(x[0], 0, x[1], x[2])),
       {of(f16, {0}), Tensor(i64, {20000}), halves},
       {of(f16, {20000})}},
      {"narrow gradient",
       OF(grad(sum(x[0] * x[1]), x[0]), grad(sum(index_select(x[0], 0, x[2])), x[0])),
       {of(f16, {1}), halves, Tensor(i64, {20000})},
       Tensors(2, of(f16, {20000}))},
  });
}

TEST_CASE("a sum of 2^25 ones is 2^25") {
  // Too long for the interpreter, which adds in f64.
  constexpr int64_t count = 1 << 25;
  const Tensor ones = Tensor::full({f32, {count}}, 1);
  for (const Device& device : devices()) {
    INFO(device.name);
    Graph graph;
    const Value x = graph.input("x", f32, {count});
    graph.output("input", sum(x));
    graph.output("column", sum(reshape(x, {count, 1}), 0));
    graph.output("constant", sum(weft::ones({count})));
    graph.output("dot", matmul(x, x));
    for (const Tensor& total : Context(compile(graph, device.options)).run({ones}))
      CHECK(total.item<int64_t>() == count);
  }
}

TEST_CASE("functions saturate") {
  const auto with_slope = [](Value (*function)(const Value&)) {
    return [=](const Values& x) { return Values{function(x[0]), grad(sum(function(x[0])), x[0])}; };
  };
  const std::vector<Tolerance> near(2, {1, 1e-20});
  check_everywhere({
      {"gelu",
       with_slope([](const Value& x) { return gelu(x, Gelu::tanh); }),
       {of(f32, {-13.24, -1e10, 1e10})},
       {of(f32, {0, 0, 1e10}), of(f32, {0, 0, 1})},
       near},
      {"softplus",
       with_slope([](const Value& x) { return softplus(x); }),
       {of(f32, {100, -200})},
       {of(f32, {100, 0}), of(f32, {1, 0})},
       near},
      {"sigmoid",
       with_slope([](const Value& x) { return sigmoid(x); }),
       {of(f32, {-200, 200})},
       {of(f32, {0, 1}), of(f32, {0, 0})},
       near},
      {"softplus is never negative", OF(softplus(x[0])), {one(f32, -200)}, {one(f32, 0)}},
      {"softmax",
       OF(softmax(x[0], 0), logsumexp(x[0])),
       {of(f32, {1e30, -inf, 0})},
       {of(f32, {1, 0, 0}), one(f32, 1e30)}},
  });
}

TEST_CASE("casts round, overflow and are never dropped") {
  check_everywhere({
      {"FP8 overflow",
       OF(saturate_cast(x[0], f8e4m3fn), cast(x[0], f8e4m3fn), saturate_cast(x[0], f8e5m2),
          cast(x[0], f8e5m2)),
       {of(f32, {3e10, -3e10})},
       {of(f8e4m3fn, {448, -448}), of(f8e4m3fn, {nan_, nan_}), of(f8e5m2, {57344, -57344}),
        of(f8e5m2, {inf, -inf})}},
      {"there and back",
       OF(cast(cast(x[0], f16), f32), cast(cast(x[0], bf16), f32), cast(cast(x[0], i32), f32),
          cast(cast(x[0], boolean), f32)),
       {of(f32, {2049.5, 1e5})},
       {of(f32, {2050, inf}), of(f32, {2048, 99840}), of(f32, {2049, 1e5}), of(f32, {1, 1})}},
      {"integers there and back",
       OF(cast(cast(x[0], i8), i32), cast(cast(x[0], f32), i32)),
       {of(i32, {200, 16777217})},
       {of(i32, {-56, 1}), of(i32, {200, 16777216})}},
      {"a narrow float after each op", OF((x[0] + 1) - x[0]), {one(f16, 2048)}, {one(f16, 0)}},
      {"a number beside a narrow float", OF(x[0] * 65536), {one(f16, 0.25)}, {one(f16, 16384)}},
      {"rounding", OF(round(x[0])), {of(f32, {0.5, 1.5, 2.5, -0.5})}, {of(f32, {0, 2, 2, -0.0})}},
  });
}

TEST_CASE("attention in plain ops rounds the sum of narrow scores and a mask") {
  std::vector<Case> cases;
  for (const auto& [type, mask] : {std::pair(f16, -65504), {f16, -10000}, {bf16, -10000}}) {
    for (const int64_t queries : {1, 20}) {
      cases.push_back({fmt::format("{} queries, {} {}", queries, to_string(TensorType{type, {}}), mask),
                       OF(matmul(softmax(matmul(x[0], transpose(x[1])) + x[3], -1), x[2])),
                       {Tensor::full({type, {queries, 1}}, 1), of(type, {0, 3}, Shape{2, 1}),
                        of(type, {0, 1}, Shape{2, 1}), Tensor::full({type, {queries, 2}}, mask)},
                       {Tensor::full({type, {queries, 1}}, 0.5)}});
    }
  }
  check_everywhere(cases);
}

TEST_CASE("gradients at singular points") {
  check_everywhere({
      {"exponent",
       OF(grad(sum(pow(x[0], x[1])), x[1])),
       {of(f32, {0, 2}), of(f32, {1, 1})},
       {of(f32, {0, 1.3862944})},
       {{4}}},
      {"base",
       OF(grad(sum(pow(x[0], x[1])), x[0])),
       {of(f32, {0, 0, 0}), of(f32, {0, 1, 2})},
       {of(f32, {0, 1, 0})}},
      {"an angle at the origin",
       OF(grad(sum(atan2(x[0], x[1])), x[0]), grad(sum(atan2(x[0], x[1])), x[1])),
       {of(f32, {0, 1}), of(f32, {0, 1})},
       {of(f32, {0, 0.5}), of(f32, {0, -0.5})},
       {{4}, {4}}},
      {"product through zero",
       OF(grad(prod(x[0]), x[0]), grad(prod(x[1]), x[1])),
       {of(f32, {0, 2, 3}), of(f32, {0, 2, 0})},
       {of(f32, {6, 0, 0}), of(f32, {0, 0, 0})}},
      {"scale",
       OF(grad(mean(clip(x[0], -1, 1)), x[0]), grad(mean(clip(x[0], -1, 1)), x[0], x[1])),
       {of(f32, {-0.5, 0, 0.25, 0.75}), one(f32, -3)},
       {Tensor::full({f32, {4}}, 0.25), Tensor::full({f32, {4}}, -0.75)}},
  });
}

TEST_CASE("the padding of a max pool gets no gradient") {
  const Tensor line = Tensor::full({f32, {1, 1, 4}}, -inf), image = Tensor::full({f32, {1, 1, 3, 4}}, -inf);
  check_everywhere({
      {"a line",
       OF(grad(sum(max_pool1d(x[0], 3, {.stride = 2, .padding = 1})), x[0]),
          grad(sum(max_pool1d(x[0], 2, {.stride = 1, .padding = 1, .dilation = 3})), x[0])),
       {line},
       {of(f32, {1, 1, 0, 0}, line.shape()), of(f32, {1, 1, 1, 0}, line.shape())}},
      {"an image",
       OF(grad(sum(max_pool2d(x[0], 3, {.stride = 2, .padding = 1})), x[0])),
       {image},
       {of(f32, {1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0}, image.shape())}},
  });
}

TEST_CASE("a scale factor that keeps an extent moves nothing in a linear blend") {
  const Tensor ramp = of(f32, {0, 1, 2, 3, 4}, Shape{1, 1, 1, 5});
  check_everywhere({
      {"linear",
       OF(interpolate(x[0], {.scale_factor = {1.1}, .mode = Interpolation::linear}),
          interpolate(x[0], {.scale_factor = {2, 1.1}, .mode = Interpolation::linear})),
       {ramp},
       {ramp, of(f32, {0, 1, 2, 3, 4, 0, 1, 2, 3, 4}, Shape{1, 1, 2, 5})}},
      {"cubic",
       OF(round(100 * interpolate(x[0], {.scale_factor = {1.19}, .mode = Interpolation::cubic}))),
       {ramp},
       {of(f32, {-5, 68, 158, 246, 337}, ramp.shape())}},
  });
}

TEST_CASE("integers never trap") {
  std::vector<Case> cases;
  for (const DType type : {i8, i16, i32, i64}) {
    const int64_t width = 8 * size_of(type), least = i64_min >> (64 - width);
    cases.insert(cases.end(),
                 {{"division",
                   OF(floor_divide(x[0], x[1]), trunc_divide(x[0], x[1]), x[0] % x[1], fmod(x[0], x[1])),
                   {of(type, {-7, 7, -7, 0, least}), of(type, {2, 0, 0, 0, -1})},
                   {of(type, {-4, 0, 0, 0, least}), of(type, {-3, 0, 0, 0, least}),
                    of(type, {1, 7, -7, 0, 0}), of(type, {-1, 7, -7, 0, 0})}},
                  {"division by numbers",
                   OF(floor_divide(x[0], 0), floor_divide(x[0], -1), x[0] % 0, -x[0], abs(x[0])),
                   {one(type, least)},
                   {one(type, 0), one(type, least), one(type, least), one(type, least), one(type, least)}},
                  {"shifts",
                   OF(x[0] << x[1], x[0] >> x[1]),
                   {of(type, {5, -5, 5, -5}), of(type, {width, width + 1, -1, -1})},
                   {of(type, {0, 0, 0, 0}), of(type, {0, -1, 0, -1})}},
                  {"negative powers",
                   OF(pow(x[0], x[1])),
                   {of(type, {2, 0, 1, -1, -1}), of(type, {-1, -1, -3, -3, -2})},
                   {of(type, {0, 0, 1, -1, 1})}}});
  }
  cases.push_back({"unsigned",
                   OF(floor_divide(x[0], x[1]), x[0] % x[1], x[0] >> x[0]),
                   {one(u32, UINT32_MAX), one(u32, 0)},
                   {one(u32, 0), one(u32, UINT32_MAX), one(u32, 0)}});
  cases.push_back({"floats to integers",
                   OF(cast(x[0], i32), cast(x[0], i64), cast(x[0], u8)),
                   {of(f32, {nan_, inf, -inf, -1.9, 300})},
                   {of(i32, {0, i32_max, i32_min, -1, 300}), of(i64, {0, i64_max, i64_min, -1, 300}),
                    of(u8, {0, 255, 0, 0, 255})}});
  check_everywhere(cases);
}

TEST_CASE("empty tensors give the identity") {
  const Tensor none(f32, {4, 0});
  check_everywhere({
      {"matmul",
       OF(matmul(x[0], transpose(x[0])), matmul(x[0], transpose(x[0])) + 1),
       {none},
       {Tensor(f32, {4, 4}), Tensor::full({f32, {4, 4}}, 1)}},
      {"reductions",
       OF(sum(x[0]), prod(x[0]), any(x[0]), all(x[0]), mean(x[0]), logsumexp(x[0])),
       {none},
       {one(f32, 0), one(f32, 1), one(boolean, false), one(boolean, true), one(f32, nan_), one(f32, -inf)}},
  });
}

TEST_CASE("literals keep their bits in a locale with decimal commas") {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale(), new Commas));
  check_everywhere({{"a third",
                     OF(x[0] * (1.0 / 3), x[1] * (1.0 / 3), x[1] * 4.9e-324),
                     {one(f32, 1), one(f64, 1)},
                     {one(f32, 1.0 / 3), one(f64, 1.0 / 3), one(f64, 4.9e-324)}}});
  std::locale::global(before);
}

TEST_CASE("an update that reads elsewhere acts as if it copied first") {
  constexpr int64_t size = 37;
  Tensor first(f32, {size, size}), transposed(f32, {size, size}), flipped(f32, {size, size});
  for (int64_t i = 0; i < first.size(); ++i) {
    first.set(i, i);
    transposed.set(i % size * size + i / size, i);
    flipped.set(first.size() - 1 - i, i);
  }
  for (const Device& device : devices()) {
    INFO(device.name);
    const Variable v("v", first), w("w", first), left("left", first), right("right", flipped);
    Graph graph;
    assign(v, transpose(v));
    assign(w, flip(w, {0, 1}) + 0 * Value(w));
    const Value old_left = left;
    assign(left, right);
    assign(right, old_left);
    Context(compile(graph, device.options)).run({});
    CHECK(mismatch(v.value(), transposed) == "");
    CHECK(mismatch(w.value(), flipped) == "");
    CHECK(mismatch(left.value(), flipped) == "");
    CHECK(mismatch(right.value(), first) == "");
  }
}

TEST_CASE("offsets past 2^31 reach their row") {
  // In bytes for f32, and in elements too for u8. Only the pages of one row are ever touched.
  constexpr int64_t bytes = int64_t{3} << 30, width = 64;
  for (const DType type : {f32, u8}) {
    const int64_t rows = bytes / size_of(type) / width, wanted = rows - 2;
    const std::shared_ptr<std::byte> pages = map_pages(bytes);
    const Tensor table = Tensor::borrow({type, {rows, width}}, pages.get(), pages),
                 row = table.rows(wanted, wanted + 1);
    for (int64_t i = 0; i < width; ++i) row.set(i, i + 1);
    for (const Device& device : devices()) {
      INFO(name_of(type), " on ", device.name);
      Graph graph;
      const Value x = graph.input("table", type, table.shape()), index = graph.input("index", i32, {1});
      graph.output("index_select", index_select(x, 0, index));
      graph.output("gather", gather(x, 0, expand(index, {1, width})));
      graph.output("dynamic_slice", dynamic_slice(x, 0, index, 1));
      graph.output("slice", slice(x, 0, -2, -1));
      for (const Tensor& found : Context(compile(graph, device.options)).run({table, of(i32, {wanted})}))
        CHECK(mismatch(found, row) == "");
    }
  }
}

TEST_CASE("an index out of range fails the run and changes no variable") {
  const struct {
    std::string name;
    Value (*call)(const Value& x, const Value& indices);
  } ops[] = {
      {"gather", [](const Value& x, const Value& i) { return gather(x, 0, i); }},
      {"index_select", [](const Value& x, const Value& i) { return index_select(x, 0, i); }},
      {"scatter", [](const Value& x, const Value& i) { return scatter(x, 0, i, 1); }},
      {"scatter_add", [](const Value& x, const Value& i) { return scatter_add(x, 0, i, 1); }},
      {"one_hot", [](const Value& x, const Value& i) { return one_hot(i, 5, f32) * x; }},
      {"dynamic_slice", [](const Value& x, const Value& i) { return dynamic_slice(x, 0, i, 1); }},
      {"dynamic_update", [](const Value& x, const Value& i) { return dynamic_update(x, 0, i, ones({1})); }},
  };
  const Tensor initial = of(f32, {1, 2, 3, 4, 5});
  for (const Device& device : devices()) {
    const Variable state("state", initial);
    Graph graph("unused");
    for (const auto& [name, call] : ops) {
      graph.add_entry(name);
      const Value index = graph.input("index", i64, {1});
      assign(state, state + sum(call(graph.input("x", f32, {5}), index)));
      graph.add_entry(name + " of a constant");
      assign(state, state + sum(call(state, constant(of(i64, {5})))));
    }
    Context context(compile(graph, device.options));
    for (const auto& op : ops) {
      INFO(op.name, " on ", device.name);
      const std::string message =
          op.name + (op.name.starts_with("dynamic") ? ": the start" : ": an index") + " is outside [0, 5)";
      for (const int64_t index : {int64_t{5}, int64_t{-1}, int64_t{1} << 32, i64_min, i64_max}) {
        const Guarded x(initial, index < 0 ? Guarded::Side::front : Guarded::Side::back);
        check_error(message, [&] { context.run(op.name, {of(i64, {index}), x.tensor()}); });
      }
      check_error(message, [&] { context.run(op.name + " of a constant", {}); });
      CHECK(mismatch(state.value(), initial) == "");
      context.run(op.name, {of(i64, {4}), initial});
      CHECK(mismatch(state.value(), initial) != "");
      state.set(initial);
    }
  }
}

TEST_CASE("topk of a long axis is the start of a stable sort") {
  // Few distinct values make many ties. The columns are plain, with some NaN, and NaN but for a few elements.
  for (const int64_t length : {4096, 5003}) {
    const Tensor x = noise({length, 3}, 5);
    for (int64_t i = 0; i < x.size(); ++i) {
      const bool is_nan = i % 3 == 1 ? i % 1000 == 1 : i % 3 == 2 && i % 2400 != 2;
      x.set(i, is_nan ? NAN : i == 4802 ? INFINITY : std::round(x.get(i).as<double>() * 400));
    }
    x.set(3 * (length - 1), 500);
    for (const bool largest : {true, false}) {
      const auto [positions, values, integers] = jit([&](Value v) {
        const auto differing = [&](const Value& of) {
          return sum(topk(of, 9, 0, largest).indices != slice(argsort(of, 0, largest), 0, 0, 9));
        };
        const Value plain = select(v, 1, 0);
        return std::tuple{
            differing(v),
            sum(topk(plain, 9, 0, largest).values != slice(sort(plain, 0, largest).values, 0, 0, 9)),
            differing(cast(plain, i32))};
      })(x);
      CHECK(positions.item<int64_t>() == 0);
      CHECK(values.item<int64_t>() == 0);
      CHECK(integers.item<int64_t>() == 0);
    }
  }
  check_gradient([](Value v) { return topk(v, 3).values; }, noise({2, 2100}, 6, f64));
}
