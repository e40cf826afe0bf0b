#include "gpu/queue.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "execute/bad_index.h"
#include "gpu/device_memory.h"
#include "gpu/driver.h"
#include "gpu/executor.h"
#include "weft/log.h"

namespace weft::gpu {
namespace {

/// The queues that a thread has used, by their device and the caller's stream.
using Key = std::pair<Device*, std::optional<void*>>;
using Queues = std::map<Key, std::shared_ptr<Queue>>;

// Behind a pointer, since the destructor of a static object may run a context after the thread's objects
// have gone.
thread_local Queues* own_queues = nullptr;

Queues& queues_of_thread() {
  struct Reaper {
    // A driver may not survive the exit of the process in the middle of its work.
    ~Reaper() {
      const std::unique_ptr<Queues> queues(std::exchange(own_queues, nullptr));
      for (const auto& [key, queue] : *queues) queue->drain();
    }
  };
  if (own_queues == nullptr) {
    thread_local const Reaper reaper;
    own_queues = new Queues;
  }
  return *own_queues;
}

std::shared_ptr<Queue> queue_of_stream(const Key& key) {
  static std::mutex mutex;
  static auto* const all = new std::map<Key, std::weak_ptr<Queue>>;
  const DriverLock lock(mutex);
  std::erase_if(*all, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<Queue> queue = (*all)[key].lock();
  if (!queue) (*all)[key] = queue = std::make_shared<Queue>(*key.first);
  return queue;
}

/// The device's error, if it has one.
std::string fault_at(const Fence& fence) try {
  fence.wait();
  return {};
} catch (const Error& error) {
  return error.what();
}

std::string message_of(const artifact::Program& program, uint32_t status,
                       const std::vector<Tensor>& inputs) try {
  return message_of_status(program, status,
                           [&](size_t input) { return DeviceMemory::download(inputs[input]); });
} catch (const Error& error) {
  return error.what();
}

}  // namespace

void QueuedRun::finish() const {
  if (!has_ended) queue->finish(*this);
}

std::shared_ptr<Queue> Queue::of(Device& device, std::optional<void*> stream) {
  Queues& queues = queues_of_thread();
  const Key key{&device, stream};
  if (const auto found = queues.find(key); found != queues.end()) return found->second;
  // Streams come and go. No run or other thread knows these queues, so they need no lock.
  std::erase_if(queues, [](const auto& each) {
    return each.first.second && each.second.use_count() == 1 && each.second->unreported_.empty();
  });
  return queues[key] = stream ? queue_of_stream(key) : std::make_shared<Queue>(device);
}

Queue::~Queue() {
  if (!unreported_.empty() && may_release())
    log_message(LogLevel::warning, "a queued run failed, and nothing waited for it: " + unreported_);
}

// An entry without checks has no guarded kernels, so it may write variables only once all checks before it
// are known to have passed.
std::shared_ptr<QueuedRun> Queue::obstacle_to(const artifact::Program& program) const {
  if (program.checks.empty() && !program.writes.empty())
    if (const auto last = std::ranges::find_if(pending_.rbegin(), pending_.rend(), &Pending::status);
        last != pending_.rend())
      return last->run;
  return pending_.size() < depth ? nullptr : pending_.front().run;
}

std::unique_ptr<Fence> Queue::submit(const Job& job, uint32_t* status, const std::function<bool()>& enqueue) {
  Stream& stream = job.stream;
  if (!pending_.empty()) stream.follow(*pending_.back().run->fence);
  if (status != nullptr) {
    if (!is_status_clear_) stream.zero(status_->address(), Workspace::status_bytes);
    is_status_clear_ = true;
    stream.copy(status_->address(), job.status, Workspace::status_bytes);
  }
  if (!enqueue()) return nullptr;
  if (status != nullptr) {
    stream.copy(job.status, status_->address(), sizeof *status);
    stream.download(job.status, std::as_writable_bytes(std::span(status, 1)));
  }
  return stream.fence();
}

std::shared_ptr<QueuedRun> Queue::push(Job job, const std::function<bool()>& enqueue) {
  expect_own_drivers();
  std::unique_lock lock(mutex_);
  while (const std::shared_ptr<QueuedRun> obstacle = obstacle_to(job.program)) {
    lock.unlock();
    obstacle->finish();
    lock.lock();
  }
  report_locked();
  for (const Tensor& input : job.inputs) DeviceMemory::of(input).usage.expect_written();

  uint32_t* status = nullptr;
  if (!job.program.checks.empty()) {
    if (!status_) status_ = device_.allocate(Workspace::status_bytes, "a queue's status word");
    if (!statuses_) statuses_ = device_.allocate_pinned(depth * sizeof *status);
    status = reinterpret_cast<uint32_t*>(statuses_.get()) + count_ % depth;
  }
  auto run = std::make_shared<QueuedRun>();
  run->queue = shared_from_this();
  try {
    run->fence = submit(job, status, enqueue);
  } catch (...) {
    job.stream.drain();
    is_status_clear_ = std::ranges::any_of(pending_, &Pending::status);
    throw;
  }
  if (!run->fence) {
    job.stream.wait();
    return nullptr;
  }
  ++count_;

  for (Tensor& input : job.inputs)
    job.reads.push_back(&DeviceMemory::of(input = DeviceMemory::held(input)).usage);
  for (Tensor& output : job.outputs)
    job.writes.push_back(&DeviceMemory::of(output = DeviceMemory::held(output)).usage);
  for (Usage* usage : job.reads) usage->note_reader(run);
  for (Usage* usage : job.writes) usage->note_writer(run);
  pending_.push_back({run, &job.program, std::move(job.inputs), std::move(job.outputs), status});
  return run;
}

void Queue::finish(const QueuedRun& run) {
  expect_own_drivers();
  // Other threads may queue runs meanwhile.
  std::string failure = fault_at(*run.fence);
  // Releasing a borrowed tensor calls its owner's code, so these outlive the lock.
  std::vector<Pending> ended;
  const DriverLock lock(mutex_);
  while (!run.has_ended) {
    Pending& first = pending_.front();
    if (failure.empty() && first.status != nullptr && *first.status != 0)
      failure = message_of(*first.program, *first.status, first.inputs);
    if (!failure.empty()) return end_all(failure, ended);
    first.run->has_ended = true;
    ended.push_back(std::move(first));
    pending_.pop_front();
  }
}

// The first pending run has failed.
void Queue::end_all(const std::string& failure, std::vector<Pending>& ended) {
  for (const Pending& each : pending_) fault_at(*each.run->fence);
  for (Pending& each : pending_) {
    each.run->failure = &each == &pending_.front()
                            ? failure
                            : fmt::format("{}: the run was stopped, because one before it failed: {}",
                                          each.program->signature.name, failure);
    each.run->has_ended = true;
    ended.push_back(std::move(each));
  }
  pending_.clear();
  unreported_ = failure;
  is_status_clear_ = false;
}

void Queue::finish_all() {
  std::shared_ptr<QueuedRun> last;
  {
    const DriverLock lock(mutex_);
    if (pending_.empty()) return;
    last = pending_.back().run;
  }
  last->finish();
}

void Queue::wait() {
  finish_all();
  report();
}

void Queue::drain() noexcept {
  try {
    if (may_release()) finish_all();
  } catch (...) {  // NOLINT(bugprone-empty-catch): whoever reads a result will meet the error
  }
}

void Queue::report() {
  const DriverLock lock(mutex_);
  report_locked();
}

void Queue::report_locked() {
  if (!unreported_.empty()) throw Error(std::exchange(unreported_, {}));
}

}  // namespace weft::gpu

void weft::synchronize() {
  // A copy, since the end of a run may call a borrowed tensor's owner, who may use another queue.
  const gpu::Queues queues = gpu::queues_of_thread();
  for (const auto& [key, queue] : queues) queue->wait();
}
