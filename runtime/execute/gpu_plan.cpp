#include "execute/gpu_plan.h"

#include <algorithm>

#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft::gpu {
namespace {

using namespace artifact;

std::vector<std::unique_ptr<Buffer>> allocate_ports(const Artifact& artifact, Device& device,
                                                    std::vector<Port> Signature::* side,
                                                    std::string_view kind) {
  std::vector<const Port*> largest;
  for (const Program& entry : artifact.entries)
    for (size_t i = 0; const Port& port : entry.signature.*side) {
      if (i == largest.size()) largest.push_back(&port);
      if (port.type.bytes() > largest[i]->type.bytes()) largest[i] = &port;
      ++i;
    }
  std::vector<std::unique_ptr<Buffer>> buffers;
  buffers.reserve(largest.size());
  for (const Port* port : largest)
    buffers.push_back(device.allocate(port->type.bytes(), fmt::format("{} '{}'", kind, port->name)));
  return buffers;
}

bool has_gemm(const Artifact& artifact) {
  bool found = false;
  for (const Program& entry : artifact.entries)
    for_each_step(entry.steps,
                  [&](const Step& step, int) { found |= std::holds_alternative<Gemm>(step.action); });
  return found;
}

}  // namespace

Workspace::Workspace(const Artifact& artifact, Device& device, const Module& module)
    : code(artifact.code[0]),
      module(module),
      stream(device.open_stream()),
      arena(device.allocate(largest_arena(artifact), "the arena")),
      status(device.allocate(sizeof status_word, "the status word")),
      inputs(allocate_ports(artifact, device, &Signature::inputs, "input")),
      outputs(allocate_ports(artifact, device, &Signature::outputs, "output")),
      variables(artifact.variables.size()) {
  if (has_gemm(artifact)) stream->enable_gemm();
}

Address Workspace::address_of(const Operand& operand) const {
  switch (operand.space) {
    case Space::input: return inputs[operand.index]->address() + operand.offset;
    case Space::output: return outputs[operand.index]->address() + operand.offset;
    case Space::variable: return variables[operand.index] + operand.offset;
    default: return arena->address() + operand.offset;
  }
}

void Plan::request_status() {
  if (!program_.checks.empty())
    stream_.download(workspace_.status->address(),
                     std::as_writable_bytes(std::span(&workspace_.status_word, 1)));
}

bool Plan::holds(const Operand& condition) {
  stream_.download(workspace_.address_of(condition), {&workspace_.condition, 1});
  stream_.wait();
  return workspace_.condition != std::byte{0};
}

void Plan::observe(const Step& step, const auto& action) {
  if (!observer_) return action();
  stream_.wait();
  const Clock::time_point begin = Clock::now();
  action();
  stream_.wait();
  observer_(step, begin, Clock::now());
}

void Plan::launch(const Launch& launch) {
  const Kernel& kernel = workspace_.code.kernels[launch.kernel];
  if (kernel.tasks == 0) return;
  workspace_.operands.clear();
  for (const Operand& operand : launch.operands)
    workspace_.operands.push_back(workspace_.address_of(operand));
  for (uint32_t phase = 0; phase < kernel.phases; ++phase)
    stream_.launch(workspace_.module, launch.kernel, workspace_.operands, workspace_.status->address(),
                   phase);
}

void Plan::multiply(const Gemm& gemm) {
  const uint64_t elements = uint64_t{gemm.batches} * gemm.rows * gemm.columns;
  if (elements == 0) return;
  const Address result = workspace_.address_of(gemm.result);
  if (gemm.depth == 0) return stream_.zero(result, elements * size_of(gemm.dtype == f64 ? f64 : f32));
  stream_.gemm(gemm, workspace_.address_of(gemm.lhs), workspace_.address_of(gemm.rhs), result);
}

void Plan::enqueue(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (is_cancelled()) return;
    const Overloaded perform{
        [&](const Launch& action) { observe(step, [&] { launch(action); }); },
        [&](const Gemm& action) { observe(step, [&] { multiply(action); }); },
        [&](const Copy& copy) {
          if (copy.to.bytes > 0)
            stream_.copy(workspace_.address_of(copy.from), workspace_.address_of(copy.to), copy.to.bytes);
        },
        [&](const Loop& loop) {
          for (uint64_t trip = 0; trip < loop.trips && !is_cancelled(); ++trip) enqueue(loop.body);
          while (loop.trips == 0 && !is_cancelled()) {
            request_status();
            if (!holds(loop.condition) || workspace_.status_word != 0) break;
            enqueue(loop.body);
          }
        },
        [&](const Branch& branch) { enqueue(holds(branch.condition) ? branch.if_true : branch.if_false); }};
    std::visit(perform, step.action);
  }
}

}  // namespace weft::gpu
