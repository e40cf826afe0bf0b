#include <fmt/core.h>

#include <utility>

#include "execute/engine.h"
#include "execute/executable_state.h"
#include "gpu/driver.h"
#include "gpu/executor.h"
#include "gpu/replica.h"
#include "weft/log.h"
#include "weft/runtime/steps.h"

namespace weft {
namespace {

using artifact::Program;

/// A graph holds each trip of a loop, and takes some KiB and some microseconds to make for each launch.
constexpr double most_captured_launches = 1 << 16;

/// An entry's way to becoming a graph. Its first run is not captured: libraries may allocate or load code
/// when they are first called, and an entry that runs once would gain nothing.
struct Replay {
  bool is_wanted = false, has_run = false;
  gpu::Work graph;
};

/// A run ends with the stream idle, so that all streams and the host see what it wrote.
class GpuEngine : public Engine {
 public:
  GpuEngine(ExecutableState& executable, const Bindings& bindings, gpu::Device& device)
      : artifact_(executable.artifact),
        bindings_(bindings),
        device_(device),
        shared_(executable.shared(device)),
        workspace_(artifact_, device, *shared_.module),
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
      const double launches = workspace_.replayed_launches(entry.steps).value_or(0);
      replays_.push_back({artifact_.graph_capture && launches > 0 && launches <= most_captured_launches});
    }
  }

  uint32_t run(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs,
               const Observer& observer) override {
    gpu::expect_own_drivers();
    const Program& program = artifact_.entries[entry];
    bool is_whole = false;
    try {
      workspace_.stream->complete([&] { is_whole = enqueue(entry, inputs, outputs, observer); });
    } catch (...) {
      for (uint32_t index : program.writes) replicas_[index]->distrust();
      for (Preparation& preparation : own_preparations_) preparation.forget();
      is_status_clear_ = false;
      workspace_.timeline.forget();
      workspace_.ports.abandon();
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
    if (workspace_.status_word == 0)
      for (uint32_t index : program.writes) replicas_[index]->commit();
    workspace_.ports.deliver(program.signature, outputs);
    workspace_.timeline.report(observer);
    if (stopwatch != nullptr) *stopwatch += end_->seconds_since(*begin_);
    return workspace_.status_word;
  }

  void cancel() noexcept override { cancellation_ = true; }
  void connect(Exchanger& exchanger) override {
    workspace_.exchanges = std::make_unique<gpu::Exchanges>(exchanger);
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

  /// What a program writes too, since it may write only a part.
  void refresh_variables(const Program& program) const {
    for (const auto* indices : {&program.reads, &program.writes})
      for (uint32_t index : *indices)
        if (replicas_[index] != nullptr) replicas_[index]->refresh();
  }

  void prepare(uint32_t number) {
    const Program& program = artifact_.prepares[number];
    const bool is_shared = is_shared_[number];
    Preparation& preparation = is_shared ? shared_.prepared[number]->preparation : own_preparations_[number];
    const auto enqueue = [&] {
      refresh_variables(program);
      // Their padding is zero, as on the host.
      for (uint32_t index : program.writes)
        if (const uint64_t bytes = artifact_.variables[index].type.bytes(); bytes > 0)
          workspace_.stream->zero(workspace_.variables[index], bytes);
      gpu::Executor(workspace_, program, unobserved_).enqueue(program.steps);
    };
    preparation.refresh<gpu::DriverLock>(
        program, bindings_, is_shared, [&] { is_shared ? workspace_.stream->complete(enqueue) : enqueue(); });
  }

  /// Another thread can spoil a capture, and a graph that is built then serves in its place.
  void make_graph(const Program& program, Replay& replay, bool captures) try {
    replay.is_wanted = false;
    const auto enqueue = [&] { gpu::Executor(workspace_, program, unobserved_).enqueue(program.steps); };
    replay.graph = captures ? workspace_.stream->capture(enqueue) : workspace_.stream->build_graph(enqueue);
  } catch (const Error& error) {
    log_message(LogLevel::warning,
                fmt::format("{}: its {} are launched one by one: {}", program.signature.name,
                            captures ? "library calls" : "steps", error.what()));
    if (captures) make_graph(program, replay, false);
  }

  void mark(std::unique_ptr<gpu::Event>& event) {
    if (stopwatch == nullptr) return;
    if (!event) event = workspace_.stream->new_event();
    workspace_.stream->record(*event);
  }

  /// False if it was cancelled.
  bool enqueue_steps(const Program& program, const gpu::Work& graph, const Observer& observer) {
    if (graph && !observer) {
      if (cancellation_) return false;
      graph();
      return true;
    }
    const std::span steps(program.steps);
    const size_t cancellable = cancellable_steps(program);
    gpu::Executor first(workspace_, program, observer, &cancellation_);
    first.enqueue(steps.first(cancellable));
    if (first.is_shared())
      first.agree(true);
    else if (cancellation_)
      return false;
    gpu::Executor(workspace_, program, observer).enqueue(steps.subspan(cancellable));
    return true;
  }

  /// The same.
  bool enqueue(size_t entry, std::span<void* const> inputs, std::span<void* const> outputs,
               const Observer& observer) {
    const Program& program = artifact_.entries[entry];
    Replay& replay = replays_[entry];
    if (replay.is_wanted && replay.has_run && !observer)
      make_graph(program, replay, artifact_.capture_libraries);

    workspace_.status_word = 0;
    if (!is_status_clear_)
      workspace_.stream->zero(workspace_.status->address(), gpu::Workspace::status_bytes);
    refresh_variables(program);
    for (uint32_t number : program.prepares) prepare(number);
    workspace_.ports.upload(program.signature, inputs);
    // Otherwise the clock would run while the host launches the first step.
    if (stopwatch != nullptr) workspace_.stream->pause();
    mark(begin_);
    if (!enqueue_steps(program, replay.graph, observer)) return false;
    mark(end_);
    replay.has_run = true;

    // Before any download, which holds the host up unless it is to page-locked memory.
    workspace_.ports.upload_ahead();
    workspace_.ports.download(program.signature, outputs);
    gpu::Executor(workspace_, program, observer).request_status();
    return true;
  }

  const artifact::Artifact& artifact_;
  const Bindings& bindings_;
  const gpu::Device& device_;
  ExecutableState::SharedOnDevice& shared_;
  gpu::Workspace workspace_;
  std::vector<gpu::Replica*> replicas_;  // by variable; null for a prepared or an unused one
  std::vector<std::unique_ptr<gpu::Buffer>> own_results_;  // by variable
  std::vector<Preparation> own_preparations_;
  std::vector<bool> is_shared_;              // by prepare program
  std::vector<Replay> replays_;              // by entry
  std::unique_ptr<gpu::Event> begin_, end_;  // of a run for the stopwatch
  const Observer unobserved_;
  bool is_status_clear_ = false;  // on the device
  std::atomic<bool> cancellation_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_gpu_engine(ExecutableState& executable, const Bindings& variables,
                                        std::string_view device) {
  return std::make_unique<GpuEngine>(executable, variables, gpu::open_device(device));
}

}  // namespace weft
