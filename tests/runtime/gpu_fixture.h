#pragma once

// The artifacts of fixture.h for a GPU, over kernels that are written once for all kinds.

#include <fmt/core.h>

#include "runtime/fixture.h"
#include "support/temporary.h"
#include "weft/runtime/steps.h"

namespace weft::testing {

/// "opencl", "cuda" or "hip". Each test program defines it.
std::string gpu_kind();

inline bool is_skipped() {
  const std::string problem = find_device(gpu_kind()).problem;
  if (!problem.empty()) MESSAGE("skipped: ", problem);
  return !problem.empty();
}

inline Tensor on_gpu(const Ints& values) { return ints(values).to(gpu_kind()); }

inline constexpr std::string_view opencl_words = R"(
#define BUFFER(name) __global int* name##_base, ulong name##_offset
#define AT(name) ((__global int*)((__global char*)name##_base + name##_offset))
#define STATUS __global uint* status
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD get_local_id(0)
#define BLOCK get_group_id(0)
)";

inline constexpr std::string_view cuda_words = R"(
typedef unsigned int uint;
#define BUFFER(name) int* name
#define AT(name) name
#define STATUS uint* status
#define SYNC __syncthreads()
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
)";

inline Code gpu_code(std::vector<Kernel> kernels, std::string_view source) {
  const bool is_cuda = is_like_cuda(gpu_kind());
  std::string text = fmt::format("{}{}", is_cuda ? cuda_words : opencl_words, source);
  // The CUDA stand-in looks for these two in the text, so they are no macros.
  const auto spell = [&](std::string_view word, std::string_view spelling) {
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word))
      text.replace(at, word.size(), spelling);
  };
  spell("KERNEL", is_cuda ? "extern \"C\" __global__ void" : "__kernel void");
  spell("SHARED", is_cuda ? "__shared__" : "__local");
  const auto bytes = std::as_bytes(std::span(text));
  return {gpu_kind(), std::move(kernels), {bytes.begin(), bytes.end()}};
}

/// After those of `KernelNumber`: (from, to), which copies unless a check has failed.
inline constexpr uint32_t store = 4;

inline Code gpu_code() {
  return gpu_code({{"add", 2, 0, 2}, {"pack"}, {"check"}, {"count_down"}, {"store", 1, 0, 4}}, R"(
KERNEL add(BUFFER(a), BUFFER(b), BUFFER(sum), STATUS) {
  const uint i = BLOCK * 2 + THREAD;
  AT(sum)[i] = AT(a)[i] + AT(b)[i];
}
KERNEL pack(BUFFER(source), BUFFER(result), STATUS) {
  for (int i = 0; i < 4; ++i) AT(result)[i] = 2 * AT(source)[i];
  ++AT(result)[4];
}
KERNEL check(BUFFER(values), STATUS) {
  for (int i = 0; i < 4; ++i)
    if (AT(values)[i] < 0 && *status == 0) *status = 2;
}
KERNEL count_down(BUFFER(counter), BUFFER(more), STATUS) { *AT(more) = --*AT(counter) > 0; }
KERNEL store(BUFFER(from), BUFFER(to), STATUS) {
  if (*status == 0) AT(to)[THREAD] = AT(from)[THREAD];
}
)");
}

struct GpuModel : Model {
  explicit GpuModel(Index trained = total_index, VariableOptions options = {}) : Model(trained, options) {
    artifact.code = {gpu_code()};
    artifact.entries[1].steps.back() = {Launch{store, {arena(64), variable(trained)}}};
    artifact.entries[1].first_write = 2;
  }

  /// With the code for this processor that saving needs.
  Executable bind(const std::string& device = "") const {
    const auto generate = [](const std::string& level) {
      CHECK(level == "native");
      Code code = test_code();
      code.kernels.push_back({"add"});
      return code;
    };
    return artifact::bind(artifact, {weight, std::nullopt, total}, {.generate = generate, .device = device});
  }
};

inline Artifact gpu_control_flow() {
  Artifact artifact = control_flow();
  artifact.code = {gpu_code()};
  artifact.entries[0].arena_bytes = 20;
  for_each_step(artifact.entries[0].steps, [](Step& step, int) {
    for_each_operand(step, [](Operand& operand) { operand.offset *= 4; });
  });
  return artifact;
}

/// main() gives y: i32[count] from one launch, in which each operand is y.
inline Executable one_kernel(Kernel kernel, std::string_view source, int64_t count = 4, size_t operands = 1) {
  const Launch step{0, std::vector(operands, output(0, 4 * count))};
  return artifact::bind(
      {.code = {gpu_code({std::move(kernel)}, source)},
       .entries = {{.signature = {"main", {}, {{"y", {i32, {count}}}}}, .steps = {{step}}}}},
      {});
}

/// Turns the compile cache on, in a folder of its own.
struct OwnCache : TemporaryFolder {
  OwnCache() { setenv("WEFT_CACHE_DIR", path().c_str(), 1); }
  ~OwnCache() { setenv("WEFT_CACHE_DIR", "", 1); }

  std::vector<std::filesystem::path> entries() const {
    return {std::filesystem::directory_iterator(path()), {}};
  }
};

}  // namespace weft::testing
