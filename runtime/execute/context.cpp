#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "execute/executable_state.h"
#include "execute/plan.h"
#include "execute/processor.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

using artifact::Artifact;
using artifact::Program;
using artifact::Role;

/// The addresses that a tensor covers.
struct Extent {
  explicit Extent(const Tensor& tensor)
      : begin(reinterpret_cast<uintptr_t>(tensor.raw())), end(begin + tensor.bytes()) {}
  bool overlaps(Extent other) const { return std::max(begin, other.begin) < std::min(end, other.end); }

  uintptr_t begin, end;
};

int thread_count(ContextOptions options) {
  if (options.threads < 0 || options.threads > thread_pool::max_threads)
    fail("threads: expected 0 (one for each processor) to {}, found {}", thread_pool::max_threads,
         options.threads);
  return options.threads == 0 ? thread_pool::default_threads() : options.threads;
}

uint64_t largest_arena(const Artifact& artifact) {
  uint64_t bytes = 0;
  for (const auto* programs : {&artifact.entries, &artifact.prepares})
    for (const Program& program : *programs) bytes = std::max(bytes, program.arena_bytes);
  return bytes;
}

void check_ports(std::string_view entry, std::string_view kind, const std::vector<Port>& ports,
                 std::span<const Tensor> tensors) {
  if (tensors.size() != ports.size()) {
    std::vector<std::string> list;
    list.reserve(ports.size());
    for (const Port& port : ports) list.push_back(port.name + ": " + to_string(port.type));
    fail("{}: expected {} {}{} ({}), found {}", entry, ports.size(), kind, ports.size() == 1 ? "" : "s",
         fmt::join(list, ", "), tensors.size());
  }
  for (size_t i = 0; i < ports.size(); ++i)
    if (tensors[i].type() != ports[i].type)
      fail("{}: {} '{}': expected {}, found {}", entry, kind, ports[i].name, to_string(ports[i].type),
           to_string(tensors[i].type()));
}

}  // namespace

struct Context::State {
  State(Executable source, ContextOptions options);

  void run(size_t entry, std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void check_overlaps(const Program& program, std::span<const Tensor> inputs,
                      std::span<const Tensor> outputs) const;

  Executable executable;
  const Artifact& artifact;
  bool flush_subnormals;
  Workspace workspace;
  std::vector<Variable> variables;
  std::vector<Extent> extents;  // of the variables
  std::vector<Plan> entries, prepares;
  std::vector<Preparation> own_preparations;
  std::vector<Preparation*> preparations;  // by prepare program: this context's or the executable's
};

Context::State::State(Executable source, ContextOptions options)
    : executable(std::move(source)),
      artifact(executable.state().artifact),
      flush_subnormals(options.flush_subnormals),
      workspace(executable.state().shared().library, largest_arena(artifact), thread_count(options)),
      variables(executable.state().shared().variables),
      own_preparations(artifact.prepares.size()) {
  Executable::State& parent = executable.state();
  for (size_t i = 0; i < variables.size(); ++i) {
    Variable& variable = variables[i];
    if (parent.assigned[i] && parent.policy == Executable::State::Assigned::copied)
      variable = Variable(variable.name(), variable.storage(), {variable.trainable(), variable.writable()});
  }
  for (size_t i = 0; i < artifact.prepares.size(); ++i) {
    const Program& prepare = artifact.prepares[i];
    const bool shared = parent.shares(prepare);
    if (!shared) allocate_results(artifact, prepare, variables);
    preparations.push_back(shared ? &parent.shared().preparations[i] : &own_preparations[i]);
    prepares.emplace_back(prepare, variables, workspace);
  }
  for (const Program& entry : artifact.entries) entries.emplace_back(entry, variables, workspace);
  for (const Variable& variable : variables) extents.emplace_back(variable.storage());
}

void Context::State::check_overlaps(const Program& program, std::span<const Tensor> inputs,
                                    std::span<const Tensor> outputs) const {
  const Signature& signature = program.signature;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Extent output(outputs[i]);
    const auto refuse = [&](std::string_view kind, std::string_view name) {
      fail("{}: output '{}' overlaps {} '{}': give it memory of its own", signature.name,
           signature.outputs[i].name, kind, name);
    };
    for (size_t j = 0; j < inputs.size(); ++j)
      if (output.overlaps(Extent(inputs[j]))) refuse("input", signature.inputs[j].name);
    for (size_t j = 0; j < i; ++j)
      if (output.overlaps(Extent(outputs[j]))) refuse("output", signature.outputs[j].name);
    for (size_t j = 0; j < extents.size(); ++j)
      if (output.overlaps(extents[j])) refuse("variable", artifact.variables[j].name);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Extent input(inputs[i]);
    for (uint32_t j : program.writes)
      if (input.overlaps(extents[j]))
        fail("{}: input '{}' overlaps variable '{}', which the entry assigns: pass a copy", signature.name,
             signature.inputs[i].name, artifact.variables[j].name);
  }
}

void Context::State::run(size_t entry, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const Program& program = artifact.entries[entry];
  const Signature& signature = program.signature;
  check_ports(signature.name, "input", signature.inputs, inputs);
  check_ports(signature.name, "output", signature.outputs, outputs);
  check_overlaps(program, inputs, outputs);

  for (uint32_t i : program.prepares) preparations[i]->refresh(artifact.prepares[i], variables, prepares[i]);
  // Prepared values are shared with contexts that may not flush.
  const processor::Flushing flushing(flush_subnormals);
  if (const uint32_t status = entries[entry].run(inputs, outputs); status != 0) {
    if (status > program.checks.size())
      fail("{}: a kernel reported the unknown check {}", signature.name, status - 1);
    throw Error(program.checks[status - 1]);
  }
  for (uint32_t i : program.writes) variables[i].touch();
}

Context::Context(Executable executable, ContextOptions options)
    : state_(std::make_unique<State>(std::move(executable), options)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::vector<Tensor> Context::run(const std::vector<Tensor>& inputs) { return run({}, inputs); }

std::vector<Tensor> Context::run(std::string_view entry, const std::vector<Tensor>& inputs) {
  const size_t index = executable().find_entry(entry);
  const std::vector<Port>& ports = executable().entries()[index].outputs;
  std::vector<Tensor> outputs;
  outputs.reserve(ports.size());
  for (const Port& port : ports) outputs.push_back(Tensor::uninitialized(port.type));
  state_->run(index, inputs, outputs);
  return outputs;
}

void Context::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  run_into({}, inputs, outputs);
}

void Context::run_into(std::string_view entry, std::span<const Tensor> inputs,
                       std::span<const Tensor> outputs) {
  state_->run(executable().find_entry(entry), inputs, outputs);
}

std::vector<Variable> Context::variables() const {
  std::vector<Variable> visible;
  for (size_t i = 0; i < state_->variables.size(); ++i)
    if (state_->artifact.variables[i].role == Role::state) visible.push_back(state_->variables[i]);
  return visible;
}

Variable Context::variable(std::string_view name) const {
  const Artifact& artifact = state_->artifact;
  std::vector<std::string_view> names;
  for (size_t i = 0; i < artifact.variables.size(); ++i) {
    if (artifact.variables[i].role != Role::state) continue;
    if (artifact.variables[i].name == name) return state_->variables[i];
    names.push_back(artifact.variables[i].name);
  }
  if (std::ranges::find(artifact.omitted, name) != artifact.omitted.end())
    fail(
        "variable '{}' was folded away when the executable was saved: create it with {{.writable = true}} to "
        "keep it",
        name);
  fail("the executable has no variable '{}'; it has: {}", name,
       names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

const Executable& Context::executable() const { return state_->executable; }

}  // namespace weft
