// What NVIDIA's compiler makes of the kernels of the benchmarks. Nothing runs. By default it takes a few of
// the rows, for sm_80. With WEFT_TEST_ALL_ROWS=80,90 it takes all, for those architectures, and prints each
// kernel's registers.

#include <regex>
#include <set>
#include <sstream>

#include "cuda/stand_in.h"
#include "frontend/expect.h"
#include "gpu/cuda/api.h"
#include "models.h"
#include "support/cases.h"
#include "weft/inspect.h"
#include "weft/optim.h"
#include "weft/quantize.h"

using namespace weft;
using namespace weft::testing;

namespace {

const char* const all_rows = std::getenv("WEFT_TEST_ALL_ROWS");

bool lacks_toolkit() {
  if (has_real_nvrtc()) return false;
  std::puts("skipped: no GPU toolkit, so nothing shows what ptxas makes of the kernels");
  return true;
}

struct Compiled {
  std::string ptx, log;
};

/// NVRTC has ptxas in it, and this is how the runtime gets its code.
Compiled compile_for(const std::string& source, const std::string& architecture) {
  use_cuda_stand_in();  // which must be loaded first
  static const auto* const api = new gpu::cuda::NvrtcApi{{{"the real NVRTC", {real_nvrtc_file()}}}};
  const std::string target = "--gpu-architecture=sm_" + architecture + (architecture == "90" ? "a" : "");
  std::vector options{target.c_str(), "--std=c++17", "--fmad=false", "--ptxas-options=-v"};
  if (int major = 0, minor = 0;
      api->version(&major, &minor) == 0 && std::pair(major, minor) >= std::pair(12, 9))
    options.push_back("--no-cache");
  gpu::cuda::Program* program = nullptr;
  REQUIRE(api->create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr) == 0);
  const int status = api->compile(program, options.size(), options.data());
  const auto text_of = [&](auto size_of, auto get) {
    size_t bytes = 0;
    size_of(program, &bytes);
    std::string text(bytes, '\0');
    get(program, text.data());
    return text;
  };
  Compiled compiled{status == 0 ? text_of(api->ptx_size, api->ptx) : "", text_of(api->log_size, api->log)};
  api->destroy(&program);
  INFO(compiled.log);
  REQUIRE(status == 0);
  return compiled;
}

/// Checks each kernel of these kinds: it spills nothing, and its PTX matches each pattern.
void check_row(const std::string& name, const std::vector<TensorType>& types, const Function& function,
               const std::set<std::string>& kinds, const std::vector<std::string>& patterns = {},
               int newest = 80) {
  Graph graph;
  Values inputs;
  inputs.reserve(types.size());
  for (const auto& [dtype, shape] : types)
    inputs.push_back(graph.input(fmt::format("x{}", inputs.size()), dtype, shape));
  for (int i = 0; const Value& result : function(inputs)) graph.output(std::to_string(i++), result);

  int checked = 0;
  for (const Report::Kernel& kernel :
       report(graph, {.target = "cuda", .gpu = {.cublas = false, .cudnn = false, .architecture = newest}})
           .kernels) {
    if (!kinds.contains(kernel.kind)) continue;
    std::istringstream architectures(newest == 90 ? "90" : all_rows == nullptr ? "80" : all_rows);
    for (std::string architecture; std::getline(architectures, architecture, ','); ++checked) {
      const Compiled compiled = compile_for(kernel.listings.back().text, architecture);
      INFO(name, ", ", kernel.name, ": ", kernel.schedule, "\n", compiled.log);
      CHECK(count_in(compiled.log, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") == 1);
      CHECK(count_in(compiled.log, "instructions are serialized") == 0);
      for (const std::string& pattern : patterns) {
        INFO(pattern);
        CHECK(std::regex_search(compiled.ptx, std::regex(pattern)));
      }
      if (std::smatch used;
          all_rows != nullptr && std::regex_search(compiled.log, used, std::regex(R"(\d+ registers)")))
        fmt::print("sm_{} {}, {}: {}; {}\n", architecture, name, kernel.name, used.str(), kernel.schedule);
    }
  }
  INFO(name);
  CHECK(checked > 0);
}

const std::string wide_load = R"(ld\.global(\.nc)?\.(v4\.[bfu]32|v2\.[bfu]64))",
                  wide_copy = R"(cp\.async\.cg\.shared\.global \[%r\d+\], \[%rd\d+\], 16)";

}  // namespace

TEST_CASE("attention spills nothing, loads 16 bytes at once, and multiplies on tensor cores") {
  if (lacks_toolkit()) return;
  const std::map<DType, std::vector<std::string>> instructions{
      {f64, {wide_copy, "mma.sync.aligned.m8n8k4.row.col.f64"}},
      {f32, {wide_load}},
      {f16, {wide_copy, "ldmatrix", "mma.sync.aligned.m16n8k16.row.col.f32.f16"}},
      {bf16, {wide_copy, "ldmatrix", "mma.sync.aligned.m16n8k16.row.col.f32.bf16"}}};
  for (const auto& [dtype, patterns] : instructions)
    for (const int64_t tokens : {512, 1024, 2048})
      for (const bool causal : {true, false}) {
        if (all_rows == nullptr && (tokens != (dtype == f16 ? 512 : 2048) || causal == (dtype == f16)))
          continue;
        const auto both = [&](const Values& x) {
          const Value y = scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = causal});
          return grad(y, {x[0], x[1], x[2]}, x[3]);
        };
        const auto forward = [&](const Values& x) {
          return Values{scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = causal})};
        };
        const std::string name =
            fmt::format("attention {} {} {}", name_of(dtype), tokens, causal ? "causal" : "full");
        const std::vector<TensorType> types(4, {dtype, {1, 32768 / tokens, tokens, 64}});
        check_row(name + " backward", types, both, {"attention", "attention_gradient"}, patterns);
        if (all_rows != nullptr) check_row(name, types, forward, {"attention"}, patterns);
      }
  const auto wide = [](const Values& x) {
    return grad(scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true}), {x[0], x[1], x[2]},
                x[3]);
  };
  check_row("attention bf16 of width 128", {4, {bf16, {16, 2048, 128}}}, wide,
            {"attention", "attention_gradient"}, instructions.at(bf16));
}

TEST_CASE("wgmma is not serialised and spills nothing, and TMA brings its factors") {
  if (lacks_toolkit()) return;
  const std::vector<std::string> patterns{"wgmma.mma_async", "cp.async.bulk.tensor"};
  const auto attend = [](const Values& x) {
    return grad(scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true}), {x[0], x[1], x[2]},
                x[3]);
  };
  for (const int64_t width : {64, 128, 256})
    check_row(fmt::format("attention of width {}", width), {4, {bf16, {16, 2048, width}}}, attend,
              {"attention", "attention_gradient"}, patterns, 90);
  check_row(
      "linear", {{bf16, {8192, 768}}, {bf16, {3072, 768}}, {bf16, {3072}}},
      [](const Values& x) { return Values{gelu(nn::linear(x[0], x[1], x[2]))}; }, {"contraction"}, patterns,
      90);
}

// NVRTC would widen the negative part of such a subscript without its sign, and read far outside the operand.
TEST_CASE("a subscript that counts down is widened with its sign") {
  if (lacks_toolkit()) return;
  check_row("flip", {{f32, {3, 4, 16}}}, [](const Values& x) { return Values{flip(x[0], {0, -1})}; }, {"map"},
            {R"(mul\.wide\.s32)"});
}

TEST_CASE("decoding spills nothing, and loads 16 bytes at once") {
  if (lacks_toolkit()) return;
  const auto check = [](DType dtype, const Shape& query, const Shape& keys) {
    check_row(fmt::format("decoding {} {}", name_of(dtype), to_string(keys)),
              {{dtype, query}, {dtype, keys}, {dtype, keys}},
              [](const Values& x) { return Values{scaled_dot_product_attention(x[0], x[1], x[2])}; },
              {"attention"}, {wide_load});
  };
  for (const DType dtype : {f32, bf16}) check(dtype, {32, 1, 128}, {8, 4096, 128});
  // The benchmark's rows.
  for (const DType dtype : {f32, bf16})
    for (const int64_t keys : {1024, 16384}) check(dtype, {1, 8, 1, 64}, {1, 8, keys, 64});
}

TEST_CASE("matmuls and reductions spill nothing, and load 16 bytes at once") {
  if (lacks_toolkit()) return;
  for (const DType dtype : {f64, f32, f16})
    for (const int64_t n : {256, 512, 1024, 2048, 8192}) {
      if (all_rows == nullptr && n != 8192) continue;
      check_row(
          fmt::format("matmul {} {}", name_of(dtype), n), {2, {dtype, {n, n}}},
          [](const Values& x) { return Values{matmul(x[0], x[1])}; }, {"contraction"},
          dtype == f16 ? std::vector<std::string>{wide_copy, "mma.sync.aligned.m16n8k16"}
                       : std::vector{wide_load});
    }
  const std::vector<TensorType> types{{f32, {4096, 1024}}, {f32, {4096, 1024}}, {f32, {1024}}, {f32, {1024}}};
  check_row("chain", types,
            [](const Values& x) { return Values{gelu(x[0] + x[2], Gelu::tanh) * 0.5 + x[1]}; }, {"map"},
            {wide_load});
  check_row("norm", types, [](const Values& x) { return Values{layer_norm(x[0] + x[1], x[2], x[3])}; },
            {"reduction"}, {wide_load});
  check_row("softmax", types, [](const Values& x) { return Values{softmax(x[0], -1)}; }, {"reduction"},
            {wide_load});
}

TEST_CASE("products of codes spill nothing, and multiply on tensor cores") {
  if (lacks_toolkit()) return;
  for (const int64_t rows : {8, 2048}) {
    const auto linear = [](const Values& x) {
      return Values{nn::linear(x[0], cast(dequantize(x[1], x[2]), bf16))};
    };
    const std::vector<std::string> halves{"mma.sync.aligned.m16n8k16.row.col.f32.bf16"};
    check_row(fmt::format("int8 weight, {} rows", rows),
              {{bf16, {rows, 2048}}, {i8, {4096, 2048}}, {f32, {4096, 1}}}, linear, {"contraction"}, halves);
    check_row(fmt::format("int4 weight, {} rows", rows),
              {{bf16, {rows, 2048}}, {u8, {4096, 1024}}, {bf16, {4096, 64}}}, linear, {"contraction"},
              halves);
    check_row(fmt::format("bytes, {} rows", rows), {{u8, {rows, 2048}}, {i8, {4096, 2048}}},
              [](const Values& x) { return Values{nn::linear(cast(x[0], i32), cast(x[1], i32))}; },
              {"contraction"}, {"mma.sync.aligned.m16n8k32.row.col.s32.u8.s8"});
  }
}

TEST_CASE("reductions with prologues or with sums of columns spill nothing") {
  if (lacks_toolkit()) return;
  check_row("norm's gradient", {{f32, {16384, 768}}, {f32, {768}}, {f32, {768}}, {f32, {16384, 768}}},
            [](const Values& x) { return grad(layer_norm(x[0], x[1], x[2]), {x[0], x[1], x[2]}, x[3]); },
            {"reduction"});
  check_row("norm and product", {{bf16, {1, 2048}}, {bf16, {8192, 2048}}},
            [](const Values& x) { return Values{nn::linear(layer_norm(x[0]), x[1])}; }, {"reduction"},
            {wide_load});
}

TEST_CASE("the training steps spill nothing") {
  if (lacks_toolkit()) return;
  const auto check_step = [](const char* name, const Shape& batch, int64_t examples,
                             const nn::Sequential& model) {
    const auto step = [&](const Values& x) {
      const Value loss = nn::cross_entropy(model(x[0]), x[1]);
      optim::Adam(model.parameters()).minimize(loss);
      return Values{loss};
    };
    check_row(name, {{f32, batch}, {i64, {examples}}}, step,
              {"attention", "attention_gradient", "contraction", "reduction"});
  };
  check_step("mlp_train", {128, 784}, 128, bench::mlp());
  if (all_rows == nullptr) return;
  check_step("cnn_train", {128, 1, 28, 28}, 128, bench::small_cnn());
  check_step("resnet18_train", {32, 3, 32, 32}, 32, bench::resnet18(true));
  check_step("encoder_train", {8, 128, 256}, 8, bench::encoder());
  check_step("lstm_train", {64, 32, 128}, 32, bench::lstm());
}
