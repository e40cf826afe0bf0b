#include "gpu/usage.h"

#include <algorithm>
#include <utility>

#include "gpu/driver.h"

namespace weft::gpu {

std::shared_ptr<QueuedRun> Usage::writer() const {
  const DriverLock lock(mutex_);
  return writer_;
}

void Usage::wait_for_writer(const Queue* except) const {
  const std::shared_ptr<QueuedRun> run = writer();
  if (!run) return;
  if (run->queue.get() != except) run->finish();
  if (run->has_failed()) run->queue->report();
}

void Usage::wait_for_all(const Queue* except) const {
  wait_for_writer(except);
  std::vector<std::shared_ptr<QueuedRun>> others;
  {
    const DriverLock lock(mutex_);
    for (const auto& run : readers_)
      if (!run->has_ended && run->queue.get() != except) others.push_back(run);
  }
  for (const auto& run : others) run->finish();
}

bool Usage::is_busy() const {
  const DriverLock lock(mutex_);
  const auto is_pending = [](const auto& run) { return run && !run->has_ended; };
  return is_pending(writer_) || std::ranges::any_of(readers_, is_pending);
}

void Usage::expect_written() const {
  if (const std::shared_ptr<QueuedRun> run = writer(); run && run->has_failed()) throw Error(run->failure);
}

void Usage::note_reader(const std::shared_ptr<QueuedRun>& run) {
  const DriverLock lock(mutex_);
  std::erase_if(readers_, [&](const auto& other) { return other->has_ended || other->queue == run->queue; });
  readers_.push_back(run);
}

void Usage::note_writer(std::shared_ptr<QueuedRun> run) {
  const DriverLock lock(mutex_);
  writer_ = std::move(run);
  readers_.clear();
}

}  // namespace weft::gpu
