#include <algorithm>
#include <map>
#include <utility>

#include "execute/engine.h"
#include "execute/executable_state.h"
#include "gpu/device_memory.h"
#include "gpu/driver.h"
#include "gpu/executor.h"
#include "gpu/queue.h"
#include "gpu/replay.h"
#include "gpu/replica.h"
#include "weft/runtime/steps.h"

namespace weft {
namespace {

using artifact::Program;

/// The ranks vote between the two parts of an entry that involves them. Any other entry has only the first.
struct Replays {
  gpu::Replay first;
  std::optional<gpu::Replay> after_vote;
};

/// A variable that an entry or one of its prepare programs uses.
struct Use {
  gpu::Replica* replica;
  bool writes;
};

/// A run that is not queued begins after those that are, and ends with the stream idle, so that all streams
/// and the host see what it wrote.
class GpuEngine : public Engine {
 public:
  GpuEngine(ExecutableState& executable, const Bindings& bindings, gpu::Device& device,
            std::optional<void*> stream)
      : artifact_(executable.artifact),
        bindings_(bindings),
        device_(device),
        borrowed_stream_(stream),
        shared_(executable.shared(device)),
        workspace_(artifact_, device, *shared_.module, stream),
        replicas_(bindings.size()),
        own_results_(bindings.size()),
        own_preparations_(artifact_.prepares.size()) {
    for (const Program& prepare : artifact_.prepares) {
      is_shared_.push_back(executable.shares(prepare));
      if (!is_shared_.back()) allocate_results(artifact_, prepare, device, own_results_);
    }
    for (const auto* programs : {&artifact_.entries, &artifact_.prepares})
      for (const Program& program : *programs)
        for (uint32_t index : used_variables(program)) place(index, device);
    workspace_.plan_calls(artifact_);
    for (const Program& entry : artifact_.entries) {
      replays_.push_back(replays_of(entry));
      needs_host_.push_back(!workspace_.replayed_launches(entry.steps));
      uses_.push_back(uses_of(entry));
    }
  }

  GpuEngine(const GpuEngine&) = delete;
  GpuEngine& operator=(const GpuEngine&) = delete;
  ~GpuEngine() override {
    try {
      if (last_queued_ && gpu::may_release()) last_queued_->finish();
    } catch (...) {
      workspace_.stream->drain();
    }
  }

  uint32_t run(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs,
               const Observer& observer) override {
    const Signature& signature = artifact_.entries[entry].signature;
    gpu::Ports& ports = workspace_.ports;
    const auto download = [&] {
      // Before any download, which holds the host up unless it is to page-locked memory.
      ports.upload_ahead();
      ports.download(signature, outputs);
    };
    const uint32_t status = run_and_wait(entry, observer, [&] { ports.upload(signature, inputs); }, download);
    if (status != cancelled) ports.deliver(signature, outputs);
    return status;
  }

  uint32_t run_on_device(size_t entry, const DeviceCall& call, const Observer& observer) override {
    const bool queues = call.may_queue && !needs_host_[entry];
    const std::shared_ptr<gpu::Queue> queue = queues ? own_queue() : nullptr;
    for (const Tensor& input : call.inputs) {
      DeviceMemory::of(input).usage.wait_for_writer(queue.get());
      DeviceMemory::of(input).usage.expect_written();
    }
    for (const Tensor& output : call.outputs) DeviceMemory::of(output).usage.wait_for_all(queue.get());
    if (queues) return run_queued(entry, call, *queue);

    const Signature& signature = artifact_.entries[entry].signature;
    const uint32_t status = run_and_wait(
        entry, observer, [&] { workspace_.ports.load(signature, call); },
        [&] { workspace_.ports.store(signature, call); });
    if (status == 0)
      for (const Tensor& output : call.outputs) DeviceMemory::of(output).usage.note_writer(nullptr);
    return status;
  }

  void wait() override {
    const std::shared_ptr<gpu::Queue> queue = own_queue();
    if (last_queued_ && last_queued_->queue != queue) last_queued_->queue->wait();
    queue->wait();
  }

  gpu::Device* device() const override { return &device_; }
  void cancel() noexcept override { cancellation_ = true; }
  void connect(Exchanger& exchanger) override {
    workspace_.exchanges = std::make_unique<gpu::Exchanges>(
        exchanger, device_, *workspace_.stream, artifact_.graph_capture && artifact_.capture_libraries);
  }

  void prefetch(const std::vector<Tensor>& inputs) override {
    gpu::expect_own_drivers();
    workspace_.ports.prefetch(inputs);
  }

  bool has_device_clock() const override { return device_.has_clock(); }

 private:
  void place(uint32_t index, gpu::Device& device) {
    if (const std::optional<Variable>& variable = bindings_[index]) {
      replicas_[index] = &gpu::Replica::of(*variable, device);
      workspace_.variables[index] = replicas_[index]->address();
    } else {
      workspace_.variables[index] =
          (own_results_[index] ? own_results_[index].get() : shared_.results[index])->address();
    }
  }

  Replays replays_of(const Program& entry) {
    const std::span steps(entry.steps);
    if (!involves_others(steps)) return {{workspace_, artifact_, entry, steps}};
    const size_t vote = cancellable_steps(entry);
    return {{workspace_, artifact_, entry, steps.first(vote)},
            gpu::Replay(workspace_, artifact_, entry, steps.subspan(vote))};
  }

  /// A prepare program's sources count, since whoever changes one may then overwrite its shared results.
  std::vector<Use> uses_of(const Program& entry) const {
    std::map<uint32_t, bool> writes;
    for (uint32_t number : entry.prepares)
      for (uint32_t index : artifact_.prepares[number].reads) writes[index] = false;
    for (uint32_t index : entry.reads) writes[index] = false;
    for (uint32_t index : entry.writes) writes[index] = true;
    std::vector<Use> uses;
    for (const auto& [index, is_written] : writes)
      if (replicas_[index] != nullptr) uses.push_back({replicas_[index], is_written});
    return uses;
  }

  std::shared_ptr<gpu::Queue> own_queue() const {
    gpu::expect_own_drivers();
    return gpu::Queue::of(device_, borrowed_stream_);
  }

  /// Waits for this context's runs, unless they are in the queue `except`.
  void finish_queued(const gpu::Queue* except) {
    if (!last_queued_) return;
    if (last_queued_->queue.get() != except) last_queued_->finish();
    // After a fault of the device, the run's prepare programs may not have run.
    if (last_queued_->has_failed() && std::exchange(may_have_failed_, false))
      for (Preparation& preparation : own_preparations_) preparation.forget();
  }

  static void wait_for(const Use& use, const gpu::Queue* except) {
    use.writes ? use.replica->usage().wait_for_all(except) : use.replica->usage().wait_for_writer(except);
  }

  /// After an error in the middle of a run.
  void recover(const Program& program) {
    if (workspace_.exchanges) workspace_.exchanges->abandon();
    for (uint32_t index : program.writes) replicas_[index]->distrust();
    for (Preparation& preparation : own_preparations_) preparation.forget();
    is_status_clear_ = false;
    workspace_.timeline.forget();
    workspace_.ports.abandon();
  }

  void clear_status() {
    if (!is_status_clear_)
      workspace_.stream->zero(workspace_.status->address(), gpu::Workspace::status_bytes);
  }

  /// `load` and `store` enqueue the transfers before and after the steps.
  uint32_t run_and_wait(size_t entry, const Observer& observer, const auto& load, const auto& store) {
    const Program& program = artifact_.entries[entry];
    own_queue()->wait();
    finish_queued(nullptr);
    // What it writes too, since it may write only a part.
    for (const Use& use : uses_[entry]) {
      use.replica->refresh();
      wait_for(use, nullptr);
    }
    bool is_whole = false;
    try {
      workspace_.stream->complete([&] {
        workspace_.status_word = 0;
        clear_status();
        for (uint32_t number : program.prepares) prepare(number, /*is_queued=*/false);
        is_whole = enqueue(entry, observer, load, store);
        if (is_whole) gpu::Executor(workspace_, program, observer).request_status();
      });
    } catch (...) {
      recover(program);
      throw;
    }
    is_status_clear_ = is_whole && workspace_.status_word == 0;
    // The host runs ahead of the device, so most of a run's time goes to that last wait.
    if (!is_whole || (program.writes.empty() && cancellation_ && !involves_others(program.steps))) {
      cancellation_ = false;
      workspace_.timeline.forget();
      workspace_.ports.abandon();
      return cancelled;
    }
    if (workspace_.status_word == 0) commit(program);
    workspace_.timeline.report(observer);
    if (stopwatch != nullptr) *stopwatch += end_->seconds_since(*begin_);
    return workspace_.status_word;
  }

  uint32_t run_queued(size_t entry, const DeviceCall& call, gpu::Queue& queue) {
    const Program& program = artifact_.entries[entry];
    finish_queued(&queue);
    gpu::Queue::Job job{program,
                        *workspace_.stream,
                        workspace_.status->address(),
                        {call.inputs.begin(), call.inputs.end()},
                        {call.outputs.begin(), call.outputs.end()}};
    // What the host has set, such as a learning rate, while earlier runs still need the old elements.
    std::vector<std::pair<gpu::Replica*, gpu::Replica::Update>> updates;
    for (Use use : uses_[entry]) {
      if (std::optional<gpu::Replica::Update> update = use.replica->refresh_or_stage()) {
        use.writes = true;
        job.inputs.push_back(update->elements);
        updates.emplace_back(use.replica, std::move(*update));
      }
      wait_for(use, &queue);
      (use.writes ? job.writes : job.reads).push_back(&use.replica->usage());
    }
    const auto enqueue_all = [&] {
      try {
        // A program with checks gets the queue's status word, and leaves one that the host has not seen.
        if (program.checks.empty()) clear_status();
        is_status_clear_ = program.checks.empty();
        for (const auto& [replica, update] : updates)
          if (const size_t bytes = update.elements.bytes(); bytes > 0)
            workspace_.stream->copy(DeviceMemory::address_of(update.elements), replica->address(), bytes);
        for (uint32_t number : program.prepares) prepare(number, /*is_queued=*/true);
        return enqueue(
            entry, unobserved_, [&] { workspace_.ports.load(program.signature, call); },
            [&] { workspace_.ports.store(program.signature, call); });
      } catch (...) {
        recover(program);
        throw;
      }
    };
    std::shared_ptr<gpu::QueuedRun> run = queue.push(std::move(job), enqueue_all);
    if (!run) {
      cancellation_ = false;
      return cancelled;
    }
    last_queued_ = std::move(run);
    may_have_failed_ = true;
    for (const auto& [replica, update] : updates) replica->accept(update);
    commit(program);
    return 0;
  }

  /// A failed check leaves a refreshed result as it leaves its source, so the two agree even then.
  void commit(const Program& entry) {
    for (uint32_t index : entry.writes) replicas_[index]->commit();
    for (uint32_t number : entry.prepares)
      if (const std::vector<uint32_t>& results = artifact_.prepares[number].writes;
          !results.empty() && std::ranges::count(entry.refreshes, results[0]) > 0)
        own_preparations_[number].follow_assignment();
  }

  void prepare(uint32_t number, bool is_queued) {
    const Program& program = artifact_.prepares[number];
    gpu::Stream& stream = *workspace_.stream;
    const auto enqueue = [&] {
      // Their padding is zero, as on the host.
      for (uint32_t index : program.writes)
        if (const uint64_t bytes = artifact_.variables[index].type.bytes(); bytes > 0)
          stream.zero(workspace_.variables[index], bytes);
      gpu::Executor(workspace_, program, unobserved_).enqueue(program.steps);
    };
    if (!is_shared_[number])
      return own_preparations_[number].refresh<gpu::DriverLock>(program, bindings_, false, enqueue);

    // Other streams read these results, so either the host waits for them or each reader does.
    Prepared& shared = *shared_.prepared[number];
    shared.preparation.refresh<gpu::DriverLock>(program, bindings_, true, [&] {
      is_queued ? enqueue() : stream.complete(enqueue);
      const gpu::DriverLock lock(shared.fence_mutex);
      shared.fence = is_queued ? stream.fence() : nullptr;
    });
    const gpu::DriverLock lock(shared.fence_mutex);
    if (shared.fence) stream.follow(*shared.fence);
  }

  void mark(std::unique_ptr<gpu::Event>& event) {
    if (stopwatch == nullptr) return;
    if (!event) event = workspace_.stream->new_event();
    workspace_.stream->record(*event);
  }

  /// False if it was cancelled.
  bool enqueue_steps(const Program& program, const gpu::Work* graph, const Observer& observer) {
    if (graph != nullptr) {
      if (cancellation_) return false;
      (*graph)();
      return true;
    }
    const std::span steps(program.steps);
    const size_t cancellable = cancellable_steps(program);
    gpu::Executor(workspace_, program, observer, &cancellation_).enqueue(steps.first(cancellable));
    if (cancellation_) return false;
    gpu::Executor(workspace_, program, observer).enqueue(steps.subspan(cancellable));
    return true;
  }

  /// The host stands between the exchanges and the first write, since nothing on the device can tell that a
  /// failed group has cut an exchange short.
  void enqueue_with_others(const Program& program, const gpu::Work* graph, const gpu::Work* after_vote,
                           const Observer& observer) {
    const std::span steps(program.steps);
    const size_t vote = cancellable_steps(program);
    gpu::Executor executor(workspace_, program, observer, &cancellation_);
    if (graph != nullptr) workspace_.exchanges->start_clock();
    graph != nullptr ? (*graph)() : executor.enqueue(steps.first(vote));
    executor.agree(true);
    after_vote != nullptr ? (*after_vote)() : executor.enqueue(steps.subspan(vote));
  }

  /// False if it was cancelled.
  bool enqueue(size_t entry, const Observer& observer, const auto& load, const auto& store) {
    const Program& program = artifact_.entries[entry];
    auto& [first, after_vote] = replays_[entry];
    if (after_vote) workspace_.exchanges->begin_run();
    const bool is_observed = static_cast<bool>(observer);
    const gpu::Work* graph = first.graph(is_observed);
    const gpu::Work* second_graph = after_vote ? after_vote->graph(is_observed) : nullptr;

    load();
    // Otherwise the clock would run while the host launches the first step.
    if (stopwatch != nullptr) workspace_.stream->pause();
    mark(begin_);
    if (after_vote)
      enqueue_with_others(program, graph, second_graph, observer);
    else if (!enqueue_steps(program, graph, observer))
      return false;
    mark(end_);
    first.note_run();
    if (after_vote) after_vote->note_run();
    store();
    return true;
  }

  const artifact::Artifact& artifact_;
  const Bindings& bindings_;
  gpu::Device& device_;
  const std::optional<void*> borrowed_stream_;
  ExecutableState::SharedOnDevice& shared_;
  gpu::Workspace workspace_;
  std::vector<gpu::Replica*> replicas_;  // by variable; null for a prepared or an unused one
  std::vector<std::unique_ptr<gpu::Buffer>> own_results_;  // by variable
  std::vector<Preparation> own_preparations_;
  std::vector<bool> is_shared_;         // by prepare program
  std::vector<Replays> replays_;        // by entry
  std::vector<std::vector<Use>> uses_;  // by entry
  std::vector<bool> needs_host_;        // by entry: whether it has a condition or an exchange
  std::shared_ptr<gpu::QueuedRun> last_queued_;
  bool may_have_failed_ = false;             // that run, without `finish_queued` having seen it
  std::unique_ptr<gpu::Event> begin_, end_;  // of a run for the stopwatch
  const Observer unobserved_;
  bool is_status_clear_ = false;  // on the device
  std::atomic<bool> cancellation_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_gpu_engine(ExecutableState& executable, const Bindings& variables,
                                        std::string_view device, std::optional<void*> stream) {
  return std::make_unique<GpuEngine>(executable, variables, gpu::open_device(device), stream);
}

}  // namespace weft
