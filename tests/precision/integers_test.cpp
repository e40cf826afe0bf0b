// Quantised layers. Scales are powers of two here, so that the float definition is exact and every code must
// agree.

#include "frontend/expect.h"
#include "support/cases.h"
#include "support/random_tensors.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

namespace {

Value real(const Value& codes, const Operand& zero_point, const Operand& scale) {
  return (cast(codes, f32) - zero_point) * scale;
}
Value codes_of(const Value& x, double zero_point, double scale, DType dtype = u8) {
  return cast(round(x / scale) + zero_point, dtype);
}
/// Along the first of `rank` axes.
Value channel_scales(int64_t channels, int64_t rank) {
  Shape shape(rank, 1);
  shape[0] = channels;
  Tensor scales(f32, shape);
  for (int64_t i = 0; i < channels; ++i) scales.set(i, std::ldexp(1.0, -5 - static_cast<int>(i % 3)));
  return constant(scales);
}

/// A third are the least or the largest code.
Tensor bytes(const std::string& name, DType dtype, Shape shape) {
  return RandomTensors(name)({dtype, std::move(shape)}, {-128, 255, 0, 0.3});
}

Case exact(std::string name, const Function& function, const Tensors& operands,
           Source weight = Source::variable) {
  return {std::move(name), function, operands, interpreted(function, operands), {}, {Source::input, weight}};
}

/// Every CPU gets every case, since each has instructions of its own. The GPUs share them.
void check_everywhere(const std::vector<Case>& cases) {
  std::vector<Device> others;
  for (Device device : case_devices()) {
    if (device.name == "avx2" && std::ranges::count(case_devices(), "host", &Device::name) > 0) continue;
    if (device.options.target != "cpu" || !device.options.optimize) {
      others.push_back(device);
      continue;
    }
    check_compiled(cases, device);
    if (device.name != "aarch64") continue;
    device.options.cpu = "aarch64";
    check_compiled(cases, device);
  }
  for (size_t turn = 0; turn < others.size(); ++turn) {
    std::vector<Case> share;
    for (size_t i = turn; i < cases.size(); i += others.size()) share.push_back(cases[i]);
    check_compiled(share, others[turn]);
  }
}

Graph small_network() {
  Graph graph;
  const auto layer = [](const Value& x, const std::string& name, const Shape& shape,
                        const ConvOptions& options) {
    const Value filter = real(Variable(name, bytes(name, i8, shape)), 0, channel_scales(shape[0], 4));
    return codes_of(conv2d(real(x, 0, 0.1), filter, options), 0, 7.3);
  };
  Value x = layer(graph.input("x", u8, {1, 128, 20, 20}), "first", {128, 128, 3, 3}, {.padding = 1});
  x = codes_of(max_pool2d(real(x, 0, 0.1), 3, {.stride = 2, .padding = 1}), 0, 0.1);
  const Value y = layer(layer(x, "depthwise", {128, 1, 3, 3}, {.padding = 1, .groups = 128}), "last",
                        {128, 128, 1, 1}, {});
  graph.output("y", codes_of(real(x, 0, 0.1) + real(y, 0, 0.3), 0, 0.7));
  return graph;
}

}  // namespace

TEST_CASE("integer matmuls are exact, whatever their types and zero points") {
  struct Row {
    DType left, right;
    int left_zero, right_zero;
    int64_t rows, depth, columns;
    Source weight = Source::variable;
  };
  std::vector<Case> cases;
  for (const Row& r : {Row{u8, i8, 0, 0, 23, 64, 48},
                       {u8, i8, 0, 0, 11, 2900, 21},
                       {u8, i8, 0, 0, 1, 200, 70},
                       {u8, i8, 131, 0, 31, 1412, 35},
                       {i8, i8, -128, 0, 14, 36, 16},
                       {i8, i8, 5, 0, 7, 13, 9},
                       {u8, u8, 9, 140, 19, 70, 3},
                       {i8, u8, -3, 128, 9, 40, 1},
                       {u8, i8, 0, -7, 13, 44, 35, Source::input},
                       {i8, i8, 1, 0, 9, 7, 5, Source::input}}) {
    const std::string name = fmt::format("{} - {} x {} - {}, {}x{}x{}", name_of(r.left), r.left_zero,
                                         name_of(r.right), r.right_zero, r.rows, r.depth, r.columns);
    const Function function = [=](const Values& v) {
      return Values{matmul(cast(v[0], i32) - r.left_zero, cast(v[1], i32) - r.right_zero)};
    };
    cases.push_back(
        exact(name, function,
              {bytes(name, r.left, {r.rows, r.depth}), bytes(name + "w", r.right, {r.depth, r.columns})},
              r.weight));
  }
  // As after a ReLU: few bytes are large in some rows, and many in others.
  Tensor sparse = RandomTensors("sparse")({u8, {70, 800}}, {0, 60, 0, 0.004});
  for (int64_t i = 0; i < 800 * 5; i += 3) sparse.set(800 * 20 + i, 200);
  // Each pair of these products would saturate 16 bits.
  const Function product = [](const Values& v) { return Values{matmul(cast(v[0], i32), cast(v[1], i32))}; };
  cases.push_back(exact("sparse", product, {sparse, bytes("dense", i8, {800, 40})}));
  for (const int code : {64, 65})
    cases.push_back(exact(fmt::format("{} x -128", code), product,
                          {Tensor::full({u8, {8, 128}}, code), Tensor::full({i8, {128, 16}}, -128)}));
  for (const int weight : {-128, 127, 64})
    cases.push_back(exact(fmt::format("255 x {}", weight), product,
                          {Tensor::full({u8, {12, 160}}, 255), Tensor::full({i8, {160, 32}}, weight)}));
  check_everywhere(cases);
}

TEST_CASE("weights of seven bits may be set to eight") {
  const Variable weight("w", RandomTensors("small")({i8, {256, 40}}, {-64, 64}));
  const auto product = [&](Value x, Value zero_point) {
    return matmul(cast(x, i32) - cast(zero_point, i32), cast(weight, i32));
  };
  auto compiled = jit(product);
  const Tensor x = bytes("x", u8, {20, 256}), zero_point = Tensor::scalar<uint8_t>(120);
  for (int turn = 0; turn < 2; ++turn) {
    const Tensors expected =
        interpreted([&](const Values& v) { return Values{product(v[0], v[1])}; }, {x, zero_point});
    check_values(compiled(x, zero_point), expected[0], 0);
    weight.set(bytes("large", i8, {256, 40}));
  }
}

TEST_CASE("quantised convolutions give the codes of their definition") {
  struct Row {
    const char* name;
    Shape image, filter;
    ConvOptions options;
    int zero_point = 0;
    DType codes = u8;
    int filter_zero = 0;
  };
  std::vector<Case> cases;
  for (const Row& r :
       {Row{"stem", {1, 3, 17, 18}, {20, 3, 7, 7}, {.stride = 2, .padding = 3}, 114},
        {"padded", {2, 16, 6, 7}, {24, 16, 3, 3}, {.padding = 1}},
        {"signed", {1, 16, 5, 5}, {8, 16, 3, 3}, {.padding = 1}, -20, i8, 3},
        {"one tap", {1, 24, 7, 6}, {40, 24, 1, 1}, {.stride = 2}, 77},
        {"groups", {1, 10, 6, 6}, {6, 5, 2, 3}, {.padding = 2, .dilation = 2, .groups = 2}, 30},
        {"depthwise", {2, 44, 9, 37}, {44, 1, 3, 3}, {.padding = 1, .groups = 44}, 101},
        {"depthwise of 5",
         {1, 24, 12, 11},
         {24, 1, 5, 5},
         {.stride = 2, .padding = 2, .groups = 24},
         -8,
         i8,
         11},
        {"narrow depthwise", {1, 3, 6, 6}, {6, 1, 3, 3}, {.groups = 3}, 9}}) {
    const Function function = [=](const Values& v) {
      const Value filter = real(v[1], r.filter_zero, channel_scales(r.filter[0], 4));
      return Values{codes_of(conv2d(real(v[0], r.zero_point, 0.25), filter, r.options) + 3, 101, 8, r.codes)};
    };
    cases.push_back(
        exact(r.name, function, {bytes(r.name, r.codes, r.image), bytes("filter", i8, r.filter)}));
  }
  const Function transposed = [](const Values& v) {
    return Values{conv_transpose2d(real(v[0], 50, 0.5), real(v[1], 0, channel_scales(6, 3)),
                                   {.stride = 2, .padding = 1})};
  };
  cases.push_back(
      exact("transposed", transposed, {bytes("x", u8, {1, 8, 4, 5}), bytes("w", i8, {8, 6, 3, 3})}));
  // Only the filter is quantised.
  const Function of_floats = [](const Values& v) {
    return Values{conv2d(round(v[0] * 8), real(v[1], 130, channel_scales(20, 4)), {.padding = 1})};
  };
  cases.push_back(exact("of floats", of_floats, {noise({1, 16, 6, 5}, 1), bytes("w", u8, {20, 16, 3, 3})}));
  check_everywhere(cases);
}

TEST_CASE("pools and sums of codes, and ties, follow the definition") {
  const Function layers = [](const Values& v) {
    const Value x = real(v[0], 60, 0.5), y = real(v[1], -3, 0.25);
    return Values{codes_of(max_pool2d(x, 3, {.stride = 2, .padding = 1}), 60, 0.5),
                  codes_of(avg_pool2d(x, 2, {.padding = 1}), 7, 0.5), mean(y, {2, 3}),
                  codes_of(x + y, -5, 1, i8),
                  // 6 has few digits, so its quotients are exact ties.
                  codes_of(x * 2, 0, 6), codes_of(y, 129, 0.5)};
  };
  const Function rounding = [](const Values& v) {
    return Values{codes_of(v[0], 0, 1), codes_of(v[0], 3, 1), codes_of(v[0], -7, 1, i8),
                  codes_of(v[0], 0, 0.1, i8)};
  };
  const float infinity = std::numeric_limits<float>::infinity();
  check_everywhere(
      {exact("layers", layers, {bytes("x", u8, {1, 12, 8, 8}), bytes("y", i8, {1, 12, 8, 8})}, Source::input),
       exact("rounding", rounding,
             {Tensor::from({0.5F, 1.5F, 2.5F, -0.5F, -3.5F, 0.05F, 0.25F, 254.5F, 255.5F, -121.5F, 1e10F,
                            -1e10F, infinity, -infinity, std::nanf("")})})});
}

TEST_CASE("a depthwise convolution of floats has whole tiles and tails") {
  std::vector<Case> cases;
  const auto add = [&](const std::string& name, const Function& function, Shape image, Shape filter) {
    const Tensors operands{bytes(name, i8, std::move(image)).to(f32),
                           bytes("filter", i8, std::move(filter)).to(f32)};
    cases.push_back(exact(name, function, operands));
  };
  add("dilated",
      [](const Values& v) {
        return Values{
            relu(conv2d(v[0], v[1], {.stride = {1, 2}, .padding = 2, .dilation = {2, 1}, .groups = 19}))};
      },
      {2, 19, 33, 70}, {19, 1, 3, 4});
  add("long",
      [](const Values& v) { return Values{conv1d(v[0], v[1], {.padding = 15, .groups = 40}) + v[0]}; },
      {2, 40, 75}, {40, 1, 31});
  check_everywhere(cases);
}

TEST_CASE("each level multiplies bytes with the instruction that it has") {
  struct Row {
    const char *triple, *cpu, *instruction;
  };
  for (const auto& [triple, cpu, instruction] : {Row{"x86_64", "x86-64-v3", "vpmaddubsw"},
                                                 {"x86_64", "alderlake", "{vex}\tvpdpbusd"},
                                                 {"x86_64", "x86-64-v4", "vpmaddubsw"},
                                                 {"x86_64", "znver4", "vpdpbusd"},
                                                 {"aarch64", "neoverse-n1", "sdot"},
                                                 {"aarch64", "cortex-a72", "mla"}}) {
    INFO(std::string(cpu));
    CHECK(count_in(inspect(small_network(), Stage::assembly, {.triple = triple, .cpu = cpu}), instruction) >=
          20);
  }
}

TEST_CASE("a quantised network has bytes between its layers, and in its artifact") {
  const TemporaryFolder folder;
  for (const char* target : {"cpu", "cuda", "opencl"}) {
    INFO(std::string(target));
    const Executable executable =
        compile(small_network(), {.target = target, .cpu = target == std::string("cpu") ? "native" : ""});
    // The padded image, and the first layer's result.
    CHECK(executable.statistics().arena_bytes <= 128 * (22 * 22 + 20 * 20));
    CHECK(executable.statistics().kernels <= 6);
    executable.save(folder / "network.weft");
    CHECK(std::filesystem::file_size(folder / "network.weft") < 1.3 * 128 * (128 * 10 + 9));
  }
}
