#include "report/contents.h"

#include <fmt/core.h>

#include "gpu/print/language.h"
#include "weft/runtime/lengths.h"
#include "weft/runtime/steps.h"

namespace weft {
namespace codegen {
namespace {

using Action = Report::Step::Action;

class StepLister {
 public:
  StepLister(const Report& report, const artifact::Program& program) : report_(report) {
    program_.signature = program.signature;
    program_.output_sources.resize(program.signature.outputs.size());
    program_.prepares.assign(program.prepares.begin(), program.prepares.end());
    program_.arena_bytes = program.arena_bytes;
    program_.live_bytes = program.live_bytes;
    add(program.steps, {}, 1);
  }

  Report::Program result() && { return std::move(program_); }

 private:
  /// `blank` says where the steps lie, and `calls` how often a run gets there.
  void add(const artifact::Steps& steps, const Report::Step& blank, double calls) {
    for (const artifact::Step& step : steps) {
      const size_t number = program_.steps.size();
      Report::Step& added = program_.steps.emplace_back(blank);
      std::visit([&](const auto& action) { describe(action, added); }, step.action);
      for_each_operand(step, [&](const artifact::Operand& operand) { add_operand(operand, number); });
      program_.kernels += added.is_kernel() && calls > 0;
      program_.flops += calls * added.flops;
      program_.bytes += calls * added.bytes;

      if (const auto* loop = std::get_if<artifact::Loop>(&step.action)) {
        program_.work_varies |= loop->trips == 0;
        add(loop->body, {.parent = number}, calls * std::max<uint64_t>(loop->trips, 1));
      } else if (const auto* branch = std::get_if<artifact::Branch>(&step.action)) {
        program_.work_varies = true;
        add(branch->if_true, {.parent = number}, calls);
        add(branch->if_false, {.parent = number, .is_else = true}, calls);
      } else if (const auto* choice = std::get_if<artifact::Choice>(&step.action)) {
        add(choice->preferred, {.parent = number}, calls);
        add(choice->fallback, {.parent = number, .is_else = true}, 0);
      }
    }
  }

  void add_operand(const artifact::Operand& operand, size_t step) {
    Report::Operand& added = program_.steps[step].operands.emplace_back(
        report_operand(operand, program_.signature, report_.variables));
    if (operand.space != artifact::Space::arena) return;
    added.index = program_.buffers.size();
    program_.buffers.push_back({operand.offset, operand.bytes, step, step});
  }

  void describe(const artifact::Launch& launch, Report::Step& step) const {
    step.name = report_.kernels.at(launch.kernel).name;
    step.kernel = launch.kernel;
    step.source = launch.source;
    step.flops = launch.flops;
    step.bytes = launch.bytes;
    step.live = launch.live;
    step.whole = launch.whole;
  }

  static void describe(const artifact::Call& call, Report::Step& step) {
    step.action = Action::library_call;
    step.name = call.name();
    step.source = call.source;
    step.flops = call.flops;
    step.bytes = call.bytes();
  }

  static void describe(const artifact::Choice& /*choice*/, Report::Step& step) {
    step.action = Action::branch;
    step.name = "if_library";
  }

  static void describe(const artifact::Copy& copy, Report::Step& step) {
    step.action = Action::copy;
    step.name = "copy";
    step.bytes = 2.0 * copy.from.bytes;
  }

  static void describe(const artifact::Loop& loop, Report::Step& step) {
    step.action = Action::loop;
    step.name = "loop";
    step.trips = loop.trips;
  }

  static void describe(const artifact::Branch& /*branch*/, Report::Step& step) {
    step.action = Action::branch;
    step.name = "branch";
  }

  static void describe(const artifact::Exchange& exchange, Report::Step& step) {
    constexpr const char* names[] = {"all_reduce", "all_gather", "broadcast_from", "membership"};
    step.action = Action::exchange;
    step.name = names[static_cast<size_t>(exchange.kind)];
    step.source = exchange.source;
    step.bytes = static_cast<double>(exchange.input.bytes);
  }

  static void describe(const artifact::Wait& /*wait*/, Report::Step& step) {
    step.action = Action::wait;
    step.name = "wait";
  }

  const Report& report_;
  Report::Program program_;
};

Report::Data::Role role_of(artifact::Role role) {
  using enum Report::Data::Role;
  return role == artifact::Role::state ? variable : role == artifact::Role::constant ? constant : prepared;
}

}  // namespace

Report::Operand report_operand(const artifact::Operand& operand, const Signature& signature,
                               const std::vector<Report::Data>& variables) {
  using enum Report::Operand::Space;
  const auto in = [&](Report::Operand::Space space, std::optional<TensorType> type) {
    return Report::Operand{
        .space = space, .index = operand.index, .bytes = operand.bytes, .type = std::move(type)};
  };
  switch (operand.space) {
    case artifact::Space::input: return in(input, signature.inputs.at(operand.index).type);
    case artifact::Space::output: return in(output, signature.outputs.at(operand.index).type);
    case artifact::Space::variable: return in(variable, variables.at(operand.index).type);
    default: return in(arena, std::nullopt);
  }
}

Report report_contents(const artifact::Artifact& artifact) {
  Report report;
  for (const auto& [name, type, role] : artifact.variables)
    report.variables.push_back({name, type, role_of(role)});
  if (!artifact.code.empty()) {
    report.target = artifact.code[0].level;
    for (const artifact::Kernel& kernel : artifact.code[0].kernels)
      report.kernels.push_back({kernel.symbol, kernel.symbol.substr(0, kernel.symbol.rfind('_')),
                                kernel.tasks, is_for_gpu(artifact) ? kernel.threads : 0, kernel.phases,
                                kernel.scratch_bytes});
  }
  for (const artifact::Program& entry : artifact.entries)
    report.entries.push_back(StepLister(report, entry).result());
  for (const artifact::Program& prepare : artifact.prepares)
    report.prepares.push_back(StepLister(report, prepare).result());
  return report;
}

}  // namespace codegen

void count_work_at(Report::Program& entry, const std::map<std::string, int64_t>& sizes) {
  std::vector<int64_t> lengths;
  for (const Bound& bound : entry.signature.bounds) {
    if (bound.kind != Bound::Kind::given) continue;
    const int64_t size = lengths.emplace_back(sizes.contains(bound.axis) ? sizes.at(bound.axis) : bound.most);
    if (size < bound.least || size > bound.most)
      fail("'{}' is {}, but must be from {} to {}", bound.axis, size, bound.least, bound.most);
  }
  for (Report::Step& step : entry.steps) {
    double share = 1 / step.whole, calls = 1;
    for (const std::string& formula : step.live)
      share *= static_cast<double>(artifact::evaluate_formula(formula, lengths));
    share = std::clamp(share, 0.0, 1.0);
    for (auto around = step.parent; around; around = entry.steps[*around].parent)
      calls *= std::max<uint64_t>(entry.steps[*around].trips, 1);
    // Weights are read whatever the size.
    double fixed = 0;
    for (const Report::Operand& operand : step.operands)
      fixed += operand.space == Report::Operand::Space::variable ? operand.bytes : 0;
    const double skipped_bytes = (1 - share) * std::max(step.bytes - fixed, 0.0),
                 skipped_flops = (1 - share) * step.flops;
    entry.flops -= calls * skipped_flops;
    entry.bytes -= calls * skipped_bytes;
    step.flops -= skipped_flops;
    step.bytes -= skipped_bytes;
    step.live.clear();
    step.whole = 1;
  }
}

std::string place_of(const Origin& origin) {
  if (origin.line == 0) return origin.name.empty() ? origin.file : origin.name;
  const std::string line = fmt::format("{}:{}", origin.file, origin.line);
  return origin.name.empty() ? line : fmt::format("{} ({})", line, origin.name);
}

Report report(const Executable& executable) {
  const artifact::Artifact& contents = artifact::contents(executable);
  Report result = codegen::report_contents(contents);
  for (const artifact::Code& code : contents.code) {
    const std::string_view prefix = code.level == "hip" ? "wave" : "sm_";
    Report::Code& added = result.code.emplace_back(Report::Code{
        code.architecture > 0 ? fmt::format("{} {}{}", code.level, prefix, code.architecture) : code.level,
        code.image.size()});
    if (artifact::is_gpu_level(code.level))
      added.source = {codegen::gpu::language_of(code.level).stage,
                      {reinterpret_cast<const char*>(code.image.data()), code.image.size()}};
  }
  return result;
}

}  // namespace weft
