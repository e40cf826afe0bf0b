#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/tensor.h"

namespace weft {

/// How a matrix of weights is stored. A *channel* is the weights that one result of a matmul is made from.
enum class WeightType : uint8_t {
  unchanged,
  f16,
  bf16,
  fp8,       ///< E4M3FN, with a scale for each channel
  fp8_e5m2,  ///< likewise
  int8,      ///< likewise
  int4,      ///< with a scale and an offset for each 32 weights of a channel, which makes 4.5 bits
};

/// The enumerator's name, with a hyphen for its underscore.
std::string_view name_of(WeightType type);
/// The type of that name, if any.
std::optional<WeightType> parse_weight_type(std::string_view name);

/// What a GPU's kernels are shaped for. The defaults suit every common GPU.
struct GpuOptions {
  /// The most threads in a block: a power of two from 32 to 256. 0 means 256, or what the device has if that
  /// is less; a long row of a reduction then gets up to 1,024 on CUDA and HIP.
  int block_threads = 0;
  /// The most shared memory for a block, from 16 to 48 KiB. On CUDA 0 means what each architecture has. On
  /// HIP it means 48 KiB, and on OpenCL 32 KiB, or what the device has if that is less.
  int shared_bytes = 0;
  /// How many multiprocessors should have work. With fewer, small problems get larger tiles.
  int multiprocessors = 128;
  /// Whether CUDA code hands matmuls to cuBLAS.
  bool cublas = true;
  /// Whether those of f16, bf16 and f32 go to cuBLASLt, which also adds a bias and applies a tanh GELU that
  /// follows. An f32 result takes the GELU only with `tf32`.
  bool cublas_lt = true;
  /// Whether CUDA code hands convolutions to cuDNN. Where that cannot be loaded, generated kernels run.
  bool cudnn = true;
  /// Whether cuBLAS and cuDNN may round f32 factors to TF32, with 10 bits of fraction, for tensor cores, and
  /// whether cuBLASLt may apply its approximate GELU to f32.
  bool tf32 = false;
  /// Whether an entry whose steps need no decision of the host is replayed as graphs of CUDA or HIP, with one
  /// launch for all the kernels between two library calls.
  bool graph_capture = true;
  /// Whether inputs and outputs pass through page-locked memory on CUDA and HIP, which
  /// `Context::prefetch` needs.
  bool pinned_staging = true;
  /// Whether cumulative ops accumulate in f64, as on a CPU. They do not if the device is here and lacks it.
  bool has_f64 = true;
  /// Whether generated matmuls, convolutions and attention of f16 or bf16 multiply on CUDA's tensor cores.
  /// Attention then rounds its probabilities and their cotangents to that type. Without it products are in
  /// f32.
  bool tensor_cores = true;
  /// Whether attention in f64 has a kernel of its own, which keeps larger tiles in registers.
  bool f64_attention = true;
  /// Whether attention with few queries, as in decoding, shares its keys out among blocks and threads.
  bool split_keys = true;
  /// Whether a run of small generated kernels becomes one cooperative kernel on CUDA, with grid-wide barriers
  /// between its parts.
  bool megakernel = false;
  /// Whether a graph holds the library calls too, which makes an entry one launch. That takes a stream
  /// capture in its second run, during which CUDA gives an error to any thread that synchronises the whole
  /// device.
  bool capture_libraries = false;
  /// The newest NVIDIA architecture that gets code of its own: 75, 80 or 90. An executable also has code for
  /// the older ones, and a context takes the best that its device can run.
  int architecture = 90;
  /// Whether a matmul or a convolution of f16 or bf16 is one generated kernel with the elementwise ops after
  /// it, where a library would leave those to a second kernel. It needs `tensor_cores`.
  bool fuse_epilogues = true;
  /// Whether a kernel may start while the one before it ends, on sm_90 and later. It still waits before it
  /// reads or writes anything.
  bool overlap_launches = true;
  /// Whether an sm_90 may multiply two FP8 matrices as they are, which is several times as fast. Its tensor
  /// cores then keep only about 14 bits of each sum of 128 products. Without it the factors are widened to
  /// f16.
  bool fp8 = false;
  /// Whether HIP code hands matmuls to rocBLAS, and convolutions to MIOpen. Where one cannot be loaded or
  /// cannot do a call, generated kernels run.
  bool rocblas = true, miopen = true;
  /// The widest AMD wavefront that gets code of its own: 32 or 64 threads. An executable always has the code
  /// for 32, which runs on both.
  int wavefront_threads = 64;
  /// Whether OpenCL code hands matmuls of f32 and f64 to CLBlast. Where it cannot be loaded, generated
  /// kernels run.
  bool clblast = true;
};

/// How `CompileOptions::data_parallel` combines the gradients of the ranks.
struct AveragingOptions {
  /// A bucket of gradients is sent once it holds this much.
  int64_t bucket_bytes = 4 << 20;
  /// A rank counts in proportion to its examples: the extent of this axis of the input at this position. In
  /// an entry without inputs, all ranks count the same.
  int batch_input = 0;
  int batch_axis = 0;  ///< of that input, from 0
  /// Whether the loss is a sum over the examples, and not their mean. The gradients are then added.
  bool loss_is_sum = false;
};

/// What a graph is compiled for, and how. The defaults suit a run on this machine's CPU.
struct CompileOptions {
  /// The device: "cpu", "cuda", "hip" or "opencl", or one of several by its number, as in "cuda:1". It need
  /// not be here until the code runs.
  std::string target = "cpu";
  /// The architecture and system: "x86_64-linux-gnu" or "aarch64-linux-gnu". Empty means this machine's.
  /// An object may also be for "x86_64-windows-msvc", "x86_64-windows-gnu", "arm64-apple-macos" or "wasm32".
  std::string triple;
  /// The processor, by a name that LLVM knows, such as "x86-64-v3" (AVX2), "x86-64-v4" (AVX-512) or "native".
  /// Empty means this machine's for a run, and every level of the architecture in a file.
  std::string cpu;
  /// The width of the vectors that loops are tiled for: 0 for the processor's own, or 256 or 512 on x86-64.
  /// Wider ones than it has are split, which is slow but lets the AVX-512 schedules be tested anywhere.
  int vector_bits = 0;
  GpuOptions gpu;  ///< for the targets "cuda", "hip" and "opencl"
  /// Stores the weights of matmuls, convolutions and embeddings in this type, unless the entry assigns them.
  /// No copy at full size is made.
  WeightType weights = WeightType::unchanged;
  /// bf16 or f16: the type that the operands of f32 matmuls and convolutions are rounded to, forward and
  /// backward. A GPU also keeps the activations that they give in that type. Sums, all other ops and
  /// variables stay f32. Training in f16 needs an optimiser with `loss_scaling`.
  std::optional<DType> mixed_precision;
  /// Whether a CPU computes 3x3 convolutions of many f32 channels by Winograd's algorithm. That is faster,
  /// but rounds more and takes more memory.
  bool winograd = true;
  /// Without it nothing is simplified or fused and each op is a kernel, which helps to find a fault.
  bool optimize = true;
  /// Whether work that depends only on constants and on variables that an entry does not assign, such as
  /// packing weights, is done ahead of the runs and kept until one of those variables changes.
  bool prepare_weights = true;
  /// Makes a run fail, naming the op, as soon as one makes a NaN or an infinity, forward or backward. It is
  /// slow.
  bool check_finite = false;
  /// Whether machine code is kept on disk for the next process, in `$WEFT_CACHE_DIR` or
  /// `~/.cache/weft/kernels`.
  bool cache = true;
  /// Verifies the IR after every pass, to catch a bug in weft where it happens.
  bool verify_passes = false;
  /// Makes the graph one rank's part of a training step that all ranks of a job run, each on its own
  /// examples: gradients with respect to variables are averaged over the ranks, variables start from rank
  /// 0's, and each rank draws its own random numbers. The code serves any number of ranks.
  bool data_parallel = false;
  AveragingOptions averaging;  ///< for `data_parallel`
  /// Whether a CPU rounds activations to bytes, 32 at a time, where they meet weights in blocks, and
  /// multiplies the two as integers. That is several times as fast. By default it does so if `weights` is
  /// `int4`.
  std::optional<bool> quantize_activations;
  /// What `measure_importance` gives for the graph. `int4` then rounds best where the inputs are largest.
  TensorMap importance;
  /// The names of weights that `int4`, `int8` or FP8 would spoil. They get blocks of eight bits.
  std::vector<std::string> sensitive_weights;
  /// A file that `tune` has written. The kernels and library calls that it knows are done as it says.
  std::filesystem::path tuning;
  /// Whether the source of a custom kernel for a GPU is compiled if it came from a graph's file.
  bool trust_kernels = false;
};

/// What `compile_object` writes.
struct ObjectOptions {
  /// What every symbol and macro starts with. Empty means the file's name.
  std::string name;
  /// Whether to link a shared library.
  bool shared = false;
};

/// The forms that a graph takes on its way to machine code.
enum class Stage : uint8_t {
  graph,      ///< as it was built
  autodiff,   ///< with gradients expanded
  optimized,  ///< in primitives, simplified, with prepare programs
  fused,      ///< grouped into kernels
  kernel,     ///< each kernel's loops
  llvm,       ///< LLVM IR
  assembly,
  cuda,    ///< CUDA C, whatever the target
  opencl,  ///< OpenCL C, likewise
  hip,     ///< HIP C++, likewise
};

}  // namespace weft
