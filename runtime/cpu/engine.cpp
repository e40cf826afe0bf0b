#include <utility>

#include "cpu/executor.h"
#include "cpu/processor.h"
#include "execute/engine.h"
#include "execute/executable_state.h"
#include "weft/runtime/fork.h"

namespace weft {
namespace {

using artifact::Program;

class CpuEngine : public Engine {
 public:
  CpuEngine(ExecutableState& executable, const Bindings& bindings, ContextOptions options)
      : artifact_(executable.artifact),
        bindings_(bindings),
        flush_subnormals_(options.flush_subnormals),
        workspace_(executable.shared().library, largest_arena(artifact_),
                   options.threads == 0 ? thread_pool::default_threads() : options.threads),
        variables_(executable.shared().variables),
        own_preparations_(artifact_.prepares.size()) {
    workspace_.parallel_for = std::move(options.parallel_for);
    for (size_t i = 0; i < variables_.size(); ++i) variables_[i] = bindings[i].value_or(variables_[i]);
    for (size_t i = 0; i < artifact_.prepares.size(); ++i) {
      const Program& prepare = artifact_.prepares[i];
      const bool shared = executable.shares(prepare);
      if (!shared) allocate_results(artifact_, prepare, variables_);
      preparations_.push_back(shared ? &executable.shared().prepared[i]->preparation : &own_preparations_[i]);
      prepares_.emplace_back(prepare, variables_, workspace_);
    }
    for (const Program& program : artifact_.entries)
      entries_.emplace_back(program, variables_, workspace_, /*is_entry=*/true);
  }

  uint32_t run(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs,
               const Observer& observer) override {
    const Program& program = artifact_.entries[entry];
    for (uint32_t i : program.prepares)
      preparations_[i]->refresh<Lock>(artifact_.prepares[i], bindings_,
                                      preparations_[i] != &own_preparations_[i],
                                      [&] { prepares_[i].run({}, {}); });
    // Prepared values are shared with contexts that may not flush.
    const processor::Flushing flushing(flush_subnormals_);
    const Clock::time_point begin = stopwatch != nullptr ? Clock::now() : Clock::time_point();
    const uint32_t status = entries_[entry].run(inputs, outputs, observer);
    if (stopwatch != nullptr) *stopwatch += std::chrono::duration<double>(Clock::now() - begin).count();
    if (status == 0)
      for (uint32_t i : program.writes) variables_[i].touch();
    return status;
  }

  void cancel() noexcept override { workspace_.cancellation().store(1); }
  void connect(Exchanger& exchanger) override { workspace_.exchanger = &exchanger; }

 private:
  const artifact::Artifact& artifact_;
  const Bindings& bindings_;
  bool flush_subnormals_;
  Workspace workspace_;
  std::vector<Variable> variables_;  // the bindings and the prepared ones
  std::vector<Executor> entries_, prepares_;
  std::vector<Preparation> own_preparations_;
  std::vector<Preparation*> preparations_;  // by prepare program: this context's or the executable's
};

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(ExecutableState& executable, const Bindings& variables,
                                        ContextOptions options) {
  return std::make_unique<CpuEngine>(executable, variables, std::move(options));
}

}  // namespace weft
