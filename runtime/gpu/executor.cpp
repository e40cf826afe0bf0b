#include "gpu/executor.h"

#include <set>

#include "weft/log.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft::gpu {

using namespace artifact;

Workspace::Workspace(const Artifact& artifact, Device& device, const Module& module,
                     std::optional<void*> borrowed_stream)
    : code(*module.code),
      module(module),
      architecture(device.info().architecture),
      stream(borrowed_stream ? device.borrow_stream(*borrowed_stream) : device.open_stream()),
      arena(device.allocate(largest_arena(artifact), "the arena")),
      status(device.allocate(status_bytes, "the status word")),
      ports(artifact, device, *stream),
      timeline(*stream),
      variables(artifact.variables.size()) {}

Address Workspace::address_of(const Operand& operand) const {
  switch (operand.space) {
    case Space::input: return ports.input(operand.index) + operand.offset;
    case Space::output: return ports.output(operand.index) + operand.offset;
    case Space::variable: return variables[operand.index] + operand.offset;
    default: return arena->address() + operand.offset;
  }
}

Work Workspace::plan_call(const Step& step) {
  operands.clear();
  for_each_operand(step, [&](const Operand& operand) { operands.push_back(address_of(operand)); });
  return stream->plan(std::get<Call>(step.action), operands);
}

void Workspace::plan_calls(const Artifact& artifact) {
  std::set<std::string> reasons;
  const auto plan = [&](const Step& step, int) {
    if (std::holds_alternative<Call>(step.action) && !calls.contains(&step))
      calls.emplace(&step, plan_call(step));
    const auto* choice = std::get_if<Choice>(&step.action);
    if (choice == nullptr) return;
    for (const Step& preferred : choice->preferred) {
      Work& call = calls[&preferred];
      const auto* described = std::get_if<Call>(&preferred.action);
      if (described != nullptr && described->is_declined_on(architecture)) declined.insert(choice);
      try {
        if (described != nullptr && !declined.contains(choice)) call = plan_call(preferred);
      } catch (const Error& error) {
        declined.insert(choice);
        if (reasons.insert(error.what()).second)
          log_message(LogLevel::warning,
                      fmt::format("generated kernels run in place of a library: {}", error.what()));
      }
    }
  };
  for (const Program& entry : artifact.entries) for_each_step(entry.steps, plan);
}

std::optional<double> Workspace::replayed_launches(std::span<const Step> steps,
                                                   const Exchanges* paths) const {
  double total = 0;
  for (const Step& step : steps) {
    std::optional<double> count;
    if (const auto* launch = std::get_if<Launch>(&step.action)) {
      count = code.kernels[launch->kernel].phases;
    } else if (std::holds_alternative<Call>(step.action) || std::holds_alternative<Copy>(step.action)) {
      count = 1;
    } else if (const auto* exchange = std::get_if<Exchange>(&step.action)) {
      if (paths != nullptr && paths->stays_on_device(*exchange)) count = 1;
    } else if (std::holds_alternative<Wait>(step.action)) {
      count = 0;
    } else if (const auto* choice = std::get_if<Choice>(&step.action)) {
      count = replayed_launches(chosen(*choice));
    } else if (const auto* loop = std::get_if<Loop>(&step.action); loop != nullptr && loop->trips > 0) {
      count = replayed_launches(loop->body);  // the ranks vote on each trip of one with exchanges
      if (count) *count *= static_cast<double>(loop->trips);
    }
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

void Executor::request_status() {
  if (!program_.checks.empty())
    stream_.download(workspace_.status->address(),
                     std::as_writable_bytes(std::span(&workspace_.status_word, 1)));
}

bool Executor::agree(bool condition) {
  request_status();
  workspace_.exchanges->finish();
  workspace_.exchanges->exchanger().agree(
      workspace_.status_word, cancellation_ != nullptr && cancellation_->exchange(false), condition);
  return condition;
}

bool Executor::holds(const Operand& condition) {
  stream_.download(workspace_.address_of(condition), {&workspace_.condition, 1});
  stream_.wait();
  return workspace_.condition != std::byte{0};
}

void Executor::observe(const Step& step, const auto& action) {
  observer_ ? workspace_.timeline.time(step, observer_, action) : action();
}

void Executor::launch(const Launch& launch) {
  const Kernel& kernel = workspace_.code.kernels[launch.kernel];
  if (kernel.tasks == 0) return;
  workspace_.operands.clear();
  for (const Operand& operand : launch.operands)
    workspace_.operands.push_back(workspace_.address_of(operand));
  std::vector<uint32_t>& scalars = workspace_.scalars;
  for (uint32_t phase = 0; phase < kernel.phases; ++phase) {
    scalars = launch.scalars;
    if (kernel.phases > 1) scalars.push_back(phase);
    stream_.launch(workspace_.module, launch.kernel, workspace_.operands, workspace_.status->address(),
                   scalars);
  }
}

void Executor::enqueue(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (is_cancelled()) return;
    const Overloaded perform{[&](const Launch& action) { observe(step, [&] { launch(action); }); },
                             [&](const Call&) { observe(step, workspace_.calls.at(&step)); },
                             [&](const Choice& choice) { enqueue(workspace_.chosen(choice)); },
                             [&](const Copy& copy) {
                               if (copy.to.bytes > 0)
                                 stream_.copy(workspace_.address_of(copy.from),
                                              workspace_.address_of(copy.to), copy.to.bytes);
                             },
                             [&](const Exchange& exchange) {
                               workspace_.exchanges->start(exchange, workspace_.address_of(exchange.input),
                                                           workspace_.address_of(exchange.result));
                             },
                             [&](const Wait& wait) { workspace_.exchanges->wait(wait.number); },
                             [&](const Loop& loop) {
                               if (involves_others(loop.body)) {
                                 while (agree(holds(loop.condition))) enqueue(loop.body);
                                 return;
                               }
                               for (uint64_t trip = 0; trip < loop.trips && !is_cancelled(); ++trip)
                                 enqueue(loop.body);
                               while (loop.trips == 0 && !is_cancelled()) {
                                 request_status();
                                 if (!holds(loop.condition) || workspace_.status_word != 0) break;
                                 enqueue(loop.body);
                               }
                             },
                             [&](const Branch& branch) {
                               const bool condition = holds(branch.condition);
                               if (involves_others({&step, 1})) agree(condition);
                               enqueue(condition ? branch.if_true : branch.if_false);
                             }};
    std::visit(perform, step.action);
  }
}

}  // namespace weft::gpu
