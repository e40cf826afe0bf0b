#include "gpu/timeline.h"

namespace weft::gpu {
namespace {

/// Bounds the events that a long loop takes.
constexpr size_t most_steps = 1024;
/// The host enqueues so many steps while the device pauses, so that no time includes the wait for a launch.
constexpr size_t steps_per_pause = 8;

Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

void Timeline::time(const artifact::Step& step, const Observer& observer,
                    const std::function<void()>& enqueue) {
  if (steps_.size() == most_steps) {
    stream_.wait();
    report(observer);
  }
  const size_t first = 2 * steps_.size();
  while (events_.size() < first + 2) events_.push_back(stream_.new_event());
  if (steps_.size() % steps_per_pause == 0) stream_.pause();
  stream_.record(*events_[first]);
  if (first == 0) start_ = Clock::now();
  enqueue();
  stream_.record(*events_[first + 1]);
  steps_.push_back(&step);
}

void Timeline::report(const Observer& observer) {
  Clock::time_point end = start_;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Clock::time_point begin = end;
    end += duration_of(events_[2 * i + 1]->seconds_since(*events_[2 * i]));
    observer(*steps_[i], begin, end);
  }
  steps_.clear();
}

}  // namespace weft::gpu
