#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/memory.h"
#include "cpu/image.h"
#include "cpu/thread_pool.h"
#include "execute/engine.h"
#include "weft/context.h"
#include "weft/runtime/artifact.h"

namespace weft {

/// The memory and threads that one stream's programs run with, one program at a time.
struct Workspace {
  Workspace(const LoadedImage& image, uint64_t arena_bytes, int threads);

  /// Not 0 once a cancellation has been asked for, until a run honours it.
  std::atomic_ref<uint32_t> cancellation() { return std::atomic_ref(status.words[1]); }

  /// The status word, then that flag. Workers read them, so they have a line to themselves, which a run that
  /// succeeds never writes.
  struct alignas(cache_line) {
    uint32_t words[2] = {};
  } status;
  ParallelFor parallel_for;
  Exchanger* exchanger = nullptr;
  const LoadedImage& image;
  int threads;
  size_t scratch_stride = 0;
  std::shared_ptr<std::byte> arena, scratch;
};

/// A verified program with its operands resolved to addresses. A run has only those of the inputs and outputs
/// to fill in.
class Executor {
 public:
  /// `variables` are numbered as in the artifact. The program, their storage and the workspace must outlive
  /// the plan. Only an entry can be cancelled.
  Executor(const artifact::Program& program, std::span<const Variable> variables, Workspace& workspace,
           bool is_entry = false);
  Executor(Executor&&) = default;

  /// Runs the steps on memory that fits the signature. Returns the status word, or `Engine::cancelled`.
  uint32_t run(std::span<void* const> inputs, std::span<void* const> outputs, const Observer& observer = {});

 private:
  struct Step;
  using Steps = std::vector<Step>;
  struct Launch {
    thread_pool::Job job;
    const artifact::Step* source;
  };
  struct Copy {
    void* const* from_to;
    size_t bytes;
    bool into_variable;
  };
  struct Loop {
    void* const* condition;
    Steps body;
    bool involves_others;
  };
  struct Branch {
    void* const* condition;
    Steps if_true, if_false;
    bool involves_others;
  };
  struct Exchange {
    void* const* input_result;
    const artifact::Exchange* source;
  };
  struct Step {
    std::variant<Launch, Copy, Loop, Branch, Exchange, artifact::Wait> action;
  };
  /// An address that lies in an input or an output.
  struct Patch {
    void** address;
    artifact::Operand operand;
  };

  Steps resolve(const artifact::Steps& steps, std::span<const Variable> variables);
  bool is_cancelled() const {
    return may_cancel_ && workspace_.cancellation().load(std::memory_order_relaxed) != 0;
  }
  /// Throws unless all ranks can go on, and with this `condition`, which it returns.
  bool agree(bool condition) const;
  void execute(std::span<const Step> steps, const Observer& observer) const;
  void launch(thread_pool::Job job) const;

  Workspace& workspace_;
  int threads_ = 1;               // the most that any launch can use
  std::vector<void*> addresses_;  // of all operands, in order; steps and patches point into it
  std::vector<Patch> patches_;
  std::vector<Variable> variables_;  // those that it uses
  size_t cancellable_steps_ = 0;     // those before the first that writes a variable
  bool is_entry_, may_cancel_ = false;
  Steps steps_;
};

}  // namespace weft
