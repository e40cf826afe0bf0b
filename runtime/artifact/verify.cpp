#include "artifact/verify.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "artifact/call.h"
#include "collective/verify.h"
#include "gpu/device.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/steps.h"

namespace weft::artifact {
namespace {

/// Keeps the product with any thread count far from overflow.
constexpr uint64_t max_scratch_bytes = uint64_t{1} << 40;

/// Beyond any device, and small enough to stop a nonsensical file.
constexpr uint32_t max_block_threads = 1 << 16, max_phases = 1 << 16;

template <class T>
const T& at(const std::vector<T>& list, uint32_t index, std::string_view what) {
  if (index >= list.size()) fail("{} {} does not exist; there are {}", what, index, list.size());
  return list[index];
}

bool contains(const std::vector<uint32_t>& list, uint32_t index) {
  return std::ranges::find(list, index) != list.end();
}

void verify_type(const TensorType& type) {
  if (static_cast<size_t>(type.dtype) >= std::size(all_dtypes))
    fail("element type {} is unknown", static_cast<int>(type.dtype));
  element_count(type.shape);
}

uint64_t buffer_bytes(const Artifact& artifact, const Program& program, const Operand& operand) {
  switch (operand.space) {
    case Space::input: return at(program.signature.inputs, operand.index, "input").type.bytes();
    case Space::output: return at(program.signature.outputs, operand.index, "output").type.bytes();
    case Space::variable:
      if (!contains(program.reads, operand.index) && !contains(program.writes, operand.index))
        fail("a step uses variable {}, which is among neither the reads nor the writes", operand.index);
      return artifact.variables[operand.index].type.bytes();
    case Space::arena:
      if (operand.index != 0) fail("arena {} does not exist", operand.index);
      return program.arena_bytes;
  }
  fail("operand space {} is unknown", static_cast<int>(operand.space));
}

void verify_destination(const Artifact& artifact, const Program& program, const Operand& to,
                        std::string_view step) {
  if (to.space == Space::input || (to.space == Space::variable && !contains(program.writes, to.index) &&
                                   !contains(program.refreshes, to.index)))
    fail("{} writes to a read-only buffer", step);
  if (to.space == Space::variable && is_for_gpu(artifact) && !program.checks.empty())
    fail("{} writes a variable in a GPU's program with checks", step);
}

void verify_choice(const Choice& choice) {
  for (const Steps* side : {&choice.preferred, &choice.fallback})
    for (const Step& step : *side)
      if (!std::holds_alternative<Launch>(step.action) && !std::holds_alternative<Copy>(step.action) &&
          (side == &choice.fallback || !std::holds_alternative<Call>(step.action)))
        fail("a choice holds other steps than launches, copies and the library calls that it prefers");
}

void verify_step(const Artifact& artifact, const Program& program, const Step& step) {
  for_each_operand(step, [&](const Operand& operand) {
    const uint64_t size = buffer_bytes(artifact, program, operand);
    if (operand.offset > size || operand.bytes > size - operand.offset)
      fail("an operand of {} bytes at offset {} lies outside its buffer of {}", operand.bytes, operand.offset,
           size);
  });
  const auto launch = [&](const Launch& launch) {
    if (artifact.code.empty()) fail("a step launches a kernel, but there is no code");
    at(artifact.code[0].kernels, launch.kernel, "kernel");
    if (!launch.scalars.empty() && !is_for_gpu(artifact)) fail("only a launch on a GPU has scalars");
    for (const Operand& operand : launch.operands)
      if (is_for_gpu(artifact) && operand.bytes > 0 && operand.offset % gpu_alignment != 0)
        fail("an operand of a GPU's kernel is at offset {}, which is no multiple of {}", operand.offset,
             gpu_alignment);
  };
  const auto call = [&](const Call& call) {
    if (!is_for_gpu(artifact)) fail("only code for a GPU may call a library");
    for (const StridedTensor& result : call.results)
      verify_destination(artifact, program, result.operand, call.function);
    verify_tensors(call);
    gpu::verify_call(artifact.code[0].level, call);
  };
  const auto choice = [&](const Choice& choice) {
    if (!is_for_gpu(artifact)) fail("only code for a GPU may have a choice");
    verify_choice(choice);
  };
  const auto copy = [&](const Copy& copy) {
    if (copy.from.bytes != copy.to.bytes)
      fail("a copy reads {} bytes and writes {}", copy.from.bytes, copy.to.bytes);
    verify_destination(artifact, program, copy.to, "a copy");
    if (is_for_gpu(artifact) && overlap(copy.from, copy.to)) fail("the operands of a copy overlap");
  };
  const auto control = [](const auto& action) {
    if (action.condition.bytes == 0) fail("a condition is empty");
  };
  // `verify_exchanges` sees to these.
  const Overloaded collective{[](const Exchange&) {}, [](const Wait&) {}};
  std::visit(Overloaded{collective, launch, call, choice, copy, control}, step.action);
}

void verify_program(const Artifact& artifact, const Program& program, Role written) {
  for (const auto* ports : {&program.signature.inputs, &program.signature.outputs})
    for (const Port& port : *ports) verify_type(port.type);
  for (uint32_t index : program.reads) at(artifact.variables, index, "variable");
  for (uint32_t index : program.writes)
    if (at(artifact.variables, index, "variable").role != written)
      fail("'{}' may not write the variable '{}'", program.signature.name, artifact.variables[index].name);
  for_each_step(program.steps, [&](const Step& step, int depth) {
    if (depth > max_nesting) fail("steps nest deeper than {}", max_nesting);
    verify_step(artifact, program, step);
  });
  verify_exchanges(program);
}

void verify_prepare(const Artifact& artifact, const Program& prepare) {
  verify_program(artifact, prepare, Role::prepared);
  if (!prepare.signature.inputs.empty() || !prepare.signature.outputs.empty() || !prepare.checks.empty() ||
      !prepare.prepares.empty() || !prepare.refreshes.empty())
    fail("a prepare program has inputs, outputs, checks or prepare programs");
  if (has_exchanges(prepare.steps)) fail("a prepare program has an exchange");
  for_each_step(prepare.steps, [](const Step& step, int) {
    if (std::holds_alternative<Call>(step.action) || std::holds_alternative<Choice>(step.action))
      fail("a prepare program calls a library");
  });
  for (uint32_t index : prepare.reads)
    if (artifact.variables[index].role == Role::prepared && !contains(prepare.writes, index))
      fail("a prepare program reads '{}', the result of another", artifact.variables[index].name);
}

void verify_entry(const Artifact& artifact, const Program& entry) {
  verify_program(artifact, entry, Role::state);
  for (const IndexCheck& each : entry.index_checks) {
    at(entry.checks, each.check, "check");
    at(entry.signature.inputs, each.input, "input");
  }
  std::set<uint32_t> fresh, refreshable;
  for (uint32_t index : entry.prepares) {
    const Program& prepare = at(artifact.prepares, index, "prepare program");
    fresh.insert(prepare.writes.begin(), prepare.writes.end());
    if (is_for_gpu(artifact) && prepare.writes.size() == 1 && prepare.reads.size() == 1 &&
        contains(entry.writes, prepare.reads[0]))
      refreshable.insert(prepare.writes[0]);
  }
  for (uint32_t index : entry.refreshes)
    if (!refreshable.contains(index) || !contains(entry.reads, index))
      fail("entry '{}' refreshes what is not prepared for it from one variable that it assigns",
           entry.signature.name);
  for (uint32_t index : entry.reads)
    if (artifact.variables[index].role == Role::prepared && !fresh.contains(index))
      fail("entry '{}' reads '{}' without listing its prepare program", entry.signature.name,
           artifact.variables[index].name);
}

void verify_code(const Artifact& artifact, const Code& code) {
  if (code.kernels.size() != artifact.code[0].kernels.size())
    fail("the code for {} and for {} differ in their number of kernels", artifact.code[0].level, code.level);
  const bool is_gpu = is_gpu_level(code.level);
  if (is_gpu && artifact.code.size() > 1 &&
      (!is_like_cuda(code.level) ||
       std::ranges::any_of(artifact.code, [&](const Code& other) { return other.level != code.level; })))
    fail("the code for {} has alternatives", code.level);
  if (!std::ranges::is_sorted(code.kernels, {}, &Kernel::source_offset))
    fail("the kernels for {} are not in the order of their source", code.level);
  for (const Kernel& kernel : code.kernels) {
    if (kernel.scratch_bytes > max_scratch_bytes)
      fail("kernel '{}' asks for {} bytes of scratch", kernel.symbol, kernel.scratch_bytes);
    if (kernel.threads == 0 || kernel.threads > (is_gpu ? max_block_threads : 1) || kernel.phases == 0 ||
        kernel.phases > (is_gpu ? max_phases : 1))
      fail("kernel '{}' for {} has {} threads and {} phases", kernel.symbol, code.level, kernel.threads,
           kernel.phases);
    if (kernel.is_cooperative && code.level != "cuda")
      fail("kernel '{}' for {} is cooperative, which only one for cuda can be", kernel.symbol, code.level);
    if (!kernel.tensor_maps.empty() && code.level != "cuda")
      fail("kernel '{}' for {} has tensor maps, which only one for cuda can have", kernel.symbol, code.level);
    for (const TmaDescriptor& map : kernel.tensor_maps)
      if (map.element_bytes != 1 && map.element_bytes != 2)
        fail("kernel '{}' copies elements of {} bytes", kernel.symbol, map.element_bytes);
    if (kernel.has_dynamic_scratch && code.level != "cuda")
      fail("kernel '{}' for {} has dynamic scratch, which only one for cuda can have", kernel.symbol,
           code.level);
  }
}

void verify_variables(const Artifact& artifact) {
  std::vector<int> writers(artifact.variables.size());
  for (const Program& prepare : artifact.prepares)
    for (uint32_t index : prepare.writes) ++writers[index];
  std::set<std::string_view> names;
  for (size_t i = 0; i < artifact.variables.size(); ++i) {
    const auto& [name, type, role] = artifact.variables[i];
    if (role > Role::prepared) fail("the role of variable '{}' is unknown", name);
    if (role == Role::state && !names.insert(name).second) fail("two variables are named '{}'", name);
    if (role == Role::prepared && writers[i] != 1)
      fail("{} prepare programs write '{}', not one", writers[i], name);
  }
}

void verify_bounds(const Program& entry) {
  using enum Bound::Kind;
  const Signature& signature = entry.signature;
  const auto ends_with_lengths = [](const std::vector<Port>& ports, size_t count) {
    return count <= ports.size() && std::all_of(ports.end() - count, ports.end(), [](const Port& port) {
             return port.type == TensorType{i64, {}};
           });
  };
  const size_t inputs = count_of(signature, given);
  if (inputs > max_given_bounds)
    fail("{}: its inputs have {} bounded sizes, and the limit is {}", signature.name, inputs,
         max_given_bounds);
  if (!ends_with_lengths(signature.inputs, inputs) ||
      !ends_with_lengths(signature.outputs, count_of(signature, data)) ||
      entry.formulas.size() != count_of(signature, derived))
    fail("{}: a bound has no length", signature.name);
  for (size_t position = 0; const Bound& bound : signature.bounds) {
    const bool is_of_input = std::ranges::any_of(
        signature.inputs, [&](const Port& port) { return std::ranges::count(port.axes, bound.axis) > 0; });
    if (bound.kind > data || bound.least < 0 || bound.least > bound.most || bound.axis.empty() ||
        (bound.kind == given) != (position++ < inputs) || (bound.kind == given) != is_of_input ||
        find_bound(signature, bound.axis) != &bound)
      fail("{}: the bound of '{}' is not valid", signature.name, bound.axis);
  }
  const std::vector<int64_t> lengths(inputs);
  for (const std::string& formula : entry.formulas) evaluate_formula(formula, lengths);
  for (const Step& step : entry.steps)
    if (const auto* launch = std::get_if<Launch>(&step.action))
      for (const std::string& formula : launch->live) evaluate_formula(formula, lengths);
}

void verify_axes(const Program& entry) {
  const Signature& signature = entry.signature;
  verify_bounds(entry);
  std::map<std::string, int64_t> extents;
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    for (const Port& port : *ports) {
      const auto refuse = [&](std::string_view reason) {
        fail("{}: the axes of '{}', {}: {}", signature.name, port.name, to_string(port.type), reason);
      };
      if (!port.axes.empty() && port.axes.size() != port.type.shape.size())
        refuse(fmt::format("there are {} names for them", port.axes.size()));
      if (!has_fitting_columns(port)) refuse(fmt::format("there are not {} columns", port.columns.size()));
      const auto batches = std::ranges::count(port.axes, batch_axis);
      const bool is_split = splits(signature);
      if (is_split && batches > 1) refuse("only one can be the batch");
      const bool is_output = ports == &signature.outputs;
      if (is_split && is_output && batches == 0 && extents.contains(batch_axis))
        refuse("the batch may be split, so each output needs a batch axis");
      for (size_t axis = 0; axis < port.axes.size(); ++axis) {
        const std::string& name = port.axes[axis];
        if (name.empty()) continue;
        const Bound* bound = find_bound(signature, name);
        if (bound != nullptr) {
          // The bound of an output's axis may be looser than that of the same size elsewhere.
          if (is_output ? port.type.shape[axis] < bound->most : port.type.shape[axis] != bound->most)
            refuse(fmt::format("'{}' is {} elsewhere", name, bound->most));
          continue;
        }
        if (is_output && !extents.contains(name)) refuse(fmt::format("no input has an axis '{}'", name));
        const int64_t extent = extents.try_emplace(name, port.type.shape[axis]).first->second;
        if (extent != port.type.shape[axis] || extent == 0)
          refuse(fmt::format("'{}' is {} elsewhere, and cannot be 0", name, extent));
      }
    }
  }
  if (extents.contains(batch_axis) && involves_others(entry.steps))
    fail("{}: an entry with collective ops cannot have a batch axis, since ranks could split it differently",
         signature.name);
  if (extents.contains(batch_axis) && !entry.writes.empty())
    fail(
        "{}: an entry that assigns variables cannot have a batch axis, since padded rows would count and a "
        "split batch is several steps",
        signature.name);
}

bool has_batch(const Signature& entry) {
  return std::ranges::any_of(entry.inputs,
                             [](const Port& port) { return std::ranges::count(port.axes, batch_axis) > 0; });
}

void verify_namesakes(const Signature& a, const Signature& b) {
  const auto alike = [](const Port& x, const Port& y) {
    return x.name == y.name && x.type.dtype == y.type.dtype && x.type.shape.size() == y.type.shape.size() &&
           x.columns == y.columns;
  };
  // Another size may give an output's axis another formula, or none.
  const auto batch_of = [](const Port& port) {
    return std::ranges::find(port.axes, batch_axis) - port.axes.begin();
  };
  if (!std::ranges::equal(a.inputs, b.inputs, alike) || !std::ranges::equal(a.outputs, b.outputs, alike) ||
      !std::ranges::equal(a.inputs, b.inputs, {}, &Port::axes, &Port::axes) || splits(a) != splits(b) ||
      (splits(a) && has_batch(a) && !std::ranges::equal(a.outputs, b.outputs, {}, batch_of, batch_of)))
    fail("two entries are named '{}', so only the sizes of their inputs and outputs may differ: {} and {}",
         a.name, to_string(a), to_string(b));
  if (std::ranges::equal(a.inputs, b.inputs, {}, &Port::type, &Port::type))
    fail("two entries are {}", to_string(a));
}

}  // namespace

void verify_signatures(const Artifact& artifact) {
  std::map<std::string_view, std::vector<const Signature*>> by_name;
  for (const Program& entry : artifact.entries) {
    verify_axes(entry);
    std::vector<const Signature*>& namesakes = by_name[entry.signature.name];
    for (const Signature* other : namesakes) verify_namesakes(visible(*other), visible(entry.signature));
    namesakes.push_back(&entry.signature);
  }
}

void verify(const Artifact& artifact) try {
  if ((artifact.graph_capture || artifact.pinned_staging) &&
      (artifact.code.empty() || !is_like_cuda(artifact.code[0].level)))
    fail("only code for CUDA or HIP may be captured or use page-locked memory");
  for (const Code& code : artifact.code) verify_code(artifact, code);
  for (const VariableInfo& variable : artifact.variables) verify_type(variable.type);
  for (const Program& prepare : artifact.prepares) verify_prepare(artifact, prepare);
  verify_variables(artifact);
  for (const Program& entry : artifact.entries) verify_entry(artifact, entry);
  verify_signatures(artifact);
} catch (const Error& error) {
  fail("invalid artifact: {}", error.what());
}

}  // namespace weft::artifact
