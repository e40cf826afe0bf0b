// The source for HIP, and what a real hipRTC makes of it in a process that has weft's own LLVM too.

#include <doctest/doctest.h>

#include "frontend/expect.h"
#include "gpu/hip/comgr.h"
#include "gpu/hip/device.h"
#include "support/parts.h"
#include "support/temporary.h"
#include "weft/inspect.h"
#include "weft/report.h"
#include "weft/runtime/files.h"
#include "weft/weft.h"

using namespace weft;
using namespace weft::testing;

namespace {

Graph graph_of(TensorType type, const std::function<Value(Value, Value)>& function) {
  Graph graph;
  const Value a = graph.input("a", type.dtype, type.shape), b = graph.input("b", type.dtype, type.shape);
  graph.output("y", function(a, b));
  return graph;
}

std::string levels_of(const Graph& graph, const GpuOptions& gpu = {}) {
  std::string levels;
  for (const Report::Code& code : report(compile(graph, {.target = "hip", .gpu = gpu})).code)
    levels += code.level + ";";
  return levels;
}

bool lacks_hiprtc() {
  const char* file = std::getenv("WEFT_TEST_HIPRTC");
  if (file != nullptr && *file != '\0') return false;
  MESSAGE("skipped: WEFT_TEST_HIPRTC names no hipRTC");
  return true;
}

/// The instructions of its code object, and what that says of the kernels.
std::string machine_code(const Graph& graph, std::string_view architecture) {
  static const auto* const api = new gpu::cuda::CommonRtcApi{
      {"the real hipRTC", {std::getenv("WEFT_TEST_HIPRTC")}, gpu::llvm_isolation()}, /*is_hip=*/true};
  gpu::hip::isolate_comgr(api->library.folder("hiprtcVersion"));
  const GpuOptions options{
      .rocblas = false, .miopen = false, .wavefront_threads = architecture == "gfx90a" ? 64 : 32};
  const TemporaryFolder folder;
  const std::string object = folder.write(
      "kernels.co",
      gpu::hip::compiler_for(*api, architecture).compile(inspect(graph, Stage::hip, {.gpu = options})));
  const std::string command = fmt::format(
      "('{0}/llvm-objdump' -d '{1}' && '{0}/llvm-readelf' -n '{1}') >'{1}.txt'", WEFT_LLVM_TOOLS, object);
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor): the paths are the test's
  return files::read(object + ".txt");
}

}  // namespace

TEST_CASE("an executable has code for each width of a wavefront that needs its own") {
  const Graph rows = graph_of({f32, {64, 4096}}, [](Value a, Value b) { return softmax(a * b, -1); });
  CHECK(levels_of(rows) == "hip wave64;hip;");
  CHECK(levels_of(rows, {.wavefront_threads = 32}) == "hip;");
  CHECK(levels_of(rows, {.block_threads = 32}) == "hip;");
  CHECK(levels_of(graph_of({f32, {64, 4096}}, std::plus())) == "hip;");
  check_parts(inspect(rows, Stage::hip), {"__shfl_xor(", ", 32u);", "!#include"});
  check_parts(inspect(rows, Stage::hip, {.gpu = {.wavefront_threads = 32}}), {", 16u);", "!, 32u);"});
  check_error("wavefront_threads is 16, but must be 32 or 64",
              [&] { levels_of(rows, {.wavefront_threads = 16}); });
}

TEST_CASE("hipRTC: each op is rounded by itself, and as IEEE 754 says") {
  if (lacks_hiprtc()) return;
  for (const std::string_view architecture : {"gfx90a", "gfx1030"}) {
    INFO(architecture);
    const auto code = [&](DType dtype, const auto& function) {
      return machine_code(graph_of({dtype, {1024}}, function), architecture);
    };
    check_parts(code(f32, [](Value a, Value b) { return a * b + a; }), {"mul_f32", "!fma", "!mad_f32"});
    check_parts(code(f16, [](Value a, Value b) { return a * b + a / b; }),
                {"v_div_fixup_f32", "!v_div_fixup_f16", "!v_fma_mixlo"});
    // The instruction alone is an approximation, which these steps correct.
    check_parts(code(f32, [](Value a, Value) { return sqrt(a); }), {"v_fma"});
  }
}

TEST_CASE("hipRTC: matmuls, attention and norms keep to their registers, in wavefronts of the right width") {
  if (lacks_hiprtc()) return;
  const Graph graph = graph_of({f32, {4, 8, 512, 64}}, [](Value a, Value b) {
    return softmax(matmul(scaled_dot_product_attention(a, b, b), transpose(b, 2, 3)), -1);
  });
  for (const auto& [architecture, width] : {std::pair("gfx90a", 64), {"gfx1030", 32}}) {
    INFO(std::string(architecture));
    const std::string code = machine_code(graph, architecture);
    INFO(code.substr(code.find("amdhsa.kernels")));
    const size_t kernels = count_in(code, ".symbol:");
    CHECK(kernels >= 3);
    CHECK(count_in(code, fmt::format(".wavefront_size: {}", width)) == kernels);
    // The LLVM of ROCm 5.2 needs more than a Radeon's 256 registers for attention. That of 6.3 does not.
    const bool spills_attention = width == 32 && gpu::is_loaded("libLLVM-15.so.1");
    CHECK(count_in(code, ".private_segment_fixed_size: 0") == kernels - spills_attention);
  }
}

TEST_CASE("hipRTC: one whose LLVM was loaded before weft could keep it apart is refused") {
  if (lacks_hiprtc()) return;
  machine_code(graph_of({f32, {8}}, std::plus()), "gfx90a");
  if (!gpu::is_loaded("libLLVM-15.so.1"))
    return static_cast<void>(std::puts("skipped: this is not Debian 12's hipRTC"));
  check_error("cannot be kept apart", [] { gpu::hip::expect_room_for_hip({""}); });
}
