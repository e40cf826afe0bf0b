#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "core/memory.h"
#include "execute/library.h"
#include "execute/thread_pool.h"
#include "weft/runtime/artifact.h"

namespace weft {

/// The memory and threads that one stream's programs run with, one program at a time.
struct Workspace {
  Workspace(const Library& library, uint64_t arena_bytes, int threads);

  /// Workers read it, so it has a line to itself, which a run that succeeds never writes.
  struct alignas(cache_line) {
    uint32_t word = 0;
  } status;
  const Library& library;
  int threads;
  size_t scratch_stride = 0;
  std::shared_ptr<std::byte> arena, scratch;
};

/// A verified program with its operands resolved to addresses. A run has only those of the inputs and outputs
/// to fill in.
class Plan {
 public:
  /// `variables` are numbered as in the artifact. Their storage and the workspace must outlive the plan.
  Plan(const artifact::Program& program, std::span<const Variable> variables, Workspace& workspace);
  Plan(Plan&&) = default;

  /// Runs the steps on tensors that fit the signature. Returns the status word.
  uint32_t run(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

 private:
  struct Step;
  using Steps = std::vector<Step>;
  struct Copy {
    void* const* from_to;
    size_t bytes;
    bool into_variable;
  };
  struct Loop {
    void* const* condition;
    Steps body;
  };
  struct Branch {
    void* const* condition;
    Steps if_true, if_false;
  };
  struct Step {
    std::variant<thread_pool::Job, Copy, Loop, Branch> action;
  };
  /// An address that lies in an input or an output.
  struct Patch {
    void** address;
    artifact::Operand operand;
  };

  Steps resolve(const artifact::Steps& steps, std::span<const Variable> variables);
  void execute(const Steps& steps) const;

  Workspace& workspace_;
  int threads_ = 1;               // the most that any launch can use
  std::vector<void*> addresses_;  // of all operands, in order; steps and patches point into it
  std::vector<Patch> patches_;
  Steps steps_;
};

}  // namespace weft
