// The part of libcuda.so.1 that decides when work is done: queues, events and graphs.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <utility>

#include "cuda/stand_in/launch.h"
#include "cuda/stand_in/machine.h"
#include "cuda/stand_in/memory.h"

using namespace stand_in;

struct weft::gpu::cuda::CuEvent : Counted {
  /// One recording, which outlives the next for those that wait for it.
  struct Record {
    CuStream* stream;
    bool is_captured;
    std::optional<std::chrono::steady_clock::time_point> time;

    /// Does its stream's work up to it, and no more.
    void reach() const {
      for (CuStream& each : streams())
        if (&each == stream) each.drain([&] { return time.has_value(); });
    }
  };

  const Context* context = &current_context();
  std::shared_ptr<Record> record;
  bool has_timing = true;
};

struct weft::gpu::cuda::Node {};

struct weft::gpu::cuda::Graph : Counted {
  Node* add(Node* const* after, size_t count, std::function<void()> operation) {
    require(nodes.empty() ? count == 0 : count == 1 && *after == &nodes.back(), invalid_value,
            "the stand-in has only graphs that are one chain");
    work.push_back(std::move(operation));
    return &nodes.emplace_back();
  }

  std::vector<std::function<void()>> work;
  std::list<Node> nodes;
};

struct weft::gpu::cuda::RunnableGraph : Counted {
  const Context* context = &current_context();
  std::shared_ptr<std::vector<std::function<void()>>> work;
};

void CuStream::enqueue(std::function<void()> work) {
  if (!capture) return pending.push_back(std::move(work));
  require(!capture->is_invalid, capture_invalidated, "an earlier error has spoilt the capture");
  capture->work.push_back(std::move(work));
}

void CuStream::drain(const std::function<bool()>& is_enough) {
  try {
    while (!pending.empty() && !(is_enough && is_enough())) {
      const std::function<void()> work = std::move(pending.front());
      pending.pop_front();
      work();
    }
  } catch (const Failure& error) {
    failure = error;
    pending.clear();
  }
}

void CuStream::expect_no_capture(const char* reason, Code code) {
  if (!capture) return;
  capture->is_invalid = true;
  throw Failure(code, reason);
}

void stand_in::count_stall() {
  counters().stalls +=
      std::ranges::all_of(streams(), [](const CuStream& each) { return each.pending.empty(); });
}

void stand_in::expect_thread_not_capturing() {
  for (CuStream& stream : streams())
    if (stream.capture && stream.capture->thread == std::this_thread::get_id())
      stream.expect_no_capture("memory is allocated or freed during a capture");
}

WEFT_CUDA_FUNCTIONS(STAND_IN_DECLARE)

extern "C" {

Status cuEventCreate(CuEvent** event, unsigned flags) {
  return guarded([&] {
    require(flags == 0 || flags == event_without_timing, invalid_value,
            "the stand-in lacks that flag for events");
    *event = new CuEvent;
    (*event)->has_timing = flags == 0;
  });
}

Status cuEventDestroy_v2(CuEvent* event) {
  return guarded([&] { delete event; });
}

Status cuEventRecord(CuEvent* event, CuStream* stream) {
  return guarded([&] {
    require(event->context == stream_of(stream).context, invalid_handle, "the event is of another context");
    event->record = std::make_shared<CuEvent::Record>(CuEvent::Record{stream, stream->capture.has_value()});
    stream->enqueue([record = event->record] { record->time = std::chrono::steady_clock::now(); });
  });
}

Status cuStreamWaitEvent(CuStream* stream, CuEvent* event, unsigned flags) {
  return guarded([&] {
    stream_of(stream);
    require(flags == 0, invalid_value, "the stand-in has no flags for waiting");
    if (!event->record) return;
    require(!event->record->is_captured, captured_event, "the stand-in joins no stream to a capture");
    stream->expect_no_capture("a captured stream waits for work outside the capture", capture_isolation);
    stream->enqueue([record = event->record] { record->reach(); });
  });
}

Status cuEventSynchronize(CuEvent* event) {
  return guarded([&] {
    if (!event->record) return;
    require(!event->record->is_captured, captured_event, "an event was recorded in a capture");
    event->record->reach();
    ++counters().event_waits;
    count_stall();
    if (event->record->time) return;
    for (CuStream& stream : streams())
      if (&stream == event->record->stream)
        if (const std::optional<Failure> failure = std::exchange(stream.failure, {})) throw Failure(*failure);
    throw Failure(launch_failed, "work before the event has failed");
  });
}

Status cuEventElapsedTime(float* milliseconds, CuEvent* begin, CuEvent* end) {
  return guarded([&] {
    const auto time_of = [](const CuEvent* event) {
      require(event->has_timing, invalid_handle, "an event was made without timing");
      require(event->record != nullptr, invalid_handle, "an event was never recorded");
      require(!event->record->is_captured, captured_event, "an event was recorded in a capture");
      if (const auto time = event->record->time) return *time;
      throw Failure(not_ready, "an event has not been reached");
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(begin)).count();
  });
}

Status cuStreamBeginCapture_v2(CuStream* stream, int mode) {
  return guarded([&] {
    require(mode == capture_thread_local, invalid_value, "the stand-in has only the thread-local mode");
    require(!stream_of(stream).capture, illegal_state, "the stream is being captured already");
    stream->capture = CuStream::Capture{std::this_thread::get_id(), {}, is_refused("capture")};
  });
}

Status cuStreamEndCapture(CuStream* stream, Graph** graph) {
  return guarded([&] {
    *graph = nullptr;
    std::optional<CuStream::Capture> capture = std::exchange(stream_of(stream).capture, {});
    if (!capture) throw Failure(illegal_state, "the stream is not being captured");
    require(capture->thread == std::this_thread::get_id(), capture_wrong_thread,
            "another thread began the capture");
    require(!capture->is_invalid, capture_invalidated, "an earlier error has spoilt the capture");
    *graph = new Graph;
    (*graph)->work = std::move(capture->work);
    ++counters().captures;
  });
}

Status cuGraphCreate(Graph** graph, unsigned flags) {
  return guarded([&] {
    require(flags == 0, invalid_value, "a graph has no flags");
    require(!is_refused("graphs"), out_of_memory, "graphs are refused");
    *graph = new Graph;
  });
}

Status cuGraphAddKernelNode_v2(Node** node, Graph* graph, Node* const* after, size_t count,
                               const KernelNode* kernel) {
  return guarded([&] {
    const auto index = [](const unsigned* along) { return Index{along[0], along[1], along[2]}; };
    *node = graph->add(after, count,
                       prepare_launch(*kernel->function, index(kernel->blocks), index(kernel->threads),
                                      kernel->shared_bytes, kernel->parameters));
  });
}

Status cuGraphAddMemcpyNode(Node** node, Graph* graph, Node* const* after, size_t count, const CopyNode* copy,
                            Context* context) {
  return guarded([&] {
    require(context == &current_context(), invalid_context, "the copy is for another context");
    require(copy->from.memory_type == device_memory_type && copy->to.memory_type == device_memory_type &&
                copy->height == 1 && copy->depth == 1,
            invalid_value, "the stand-in's graphs copy only one row within the device");
    *node = graph->add(after, count,
                       [bytes = copy->bytes, to = resolve(copy->to.device, copy->bytes),
                        from = resolve(copy->from.device, copy->bytes)] { std::memcpy(to, from, bytes); });
  });
}

Status cuGraphDestroy(Graph* graph) {
  return guarded([&] { delete graph; });
}

Status cuGraphInstantiateWithFlags(RunnableGraph** runnable, Graph* graph, unsigned long long flags) {
  return guarded([&] {
    require(graph != nullptr && flags == 0, invalid_value, "the graph is null, or there are flags");
    *runnable = new RunnableGraph;
    ++counters().graphs;
    (*runnable)->work = std::make_shared<std::vector<std::function<void()>>>(graph->work);
  });
}

Status cuGraphExecDestroy(RunnableGraph* runnable) {
  return guarded([&] { delete runnable; });
}

Status cuGraphLaunch(RunnableGraph* runnable, CuStream* stream) {
  return guarded([&] {
    require(runnable->context == stream_of(stream).context, invalid_value, "the graph is of another context");
    stream->expect_no_capture("a graph is launched into a capture");
    stream->enqueue([all = runnable->work] {
      for (const std::function<void()>& work : *all) work();
    });
    ++counters().replays;
  });
}

}  // extern "C"
