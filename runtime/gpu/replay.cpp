#include "gpu/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "weft/log.h"
#include "weft/runtime/steps.h"

namespace weft::gpu {
namespace {

/// A graph holds each trip of a loop, and takes some KiB and some microseconds to make for each launch.
constexpr double most_captured_launches = 1 << 16;

std::atomic<uint64_t> replays = 0;

}  // namespace

Replay::Replay(Workspace& workspace, const artifact::Artifact& artifact, const artifact::Program& entry,
               std::span<const artifact::Step> steps)
    : workspace_(workspace),
      entry_(entry),
      steps_(steps),
      is_allowed_(artifact.graph_capture),
      captures_(artifact.capture_libraries),
      has_exchanges_(involves_others(steps)),
      number_(++replays) {}

bool Replay::fits() const {
  const std::optional<double> launches = workspace_.replayed_launches(steps_, workspace_.exchanges.get());
  return launches > 0 && launches <= most_captured_launches;
}

Work Replay::make(bool captures) const try {
  const Observer unobserved;
  const auto enqueue = [&] { Executor(workspace_, entry_, unobserved).enqueue(steps_); };
  return captures ? workspace_.stream->capture(enqueue) : workspace_.stream->build_graph(enqueue);
} catch (const Error& error) {
  log_message(LogLevel::warning, fmt::format("{}: its {} are launched one by one: {}", entry_.signature.name,
                                             captures ? "library calls" : "steps", error.what()));
  return {};
}

const Work* Replay::graph(bool is_observed) {
  const bool may_replay = is_allowed_ && has_run_ && !is_observed;
  if (has_exchanges_) {
    if (workspace_.exchanges->goes_through_host()) return nullptr;
    if (std::ranges::all_of(workspace_.exchanges->exchanger().offers(), &Exchanger::Offer::captures))
      if (const Work* captured = captured_with_others(may_replay)) return captured;
  }
  if (!may_replay) return nullptr;
  if (!std::exchange(has_tried_, true) && fits()) {
    // Another thread can spoil a capture, and a graph that is built then serves in its place.
    if (captures_ && !has_exchanges_) graph_ = make(true);
    if (!graph_) graph_ = make(false);
  }
  return graph_ ? &graph_ : nullptr;
}

// NCCL requires that the ranks capture together, and launch only graphs that they captured together. With
// uneven shards one rank may run the same context as before while another runs a new one. So they capture
// when the same contexts meet twice in a row, and replay whenever those meet again.
const Work* Replay::captured_with_others(bool may_replay) {
  struct State {
    uint64_t number, last_line_up, captured_line_up, may_replay;
  };
  Meeting& meeting = workspace_.exchanges->exchanger().meeting();
  const std::vector<State> states =
      meeting.gather(State{number_, last_line_up_, captured_line_up_,
                           may_replay && !has_capture_failed_ && (captured_ || fits())});
  std::string numbers;
  for (const State& state : states) numbers += fmt::format("{} ", state.number);
  const uint64_t line_up = last_line_up_ = Meeting::Purpose(numbers).hash;
  const auto all_have = [&](uint64_t State::* member, uint64_t value) {
    return std::ranges::count(states, value, member) == meeting.size();
  };
  if (!all_have(&State::may_replay, 1)) return nullptr;
  if (all_have(&State::captured_line_up, line_up)) return &captured_;
  if (!all_have(&State::last_line_up, line_up)) return nullptr;

  Work made = make(true);
  const std::vector<int> outcomes = meeting.gather<int>(made != nullptr);
  if (const auto failed = std::ranges::find(outcomes, 0); failed != outcomes.end()) {
    if (made)
      log_message(LogLevel::warning,
                  fmt::format("{}: its library calls are launched one by one: rank {} could not capture them",
                              entry_.signature.name, failed - outcomes.begin()));
    has_capture_failed_ = true;
    return nullptr;
  }
  captured_ = std::move(made);
  captured_line_up_ = line_up;
  return &captured_;
}

}  // namespace weft::gpu
