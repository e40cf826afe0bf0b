#include "gpu/cuda/compiler.h"

#include <fmt/format.h>

#include <algorithm>

#include "gpu/cuda/api.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

void check(const CommonRtcApi& api, Status status) {
  if (status != 0) fail("{} failed: {}", api.library.what(), api.error_text(status));
}

std::string version(const CommonRtcApi& api) {
  int major = 0, minor = 0;
  check(api, api.version(&major, &minor));
  return fmt::format("{} {}.{}", api.library.what(), major, minor);
}

std::string result_of(const CommonRtcApi& api, Program* program, auto get_size, auto get) {
  size_t bytes = 0;
  check(api, get_size(program, &bytes));
  std::string result(bytes, '\0');
  if (bytes > 0) check(api, get(program, result.data()));
  return result;
}

}  // namespace

std::string Compiler::identity() const {
  return fmt::format("{} {}", version(*api), fmt::join(options, " "));
}

std::string Compiler::compile(const std::string& source) const {
  Program* program = nullptr;
  check(*api, api->create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const Handle<Program> owner = own(program, [this](Program* held) { api->destroy(&held); });
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), [](const std::string& option) { return option.c_str(); });
  if (const Status status = api->compile(program, static_cast<int>(words.size()), words.data()); status != 0)
    fail("cannot build the executable's code: {}\n{}", api->error_text(status),
         result_of(*api, program, api->log_size, api->log).c_str());
  return result_of(*api, program, result_size, result);
}

int nvrtc_architecture(int device) {
  const NvrtcApi& api = nvrtc();
  int count = 0;
  check(api, api.architecture_count(&count));
  std::vector<int> known(count);
  check(api, api.architectures(known.data()));
  std::erase_if(known, [&](int each) { return each > device; });
  if (known.empty())
    fail(
        "{} no longer compiles for sm_{}: set CUDA_HOME to an older toolkit, and keep this one off the "
        "loader's path",
        version(api), device);
  return std::ranges::max(known);
}

Compiler nvrtc_for(int device) {
  const NvrtcApi& api = nvrtc();
  const int chosen = nvrtc_architecture(device);
  const bool makes_cubin = chosen == device;
  // The source asks for each fused multiply-add, so that results do not depend on the optimiser.
  return {&api,
          {fmt::format("--gpu-architecture={}_{}{}", makes_cubin ? "sm" : "compute", chosen,
                       makes_cubin && chosen == artifact::hopper ? "a" : ""),
           "--std=c++17", "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"},
          makes_cubin ? api.binary_size : api.ptx_size,
          makes_cubin ? api.binary : api.ptx};
}

}  // namespace weft::gpu::cuda
