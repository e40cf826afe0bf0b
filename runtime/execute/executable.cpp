#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "execute/executable_state.h"
#include "execute/steps.h"
#include "execute/verify.h"
#include "weft/runtime/fail.h"

namespace weft {

void allocate_results(const artifact::Artifact& artifact, const artifact::Program& prepare,
                      std::span<Variable> variables) {
  for (uint32_t index : prepare.writes) {
    const artifact::VariableInfo& info = artifact.variables[index];
    variables[index] =
        Variable::adopt(info.name, Tensor(info.type.dtype, info.type.shape), {.trainable = false});
  }
}

Executable::State::State(artifact::Artifact contents, Bindings bindings, Assigned policy)
    : artifact(std::move(contents)),
      bindings(std::move(bindings)),
      policy(policy),
      assigned(artifact.variables.size()) {
  for (const artifact::Program& entry : artifact.entries) {
    signatures.push_back(entry.signature);
    for (uint32_t index : entry.writes) assigned[index] = true;
  }
}

bool Executable::State::shares(const artifact::Program& prepare) const {
  return std::ranges::none_of(prepare.reads, [&](uint32_t index) { return assigned[index]; });
}

Executable::State::Shared::Shared(const State& state)
    : library(state.artifact.code), preparations(state.artifact.prepares.size()) {
  const Variable placeholder = Variable::adopt("", Tensor());
  for (const std::optional<Variable>& binding : state.bindings)
    variables.push_back(binding.value_or(placeholder));
  for (const artifact::Program& prepare : state.artifact.prepares)
    if (state.shares(prepare)) allocate_results(state.artifact, prepare, variables);
}

Executable::State::Shared& Executable::State::shared() {
  const std::lock_guard lock(mutex_);
  if (!shared_) shared_ = std::make_unique<Shared>(*this);
  return *shared_;
}

const std::vector<Signature>& Executable::entries() const { return state_->signatures; }

size_t Executable::find_entry(std::string_view name) const {
  const std::vector<Signature>& all = entries();
  if (name.empty() && all.size() == 1) return 0;
  for (size_t i = 0; i < all.size(); ++i)
    if (all[i].name == name) return i;
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Signature& entry : all) names.push_back(entry.name);
  if (name.empty())
    fail("the executable has {} entries, so name one of: {}", all.size(), fmt::join(names, ", "));
  fail("the executable has no entry '{}'; it has: {}", name, fmt::join(names, ", "));
}

EntryStatistics Executable::statistics(std::string_view entry) const {
  const artifact::Program& program = state_->artifact.entries[find_entry(entry)];
  EntryStatistics statistics{.arena_bytes = program.arena_bytes};
  for_each_step(program.steps, [&](const artifact::Step& step, int) {
    statistics.kernels += std::holds_alternative<artifact::Launch>(step.action);
    statistics.copies += std::holds_alternative<artifact::Copy>(step.action);
  });
  return statistics;
}

Executable artifact::bind(Artifact artifact, Bindings bindings) {
  verify(artifact);
  if (bindings.size() != artifact.variables.size())
    fail("bind: expected {} bindings, found {}", artifact.variables.size(), bindings.size());
  for (size_t i = 0; i < bindings.size(); ++i) {
    const auto& [name, type, role] = artifact.variables[i];
    const std::optional<Variable>& binding = bindings[i];
    const std::string expected = role == Role::prepared ? "no handle" : to_string(type);
    const std::string found = binding ? to_string(binding->type()) : "no handle";
    if (found != expected) fail("bind: variable '{}': expected {}, found {}", name, expected, found);
  }
  using State = Executable::State;
  return Executable(std::make_shared<State>(std::move(artifact), std::move(bindings), State::Assigned::live));
}

const artifact::Artifact& artifact::contents(const Executable& executable) {
  return executable.state().artifact;
}

}  // namespace weft
