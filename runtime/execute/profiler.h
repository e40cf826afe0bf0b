#pragma once

#include <algorithm>
#include <map>

#include "execute/engine.h"
#include "weft/profile.h"
#include "weft/runtime/steps.h"

namespace weft {

/// An `Observer` that adds up the launches of several runs.
class Profiler {
 public:
  Profiler(const artifact::Artifact& artifact, int runs) : artifact_(artifact), share_(1.0 / runs) {}

  void begin_run() {
    profile_.events.clear();
    start_ = Clock::now();
  }

  void operator()(const artifact::Step& step, Clock::time_point begin, Clock::time_point end) {
    const auto [place, is_new] = places_.try_emplace(&step, profile_.kernels.size());
    if (is_new) {
      const Profile::Kernel& call = calls_.emplace_back(describe(step));
      profile_.kernels.push_back({call.name, call.source});
    }
    const double seconds = Seconds(end - begin).count();
    Profile::Kernel& kernel = profile_.kernels[place->second];
    kernel.fastest = is_new ? seconds : std::min(kernel.fastest, seconds);
    kernel.calls += share_;
    kernel.seconds += share_ * seconds;
    kernel.flops += share_ * calls_[place->second].flops;
    kernel.bytes += share_ * calls_[place->second].bytes;
    if (profile_.events.size() < max_events)
      profile_.events.push_back({place->second, Seconds(begin - start_).count(), seconds});
  }

  Profile result() && { return std::move(profile_); }

 private:
  using Seconds = std::chrono::duration<double>;
  // No viewer opens a trace with many more.
  static constexpr size_t max_events = 1'000'000;

  Profile::Kernel describe(const artifact::Step& step) const {
    if (const auto* launch = std::get_if<artifact::Launch>(&step.action))
      return {.name = artifact_.code[0].kernels[launch->kernel].symbol,
              .source = launch->source,
              .flops = launch->flops,
              .bytes = launch->bytes};
    const auto& call = std::get<artifact::Call>(step.action);
    return {.name = call.name(), .source = call.source, .flops = call.flops, .bytes = call.bytes()};
  }

  const artifact::Artifact& artifact_;
  double share_;
  Profile profile_;
  std::map<const artifact::Step*, size_t> places_;
  std::vector<Profile::Kernel> calls_;  // what one call of each does
  Clock::time_point start_;
};

}  // namespace weft
