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

/// One recording of an event, which outlives the next for those that wait for it.
struct stand_in::Record {
  CuStream* stream;
  bool is_captured;
  size_t position;  ///< in its stream's capture
  std::optional<std::chrono::steady_clock::time_point> time;
  std::vector<std::function<void()>> early_work;  ///< of other streams

  /// Does its stream's work up to it, and no more.
  void reach() const {
    for (CuStream& each : streams())
      if (&each == stream) each.drain([&] { return time.has_value(); });
  }
};

struct weft::gpu::cuda::CuEvent : Counted {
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

void CuStream::enqueue_early(std::function<void()> work) {
  if (awaited && !awaited->time && awaited->is_captured == capture.has_value())
    return awaited->early_work.push_back(std::move(work));
  capture ? enqueue(std::move(work)) : work();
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

namespace {

/// A stream that waits for a captured event joins that capture. Its work enters the graph where the first
/// stream waits for it in turn, which is the latest that it may be done.
void await_captured(CuStream& stream, const Record& record) {
  std::optional<CuStream::Capture>& other = record.stream->capture;
  if (!other || record.position >= other->work.size())
    throw Failure(captured_event, "the event is of a capture that has ended");
  if (other->origin == nullptr) {
    if (!stream.capture) stream.capture = CuStream::Capture{.thread = other->thread, .origin = record.stream};
    require(stream.capture->origin == record.stream, capture_isolation, "the stream is in another capture");
    return;
  }
  require(other->origin == &stream, capture_unsupported, "the stand-in joins a stream only to the first");
  require(!other->is_invalid, capture_invalidated, "an earlier error has spoilt the capture");
  for (; other->joined <= record.position; ++other->joined) stream.enqueue(other->work[other->joined]);
}

/// Ends the captures of the streams that have joined this one's. False unless it has waited for all their
/// work.
bool release_joined(const CuStream* origin) {
  bool is_joined = true;
  for (CuStream& stream : streams())
    if (std::optional<CuStream::Capture>& capture = stream.capture; capture && capture->origin == origin) {
      is_joined &= capture->joined == capture->work.size();
      capture.reset();
    }
  return is_joined;
}

}  // namespace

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
    const std::optional<CuStream::Capture>& capture = stream->capture;
    event->record =
        std::make_shared<Record>(Record{stream, capture.has_value(), capture ? capture->work.size() : 0});
    stream->enqueue([record = event->record] {
      record->time = std::chrono::steady_clock::now();
      for (const std::function<void()>& work : record->early_work) work();
    });
  });
}

Status cuStreamWaitEvent(CuStream* stream, CuEvent* event, unsigned flags) {
  return guarded([&] {
    stream_of(stream);
    require(flags == 0, invalid_value, "the stand-in has no flags for waiting");
    if (!event->record) return;
    stream->awaited = event->record;
    if (event->record->is_captured) return await_captured(*stream, *event->record);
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
    const bool is_joined = release_joined(stream);
    require(capture->thread == std::this_thread::get_id(), capture_wrong_thread,
            "another thread began the capture");
    require(!capture->is_invalid, capture_invalidated, "an earlier error has spoilt the capture");
    require(is_joined, capture_unjoined, "the capture has not waited for a stream that joined it");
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
