#pragma once

#include <map>

#include "execute/plan.h"
#include "weft/profile.h"

namespace weft {

/// A `Plan::Observer` that adds up the launches of several runs.
class Profiler {
 public:
  Profiler(const artifact::Artifact& artifact, int runs) : artifact_(artifact), share_(1.0 / runs) {}

  void begin_run() {
    profile_.events.clear();
    start_ = Plan::Clock::now();
  }

  void operator()(const artifact::Launch& launch, Plan::Clock::time_point begin,
                  Plan::Clock::time_point end) {
    const auto [place, is_new] = places_.try_emplace(&launch, profile_.kernels.size());
    if (is_new) profile_.kernels.push_back({artifact_.code[0].kernels[launch.kernel].symbol, launch.source});
    const double seconds = Seconds(end - begin).count();
    Profile::Kernel& kernel = profile_.kernels[place->second];
    kernel.calls += share_;
    kernel.seconds += share_ * seconds;
    kernel.flops += share_ * launch.flops;
    kernel.bytes += share_ * launch.bytes;
    if (profile_.events.size() < max_events)
      profile_.events.push_back({place->second, Seconds(begin - start_).count(), seconds});
  }

  Profile result() && { return std::move(profile_); }

 private:
  using Seconds = std::chrono::duration<double>;
  // No viewer opens a trace with many more.
  static constexpr size_t max_events = 1'000'000;

  const artifact::Artifact& artifact_;
  double share_;
  Profile profile_;
  std::map<const artifact::Launch*, size_t> places_;
  Plan::Clock::time_point start_;
};

}  // namespace weft
