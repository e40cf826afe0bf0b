#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/executable.h"
#include "weft/profile.h"
#include "weft/variable.h"

namespace weft {

class Communicator;

/// Calls `job(0)` to `job(count - 1)`, in any order and on any threads, and returns when all have. It does
/// not throw.
using ParallelFor = std::function<void(int count, const std::function<void(int)>& job)>;

/// Where and how a `Context` runs.
struct ContextOptions {
  /// How many threads a run may use, the caller included: at most 512. 0 means as many as the process's
  /// affinity and its cgroup's limit allow. Results do not depend on it.
  int threads = 0;
  /// Whether a run treats subnormal floats as zero, which some processors compute with many times faster.
  /// Otherwise it keeps the calling thread's floating-point mode. A GPU refuses it.
  bool flush_subnormals = false;
  /// Your own threads, in place of weft's. It gets at most `threads` jobs at a time.
  ParallelFor parallel_for;
  /// Where to run, such as "opencl:1", in place of the executable's own choice. It must be of the kind that
  /// the code is for. A GPU has no use for `threads` and `parallel_for`.
  std::string device;
  /// The ranks that collective ops involve. Without one, they are those of `Communicator::world()`.
  std::shared_ptr<Communicator> communicator;
  /// A stream of yours for all of the context's work, which must outlive the context: a `cudaStream_t` or
  /// a `hipStream_t`, of which null is the default stream, or a `cl_command_queue`. Without one the context
  /// makes its own.
  std::optional<void*> stream;
  /// Whether the context of a compiled executable owns a copy of the variables that entries assign, as that
  /// of a loaded one always does.
  bool copy_assigned = false;
};

/// Dense row-major memory of the caller's on the host, aligned for its element type.
struct TensorView {
  DType dtype;                     ///< of the elements
  std::span<const int64_t> shape;  ///< the caller keeps the extents alive too
  void* data;                      ///< the first element
};

/// What a cancelled run throws.
class Cancelled : public Error {
 public:
  using Error::Error;
};

/// One stream of runs: an arena and bindings to variables. Use it from one thread at a time.
///
/// Contexts of a `compile`d executable work on the program's own `Variable`s. Those of a loaded one share the
/// variables that no entry assigns and own a copy of the others.
///
///     Context context(Executable::load("model.weft"));
///     Tensor probabilities = context.run({image})[0];
class Context {
 public:
  /// Keeps the executable alive. Throws if the device cannot be used.
  explicit Context(Executable executable, ContextOptions options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  /// Runs the entry that has this name, if there are several names, and that fits the inputs; returns new
  /// tensors. If a check in the graph fails, such as an index out of range, it throws and no variable has
  /// changed. If any input is on the context's GPU, so are the results.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  std::vector<Tensor> run(std::string_view entry, const std::vector<Tensor>& inputs);

  /// Runs into the caller's tensors, which may not overlap each other or an input. After the first call with
  /// these shapes on a CPU it allocates nothing, and on one thread takes no lock and makes no system call.
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void run_into(std::string_view entry, std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  /// The same without `Tensor`s, which allocate when they are made.
  void run_views(std::string_view entry, std::span<const TensorView> inputs,
                 std::span<const TensorView> outputs);

  /// The shape that an output had in the last run. Where a size depends on data, `run_into` takes a tensor of
  /// the type that `output_types` gives, and fills its first bytes with a dense tensor of this shape.
  std::span<const int64_t> result_shape(size_t output) const;

  /// As `run`, but on a GPU it does not wait for the run, and the results are on the device. A failed check
  /// changes no variable and stops the runs that are queued behind it. The next wait throws its error: that
  /// is `wait`, `run`, reading a result or an assigned variable, or an `enqueue` that finds the queue full.
  ///
  ///     for (const auto& batch : batches) loss = context.enqueue("train", batch)[0];
  ///     context.wait();
  std::vector<Tensor> enqueue(const std::vector<Tensor>& inputs);
  std::vector<Tensor> enqueue(std::string_view entry, const std::vector<Tensor>& inputs);
  /// The same into the caller's tensors. If one of them is on the host, it waits as `run_into` does.
  void enqueue_into(std::string_view entry, std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  /// Waits for the queued runs, and throws the error of one that has failed.
  void wait();

  /// Names the inputs of the run after the next. On CUDA and HIP they are uploaded while the next one
  /// computes; elsewhere this does nothing. Their elements must not change until their own run. A run that
  /// gets other tensors uploads those as usual.
  ///
  ///     context.prefetch(batches[i + 1]);
  ///     context.run(batches[i]);
  void prefetch(const std::vector<Tensor>& inputs);

  /// Makes the run in progress, or else the next, throw `Cancelled` and change no variable. A run that has
  /// begun to write variables ends as usual, and the next is cancelled. Queued runs go on.
  /// Any thread or signal handler may call it.
  void cancel() noexcept;

  /// Runs an entry so many times, and times each kernel. The variables then get their earlier values back.
  Profile profile(std::string_view entry, const std::vector<Tensor>& inputs, int runs = 1);
  /// Runs an entry as `run` does, and returns the seconds that its steps took, without the transfers of a
  /// GPU's inputs and outputs. On CUDA and HIP that is the time between two events on the device.
  double time(std::string_view entry, const std::vector<Tensor>& inputs);

  /// The variables that this context's runs see.
  std::vector<Variable> variables() const;
  /// One of them, by the name that it has in the executable.
  Variable variable(std::string_view name) const;
  /// For a loaded executable: gives the variables that entries assign, or one of them, the values in the
  /// file.
  void reset();
  void reset(std::string_view name);
  /// Saves the executable with this context's variables, such as after training.
  void save(const std::filesystem::path& path) const;

  /// The one that it was made from.
  const Executable& executable() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
