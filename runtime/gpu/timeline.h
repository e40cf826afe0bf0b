#pragma once

#include <memory>
#include <vector>

#include "execute/engine.h"
#include "gpu/device.h"

namespace weft::gpu {

/// Times steps between events, without a wait after each if the device has a clock.
class Timeline {
 public:
  explicit Timeline(Stream& stream) : stream_(stream) {}

  /// Calls `enqueue` between two events. The observer hears of it now or in a later call.
  void time(const artifact::Step& step, const Observer& observer, const std::function<void()>& enqueue);
  /// Tells the observer of all steps so far, as if they had run without gaps. The stream must be idle.
  void report(const Observer& observer);
  void forget() { steps_.clear(); }

 private:
  Stream& stream_;
  std::vector<std::unique_ptr<Event>> events_;  // two for each step
  std::vector<const artifact::Step*> steps_;
  Clock::time_point start_;  // of the first of those
};

}  // namespace weft::gpu
