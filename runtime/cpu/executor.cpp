#include "cpu/executor.h"

#include <algorithm>
#include <cstring>

#include "collective/exchanger.h"
#include "cpu/custom_kernels.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft {

using artifact::Operand;
using artifact::Overloaded;
using artifact::Space;

Workspace::Workspace(const LoadedImage& image, uint64_t arena_bytes, int threads)
    : image(image), threads(threads), arena(allocate(arena_bytes)) {
  // Prefetchers stay within a page, so whole pages keep them out of the next thread's scratch.
  for (const LoadedImage::Kernel& kernel : image.kernels())
    scratch_stride = std::max(scratch_stride, round_up(kernel.scratch_bytes, 4096));
  scratch = allocate(scratch_stride * threads);
}

Executor::Executor(const artifact::Program& program, std::span<const Variable> variables,
                   Workspace& workspace, bool is_entry)
    : workspace_(workspace), is_entry_(is_entry) {
  size_t operands = 0;
  for_each_step(program.steps, [&](const artifact::Step& step, int) {
    for_each_operand(step, [&](const Operand&) { ++operands; });
    ++operands;  // for a user's function
  });
  addresses_.reserve(operands);
  steps_ = resolve(program.steps, variables);
  cancellable_steps_ = cancellable_steps(program);
  for (uint32_t index : used_variables(program)) variables_.push_back(variables[index]);
}

Executor::Steps Executor::resolve(const artifact::Steps& steps, std::span<const Variable> variables) {
  Steps resolved;
  for (const artifact::Step& step : steps) {
    void* const* operands = addresses_.data() + addresses_.size();
    for_each_operand(step, [&](const Operand& operand) {
      void*& address = addresses_.emplace_back();
      if (operand.space == Space::arena)
        address = workspace_.arena.get() + operand.offset;
      else if (operand.space == Space::variable)
        address = variables[operand.index].storage().raw() + operand.offset;
      else
        patches_.push_back({&address, operand});
    });
    const Overloaded translate{
        [&](const artifact::Launch& launch) -> Step {
          const LoadedImage::Kernel& kernel = workspace_.image.kernels()[launch.kernel];
          if (!kernel.custom.empty())
            addresses_.push_back(reinterpret_cast<void*>(find_kernel(kernel.custom)));
          const thread_pool::Job job =
              thread_pool::cut_for(workspace_.threads,
                                   {kernel.function, operands, workspace_.status.words,
                                    workspace_.scratch.get(), workspace_.scratch_stride, kernel.tasks},
                                   kernel.cuts);
          threads_ = std::clamp<int64_t>(job.tasks, threads_, workspace_.threads);
          return {Launch{job, &step}};
        },
        [](const artifact::Call&) -> Step { fail("the CPU has no library to call"); },
        [](const artifact::Choice&) -> Step { fail("the CPU has no library to choose"); },
        [&](const artifact::Copy& copy) -> Step {
          return {Copy{operands, copy.to.bytes, copy.to.space == Space::variable}};
        },
        [&](const artifact::Loop& loop) -> Step {
          return {Loop{operands, resolve(loop.body, variables), involves_others(loop.body)}};
        },
        [&](const artifact::Branch& branch) -> Step {
          return {Branch{operands, resolve(branch.if_true, variables), resolve(branch.if_false, variables),
                         artifact::involves_others({&step, 1})}};
        },
        [&](const artifact::Exchange& exchange) -> Step { return {Exchange{operands, &exchange}}; },
        [](const artifact::Wait& wait) -> Step { return {wait}; }};
    resolved.push_back(std::visit(translate, step.action));
  }
  return resolved;
}

uint32_t Executor::run(std::span<void* const> inputs, std::span<void* const> outputs,
                       const Observer& observer) {
  // Before any step, so that a refusal cannot leave a run half done.
  if (threads_ > 1 && !workspace_.parallel_for) thread_pool::reserve(threads_);
  for (const Variable& variable : variables_) variable.storage();  // a GPU may have assigned it
  // What is not rewritten stays in the workers' caches.
  for (const auto& [address, operand] : patches_) {
    void* target =
        static_cast<std::byte*>((operand.space == Space::input ? inputs : outputs)[operand.index]) +
        operand.offset;
    if (*address != target) *address = target;
  }
  uint32_t& status = workspace_.status.words[0];
  if (status != 0) status = 0;

  // A rank that stopped on its own would leave the others waiting.
  const bool is_shared = is_entry_ && workspace_.exchanger != nullptr && workspace_.exchanger->is_meeting();
  may_cancel_ = is_entry_ && !is_shared;
  execute(std::span(steps_).first(cancellable_steps_), observer);
  if (is_shared) agree(true);
  if (is_cancelled()) {
    workspace_.cancellation().store(0);
    return Engine::cancelled;
  }
  may_cancel_ = false;
  execute(std::span(steps_).subspan(cancellable_steps_), observer);
  return status;
}

bool Executor::agree(bool condition) const {
  workspace_.exchanger->agree(workspace_.status.words[0], workspace_.cancellation().exchange(0) != 0,
                              condition);
  return condition;
}

void Executor::launch(thread_pool::Job job) const {
  job.is_cancellable = may_cancel_;
  workspace_.parallel_for ? thread_pool::run_on(workspace_.parallel_for, job, threads_)
                          : thread_pool::run(job, threads_);
}

void Executor::execute(std::span<const Step> steps, const Observer& observer) const {
  const auto holds = [](void* const* condition) { return *static_cast<const uint8_t*>(*condition) != 0; };
  const uint32_t& status = workspace_.status.words[0];
  Exchanger* exchanger = workspace_.exchanger;
  const Overloaded perform{
      [&](const Launch& step) {
        if (!observer) return launch(step.job);
        const Clock::time_point begin = Clock::now();
        launch(step.job);
        observer(*step.source, begin, Clock::now());
      },
      [&](const Copy& copy) {
        if (status == 0 || !copy.into_variable) std::memmove(copy.from_to[1], copy.from_to[0], copy.bytes);
      },
      [&](const Loop& loop) {
        while (loop.involves_others ? agree(holds(loop.condition))
                                    : status == 0 && !is_cancelled() && holds(loop.condition))
          execute(loop.body, observer);
      },
      [&](const Branch& branch) {
        if (branch.involves_others) agree(holds(branch.condition));
        execute(holds(branch.condition) ? branch.if_true : branch.if_false, observer);
      },
      [&](const Exchange& exchange) {
        exchanger->start(*exchange.source, static_cast<const std::byte*>(exchange.input_result[0]),
                         static_cast<std::byte*>(exchange.input_result[1]));
      },
      [&](const artifact::Wait& wait) { exchanger->wait(wait.number); }};
  for (const Step& step : steps) {
    if (!is_cancelled()) std::visit(perform, step.action);
    // A transport moves only while it is called.
    if (exchanger != nullptr) exchanger->poll();
  }
}

}  // namespace weft
