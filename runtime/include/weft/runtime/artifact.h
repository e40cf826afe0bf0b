#pragma once

// What the compiler hands to the runtime, in memory or through a file. Users hold an `Executable` instead.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weft/communicator.h"
#include "weft/executable.h"
#include "weft/shape.h"
#include "weft/variable.h"

namespace weft::artifact {

/// A CPU kernel does one of its tasks per call; tasks are independent and may run in any order or at once.
/// `scratch` belongs to the calling worker and is 64-byte aligned. `status` starts a run at 0. A failed check
/// `i` of the program turns a 0 there into `i + 1`, and kernels that write variables do nothing unless it is
/// 0.
using KernelFunction = void (*)(void* const* buffers, int64_t task, void* scratch, uint32_t* status);

/// How Hopper's tensor memory accelerator (TMA) reads matrices from an operand. A matrix may begin at any of
/// the first `origins` multiples of 16 bytes. One copy takes a box whose rows have 128 bytes.
struct TmaDescriptor {
  uint32_t operand = 0;
  uint32_t rows = 0, columns = 0;
  uint64_t pitch = 0;  ///< the elements from one row to the next
  uint32_t origins = 0, box_rows = 0;
  uint32_t element_bytes = 2;  ///< or 1
};

/// On a GPU each task is a block of `threads`, on a grid of one axis, and the scratch is its shared memory,
/// which the source declares. The kernel's parameters are each operand, then the status word, then the
/// launch's scalars, and with several `phases` the number of the phase as one more. CUDA and HIP get an
/// operand as a pointer, and OpenCL as a buffer and a 64-bit offset in bytes. Operands are 16-byte aligned.
struct Kernel {
  std::string symbol;
  uint32_t tasks = 1;
  uint64_t scratch_bytes = 0;
  uint32_t threads = 1;
  uint32_t phases = 1;  ///< how many times in a row a launch runs it
  /// Whether its blocks wait for one another, so that all must be resident at once; only for CUDA.
  bool is_cooperative = false;
  /// How often a launch on a CPU may cut the tasks in two, for more threads; the results stay the same. After
  /// `n` cuts there are `tasks << n` of them, and the upper 32 bits of each one's number hold `n`.
  uint8_t cuts = 0;

  // Only for CUDA.
  /// Whether the launch sets the scratch aside, which may then be larger than 48 KiB.
  bool has_dynamic_scratch = false;
  /// Where its text begins in the source, also for HIP. What comes before the first kernel's is all that it
  /// needs beside. It is 0 for every kernel of a source that must be compiled whole.
  uint64_t source_offset = 0;
  /// Whether on sm_90 and later it waits by itself for the kernel before it, and so may be launched early.
  bool awaits_predecessor = false;
  /// Parameters that follow the status.
  std::vector<TmaDescriptor> tensor_maps;
  /// Whether its blocks take task after task. A launch then has at most one for each multiprocessor.
  bool is_persistent = false;

  /// The name of the user's kernel that it runs, if any. On a CPU, that function's address is one more
  /// buffer.
  std::string custom;
};

/// The symbol of a user's kernel in an object or a shared library.
inline std::string custom_symbol(const std::string& name) { return "weft_custom_" + name; }

/// What the offset of a GPU kernel's operand is a multiple of.
inline constexpr uint64_t gpu_alignment = 16;

/// The compute capability whose code has instructions that later GPUs lack.
inline constexpr uint32_t hopper = 90;

/// Whether code for one architecture, as `Code` has it, runs on a device of another.
inline bool serves(uint32_t code, uint32_t device) {
  return code == hopper ? device == hopper : code <= device;
}

/// All kernels, compiled for one kind of processor.
struct Code {
  /// "x86-64-v3" (AVX2 and FMA), "x86-64-v4" (AVX-512), either with "-vnni", "x86-64-v4-bf16", "aarch64"
  /// (NEON), "aarch64-dot", "cuda", "hip" or "opencl".
  std::string level;
  std::vector<Kernel> kernels;
  /// An ELF shared object that needs no other, or for a GPU source text that includes nothing; empty without
  /// kernels.
  std::vector<std::byte> image;
  bool needs_f64 = false;  ///< of a GPU
  /// Of CUDA: the oldest compute capability that it is for, as 80 for 8.0, or 0 for any. Code for
  /// `hopper` runs on no later one. Of HIP: the fewest threads that a wavefront must have, or 0 for any.
  uint32_t architecture = 0;
};

enum class Space : uint8_t { input, output, variable, arena };

/// Bytes within one buffer of a run. `index` picks the input, output or variable, and is 0 for the arena.
struct Operand {
  Space space = Space::arena;
  uint32_t index = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

/// Loops and branches nest no deeper than this.
inline constexpr int max_nesting = 64;

struct Step;
using Steps = std::vector<Step>;

/// Runs all tasks of a kernel, with the operands' addresses as its `buffers`.
struct Launch {
  uint32_t kernel = 0;
  std::vector<Operand> operands;
  /// For profiles.
  std::string source;
  double flops = 0, bytes = 0;
  std::vector<uint32_t> scalars;  ///< passed by value; only for a GPU
  /// For reports: formulas whose product over `whole` is the share of the work that a run's sizes leave.
  std::vector<std::string> live;
  double whole = 1;
};

/// A tensor that lies in an operand. Its strides and its first element are counted in elements.
struct StridedTensor {
  Operand operand;
  DType dtype = f32;
  Shape shape, strides;
  int64_t first = 0;
};

/// Calls a function of one of the device's libraries, such as "cublas_gemm". The file of that library in
/// runtime/gpu/ says what each function takes. A call is never skipped, so it writes no variable in a program
/// with checks. No tensor is empty.
///
/// Any call may have two more attributes. `algorithm` says which of those that the library
/// offers to try first, counted from 0. `declined` gives way to the fallback of its `Choice`: as a flag
/// always, and else on the architectures that it lists.
struct Call {
  /// One without numbers is a flag.
  struct Attribute {
    std::string name;
    Shape numbers;
  };

  std::string function;
  std::vector<StridedTensor> inputs, results;
  std::vector<Attribute> attributes;
  /// For profiles.
  std::string source;
  double flops = 0;

  /// The function and its flags, as a profile shows them.
  std::string name() const;
  /// Of all its operands.
  double bytes() const;
  bool has(std::string_view attribute) const;
  /// Throws if there is no such attribute.
  const Shape& numbers(std::string_view attribute) const;
  /// Its `algorithm`, or 0.
  size_t algorithm() const;
  bool is_declined_on(uint32_t architecture) const;
};

/// Runs `preferred` if the device's libraries can make all of its calls, and else `fallback`. A context
/// decides that once. Neither list has a loop, a branch or a choice, and the fallback calls no library.
struct Choice {
  Steps preferred, fallback;
};

/// Copies between operands of one size that do not overlap. On a CPU a copy into a variable is skipped once a
/// check has failed; a GPU's program with checks has kernels for that.
struct Copy {
  Operand from, to;
};

/// Runs `body` for as long as the byte at `condition` is not 0 and no check has failed.
struct Loop {
  Operand condition;
  Steps body;
  uint64_t trips =
      0;  ///< how often that is if no check fails, where it is known; a GPU then need not be asked
};

/// Runs one of two lists, by the byte at `condition`.
struct Branch {
  Operand condition;
  Steps if_true, if_false;
};

/// Starts a collective operation, which goes on beside the steps that follow until its `Wait`. All of an
/// entry's exchanges are over before its `first_write`.
struct Exchange {
  /// Those of `Communicator::Transfer`, and one that sends nothing and gives i64 [rank, ranks].
  enum class Kind : uint8_t { all_reduce, all_gather, broadcast, membership };

  Kind kind = Kind::all_reduce;
  uint32_t number = 0;  ///< unique in its program
  DType dtype = f32;
  Combine combine = Combine::sum;
  uint32_t root = 0;
  uint32_t ranks = 0;  ///< of `all_gather`, which serves no other number of them
  /// The input is read at once. The result lies in the arena, and may be the input.
  Operand input, result;
  std::string source;  ///< for errors
};

/// Waits for an exchange that an earlier step of the same list started.
struct Wait {
  uint32_t number = 0;
};

struct Step {
  std::variant<Launch, Call, Choice, Copy, Loop, Branch, Exchange, Wait> action;
};

/// Says that a check fails for the elements of an input that lie outside `[0, bound)`, so that its error can
/// show one. A kernel reports only the check's number.
struct IndexCheck {
  uint32_t check = 0, input = 0;
  int64_t bound = 0;
  std::optional<int64_t> ignored;  ///< an index that may lie outside, as a loss's `ignore_index` does
};

struct Program {
  /// It ends with ports that callers do not see, as lengths.h describes.
  Signature signature;
  uint64_t arena_bytes = 0;
  Steps steps;
  std::vector<std::string> checks;  ///< the whole error message of each check
  std::vector<uint32_t> reads;      ///< variables that the steps read
  std::vector<uint32_t> writes;     ///< variables that the steps write
  std::vector<uint32_t> prepares;   ///< of an entry: the prepare programs whose results it reads
  uint32_t first_write = 0;         ///< none of the `steps` before this one writes a variable
  uint64_t live_bytes = 0;          ///< the most of the arena that is in use at once
  /// Not 0 for a data-parallel entry, whose variables start from rank 0's: a hash of its graph.
  uint64_t graph_hash = 0;
  /// Of a data-parallel entry: a hash of what its updates are made of, whatever the number of examples.
  uint64_t update_hash = 0;
  /// The names of the variables that are not trainable and that those updates read, sorted.
  std::vector<std::string> update_reads;
  /// Whether it trains weights on its inputs without the other ranks.
  bool trains_alone = false;
  /// Why its calls are not split, if the graph gave it a batch axis whose rows are not proved
  /// independent.
  std::string split_refusal;
  std::vector<IndexCheck> index_checks;
  /// Of an entry for a GPU: the prepared variables that it reads and also writes, with what their prepare
  /// programs would make of the variables that it assigns. Those programs then need not run again.
  std::vector<uint32_t> refreshes;
  /// The formula of each derived bound, in their order.
  std::vector<std::string> formulas;

  // A file keeps none of the rest.

  /// Of a prepare program: equal for those that compute the same `writes` from the same `reads`, which then
  /// share their results, even across executables. 0 if it is not known.
  uint64_t fingerprint = 0;
  /// Of an entry that must not be saved: the error's message.
  std::string save_error;
};

enum class Role : uint8_t {
  state,     ///< a user's `Variable`
  constant,  ///< data that a graph captured; it never changes and has no name that users know
  prepared,  ///< written by exactly one prepare program, from state and constants
};

struct VariableInfo {
  std::string name;  ///< unique in the artifact
  TensorType type;
  Role role = Role::state;
};

struct Artifact {
  /// Alternatives with the same kernel numbers, best first. For a GPU there is at least one, even without
  /// kernels, and all have one level.
  std::vector<Code> code;
  std::vector<VariableInfo> variables;
  std::vector<Program> entries;
  /// Programs without inputs, outputs or checks. One runs before an entry that lists it whenever the version
  /// of one of its `reads` has changed.
  std::vector<Program> prepares;
  /// The names of the variables that `save` did not keep as state, for the error that asking for one gives.
  std::vector<std::string> omitted;
  /// As in `GpuOptions`; only for CUDA and HIP.
  bool graph_capture = false, pinned_staging = false, capture_libraries = false;
};

/// Whether a port describes none of its columns, or each.
inline bool has_fitting_columns(const Port& port) {
  const Shape& shape = port.type.shape;
  return port.columns.empty() || (shape.size() == 1 && port.columns.size() == 1) ||
         (shape.size() == 2 && std::ssize(port.columns) == shape[1]);
}

/// The kinds of GPU. Each is a target, and the level of its code.
inline constexpr std::string_view gpu_levels[] = {"cuda", "hip", "opencl"};
inline bool is_gpu_level(std::string_view level) { return std::ranges::count(gpu_levels, level) > 0; }

/// Whether it has CUDA's model: pointers, graphs, page-locked memory, and code for several architectures.
inline bool is_like_cuda(std::string_view level) { return level == "cuda" || level == "hip"; }

inline bool is_for_gpu(const Artifact& artifact) {
  return !artifact.code.empty() && is_gpu_level(artifact.code[0].level);
}

/// A handle for each variable of an artifact; empty exactly for the prepared ones.
using Bindings = std::vector<std::optional<Variable>>;

/// The compiler, for the code that only `save` needs.
struct CodeSource {
  /// What a file carries, best first. Without any, it is the artifact's own code.
  std::vector<std::string> levels;
  /// The same kernels for a level, or for "native".
  std::function<Code(const std::string& level)> generate;
  /// Where contexts run unless they ask for another device, such as "cuda:1".
  std::string device;
};

/// Makes an artifact runnable on live variables. The code is loaded when a `Context` or `save` first needs
/// it, so an executable for another processor can be made here. Throws if an index or an operand is out of
/// range.
Executable bind(Artifact artifact, Bindings bindings, CodeSource source = {});

/// What a file keeps of an executable. The handles are the live ones, not copies.
struct Snapshot {
  Artifact artifact;
  Bindings bindings;
};

/// Replaces each prepare program whose sources cannot change after loading by its results, if there is code
/// for this processor to compute them, and leaves out the variables that are then unused.
Snapshot take_snapshot(const Executable& executable);

/// Throws the first `save_error` among its entries.
void expect_savable(const Artifact& artifact);

/// The bytes of its file.
std::string serialize(const Snapshot& snapshot);

/// The artifact that an executable runs.
const Artifact& contents(const Executable& executable);

}  // namespace weft::artifact
