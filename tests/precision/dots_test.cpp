// Matmuls on the processor's dot products. The device avx512-schedules emulates those of AVX-512.

#include "frontend/expect.h"
#include "support/cases.h"
#include "support/random_tensors.h"
#include "support/temporary.h"
#include "weft/runtime/artifact.h"

using namespace weft;
using namespace weft::testing;

namespace {

Value widened_product(const Value& a, const Value& b) {
  const DType sums = is_float(a.dtype()) ? f32 : i32;
  return matmul(cast(a, sums), cast(b, sums));
}

Graph product_graph(DType left, DType right) {
  Graph graph;
  const Value a = graph.input("a", left, {64, 64});
  graph.output("c", widened_product(a, graph.input("b", right, {64, 64})));
  return graph;
}

}  // namespace

TEST_CASE("products of narrow operands match the interpreter") {
  const std::pair<DType, DType> types[] = {{bf16, bf16}, {bf16, i8}, {u8, i8}, {i8, i8}, {i16, u8}};
  std::vector<Case> cases;
  for (const auto& [left, right] : types) {
    // Whole tiles; tails; depths of half a group and of none; several slabs.
    for (const auto& [rows, depth, columns] :
         {std::array<int64_t, 3>{12, 64, 64}, {13, 44, 35}, {9, 22, 17}, {8, 7, 5}, {14, 2900, 20}}) {
      const std::string name =
          fmt::format("{} x {}, {}x{}x{}", name_of(left), name_of(right), rows, depth, columns);
      const bool transposes = cases.size() % 3 == 1;
      const Function function = [=](const Values& v) {
        return Values{transposes ? widened_product(transpose(v[0]), transpose(v[1]))
                                 : widened_product(v[0], v[1])};
      };
      RandomTensors random(name);
      const Distribution range = is_float(left) ? Distribution{} : Distribution{-128, 255, 0, 0.3};
      const Tensors operands{
          random({left, transposes ? Shape{depth, rows} : Shape{rows, depth}}, range),
          random({right, transposes ? Shape{columns, depth} : Shape{depth, columns}}, range)};
      cases.push_back({name,
                       function,
                       operands,
                       interpreted(function, operands),
                       {{is_float(left) ? 8.0 : 0, 3.0 * depth}},
                       {Source::input, cases.size() % 2 ? Source::variable : Source::input}});
    }
  }
  for (const int64_t channels : {16, 3}) {
    const Function function = [](const Values& v) {
      return Values{conv2d(cast(v[0], f32), cast(v[1], f32), {.padding = 1})};
    };
    const Tensors operands{noise({2, channels, 5, 6}, 1, bf16), noise({20, channels, 3, 2}, 2, bf16)};
    cases.push_back({fmt::format("convolution of {}", channels),
                     function,
                     operands,
                     interpreted(function, operands),
                     {{8, 30}}});
  }
  for (const Device& device : devices())
    if (device.name == "host" || device.name.starts_with("avx")) check_compiled(cases, device);
}

TEST_CASE("each level uses the instructions that it has") {
  struct Row {
    DType left, right;
    const char *cpu, *instruction;
  };
  for (const auto& [left, right, cpu, instruction] :
       {Row{bf16, bf16, "znver4", "vdpbf16ps"}, Row{u8, i8, "cascadelake", "vpdpbusd"},
        Row{i16, i8, "x86-64-v4-vnni", "vpdpwssd"}, Row{i8, i8, "x86-64-v4", "vpmaddwd"},
        Row{u8, i8, "x86-64-v3", "vpmaddwd"}, Row{bf16, bf16, "cascadelake", "vfmadd"}}) {
    INFO(std::string(cpu), " ", std::string(instruction));
    const CompileOptions options{.triple = "x86_64-linux-gnu", .cpu = cpu};
    CHECK(count_in(inspect(product_graph(left, right), Stage::assembly, options), instruction) >= 12);
  }
}

TEST_CASE("a file has the levels with dot products only if a kernel uses them") {
  const TemporaryFolder folder;
  const auto levels = [&](DType left, DType right) {
    compile(product_graph(left, right), {.triple = "x86_64-linux-gnu"}).save(folder / "product.weft");
    const Executable loaded = Executable::load(folder / "product.weft");
    std::string names;
    for (const artifact::Code& code : artifact::contents(loaded).code) names += code.level + " ";
    return names;
  };
  CHECK(levels(f32, f32) == "x86-64-v4 x86-64-v3 ");
  CHECK(levels(bf16, bf16) == "x86-64-v4-bf16 x86-64-v4 x86-64-v3 ");
  CHECK(levels(u8, i8) == "x86-64-v4-vnni x86-64-v4 x86-64-v3-vnni x86-64-v3 ");
}
