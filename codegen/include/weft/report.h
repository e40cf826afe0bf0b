#pragma once

// What the compiler made of a graph, as plain data. `weft/inspect.h` makes the report of a `Graph`. Names are
// the model's own bytes, so escape them before they are shown.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/compile_options.h"
#include "weft/context.h"

namespace weft {

/// An op of a graph as it was built.
struct Origin {
  std::string op;     ///< such as "convolution" or "reduce max"
  std::string value;  ///< its result in the text of `Stage::graph`, such as "%12"; empty if it has none
  std::string file;   ///< without its folder
  unsigned line = 0;  ///< 0 if the file has no lines
  std::string name;   ///< the path of its module, or its ONNX node
};

/// Where it is from: "train.cpp:41", "train.cpp:41 (encoder.0)", or without a line the name alone.
std::string place_of(const Origin& origin);

/// The programs, kernels and data of a compiled graph or an artifact.
struct Report {
  /// Code as text.
  struct Listing {
    Stage stage;       ///< which form it is in
    std::string text;  ///< MLIR, or a GPU's source
  };

  /// Generated code, which any number of steps launch.
  struct Kernel {
    std::string name;               ///< its symbol
    std::string kind;               ///< "map", "reduction", "contraction", "attention" and so on
    uint32_t tasks = 1;             ///< on a GPU, blocks
    uint32_t threads = 0;           ///< in a GPU's block; 0 on a CPU
    uint32_t phases = 1;            ///< how many times in a row a launch runs it
    uint64_t scratch_bytes = 0;     ///< for each worker, or of a block's shared memory
    std::string schedule;           ///< its loops and tiles in words, where it has a choice
    std::vector<Listing> listings;  ///< at `Stage::fused` and `Stage::kernel`, then a GPU's source
  };

  /// The part of one of the graph's ops that a step computes.
  struct Op {
    std::string name;          ///< that of the origin, unless a pass has recognised something larger
    Origin origin;             ///< the op as it was built
    bool is_backward = false;  ///< whether it belongs to the origin's gradient
    bool is_indexing = true;   ///< whether it only changes which elements are read
    std::vector<std::string> primitives;  ///< the names of those that compute it, in order
  };

  /// Memory that a step reads or writes.
  struct Operand {
    /// Where memory lies. `variable` is any of `Report::variables`.
    enum class Space : uint8_t { input, output, variable, arena };
    /// What a step does with it. That is unknown without the graph.
    enum class Access : uint8_t { read, write, unknown };

    Space space = Space::arena;       ///< which list `index` is into
    Access access = Access::unknown;  ///< by this step
    size_t index = 0;    ///< among the program's inputs, outputs or buffers, or among the variables
    uint64_t bytes = 0;  ///< its size
    std::optional<TensorType> type;  ///< in the arena, known only with the graph
    /// Of one that is read: the step that wrote it, or the loop or branch around that, seen from outside.
    std::optional<size_t> source;
    /// Why that step is not part of this one, if both are kernels.
    std::string refusal;
  };

  /// One item of a program's step list.
  struct Step {
    /// An `exchange` with other ranks only starts; a `wait` completes it.
    enum class Action : uint8_t { launch, library_call, copy, loop, branch, exchange, wait };

    Action action = Action::launch;  ///< what it does
    std::string name;                ///< of the kernel, the call or the exchange, or else of the action
    std::optional<size_t> kernel;    ///< of a launch
    std::optional<size_t> parent;    ///< the loop or branch that it is in
    bool is_else = false;            ///< whether that branch takes it when its condition is false
    uint64_t trips = 0;              ///< of a loop, where they are known
    std::string source;              ///< the place of its main op
    std::vector<Op> ops;             ///< what it computes of the graph
    std::vector<Operand> operands;   ///< what it reads and writes
    double flops = 0, bytes = 0;     ///< of one call, counted as a `Profile` does
    /// What `count_work_at` needs: as in the artifact's launch.
    std::vector<std::string> live;
    double whole = 1;               ///< likewise
    double calls = 0, seconds = 0;  ///< in one run, if it was profiled

    /// Whether it counts among `Program::kernels`.
    bool is_kernel() const { return action == Action::launch || action == Action::library_call; }
  };

  /// A part of the arena, in use from one step to another, both included.
  struct Buffer {
    uint64_t offset = 0, bytes = 0;  ///< its start in the arena and its size, both in bytes
    size_t first = 0, last = 0;      ///< positions in `Program::steps`
  };

  /// An entry, or a prepare program.
  struct Program {
    Signature signature;  ///< its name, inputs and outputs
    /// In order, each loop or branch before the steps inside it.
    std::vector<Step> steps;
    std::vector<Buffer> buffers;  ///< the plan of its arena
    /// The step that writes each output, as in `Operand::source`.
    std::vector<std::optional<size_t>> output_sources;
    std::vector<size_t> prepares;              ///< those whose results an entry reads
    size_t kernels = 0;                        ///< launches and library calls among the steps
    uint64_t arena_bytes = 0, live_bytes = 0;  ///< as in `EntryStatistics`
    double flops = 0, bytes = 0;               ///< of one run
    /// Whether it has a branch or a loop of unknown trips, whose steps those two figures count once.
    bool work_varies = false;
    std::optional<double> seconds;  ///< in its kernels, if it was profiled
  };

  /// A tensor that outlives a run.
  struct Data {
    /// State, data that is fixed in the graph, or a result of a prepare program.
    enum class Role : uint8_t { variable, constant, prepared };

    std::string name;            ///< as in the executable
    TensorType type;             ///< as it is stored
    Role role = Role::variable;  ///< where its elements come from
  };

  /// The kernels of an artifact, for one kind of processor.
  struct Code {
    std::string level;              ///< such as "x86-64-v3" or "cuda"
    uint64_t bytes = 0;             ///< of the machine code, or of a GPU's source
    std::optional<Listing> source;  ///< for a GPU
  };

  /// What the schedules are for, such as "x86-64-v3" or "cuda".
  std::string target;
  /// An artifact keeps no graph. Its steps have no ops and their operands no sources, its kernels have no
  /// schedule or listings, and each buffer is what one step touches.
  bool has_graph = false;
  std::vector<Program> entries, prepares;  ///< what callers run, and the work on weights that is done ahead
  std::vector<Kernel> kernels;             ///< of all programs; `Step::kernel` is a position here
  std::vector<Data> variables;             ///< with the constants and the prepared forms
  std::vector<Code> code;                  ///< of an artifact
  std::vector<std::string> remarks;        ///< on optimisations that nearly applied
};

/// An entry before fusion, op by op. Constants of one number are left out.
struct Outline {
  /// An input, an output, a variable that is read, or an op.
  struct Node {
    /// For an input, an output and a variable that is read, `op` says which and `name` is its name. `value`
    /// is that in the text of the outline's stage.
    Origin origin;
    bool is_backward = false;       ///< whether it belongs to the origin's gradient
    std::vector<TensorType> types;  ///< of its results
    std::vector<size_t> operands;   ///< the earlier nodes that it reads
    std::optional<size_t> parent;   ///< the op whose body it is in
    bool is_else = false;           ///< whether that is the op's second body
  };

  Signature signature;      ///< the entry's name, inputs and outputs
  std::vector<Node> nodes;  ///< each after those that it reads
};

/// What an executable holds.
Report report(const Executable& executable);

/// Runs the executable's entry at `position` for about so many seconds, and writes the time of each step to
/// `entry`, which is its report. The variables keep their values.
void add_times(Report::Program& entry, const Executable& executable, size_t position,
               const std::vector<Tensor>& inputs, const ContextOptions& options = {}, double seconds = 1);

/// Counts an entry's work for these sizes of its inputs' bounded axes, and for the bounds of the others.
/// Padding that its kernels skip no longer counts as arithmetic. Sizes that depend on data stay at their
/// bounds. Throws if a size is outside its bound.
void count_work_at(Report::Program& entry, const std::map<std::string, int64_t>& sizes);

}  // namespace weft
