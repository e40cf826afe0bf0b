#include "artifact/snapshot.h"

#include <algorithm>
#include <utility>

#include "cpu/executor.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/steps.h"

namespace weft {
namespace {

using namespace artifact;

/// Erases the items that are not kept, and returns the new position of each that is.
template <class T>
std::vector<uint32_t> compact(std::vector<T>& items, const std::vector<bool>& keep) {
  std::vector<T> kept;
  std::vector<uint32_t> positions;
  for (size_t i = 0; i < items.size(); ++i) {
    positions.push_back(kept.size());
    if (keep[i]) kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
  return positions;
}

void for_each_program(Artifact& artifact, const auto& visit) {
  std::ranges::for_each(artifact.entries, visit);
  std::ranges::for_each(artifact.prepares, visit);
}

bool is_writable(const std::optional<Variable>& binding) { return binding && binding->writable(); }

void make_constant(Artifact& artifact, uint32_t index) {
  VariableInfo& variable = artifact.variables[index];
  if (std::exchange(variable.role, Role::constant) == Role::state) artifact.omitted.push_back(variable.name);
}

/// `state` itself if this processor runs its code, else the same with code for this processor, or null.
std::shared_ptr<ExecutableState> runnable(ExecutableState& state) {
  if (LoadedImage::runs_here(state.artifact.code)) return {std::shared_ptr<void>(), &state};
  if (!state.source.generate || state.artifact.prepares.empty()) return nullptr;
  Artifact native = state.artifact;
  native.code = {state.source.generate("native")};
  // Megakernels come last, and only entries launch them.
  if (std::ssize(native.code[0].kernels) !=
      std::ranges::count(state.artifact.code[0].kernels, false, &Kernel::is_cooperative))
    fail("the code for {} and for this processor differ in their number of kernels",
         state.artifact.code[0].level);
  return std::make_shared<ExecutableState>(std::move(native), state.bindings, state.policy);
}

void fold_prepares(ExecutableState& state, Snapshot& snapshot) {
  Artifact& artifact = snapshot.artifact;
  std::vector<bool> keep(artifact.prepares.size());
  for (size_t i = 0; i < keep.size(); ++i) {
    const Program& prepare = artifact.prepares[i];
    keep[i] = !state.shares(prepare) || std::ranges::any_of(prepare.reads, [&](uint32_t index) {
      return is_writable(state.bindings[index]);
    });
    if (keep[i]) continue;

    ExecutableState::Shared& shared = state.shared();
    Workspace workspace(shared.library, prepare.arena_bytes, thread_pool::default_threads());
    Executor plan(prepare, shared.variables, workspace);
    shared.prepared[i]->preparation.refresh<Lock>(prepare, state.bindings, /*is_shared=*/true,
                                                  [&] { plan.run({}, {}); });
    for (uint32_t index : prepare.writes) {
      snapshot.bindings[index] = shared.variables[index];
      make_constant(artifact, index);
    }
    // A source that is also read directly stays, but setting it would no longer reach these results.
    for (uint32_t index : prepare.reads) make_constant(artifact, index);
  }
  const std::vector<uint32_t> positions = compact(artifact.prepares, keep);
  for (Program& entry : artifact.entries) {
    std::erase_if(entry.prepares, [&](uint32_t index) { return !keep[index]; });
    for (uint32_t& index : entry.prepares) index = positions[index];
  }
}

void drop_unused_variables(Snapshot& snapshot) {
  Artifact& artifact = snapshot.artifact;
  std::vector<bool> keep(artifact.variables.size());
  for_each_program(artifact, [&](const Program& program) {
    for (uint32_t index : program.reads) keep[index] = true;
    for (uint32_t index : program.writes) keep[index] = true;
  });
  for (size_t i = 0; i < keep.size(); ++i) {
    if (is_writable(snapshot.bindings[i])) keep[i] = true;
    if (!keep[i]) make_constant(artifact, i);
  }
  compact(snapshot.bindings, keep);
  const std::vector<uint32_t> positions = compact(artifact.variables, keep);
  for_each_program(artifact, [&](Program& program) {
    for (uint32_t& index : program.reads) index = positions[index];
    for (uint32_t& index : program.writes) index = positions[index];
    for (uint32_t& index : program.refreshes) index = positions[index];
    for_each_step(program.steps, [&](Step& step, int) {
      for_each_operand(step, [&](Operand& operand) {
        if (operand.space == Space::variable) operand.index = positions[operand.index];
      });
    });
  });
}

}  // namespace

artifact::Snapshot artifact::take_snapshot(const Executable& executable) {
  return weft::take_snapshot(ExecutableState::of(executable), ExecutableState::of(executable).bindings);
}

artifact::Snapshot take_snapshot(ExecutableState& state, Bindings bindings) {
  Snapshot snapshot{state.artifact, std::move(bindings)};
  if (const auto host = runnable(state)) fold_prepares(*host, snapshot);
  drop_unused_variables(snapshot);
  return snapshot;
}

}  // namespace weft
