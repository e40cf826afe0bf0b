#include "gpu/cuda/compiler.h"

#include <fmt/format.h>

#include <algorithm>

#include "gpu/cuda/api.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

void check(Status status) {
  if (status != 0) fail("NVRTC failed: {}", nvrtc().error_text(status));
}

std::string version() {
  int major = 0, minor = 0;
  check(nvrtc().version(&major, &minor));
  return fmt::format("NVRTC {}.{}", major, minor);
}

std::string result_of(Program* program, auto get_size, auto get) {
  size_t bytes = 0;
  check(get_size(program, &bytes));
  std::string result(bytes, '\0');
  check(get(program, result.data()));
  return result;
}

}  // namespace

Compiler::Compiler(int architecture) {
  int count = 0;
  check(nvrtc().architecture_count(&count));
  std::vector<int> known(count);
  check(nvrtc().architectures(known.data()));
  std::erase_if(known, [&](int each) { return each > architecture; });
  if (known.empty())
    fail(
        "{} no longer compiles for sm_{}: set CUDA_HOME to an older toolkit, and keep this one off the "
        "loader's path",
        version(), architecture);
  const int chosen = std::ranges::max(known);
  makes_cubin_ = chosen == architecture;
  chosen_ = chosen;
  // The source asks for each fused multiply-add, so that results do not depend on the optimiser.
  options_ = {fmt::format("--gpu-architecture={}_{}{}", makes_cubin_ ? "sm" : "compute", chosen,
                          makes_cubin_ && chosen == artifact::hopper ? "a" : ""),
              "--std=c++17",
              "--fmad=false",
              "--prec-div=true",
              "--prec-sqrt=true",
              "--ftz=false"};
}

std::string Compiler::identity() const { return fmt::format("{} {}", version(), fmt::join(options_, " ")); }

std::string Compiler::compile(const std::string& source) const {
  const NvrtcApi& api = nvrtc();
  Program* program = nullptr;
  check(api.create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const Handle<Program> owner = own(program, [&api](Program* held) { api.destroy(&held); });
  std::vector<const char*> options(options_.size());
  std::ranges::transform(options_, options.begin(), [](const std::string& option) { return option.c_str(); });
  if (const Status status = api.compile(program, static_cast<int>(options.size()), options.data());
      status != 0)
    fail("cannot build the executable's code: {}\n{}", api.error_text(status),
         result_of(program, api.log_size, api.log).c_str());
  return makes_cubin_ ? result_of(program, api.cubin_size, api.cubin)
                      : result_of(program, api.ptx_size, api.ptx);
}

}  // namespace weft::gpu::cuda
