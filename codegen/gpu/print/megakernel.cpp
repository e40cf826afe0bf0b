#include "gpu/print/megakernel.h"

#include <fmt/format.h>

#include "gpu/print/language.h"

namespace weft::codegen::gpu {
namespace {

constexpr std::string_view helpers = R"cuda(
// No block goes on until all have come, and then each sees what the others wrote. The last to come puts the
// count back to 0 and starts the next round.
static __device__ __forceinline__ void meet_grid(uint* count, uint* round) {
  __syncthreads();
  if (threadIdx.x == 0) {
    const uint current = *(volatile uint*)round;
    __threadfence();
    if (atomicInc(count, gridDim.x - 1) == gridDim.x - 1) {
      __threadfence();
      atomicAdd(round, 1u);
    }
    while (*(volatile uint*)round == current) __nanosleep(20);
    __threadfence();
  }
  __syncthreads();
}

static __device__ __forceinline__ uint first_task(uint first_block) {
  return (blockIdx.x + gridDim.x - first_block % gridDim.x) % gridDim.x;
}
)cuda";

std::string print_part(const Megakernel::Part& part, const artifact::Kernel& kernel,
                       const artifact::Kernel& whole) {
  std::string arguments;
  for (const uint32_t operand : part.operands) arguments += fmt::format("p{}, ", operand);
  return fmt::format(
      "{}"
      "  for (uint task = first_task({}); task < {}; task += gridDim.x) {{\n"
      "    {}{}({}status, task, scratch);\n"
      "    __syncthreads();\n"
      "  }}\n",
      part.waits ? "  meet_grid(status + 1, status + 2);\n" : "", part.first_block, kernel.tasks,
      kernel.threads < whole.threads ? fmt::format("if (threadIdx.x < {}) ", kernel.threads) : "",
      part_name(kernel), arguments);
}

}  // namespace

std::string part_name(const artifact::Kernel& kernel) { return kernel.symbol + "_task"; }

std::string print_megakernels(const Kernels& kernels) {
  if (kernels.megakernels.empty()) return "";
  std::string text(helpers);
  for (auto [megakernel, whole] : llvm::zip_equal(
           kernels.megakernels, llvm::ArrayRef(kernels.table).take_back(kernels.megakernels.size()))) {
    text += fmt::format("\n// Blocks: up to {}, all resident at once\n{} {}(\n", whole.tasks,
                        fmt::format(fmt::runtime(cuda_c.kernel), whole.threads, 1), whole.symbol);
    for (uint32_t operand = 0; operand < megakernel.operands; ++operand)
      text += fmt::format("    void* p{},\n", operand);
    text += "    uint* status) {\n";
    text += whole.scratch_bytes > 0
                ? fmt::format("  __shared__ __align__(16) uchar scratch[{}];\n", whole.scratch_bytes)
                : "  uchar* scratch = nullptr;\n";
    for (const Megakernel::Part& part : megakernel.parts)
      text += print_part(part, kernels.table[part.kernel], whole);
    text += "}\n";
  }
  return text;
}

}  // namespace weft::codegen::gpu
