#include "gpu/target.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include <bit>

#include "weft/devices.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/fail.h"

namespace weft::codegen::gpu {

namespace {

/// All that does not depend on the architecture.
Target common_target(const CompileOptions& options) {
  const std::string kind = options.target.substr(0, options.target.find(':'));
  const llvm::StringRef number = llvm::StringRef(options.target).substr(kind.size());
  if (unsigned ignored = 0;
      !artifact::is_gpu_level(kind) || (!number.empty() && number.drop_front().getAsInteger(10, ignored)))
    fail("there is no target named '{}'; this weft has: cpu, {}", options.target,
         fmt::join(artifact::gpu_levels, ", "));
  if (!options.triple.empty() || !options.cpu.empty() || options.vector_bits != 0)
    fail("a triple, a processor or a vector width is for the target cpu; code for {} runs on any host", kind);
  const bool is_cuda = kind == "cuda", is_hip = kind == "hip", is_opencl = kind == "opencl";
  int threads = options.gpu.block_threads, bytes = options.gpu.shared_bytes;
  const int multiprocessors = options.gpu.multiprocessors;
  bool has_f64 = options.gpu.has_f64;
  int most_threads = 256, most_bytes = (is_opencl ? 32 : 48) << 10;
  if (is_opencl) {
    if (const DeviceInfo device = find_device(options.target); device.problem.empty()) {
      most_threads = std::min<uint32_t>(most_threads, std::bit_floor(device.block_threads));
      most_bytes = std::min<uint32_t>(most_bytes, device.shared_bytes);
      has_f64 &= device.has_f64;
    }
  }
  if (threads == 0) threads = most_threads;
  if (bytes == 0) bytes = most_bytes;
  if (threads < 32 || threads > 256 || !std::has_single_bit<unsigned>(threads))
    fail("{}: block_threads is {}, but must be 32, 64, 128 or 256", options.target, threads);
  if (bytes < 16 << 10 || bytes > 48 << 10)
    fail("{}: shared_bytes is {}, but must be from 16 to 48 KiB", options.target, bytes);
  if (multiprocessors < 1) fail("multiprocessors is {}, but must be at least 1", multiprocessors);
  return {.level = kind,
          .vector_bytes = 16,
          .block_threads = threads,
          .shared_bytes = bytes,
          .warp_threads = is_opencl ? 0 : 32,
          .multiprocessors = multiprocessors,
          // OpenCL promises 1,024 bytes of parameters, and an operand takes 16. The others have 4,096 and
          // take 8, which leaves half for the other parts of a megakernel.
          .kernel_operands = is_opencl ? 62 : size_t{254},
          .has_blas = is_cuda  ? options.gpu.cublas
                      : is_hip ? options.gpu.rocblas
                               : options.gpu.clblast,
          .has_f64 = has_f64,
          .has_blas_lt = is_cuda && options.gpu.cublas && options.gpu.cublas_lt,
          // Weights are quantised in matmuls, which the library would go round.
          .has_dnn = ((is_cuda && options.gpu.cudnn) || (is_hip && options.gpu.miopen)) && options.optimize &&
                     options.weights == WeightType::unchanged,
          .allows_tf32 = is_cuda && options.gpu.tf32,
          .has_tensor_cores = is_cuda && options.gpu.tensor_cores,
          .has_f64_attention = is_cuda && options.gpu.f64_attention,
          .splits_keys = options.gpu.split_keys,
          .has_megakernel = is_cuda && options.gpu.megakernel,
          .fuses_epilogues = is_cuda && options.gpu.tensor_cores && options.gpu.fuse_epilogues,
          .overlaps_launches = is_cuda && options.gpu.overlap_launches && !options.gpu.megakernel,
          .allows_fp8 = is_cuda && options.gpu.fp8,

          .large_block_threads =
              !is_opencl && options.gpu.block_threads == 0 && options.gpu.shared_bytes == 0 ? 1024 : threads};
}

/// AMD's Instinct cards have wavefronts of 64 threads, and its Radeons since RDNA of 32. A shuffle among 32
/// stays within half of a wider one, so that code runs on both.
std::vector<Target> hip_targets(const Target& common, const CompileOptions& options) {
  const int widest = options.gpu.wavefront_threads;
  if (widest != 32 && widest != 64)
    fail("{}: wavefront_threads is {}, but must be 32 or 64", options.target, widest);
  if (std::min(widest, common.block_threads) == common.warp_threads) return {common};
  Target wide = common;
  wide.architecture = wide.warp_threads = widest;
  return {wide, common};
}

}  // namespace

std::vector<Target> targets_for(const CompileOptions& options) {
  const Target common = common_target(options);
  if (common.level == "hip") return hip_targets(common, options);
  if (common.level != "cuda") return {common};
  const GpuOptions& gpu = options.gpu;
  if (llvm::none_of(ir::gpu_architectures(), [&](const ir::GpuArchitecture& each) {
        return each.number > 0 && each.number == gpu.architecture;
      }))
    fail("{}: architecture is {}, but must be 75, 80 or 90", options.target, gpu.architecture);
  std::vector<Target> targets;
  for (const auto& [number, shared_bytes] : ir::gpu_architectures()) {
    // Megakernels are steps, which all of an artifact's code has in common.
    if (number > gpu.architecture || (gpu.megakernel && number > 0)) continue;
    Target& target = targets.emplace_back(common);
    target.architecture = number;
    target.dynamic_shared_bytes = gpu.shared_bytes > 0 ? gpu.shared_bytes : shared_bytes;
  }
  return targets;
}

}  // namespace weft::codegen::gpu
