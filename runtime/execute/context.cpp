#include "weft/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "artifact/snapshot.h"
#include "base/memory.h"
#include "base/variable_state.h"
#include "collective/exchanger.h"
#include "collective/shards.h"
#include "execute/bad_index.h"
#include "execute/claims.h"
#include "execute/engine.h"
#include "execute/executable_state.h"
#include "execute/profiler.h"
#include "execute/selection.h"
#include "gpu/device_memory.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

using artifact::Artifact;
using artifact::count_of;
using artifact::Program;
using artifact::Role;

/// The addresses that a tensor covers.
struct Extent {
  Extent() = default;
  explicit Extent(const TensorView& view)
      : begin(reinterpret_cast<uintptr_t>(view.data)),
        end(begin + element_count(view.shape) * size_of(view.dtype)) {}
  bool overlaps(Extent other) const { return std::max(begin, other.begin) < std::min(end, other.end); }

  uintptr_t begin = 0, end = 0;
};

using Tensors = std::span<const Tensor>;

/// That of a tensor on a GPU has no data.
TensorView view_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.is_on_host() ? tensor.raw() : nullptr};
}

bool all_on_host(Tensors tensors) { return std::ranges::all_of(tensors, &Tensor::is_on_host); }

/// The host's memory that tensors take, so those on a GPU count as empty.
std::vector<TensorView> host_parts_of(Tensors tensors) {
  static constexpr int64_t none[] = {0};
  std::vector<TensorView> views;
  for (const Tensor& tensor : tensors)
    views.push_back(tensor.is_on_host() ? view_of(tensor) : TensorView{tensor.dtype(), none, nullptr});
  return views;
}

bool overlap_on_device(const Tensor& a, const Tensor& b) {
  if (a.is_on_host() || b.is_on_host()) return false;
  const gpu::Address x = DeviceMemory::address_of(a), y = DeviceMemory::address_of(b);
  return x.buffer == y.buffer &&
         std::max(x.offset, y.offset) < std::min(x.offset + a.bytes(), y.offset + b.bytes());
}

[[noreturn]] void refuse_overlap(const Signature& entry, size_t output, std::string_view kind,
                                 std::string_view name) {
  fail("{}: output '{}' overlaps {} '{}': give it memory of its own", entry.name, entry.outputs[output].name,
       kind, name);
}

Views views_of(std::span<const Tensor> tensors, std::vector<TensorView>& views) {
  views.resize(tensors.size());
  std::ranges::transform(tensors, views.begin(), view_of);
  return views;
}

void check_memory(const Signature& entry, std::string_view kind, const Port& port, const TensorView& view) {
  const Extent extent(view);
  if (extent.end > extent.begin && (view.data == nullptr || extent.begin % size_of(view.dtype) != 0))
    fail("{}: the data of {} '{}' is null or not aligned for {}", entry.name, kind, port.name,
         name_of(view.dtype));
}

/// An entry in one context.
struct Entry {
  std::vector<void*> inputs, outputs;
  /// Room for each port whose piece is not in place, made when it is first needed.
  std::vector<Tensor> padded_inputs, padded_outputs;
  /// What the ports for lengths hold: the inputs, then the outputs.
  std::vector<int64_t> lengths;
};

const Tensor& room_for(const Port& port, Tensor& room) {
  if (room.type() != port.type) room = Tensor::uninitialized(port.type);
  return room;
}

/// Why no entry with the name of entry `first` takes the inputs, if none does.
std::optional<std::string> refusal_of(const Executable& executable, size_t first, Views inputs) try {
  const Selection selection(executable, first, inputs);
  return std::nullopt;
} catch (const Error& error) {
  return error.what();
}

}  // namespace

struct Context::State {
  State(Executable source, ContextOptions options);

  void check_call(size_t entry, Views inputs, Views outputs) const;
  void run(const Selection& selection, Views inputs, Views outputs);
  void run_piece(const Selection& selection, size_t entry, Views inputs, Views outputs, int64_t first_row,
                 int64_t rows);
  void note_shapes(Views outputs);
  void note_lengths(const Signature& entry, std::span<const int64_t> found);
  void trim_on_device(const Signature& entry, Tensors results, Tensors outputs);
  void run_entry(size_t entry, const auto& steps, const auto& input_at);
  void check_devices(const Signature& entry, Tensors inputs, Tensors outputs) const;
  void run_on_device(const Selection& selection, Tensors inputs, Tensors outputs, bool may_queue);
  std::vector<Tensor> run_for_results(std::string_view entry, Tensors inputs, bool may_queue);
  void run_into(std::string_view entry, Tensors inputs, Tensors outputs, bool may_queue);
  size_t find_variable(std::string_view name) const;
  void reset(size_t variable) const;

  Executable executable;
  const Artifact& artifact;
  Bindings variables;
  std::vector<Extent> extents;           // of the variables
  std::unique_ptr<Exchanger> exchanger;  // null unless an entry has exchanges
  std::unique_ptr<Engine> engine;
  std::vector<Entry> entries;
  std::vector<TensorView> input_views, output_views;
  std::vector<Shape> result_shapes;  // the first `result_count` are those of the last run
  size_t result_count = 0;
  Observer observer;
};

Context::State::State(Executable source, ContextOptions options)
    : executable(std::move(source)),
      artifact(ExecutableState::of(executable).artifact),
      variables(ExecutableState::of(executable).bindings) {
  ExecutableState& parent = ExecutableState::of(executable);
  const bool copies = options.copy_assigned || parent.policy == ExecutableState::Assigned::copied;
  for (size_t i = 0; i < variables.size(); ++i) {
    std::optional<Variable>& variable = variables[i];
    if (variable && parent.assigned[i] && copies) {
      // New zeros take no memory until they are written to.
      const Tensor& initial = variable->storage();
      variable = Variable::adopt(
          variable->name(), is_all_zero(initial.raw_span()) ? Tensor::zeros(initial.type()) : initial.clone(),
          {variable->trainable(), variable->writable()});
    }
    extents.push_back(variable ? Extent(view_of(VariableState::of(*variable).storage)) : Extent());
  }
  exchanger = Exchanger::make(artifact, variables, options.communicator);
  engine = make_engine(parent, variables, std::move(options));
  if (exchanger) engine->connect(*exchanger);
  for (const Program& program : artifact.entries) {
    const size_t inputs = program.signature.inputs.size(), outputs = program.signature.outputs.size();
    entries.push_back({std::vector<void*>(inputs), std::vector<void*>(outputs), std::vector<Tensor>(inputs),
                       std::vector<Tensor>(outputs), std::vector<int64_t>(program.signature.bounds.size())});
    result_shapes.resize(std::max(result_shapes.size(), outputs));
    for (size_t i = 0; i < outputs; ++i)
      result_shapes[i].reserve(program.signature.outputs[i].type.shape.size());
  }
}

void Context::State::check_call(size_t entry, Views inputs, Views outputs) const {
  const Program& program = artifact.entries[entry];
  const Signature& signature = program.signature;
  expect_no_shards(program);
  if (detail::JitTracing::current() != 0)
    for (size_t i = 0; i < variables.size(); ++i)
      if (artifact.variables[i].role == Role::state)
        expect_outside_jit("a call on tensors that uses the variable", bound(variables, i),
                           "call it on Values, so that its ops join the graph");
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_memory(signature, "output", signature.outputs[i], outputs[i]);
    const Extent output(outputs[i]);
    for (size_t j = 0; j < inputs.size(); ++j)
      if (output.overlaps(Extent(inputs[j]))) refuse_overlap(signature, i, "input", signature.inputs[j].name);
    for (size_t j = 0; j < i; ++j)
      if (output.overlaps(Extent(outputs[j])))
        refuse_overlap(signature, i, "output", signature.outputs[j].name);
    for (size_t j = 0; j < extents.size(); ++j)
      if (output.overlaps(extents[j])) refuse_overlap(signature, i, "variable", artifact.variables[j].name);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_memory(signature, "input", signature.inputs[i], inputs[i]);
    const Extent input(inputs[i]);
    for (uint32_t j : program.writes)
      if (input.overlaps(extents[j]))
        fail("{}: input '{}' overlaps variable '{}', which the entry assigns: pass a copy", signature.name,
             signature.inputs[i].name, artifact.variables[j].name);
  }
}

/// `input_at` gives an input of the call on the host, for the message of a failed check.
void Context::State::run_entry(size_t entry, const auto& steps, const auto& input_at) {
  const Program& program = artifact.entries[entry];
  const Claims claims(program, variables);
  const uint32_t status = exchanger ? exchanger->run(entry, std::cref(steps)) : steps();
  if (status == Engine::cancelled) throw Cancelled(program.signature.name + ": the run was cancelled");
  if (status != 0) throw Error(message_of_status(program, status, input_at));
}

void Context::State::note_shapes(Views outputs) {
  result_count = outputs.size();
  for (size_t i = 0; i < outputs.size(); ++i)
    result_shapes[i].assign(outputs[i].shape.begin(), outputs[i].shape.end());
}

/// `found` has the length of each bound that depends on data.
void Context::State::note_lengths(const Signature& entry, std::span<const int64_t> found) {
  for (const Bound& bound : entry.bounds) {
    if (bound.kind != Bound::Kind::data) continue;
    for (size_t i = 0; i < result_count; ++i)
      for (size_t axis = 0; axis < entry.outputs[i].axes.size(); ++axis)
        if (entry.outputs[i].axes[axis] == bound.axis)
          result_shapes[i][axis] = std::clamp<int64_t>(found.front(), 0, bound.most);
    found = found.subspan(1);
  }
}

void Context::State::run(const Selection& selection, Views inputs, Views outputs) {
  note_shapes(outputs);
  for (int64_t done = 0; done < selection.rows();) {
    const size_t entry = selection.next(selection.rows() - done);
    if (done == 0) check_call(entry, inputs, outputs);
    const int64_t rows = std::min(batch_of(artifact.entries[entry].signature), selection.rows() - done);
    run_piece(selection, entry, inputs, outputs, done, rows);
    done += rows;
  }
}

void Context::State::run_piece(const Selection& selection, size_t entry, Views inputs, Views outputs,
                               int64_t first_row, int64_t rows) {
  const Signature& signature = artifact.entries[entry].signature;
  Entry& own = entries[entry];
  for (size_t i = 0; i < inputs.size(); ++i) {
    own.inputs[i] = inputs[i].data;
    const Port& port = signature.inputs[i];
    if (port.axes.empty()) continue;
    const Piece piece(signature, port, inputs[i], first_row, rows);
    const bool is_used = own.padded_inputs[i].type() == port.type;
    if (!piece.is_in_place()) piece.pad_into(room_for(port, own.padded_inputs[i]), is_used);
    own.inputs[i] = piece.is_in_place() ? piece.data() : own.padded_inputs[i].raw();
  }
  const bool is_open = selection.depends_on_data();
  for (size_t i = 0; i < outputs.size(); ++i) {
    own.outputs[i] = outputs[i].data;
    const Port& port = signature.outputs[i];
    if (port.axes.empty()) continue;
    const Piece piece(signature, port, outputs[i], first_row, rows);
    own.outputs[i] =
        piece.is_in_place() && !is_open ? piece.data() : room_for(port, own.padded_outputs[i]).raw();
  }
  std::ranges::copy(selection.lengths(), own.lengths.begin());
  int64_t* length = own.lengths.data();
  for (void*& port : std::span(own.inputs).subspan(inputs.size())) port = length++;
  for (void*& port : std::span(own.outputs).subspan(outputs.size())) port = length++;

  const auto input_at = [&](size_t i) {
    return Tensor::borrow({inputs[i].dtype, {inputs[i].shape.begin(), inputs[i].shape.end()}},
                          inputs[i].data);
  };
  run_entry(entry, [&] { return engine->run(entry, own.inputs, own.outputs, observer); }, input_at);
  note_lengths(signature, std::span(own.lengths).subspan(selection.lengths().size()));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (signature.outputs[i].axes.empty()) continue;
    const Piece piece(signature, signature.outputs[i], {outputs[i].dtype, result_shapes[i], outputs[i].data},
                      first_row, rows);
    if (!piece.is_in_place() || is_open) piece.trim_from(own.padded_outputs[i]);
  }
}

void Context::State::check_devices(const Signature& entry, Tensors inputs, Tensors outputs) const {
  const std::string_view own =
      engine->device() != nullptr ? std::string_view(engine->device()->info().name) : "cpu";
  const auto check = [&](std::string_view kind, const Port& port, const Tensor& tensor) {
    if (!tensor.is_on_host() && tensor.device() != own)
      fail(
          "{0}: {1} '{2}' is on {3}, but the context runs on {4}: pass its to(\"{4}\"), or compile for that "
          "device",
          entry.name, kind, port.name, tensor.device(), own);
  };
  for (size_t i = 0; i < inputs.size(); ++i) check("input", entry.inputs[i], inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    check("output", entry.outputs[i], outputs[i]);
    if (!outputs[i].is_on_host() && DeviceMemory::of(outputs[i]).is_read_only)
      fail("{}: output '{}' is read-only", entry.name, entry.outputs[i].name);
    for (size_t j = 0; j < inputs.size(); ++j)
      if (overlap_on_device(outputs[i], inputs[j])) refuse_overlap(entry, i, "input", entry.inputs[j].name);
    for (size_t j = 0; j < i; ++j)
      if (overlap_on_device(outputs[i], outputs[j]))
        refuse_overlap(entry, i, "output", entry.outputs[j].name);
  }
}

/// `results` are the outputs at the bounds of the axes that depend on data, and then the lengths of those.
void Context::State::trim_on_device(const Signature& entry, Tensors results, Tensors outputs) {
  std::vector<int64_t> found;
  for (const Tensor& length : results.subspan(outputs.size()))
    found.push_back(length.to("cpu").item<int64_t>());
  note_lengths(entry, found);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_on_host() && outputs[i].shape() == result_shapes[i]) continue;
    const Tensor dense = Tensor::uninitialized({outputs[i].dtype(), result_shapes[i]});
    const Port at_bounds{"", outputs[i].type()};
    if (dense.size() == 0) continue;
    Piece(entry, at_bounds, view_of(dense), 0, 1).trim_from(results[i].to("cpu"));
    if (outputs[i].is_on_host())
      std::ranges::copy(dense.raw_span(), outputs[i].raw());
    else
      engine->device()->write(dense.raw_span(), DeviceMemory::address_of(outputs[i]));
  }
}

// Tensors of the host among the others pass through copies on the device, so the caller may change an input
// as soon as the run is queued.
void Context::State::run_on_device(const Selection& selection, Tensors inputs, Tensors outputs,
                                   bool may_queue) {
  check_devices(selection.entry(), inputs, outputs);
  note_shapes(output_views);
  if (selection.rows() == 0) return;
  check_call(selection.next(selection.rows()), host_parts_of(inputs), host_parts_of(outputs));
  gpu::Device& device = *engine->device();
  std::vector<Tensor> sources, results;
  for (const Tensor& input : inputs)
    sources.push_back(input.is_on_host() ? DeviceMemory::upload(input, device) : input);
  for (const int64_t length : selection.lengths())
    sources.push_back(DeviceMemory::upload(Tensor::scalar(length), device));
  for (const Tensor& output : outputs)
    results.push_back(output.is_on_host() ? DeviceMemory::allocate(output.type(), device) : output);
  while (results.size() < outputs.size() + count_of(selection.entry(), Bound::Kind::data))
    results.push_back(DeviceMemory::allocate({i64, {}}, device));
  DeviceCall call{
      sources, results, 0, 0,
      may_queue && !selection.depends_on_data() && std::ranges::none_of(outputs, &Tensor::is_on_host)};
  for (; call.first_row < selection.rows(); call.first_row += call.rows) {
    const int64_t left = selection.rows() - call.first_row;
    const size_t entry = selection.next(left);
    call.rows = std::min(batch_of(artifact.entries[entry].signature), left);
    run_entry(
        entry, [&] { return engine->run_on_device(entry, call, observer); },
        [&](size_t i) { return inputs[i].to("cpu"); });
  }
  if (selection.depends_on_data()) return trim_on_device(selection.entry(), results, outputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    if (outputs[i].is_on_host()) device.read(DeviceMemory::address_of(results[i]), outputs[i].raw_span());
}

std::vector<Tensor> Context::State::run_for_results(std::string_view entry, Tensors inputs, bool may_queue) {
  const Selection selection(executable, executable.find_entry(entry), views_of(inputs, input_views));
  check_devices(selection.entry(), inputs, {});
  gpu::Device* const device = may_queue || !all_on_host(inputs) ? engine->device() : nullptr;
  std::vector<Tensor> outputs;
  outputs.reserve(selection.entry().outputs.size());
  for (const Port& port : selection.entry().outputs)
    outputs.push_back(device != nullptr ? DeviceMemory::allocate(selection.type_of(port), *device)
                                        : Tensor::uninitialized(selection.type_of(port)));
  views_of(outputs, output_views);
  if (device != nullptr)
    run_on_device(selection, inputs, outputs, may_queue);
  else
    run(selection, input_views, output_views);
  for (size_t i = 0; selection.depends_on_data() && i < outputs.size(); ++i) {
    if (outputs[i].shape() == result_shapes[i]) continue;
    // A copy, so that a small result does not keep the memory of its bound.
    const Tensor dense =
        outputs[i].to("cpu").reshape({outputs[i].size()}).rows(0, element_count(result_shapes[i]));
    outputs[i] = dense.reshape(result_shapes[i]).clone().to(outputs[i].device());
  }
  return outputs;
}

void Context::State::run_into(std::string_view entry, Tensors inputs, Tensors outputs, bool may_queue) {
  const Selection selection(executable, executable.find_entry(entry), views_of(inputs, input_views));
  selection.check_outputs(views_of(outputs, output_views));
  const bool queues = may_queue && outputs.empty() && engine->device() != nullptr;
  if (!queues && all_on_host(inputs) && all_on_host(outputs))
    run(selection, input_views, output_views);
  else
    run_on_device(selection, inputs, outputs, may_queue);
}

size_t Context::State::find_variable(std::string_view name) const {
  for (size_t i = 0; i < artifact.variables.size(); ++i)
    if (artifact.variables[i].role == Role::state && artifact.variables[i].name == name) return i;
  if (std::ranges::find(artifact.omitted, name) != artifact.omitted.end())
    fail(
        "variable '{}' was folded away when the executable was saved: create it with {{.writable = true}} to "
        "keep it",
        name);
  std::vector<std::string_view> names;
  for (const artifact::VariableInfo& variable : artifact.variables)
    if (variable.role == Role::state) names.push_back(variable.name);
  fail("the executable has no variable '{}'; it has: {}", name,
       names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

void Context::State::reset(size_t variable) const {
  const ExecutableState& parent = ExecutableState::of(executable);
  const std::optional<Variable>& original = parent.bindings[variable];
  if (parent.policy != ExecutableState::Assigned::copied)
    fail("reset: only a loaded executable keeps its first values; set the program's own variables instead");
  if (!parent.assigned[variable] || !original)
    fail("reset: no entry assigns '{}', so all contexts share it and its first value is not kept",
         artifact.variables[variable].name);
  bound(variables, variable).set(original->storage());
}

Context::Context(Executable executable, ContextOptions options)
    : state_(std::make_unique<State>(std::move(executable), std::move(options))) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

std::vector<Tensor> Context::run(const std::vector<Tensor>& inputs) { return run({}, inputs); }

std::vector<Tensor> Context::run(std::string_view entry, const std::vector<Tensor>& inputs) {
  return state_->run_for_results(entry, inputs, /*may_queue=*/false);
}

void Context::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  run_into({}, inputs, outputs);
}

void Context::run_into(std::string_view entry, std::span<const Tensor> inputs,
                       std::span<const Tensor> outputs) {
  state_->run_into(entry, inputs, outputs, /*may_queue=*/false);
}

std::vector<Tensor> Context::enqueue(const std::vector<Tensor>& inputs) { return enqueue({}, inputs); }

std::vector<Tensor> Context::enqueue(std::string_view entry, const std::vector<Tensor>& inputs) {
  return state_->run_for_results(entry, inputs, /*may_queue=*/true);
}

void Context::enqueue_into(std::string_view entry, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs) {
  state_->run_into(entry, inputs, outputs, /*may_queue=*/true);
}

std::span<const int64_t> Context::result_shape(size_t output) const {
  if (output >= state_->result_count)
    fail("there is no output {}; the last run had {}", output, state_->result_count);
  return state_->result_shapes[output];
}

void Context::wait() { state_->engine->wait(); }

void Context::run_views(std::string_view entry, Views inputs, Views outputs) {
  const Selection selection(executable(), executable().find_entry(entry), inputs);
  selection.check_outputs(outputs);
  state_->run(selection, inputs, outputs);
}

void Context::prefetch(const std::vector<Tensor>& inputs) {
  const Views views = views_of(inputs, state_->input_views);
  const std::vector<Signature>& entries = executable().entries();
  std::string reason = "the executable has no entry";
  for (size_t first = entries.size(); first-- > 0;) {
    if (executable().find_entry(entries[first].name) != first) continue;
    if (const std::optional<std::string> refusal = refusal_of(executable(), first, views))
      reason = *refusal;
    else
      return state_->engine->prefetch(inputs);
  }
  fail("prefetch: {}", reason);
}

void Context::cancel() noexcept { state_->engine->cancel(); }

Profile Context::profile(std::string_view entry, const std::vector<Tensor>& inputs, int runs) {
  if (runs < 1) fail("profile: expected at least one run, found {}", runs);
  Profiler profiler(state_->artifact, runs);
  std::vector<Tensor> outputs;
  std::vector<TensorType> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &Tensor::type);
  for (const TensorType& type : executable().output_types(entry, types))
    outputs.emplace_back(type.dtype, type.shape);
  const auto stop = [](Observer* observer) { *observer = nullptr; };
  const std::unique_ptr<Observer, decltype(stop)> observing(&(state_->observer = std::ref(profiler)));
  std::vector<std::pair<Variable, Tensor>> before;
  for (size_t i = 0; i < state_->variables.size(); ++i)
    if (ExecutableState::of(executable()).assigned[i])
      before.emplace_back(bound(state_->variables, i), bound(state_->variables, i).value());
  const auto restore = [&] {
    for (const auto& [variable, value] : before) variable.set(value);
  };
  try {
    for (int run = 0; run < runs; ++run) {
      profiler.begin_run();
      run_into(entry, inputs, outputs);
    }
  } catch (...) {
    restore();
    throw;
  }
  restore();
  Profile result = std::move(profiler).result();
  result.has_device_clock = state_->engine->has_device_clock();
  return result;
}

double Context::time(std::string_view entry, const std::vector<Tensor>& inputs) {
  double seconds = 0;
  const auto stop = [](Engine* engine) { engine->stopwatch = nullptr; };
  const std::unique_ptr<Engine, decltype(stop)> timed(state_->engine.get());
  timed->stopwatch = &seconds;
  run(entry, inputs);
  return seconds;
}

std::vector<Variable> Context::variables() const {
  std::vector<Variable> visible;
  for (size_t i = 0; i < state_->variables.size(); ++i)
    if (state_->artifact.variables[i].role == Role::state) visible.push_back(bound(state_->variables, i));
  return visible;
}

Variable Context::variable(std::string_view name) const {
  return bound(state_->variables, state_->find_variable(name));
}

void Context::reset() {
  for (size_t i = 0; i < state_->variables.size(); ++i)
    if (ExecutableState::of(executable()).assigned[i]) state_->reset(i);
}

void Context::reset(std::string_view name) { state_->reset(state_->find_variable(name)); }

void Context::save(const std::filesystem::path& path) const {
  save_artifact(ExecutableState::of(executable()), state_->variables, path);
}

const Executable& Context::executable() const { return state_->executable; }

}  // namespace weft
