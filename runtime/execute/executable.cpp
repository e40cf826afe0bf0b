#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "artifact/verify.h"
#include "execute/executable_state.h"
#include "execute/selection.h"
#include "gpu/driver.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/steps.h"

namespace weft {

std::string to_string(const Signature& entry) {
  std::vector<std::string> ports;
  for (const Port& port : entry.inputs) {
    if (std::ranges::any_of(entry.bounds, [&](const Bound& bound) {
          return port.name == fmt::format("length({})", bound.axis);
        }))
      continue;
    std::vector<std::string> extents;
    for (size_t axis = 0; axis < port.type.shape.size(); ++axis) {
      const bool is_named = axis < port.axes.size() && !port.axes[axis].empty();
      const std::string name = is_named ? port.axes[axis] : "";
      const Bound* bound = artifact::find_bound(entry, name);
      const std::string relation = !is_named                              ? ""
                                   : artifact::splits(entry, name)        ? "="
                                   : bound != nullptr && bound->least > 0 ? fmt::format("={}..", bound->least)
                                                                          : "<=";
      extents.push_back(fmt::format("{}{}{}", name, relation, port.type.shape[axis]));
    }
    ports.push_back(fmt::format("{}: {}[{}]", port.name, name_of(port.type.dtype), fmt::join(extents, ",")));
  }
  return fmt::format("{}({})", entry.name, fmt::join(ports, ", "));
}

ExecutableState::ExecutableState(artifact::Artifact contents, Bindings bindings, Assigned policy,
                                 artifact::CodeSource source)
    : artifact(std::move(contents)),
      bindings(std::move(bindings)),
      policy(policy),
      source(std::move(source)),
      assigned(artifact.variables.size()) {
  for (const artifact::Program& entry : artifact.entries) {
    signatures.push_back(artifact::visible(entry.signature));
    for (uint32_t index : entry.writes) assigned[index] = true;
  }
}

bool ExecutableState::shares(const artifact::Program& prepare) const {
  return std::ranges::none_of(prepare.reads, [&](uint32_t index) { return assigned[index]; });
}

ExecutableState::Shared::Shared(const ExecutableState& state) : library(state.artifact.code) {
  const Variable placeholder = Variable::adopt("", Tensor());
  for (const std::optional<Variable>& binding : state.bindings)
    variables.push_back(binding.value_or(placeholder));
  for (const artifact::Program& prepare : state.artifact.prepares) {
    std::shared_ptr<Prepared>& copy = prepared.emplace_back();
    if (!state.shares(prepare)) continue;
    copy = Prepared::of(state.artifact, prepare, state.bindings, nullptr);
    for (size_t i = 0; i < prepare.writes.size(); ++i) variables[prepare.writes[i]] = copy->on_host[i];
  }
}

ExecutableState::Shared& ExecutableState::shared() {
  const Lock lock(mutex_);
  if (!shared_) shared_ = std::make_unique<Shared>(*this);
  return *shared_;
}

ExecutableState::SharedOnDevice::SharedOnDevice(const ExecutableState& state, gpu::Device& device)
    : module(device.load(state.artifact)), results(state.artifact.variables.size()) {
  for (const artifact::Program& prepare : state.artifact.prepares) {
    std::shared_ptr<Prepared>& copy = prepared.emplace_back();
    if (!state.shares(prepare)) continue;
    copy = Prepared::of(state.artifact, prepare, state.bindings, &device);
    for (size_t i = 0; i < prepare.writes.size(); ++i) results[prepare.writes[i]] = copy->on_device[i].get();
  }
}

ExecutableState::SharedOnDevice& ExecutableState::shared(gpu::Device& device) {
  const gpu::DriverLock lock(devices_mutex_);
  return on_devices_.try_emplace(&device, *this, device).first->second;
}

const std::vector<Signature>& Executable::entries() const { return state_->signatures; }

size_t Executable::find_entry(std::string_view name) const {
  const std::vector<Signature>& all = entries();
  const auto is_first = [&](const Signature& entry) { return entry.name == all[0].name; };
  if (name.empty() && !all.empty() && (all.size() == 1 || std::ranges::all_of(all, is_first))) return 0;
  for (size_t i = 0; i < all.size(); ++i)
    if (all[i].name == name) return i;
  std::vector<std::string_view> names;
  for (const Signature& entry : all)
    if (std::ranges::count(names, entry.name) == 0) names.push_back(entry.name);
  if (name.empty())
    fail("the executable has {} entries, so name one of: {}", names.size(), fmt::join(names, ", "));
  fail("the executable has no entry '{}'; it has: {}", name, fmt::join(names, ", "));
}

std::vector<TensorType> Executable::output_types(std::string_view entry,
                                                 const std::vector<TensorType>& inputs) const {
  std::vector<TensorView> views(inputs.size());
  std::ranges::transform(inputs, views.begin(),
                         [](const TensorType& type) { return TensorView{type.dtype, type.shape, nullptr}; });
  const Selection selection(*this, find_entry(entry), views);
  std::vector<TensorType> types;
  for (const Port& port : selection.entry().outputs) types.push_back(selection.type_of(port));
  return types;
}

EntryStatistics Executable::statistics(size_t position) const {
  if (position >= entries().size())
    fail("there is no entry {}; the executable has {}", position, entries().size());
  const artifact::Program& program = state_->artifact.entries[position];
  EntryStatistics statistics{.arena_bytes = program.arena_bytes, .live_bytes = program.live_bytes};
  std::set<const artifact::Step*> spares;  // they run only in place of others
  for_each_step(program.steps, [&](const artifact::Step& step, int) {
    if (const auto* choice = std::get_if<artifact::Choice>(&step.action))
      for (const artifact::Step& spare : choice->fallback) spares.insert(&spare);
    if (spares.contains(&step)) return;
    statistics.kernels += std::holds_alternative<artifact::Launch>(step.action) ||
                          std::holds_alternative<artifact::Call>(step.action);
    statistics.copies += std::holds_alternative<artifact::Copy>(step.action);
    const auto* exchange = std::get_if<artifact::Exchange>(&step.action);
    if (exchange == nullptr || exchange->kind == artifact::Exchange::Kind::membership) return;
    ++statistics.collectives;
    statistics.exchanged_bytes += exchange->input.bytes;
  });
  return statistics;
}

Executable artifact::bind(Artifact artifact, Bindings bindings, CodeSource source) {
  verify_signatures(artifact);  // these are the user's mistakes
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
  return ExecutableState::handle(std::make_shared<ExecutableState>(
      std::move(artifact), std::move(bindings), ExecutableState::Assigned::live, std::move(source)));
}

const artifact::Artifact& artifact::contents(const Executable& executable) {
  return ExecutableState::of(executable).artifact;
}

}  // namespace weft
