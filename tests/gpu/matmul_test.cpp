// Generated matmuls and convolutions on tensor cores, for each architecture.

#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "weft/inspect.h"
#include "weft/nn.h"
#include "weft/quantize.h"

using namespace weft;
using namespace weft::testing;

#define OF(...) [](const Values& x) -> Values { return {__VA_ARGS__}; }

namespace {

struct Product {
  const char* name;
  DType dtype;
  std::vector<Shape> shapes;
  Function function;
};

Value wide(const Value& x) { return cast(x, f32); }

Values with_gradients(const Value& y, const Values& x) {
  Values all = grad(y, {x[0], x[1]}, x[2]);
  all.push_back(y);
  return all;
}

const Product products[] = {
    {"both along the depth", f16, {{130, 584}, {264, 584}}, OF(nn::linear(wide(x[0]), wide(x[1])))},
    {"right across it", bf16, {{70, 200}, {200, 136}}, OF(matmul(x[0], x[1]))},
    {"left across it", bf16, {{72, 136}, {40, 72}}, OF(matmul(transpose(x[0]), transpose(x[1])))},
    {"both across it", f16, {{328, 136}, {328, 264}}, OF(matmul(transpose(x[0]), x[1]))},
    {"odd sizes", f16, {{33, 21}, {21, 35}}, OF(matmul(x[0], x[1]))},
    {"odd columns", bf16, {{33, 64}, {35, 64}}, OF(nn::linear(x[0], x[1]))},
    {"batches of heads", bf16, {{2, 40, 3, 32}, {3, 32, 24}}, OF(matmul(transpose(x[0], 1, 2), x[1]))},
    {"slices", f16, {{40, 96}, {48, 70}}, OF(matmul(slice(x[0], 1, 16, 64), slice(x[1], 1, 3, 67)))},
    {"gathered rows",
     f16,
     {{50, 64}, {64, 32}, {40}},
     OF(matmul(index_select(x[0], 0, cast(abs(x[2]) * 40, i64)), x[1]))},
    {"residual",
     bf16,
     {{200, 64}, {136, 64}, {136}, {200, 136}},
     OF(relu(nn::linear(x[0], x[1], x[2]) + x[3]))},
    {"two results",
     bf16,
     {{64, 128}, {64, 128}},
     [](const Values& x) -> Values {
       const Value y = nn::linear(x[0], x[1]);
       return {y, wide(y) * 3};
     }},
    {"padded", bf16, {{2, 16, 9, 9}, {24, 16, 3, 3}}, OF(relu(conv2d(x[0], x[1], {.padding = 1})))},
    {"stem", f16, {{1, 3, 20, 20}, {16, 3, 7, 7}}, OF(conv2d(x[0], x[1], {.stride = 2, .padding = 3}))},
    {"gradients",
     f16,
     {{2, 16, 9, 9}, {32, 16, 3, 3}, {2, 32, 5, 5}},
     [](const Values& x) { return with_gradients(conv2d(x[0], x[1], {.stride = 2, .padding = 1}), x); }},
};

/// Eighths, whose products and sums are exact in any order.
Tensor eighths(const Shape& shape, size_t seed, DType dtype) {
  Tensor values = noise(shape, seed);
  for (float& value : values.span<float>()) value = std::round(8 * std::clamp(value, -1.0F, 1.0F)) / 8;
  return values.to(dtype);
}

Tensors operands_of(const Product& product) {
  Tensors operands;
  for (const Shape& shape : product.shapes)
    operands.push_back(eighths(shape, operands.size(), product.dtype));
  return operands;
}

Case case_of(const Product& product) {
  Case each{product.name, product.function, operands_of(product)};
  each.expected = interpreted(each.function, each.operands);
  each.tolerances.assign(each.expected.size(), {1e-3, 1e-3});  // for the sign of a zero
  return each;
}

CompileOptions generated(int architecture, int multiprocessors = 128) {
  return {.target = "cuda",
          .gpu = {.multiprocessors = multiprocessors,
                  .cublas = false,
                  .cudnn = false,
                  .architecture = architecture},
          .verify_passes = true};
}

std::string schedules_of(const Case& each, const CompileOptions& options) {
  std::string all;
  for (const Report::Kernel& kernel : report(jit(each.function).graph(each.operands), options).kernels)
    if (kernel.kind == "contraction") all += kernel.schedule + "\n";
  return all;
}

}  // namespace

TEST_CASE("tensor cores multiply f16 from sm_75 on, bf16 from sm_80 on, and both by wgmma on sm_90") {
  for (const Product& product : products) {
    INFO(std::string(product.name));
    const Case each = case_of(product);
    for (const auto& [architecture, words] : {std::pair{90, "by wgmma"}, {80, "by mma.sync"}}) {
      const std::string schedules = schedules_of(each, generated(architecture));
      CHECK(count_in(schedules, words) == count_in(schedules, "\n"));
    }
    CHECK((count_in(schedules_of(each, generated(75)), "by mma.sync") > 0) == (product.dtype == f16));
  }
}

TEST_CASE("matmuls and convolutions on tensor cores give the interpreter's sums") {
  if (!cuda_device()) return;
  std::vector<Case> cases;
  std::ranges::transform(products, std::back_inserter(cases), case_of);
  // With one multiprocessor they get the largest tiles.
  for (const int architecture : {90, 80, 75})
    for (const int multiprocessors : {128, 1}) {
      INFO("sm_", architecture, " with ", multiprocessors, " multiprocessors");
      CompileOptions options = generated(architecture, multiprocessors);
      if (architecture == 90 && lacks_hopper()) continue;
      if (is_on_stand_in() && architecture == 75 && multiprocessors > 1) continue;
      if (is_on_stand_in() && architecture == 75) options.target = "cuda:2";
      check_compiled(cases, {"cuda", options});
    }
}

TEST_CASE("each tiling by wgmma gives the interpreter's sums") {
  if (!cuda_device() || lacks_hopper()) return;
  std::vector<Case> cases;
  std::ranges::transform(products, std::back_inserter(cases), case_of);
  check_candidates(cases, {"cuda", generated(90)});
}

TEST_CASE("persistent blocks take several tiles each, and their rings go round") {
  const Product large[] = {
      {"residual",
       bf16,
       {{4000, 328}, {2056, 328}, {2056}, {4000, 2056}},
       OF(relu(nn::linear(x[0], x[1], x[2]) + x[3]))},
      {"batches across the depth",
       f16,
       {{9, 200, 904}, {9, 200, 1096}},
       OF(matmul(transpose(wide(x[0]), 1, 2), wide(x[1])))},
      {"windows", bf16, {{12, 64, 56, 56}, {256, 64, 3, 3}}, OF(relu(conv2d(x[0], x[1], {.padding = 1})))}};
  std::vector<Case> cases;
  for (const Product& product : large) {
    INFO(std::string(product.name));
    cases.push_back({product.name, product.function, operands_of(product)});
    CHECK(count_in(schedules_of(cases.back(), generated(90)), "persistent") == 1);
  }
  if (!cuda_device() || lacks_hopper()) return;
  for (Case& each : cases) {
    each.expected =
        Context(compile(jit(each.function).graph(each.operands), {.winograd = false})).run(each.operands);
    each.tolerances = {{1e-3, 1e-3}};
  }
  check_candidates(cases, {"cuda", generated(90)});
}

TEST_CASE("two matrices of FP8 are widened for tensor cores, or with the option multiplied as they are") {
  const Function scaled = OF(nn::linear(dequantize(x[0], x[1]), dequantize(x[2], x[3])));
  const auto with = [&](DType left, DType right, int64_t rows, int64_t depth) {
    // Halves up to 1, so that a sum of 128 products has 10 bits.
    const auto halves = [&](int64_t extent, size_t seed, DType dtype) {
      Tensor values = noise({extent, depth}, seed);
      for (float& value : values.span<float>()) value = std::round(2 * std::clamp(value, -1.0F, 1.0F)) / 2;
      return values.to(dtype);
    };
    Case each{"scaled",
              scaled,
              {halves(rows, 0, left), eighths({rows, 1}, 1, f32), halves(136, 2, right),
               eighths({136, 1}, 3, f32)}};
    each.expected = interpreted(each.function, each.operands);
    each.tolerances = {{1e-3, 1e-3}};
    return each;
  };
  const Case cases[] = {with(f8e4m3fn, f8e4m3fn, 150, 400), with(f8e5m2, f8e4m3fn, 40, 70),
                        with(f8e4m3fn, f8e5m2, 4, 64)};
  CompileOptions as_they_are{.target = "cuda", .gpu = {.fp8 = true}, .verify_passes = true};
  for (const Case& each : std::span(cases).first(2)) {
    CHECK(count_in(schedules_of(each, {.target = "cuda"}), "in f16") == 1);
    CHECK(count_in(schedules_of(each, as_they_are), "in f8e4m3fn") == 1);
  }
  if (!cuda_device()) return;
  check_compiled(cases, {"cuda", generated(80)});
  if (lacks_hopper()) return;
  check_compiled(cases, {"cuda", generated(90)});
  check_candidates(cases, {"cuda", as_they_are});
}

TEST_CASE("the codes of a quantised weight reach tensor cores, and a factor that they would round does not") {
  const Case codes{"codes",
                   OF(nn::linear(wide(x[0]), wide(x[1]))),
                   {eighths({40, 64}, 1, bf16), Tensor::full({i8, {24, 64}}, -127)}};
  CHECK(count_in(schedules_of(codes, generated(80)), "by mma.sync") == 1);
  for (const DType dtype : {f32, f16, i16}) {
    const Case other{"", codes.function, {codes.operands[0], Tensor(dtype, {24, 64})}};
    CHECK(count_in(schedules_of(other, generated(80)), "by mma.sync") == 0);
  }
  if (!cuda_device()) return;
  Case run = codes;
  run.expected = interpreted(run.function, run.operands);
  check_compiled({&run, 1}, {"cuda", generated(80)});
}

TEST_CASE("tensor cores multiply bytes of either sign from sm_80 on") {
  const auto bytes = [](DType dtype, const Shape& shape) {
    const Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, i * 89 % 256 - (dtype == i8 ? 128 : 0));
    return tensor;
  };
  const Variable weight("weight", bytes(i8, {160, 40}));
  const Function linear = OF(matmul(cast(x[0], i32), transpose(cast(x[1], i32))) - 7);
  std::vector<Case> cases{
      {"signed", linear, {bytes(i8, {70, 400}), bytes(i8, {136, 400})}},
      {"unsigned rows", linear, {bytes(u8, {33, 50}), bytes(i8, {35, 50})}},
      {"unsigned columns", linear, {bytes(i8, {9, 208}), bytes(u8, {20, 208})}},
      {"across the depth",
       OF(matmul(cast(x[0], i32), cast(x[1], i32))),
       {bytes(u8, {40, 64}), bytes(u8, {64, 48})}},
      {"a weight",
       [=](const Values& x) -> Values { return {matmul(cast(x[0], i32), cast(weight, i32))}; },
       {bytes(u8, {4, 160})}}};
  for (Case& each : cases) {
    INFO(each.name);
    each.expected = interpreted(each.function, each.operands);
    CHECK(count_in(schedules_of(each, generated(80)), "mma.sync") == 1);
    CHECK(count_in(schedules_of(each, generated(75)), "mma.sync") == 0);
  }
  CHECK(count_in(schedules_of(cases.back(), generated(80)), "streams") == 1);
  if (cuda_device()) check_compiled(cases, {"cuda", generated(80)});
}

TEST_CASE("up to 16 rows stream their weights to tensor cores, and four bits are decoded on the way") {
  const auto codes = [](DType dtype, const Shape& shape) {
    const Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, i * 89 % 256 - (dtype == i8 ? 128 : 0));
    return tensor;
  };
  const Function plain = OF(relu(nn::linear(x[0], x[1]))), bytes = OF(nn::linear(wide(x[0]), wide(x[1]))),
                 packed = OF(nn::linear(x[0], cast(dequantize(x[1], x[2]), x[0].dtype())));
  const auto four_bits = [&](int64_t rows, int64_t columns, int64_t depth, DType dtype) -> Case {
    return {"four bits",
            packed,
            {eighths({rows, depth}, 0, dtype), codes(u8, {columns, depth / 2}),
             eighths({columns, depth / 32}, 1, bf16)}};
  };
  std::vector<Case> cases{{"two rows", plain, {eighths({2, 32}, 0, f16), eighths({8, 32}, 1, f16)}},
                          {"uneven", plain, {eighths({11, 568}, 0, bf16), eighths({37, 568}, 1, bf16)}},
                          {"bytes", bytes, {eighths({16, 576}, 0, bf16), codes(i8, {24, 576})}},
                          four_bits(3, 40, 1152, bf16),
                          four_bits(16, 19, 160, f16),
                          four_bits(40, 72, 224, bf16),
                          {"joined codes",
                           OF(nn::linear(wide(x[0]), wide(concat({x[1], x[2]}, 0)))),
                           {eighths({40, 128}, 0, bf16), codes(i8, {8, 128}), codes(i8, {128, 128})}},
                          {"padded codes",
                           OF(nn::linear(wide(x[0]), wide(concat({x[1], zeros({104, 128}, i8)}, 0)))),
                           {eighths({40, 128}, 0, bf16), codes(i8, {24, 128})}}};
  for (Case& each : cases) {
    INFO(each.name);
    each.expected = interpreted(each.function, each.operands);
    each.tolerances.assign(each.expected.size(), {1e-3, 1e-3});
    CHECK(count_in(schedules_of(each, generated(80)),
                   each.operands[0].shape()[0] <= 16 ? "streams to mma.sync" : "by mma.sync") == 1);
  }
  if (!cuda_device()) return;
  for (const int multiprocessors : {128, 1}) check_compiled(cases, {"cuda", generated(80, multiprocessors)});
  if (!lacks_hopper()) check_candidates(cases, {"cuda", generated(90)});
}

TEST_CASE("a team takes several rows of a matrix that multiplies one vector") {
  const auto codes = [](DType dtype, const Shape& shape) {
    const Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, i * 89 % 256 - (dtype == i8 ? 128 : 0));
    return tensor;
  };
  std::vector<Case> cases{
      {"uneven",
       OF(nn::linear(x[0], x[1]) + x[2]),
       {eighths({1, 172}, 0, f32), eighths({261, 172}, 1, f32), eighths({261}, 2, f32)}},
      {"gated",
       OF(relu(nn::linear(x[0], x[1])) * nn::linear(x[0], x[2])),
       {eighths({1, 1024}, 0, bf16), eighths({256, 1024}, 1, bf16), eighths({256, 1024}, 2, bf16)}},
      {"bytes", OF(nn::linear(x[0], wide(x[1]))), {eighths({1, 576}, 0, f32), codes(i8, {320, 576})}},
      {"four bits",
       OF(nn::linear(x[0], wide(dequantize(x[1], x[2])))),
       {eighths({1, 1152}, 0, f32), codes(u8, {288, 576}), eighths({288, 36}, 1, bf16)}}};
  for (Case& each : cases) {
    INFO(each.name);
    each.expected = interpreted(each.function, each.operands);
    each.tolerances.assign(each.expected.size(), {1e-3, 1e-3});
    std::string schedules;
    for (const Report::Kernel& kernel :
         report(jit(each.function).graph(each.operands), generated(80)).kernels)
      schedules += kernel.schedule;
    CHECK(count_in(schedules, "threads take") == 1);
  }
  if (!cuda_device()) return;
  for (const int multiprocessors : {128, 1}) check_compiled(cases, {"cuda", generated(80, multiprocessors)});
}

TEST_CASE("weights that weft quantises to four bits reach tensor cores in mixed precision") {
  const nn::Linear layer(256, 64);
  const Tensor x = eighths({40, 256}, 0, f32);
  const Graph graph = jit([&](Value input) { return layer(input); }).graph(x);
  CompileOptions options{
      .target = "cuda", .weights = WeightType::int4, .mixed_precision = bf16, .verify_passes = true};
  std::string schedules;
  for (const Report::Kernel& kernel : report(graph, options).kernels) schedules += kernel.schedule;
  CHECK(count_in(schedules, "by wgmma") == 1);
  if (!cuda_device()) return;
  const Tensor found = Context(compile(graph, options)).run({x})[0];
  options.target = "cpu";
  options.quantize_activations = false;  // as on a GPU
  // Each of 256 terms is below 1/16, and is rounded by at most 2^-9 of itself.
  check_values(found, Context(compile(graph, options)).run({x})[0], 5e-3);
}

TEST_CASE("the quick functions of an epilogue stay within a rounding, and keep infinities and NaN") {
  if (!cuda_device()) return;
  Tensor bias = noise({32}, 2);
  for (int i = 0;
       const double special : {-HUGE_VAL, HUGE_VAL, double{NAN}, 80.0, -80.0, 200.0, -200.0, 1e30, -1e30})
    bias.set(i++, special);
  const auto activations = [](const Values& x) -> Values {
    const Value y = nn::linear(x[0], x[1], x[2]);
    return {gelu(y), gelu(y, Gelu::tanh), sigmoid(y), tanh(y), exp(y), 1 / y};
  };
  Case each{
      "activations", activations, {eighths({40, 16}, 0, bf16), eighths({32, 16}, 1, bf16), bias.to(bf16)}};
  each.expected = interpreted(each.function, each.operands);
  each.tolerances.assign(each.expected.size(), {8, 1});
  CHECK(count_in(inspect(jit(activations).graph(each.operands), Stage::cuda, generated(80)),
                 "quick_divide(") > 1);
  const auto steps = [](Value x) { return cast(floor(wide(nn::linear(x, x)) / 41), bf16); };
  CHECK(count_in(inspect(jit(steps).graph(each.operands[0]), Stage::cuda, generated(80)), "quick_divide(") ==
        0);
  check_compiled({&each, 1}, {"cuda", generated(80)});
}
