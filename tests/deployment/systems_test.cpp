// Objects for WebAssembly, Windows and macOS. `WEFT_TEST_DEVICES=wasm` runs the whole op table in this way.

#include "frontend/expect.h"
#include "support/cases.h"
#include "support/other_systems.h"
#include "support/random_tensors.h"
#include "support/shell.h"

using namespace weft;
using namespace weft::testing;

namespace {

Case compared(std::string name, Function function, Tensors operands, Tolerance tolerance = {}) {
  Tensors expected = interpreted(function, operands);
  const std::vector<Tolerance> tolerances(expected.size(), tolerance);
  return {std::move(name), std::move(function), std::move(operands), std::move(expected), tolerances};
}

/// One case for each kind of kernel.
std::vector<Case> kernels() {
  RandomTensors random("systems");
  const auto floats = [&](Shape shape) { return random({f32, std::move(shape)}, {-1, 1}); };
  std::vector<Case> cases{
      compared("matmul", [](const Values& x) { return Values{gelu(matmul(x[0], x[1]))}; },
               {floats({70, 130}), floats({130, 90})}, {8, 16}),
      compared("convolution", [](const Values& x) { return Values{max_pool2d(conv2d(x[0], x[1]), 2)}; },
               {floats({2, 5, 20, 21}), floats({19, 5, 3, 3})}, {8, 8}),
      compared("attention",
               [](const Values& x) { return Values{scaled_dot_product_attention(x[0], x[1], x[2])}; },
               {floats({1, 2, 37, 16}), floats({1, 2, 41, 16}), floats({1, 2, 41, 16})}, {8, 1}),
      compared("integers", [](const Values& x) { return Values{matmul(cast(x[0], i32), cast(x[1], i32))}; },
               {random({u8, {9, 64}}, {0, 255}), random({i8, {64, 20}}, {-128, 127})}),
      compared("loop",
               [](const Values& x) {
                 return Values{while_loop([](Value y) { return max(y) > 0.01; },
                                          [](Value y) { return y * 0.5; }, x[0])};
               },
               {floats({3, 50})}),
      compared("reductions",
               [](const Values& x) { return Values{softmax(x[0], 1), argmax(x[0], 0), cumsum(x[0], 1)}; },
               {floats({33, 45})}, {8, 8})};
  cases[0].sources = {Source::input, Source::variable};
  return cases;
}

/// WebAssembly has no fused multiply-add, no f16 and no upper half of a product, and these need them.
std::vector<Case> arithmetic() {
  RandomTensors random("arithmetic");
  std::vector<Case> cases;
  for (const DType dtype : {f32, f64}) {
    const auto functions = [](const Values& x) {
      return Values{exp(x[0]), log(x[0]), sin(x[0]), cos(x[1]), tanh(x[0]), erf(x[0]), pow(abs(x[0]), x[2])};
    };
    const Tensor x = random({dtype, {4000}}, {-80, 80, 0.2}), large = random({dtype, {4000}}, {-1e30, 1e30});
    const Tensor powers = random({dtype, {4000}}, {-15, 15});
    // The host's own results, which the emulation may miss only by the last place.
    Graph graph;
    const Values operands{graph.input("x", dtype, {4000}), graph.input("large", dtype, {4000}),
                          graph.input("powers", dtype, {4000})};
    for (int number = 0; const Value& result : functions(operands))
      graph.output(fmt::format("y{}", number++), result);
    cases.push_back({fmt::format("functions of {}", name_of(dtype)),
                     functions,
                     {x, large, powers},
                     Context(compile(graph)).run({x, large, powers}),
                     std::vector<Tolerance>(7, {1})});
    cases.push_back(compared("fmod", [](const Values& v) { return Values{fmod(v[0], v[1])}; }, {x, powers}));
  }
  const Tensor halves(f16, {1 << 16});
  for (int64_t bits = 0; bits < halves.size(); ++bits) halves.set(bits, Scalar::from_bits(f16, bits));
  // Times these, a half lies on, just above and just below a tie of two others.
  const Tensor factors = Tensor::from<float>({1, 1.5, 1.5000001, 1.4999999}, {4, 1});
  cases.push_back(compared(
      "f16", [](const Values& x) { return Values{cast(x[0], f32), cast(cast(x[0], f32) * x[1], f16)}; },
      {halves, factors}));
  return cases;
}

void check_on(std::string_view name) {
  const Device& device = *std::ranges::find(other_systems(), name, &Device::name);
  if (!device.lacks.empty()) return fmt::print("skipped: {}, because there is no {}\n", name, device.lacks);
  check_compiled(kernels(), device);
  check_compiled(arithmetic(), device);

  // Weights in blocks, whose products with bytes have an instruction only on the host.
  const Variable weight("weight", noise({48, 128}, 1));
  Graph graph;
  graph.output("y", matmul(graph.input("x", f32, {5, 128}), transpose(weight)));
  Device quantized = device;
  quantized.options.weights = WeightType::int4;
  const Tensors inputs{noise({5, 128}, 2)};
  check_object(
      graph,
      {{"int4", inputs, Context(compile(graph, {.weights = WeightType::int4})).run(inputs), {{8, 16}}}},
      quantized);
}

Graph layer() {
  const Variable weight("weight", noise({64, 64}, 1)), calls("calls", Tensor(f32, {5000}));
  Graph graph;
  const Value bytes =
      matmul(cast(graph.input("a", i8, {8, 64}), i32), cast(graph.input("b", i8, {64, 64}), i32));
  graph.output("y", softmax(matmul(cast(bytes, f32), weight), -1));
  assign(calls, calls + 1);
  return graph;
}

}  // namespace

TEST_CASE("an object for WebAssembly runs under Node") { check_on("wasm"); }

TEST_CASE("objects for Windows run under Wine") {
  check_on("windows-gnu");
  check_on("windows-msvc");
}

TEST_CASE("an object for WebAssembly computes in vectors") {
  CHECK(count_in(inspect(layer(), Stage::assembly, {.triple = "wasm32"}), "f32x4.mul") > 0);
}

TEST_CASE("an object for macOS links, needs only libSystem and reads no system register") {
  const TemporaryFolder folder;
  compile_object(layer(), folder / "m.o", {}, {.triple = "arm64-apple-macos"});
  folder.write("main.c", R"(
    #include "m.h"
    static _Alignas(64) char workspace[M_WORKSPACE_BYTES], state[M_STATE_BYTES];
    static int8_t a[8 * 64], b[64 * 64];
    static float y[8 * 64];
    int main(void) { return m_reset(state), m_run(workspace, state, a, b, y); })");
  folder.write("libSystem.tbd", R"(--- !tapi-tbd
tbd-version: 4
targets: [arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [arm64-macos]
    symbols: [_bzero, _memcpy, _memset, dyld_stub_binder]
...
)");
  output_of(folder,
            "clang-22 --target=arm64-apple-macos11 -ffreestanding -Wall -Werror -c main.c && ld64.lld-22 "
            "-arch arm64 "
            "-platform_version macos 11.0 11.0 -fatal_warnings main.o m.o libSystem.tbd -o main");
  const std::string code = output_of(folder, "llvm-objdump-22 --disassemble main");
  CHECK(count_in(code, "mach-o arm64") == 1);
  CHECK(count_in(code, "sdot") > 0);
  CHECK(count_in(code, "mrs") == 0);
}

TEST_CASE("what another system cannot take is refused") {
  const TemporaryFolder folder;
  const Graph graph = layer();
  check_error("compile an object", [&] { compile(graph, {.triple = "x86_64-windows-msvc"}); });
  check_error("link it with",
              [&] { compile_object(graph, folder / "m.so", {.shared = true}, {.triple = "wasm32"}); });
  for (const char* triple :
       {"x86_64-apple-macos", "aarch64-windows-msvc", "arm64-apple-ios", "wasm64", "riscv64"})
    check_error("cannot generate code",
                [&] { compile_object(graph, folder / "m.o", {}, {.triple = triple}); });
  check_error("no processor",
              [&] { compile_object(graph, folder / "m.o", {}, {.triple = "wasm32", .cpu = "znver4"}); });
  Graph large;
  large.output("y", large.input("x", f32, {1 << 29}) + 1);
  check_error("2 GiB", [&] { compile_object(large, folder / "m.o", {}, {.triple = "wasm32"}); });
  CHECK(std::filesystem::is_empty(folder.path()));
}
