#include "gpu/timeline.h"

namespace weft::gpu {
namespace {

/// Bounds the events that a long loop takes.
constexpr size_t most_steps = 1024;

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
  stream_.record(*events_[first]);
  if (first == 0) start_ = Clock::now();
  enqueue();
  stream_.record(*events_[first + 1]);
  steps_.push_back(&step);
}

void Timeline::report(const Observer& observer) {
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Event &before = *events_[2 * i], &after = *events_[2 * i + 1];
    const Clock::time_point begin = start_ + duration_of(before.seconds_since(*events_[0]));
    observer(*steps_[i], begin, begin + duration_of(after.seconds_since(before)));
  }
  steps_.clear();
}

}  // namespace weft::gpu
