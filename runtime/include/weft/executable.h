#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/tensor.h"
#include "weft/variable.h"

namespace weft {

/// An input or output of an entry.
struct Port {
  std::string name;
  TensorType type;
};

/// How an entry is called.
struct Signature {
  std::string name;
  std::vector<Port> inputs, outputs;
};

/// What one run of an entry costs.
struct EntryStatistics {
  size_t kernels = 0;      ///< launches in its step list
  size_t copies = 0;       ///< copies in its step list
  size_t arena_bytes = 0;  ///< memory for intermediate values
};

/// Compiled code with its variables: the result of `compile`, or of loading a `.weft` file. It is immutable
/// and cheap to copy, and threads may share it. A `Context` runs it.
class Executable {
 public:
  /// Reads and validates a file that `save` wrote.
  static Executable load(const std::filesystem::path& path);
  /// Writes the code and a snapshot of the variables. The file appears whole or not at all.
  void save(const std::filesystem::path& path) const;

  const std::vector<Signature>& entries() const;
  /// The position in `entries()` of the entry with this name. An empty name means the only entry.
  size_t find_entry(std::string_view name = {}) const;
  EntryStatistics statistics(std::string_view entry = {}) const;

  struct State;
  explicit Executable(std::shared_ptr<State> state) : state_(std::move(state)) {}
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

struct ContextOptions {
  /// How many threads a run may use, the caller included. 0 means one for each processor that the process
  /// may run on. Results do not depend on it.
  int threads = 0;
  /// Whether a run treats subnormal floats as zero, which some processors compute with many times faster.
  /// Otherwise it keeps the calling thread's floating-point mode.
  bool flush_subnormals = false;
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
  explicit Context(Executable executable, ContextOptions options = {});
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  /// Runs the only entry, or the named one, and returns new output tensors. If a check in the graph fails,
  /// such as an index out of range, it throws and no variable has changed.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  std::vector<Tensor> run(std::string_view entry, const std::vector<Tensor>& inputs);

  /// Runs into the caller's tensors, which may not overlap each other or an input. After the first call it
  /// allocates nothing.
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void run_into(std::string_view entry, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  /// The variables that this context's runs see.
  std::vector<Variable> variables() const;
  /// One of them, by the name that it has in the executable.
  Variable variable(std::string_view name) const;

  const Executable& executable() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
