#include <algorithm>
#include <chrono>

#include "weft/report.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft {
namespace {

constexpr double warm_up_share = 0.1, max_runs = 1000;

/// One entry alone, with each step's number for its source. A profile knows steps only by kernel and source,
/// which both sides of a branch may share.
Executable with_numbered_steps(const Executable& executable, size_t position, size_t expected_steps) {
  artifact::Snapshot copy = artifact::take_snapshot(executable);
  std::vector<artifact::Program>& entries = copy.artifact.entries;
  if (position >= entries.size())
    fail("there is no entry {}; the executable has {}", position, entries.size());
  entries = {entries[position]};
  size_t number = 0;
  for_each_step(entries[0].steps, [&](artifact::Step& step, int) {
    if (auto* launch = std::get_if<artifact::Launch>(&step.action)) launch->source = std::to_string(number);
    if (auto* call = std::get_if<artifact::Call>(&step.action)) call->source = std::to_string(number);
    ++number;
  });
  if (number != expected_steps)
    fail("add_times: the report has {} steps and the entry {}; make both with the same options",
         expected_steps, number);
  return artifact::bind(std::move(copy.artifact), std::move(copy.bindings));
}

}  // namespace

void add_times(Report::Program& entry, const Executable& executable, size_t position,
               const std::vector<Tensor>& inputs, const ContextOptions& options, double seconds) {
  using Clock = std::chrono::steady_clock;
  Context context(with_numbered_steps(executable, position, entry.steps.size()), options);
  context.profile({}, inputs);  // the first run also prepares the weights

  const Clock::time_point start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  double warm_up_runs = 0;
  do {
    context.profile({}, inputs);
    ++warm_up_runs;
  } while (elapsed() < warm_up_share * seconds && warm_up_runs < max_runs);
  const double runs = std::clamp(seconds * warm_up_runs / elapsed(), 1.0, max_runs);
  const Profile profile = context.profile({}, inputs, static_cast<int>(runs));

  for (Report::Step& step : entry.steps) step.calls = step.seconds = 0;
  double total = 0;
  for (const Profile::Kernel& kernel : profile.kernels) {
    Report::Step& step = entry.steps.at(std::stoul(kernel.source));
    step.calls = kernel.calls;
    step.seconds = kernel.seconds;
    total += kernel.seconds;
  }
  entry.seconds = total;
}

}  // namespace weft
