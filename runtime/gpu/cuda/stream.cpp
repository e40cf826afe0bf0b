#include "gpu/cuda/stream.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "gpu/cuda/graph.h"
#include "gpu/cuda/libraries.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

/// It does not wait for the default stream, which is other libraries'.
Handle<CuStream> new_stream(Primary primary) {
  CuStream* stream = nullptr;
  primary.require("create a stream", primary.api().create_stream, &stream, stream_non_blocking);
  return primary.own(stream, primary.api().destroy_stream);
}

Handle<CuEvent> make_event(Primary primary, unsigned flags) {
  CuEvent* event = nullptr;
  primary.require("create an event", primary.api().create_event, &event, flags);
  return primary.own(event, primary.api().destroy_event);
}

struct CudaFence : Fence {
  explicit CudaFence(Primary primary) : primary(primary), event(make_event(primary, event_without_timing)) {}
  void wait() const override {
    primary.require("finish its work", primary.api().synchronize_event, event.get());
  }

  Primary primary;
  Handle<CuEvent> event;
};

class CudaEvent : public Event {
 public:
  explicit CudaEvent(Primary primary) : primary_(primary), handle_(make_event(primary, 0)) {}

  static CuEvent* handle_of(const Event& event) { return static_cast<const CudaEvent&>(event).handle_.get(); }

  double seconds_since(const Event& earlier) const override {
    float milliseconds = 0;
    primary_.require("read its clock", primary_.api().milliseconds_between, &milliseconds, handle_of(earlier),
                     handle_.get());
    return milliseconds * 1e-3;
  }

 private:
  Primary primary_;
  Handle<CuEvent> handle_;
};

class CudaStream : public Stream {
 public:
  CudaStream(Primary primary, Handle<CuStream> stream) : primary_(primary), stream_(std::move(stream)) {}

  void upload(std::span<const std::byte> from, Address to) override {
    primary_.require("upload", cu_.upload, pointer_to(to), from.data(), from.size(), stream_.get());
  }
  void download(Address from, std::span<std::byte> to) override {
    primary_.require("download", cu_.download, to.data(), pointer_to(from), to.size(), stream_.get());
  }
  void copy(Address from, Address to, uint64_t bytes) override {
    if (!recorded_)
      return primary_.require("copy", cu_.copy, pointer_to(to), pointer_to(from), bytes, stream_.get());
    const auto add_node = [=, this](Platform::Place place) {
      return primary_.platform->add_copy_node(place, pointer_to(to), pointer_to(from), bytes);
    };
    recorded_->push_back({[=, this] { copy(from, to, bytes); }, add_node});
  }
  void zero(Address to, uint64_t bytes) override {
    primary_.require("clear memory", cu_.fill, pointer_to(to), 0, bytes, stream_.get());
  }

  void launch(const Module& module, uint32_t number, std::span<const Address> operands, Address status,
              std::span<const uint32_t> scalars) override {
    const auto [kernel, function, blocks, starts_early] =
        static_cast<const CudaModule&>(module).functions[number];
    const unsigned shared_bytes = kernel->has_dynamic_scratch ? kernel->scratch_bytes : 0;
    if (recorded_) {
      const std::vector<Address> kept(operands.begin(), operands.end());
      const std::vector<uint32_t> words(scalars.begin(), scalars.end());
      Operation& operation = recorded_->emplace_back();
      operation.enqueue = [=, this, &module] { launch(module, number, kept, status, words); };
      operation.starts_early = starts_early;
      // A cooperative kernel is a whole run of steps already.
      if (!kernel->is_cooperative)
        operation.add_node = [=, this](Platform::Place place) {
          const KernelNode node{function,
                                {blocks, 1, 1},
                                {kernel->threads, 1, 1},
                                shared_bytes,
                                parameters_of(*kernel, kept, status, words)};
          return primary_.platform->add_kernel_node(place, node);
        };
      return;
    }
    const auto start = [&](auto entry, auto... more) {
      return primary_.call(entry, function, blocks, 1, 1, kernel->threads, 1, 1, shared_bytes, stream_.get(),
                           parameters_of(*kernel, operands, status, scalars), more...);
    };
    const auto start_early = [&] {
      LaunchAttribute attribute{programmatic_launch, {1}};
      const Launch launch{
          {blocks, 1, 1}, {kernel->threads, 1, 1}, shared_bytes, stream_.get(), &attribute, 1};
      return primary_.call(overlap().launch, &launch, function,
                           parameters_of(*kernel, operands, status, scalars), nullptr);
    };
    // Only code for CUDA asks for the first two.
    const Status result = kernel->is_cooperative ? start(driver().launch_cooperative)
                          : starts_early         ? start_early()
                                                 : start(cu_.launch, nullptr);
    if (result != 0) primary_.check(result, fmt::format("launch kernel '{}'", kernel->symbol));
  }

  void wait() override { primary_.require("finish its work", cu_.synchronize, stream_.get()); }
  std::unique_ptr<Fence> fence() override {
    auto made = std::make_unique<CudaFence>(primary_);
    primary_.require("record an event", cu_.record_event, made->event.get(), stream_.get());
    return made;
  }
  void follow(const Fence& fence) override {
    primary_.require("wait for an event", cu_.await_event, stream_.get(),
                     static_cast<const CudaFence&>(fence).event.get(), 0);
  }

  std::unique_ptr<Event> new_event() override { return std::make_unique<CudaEvent>(primary_); }
  void record(Event& event) override {
    primary_.require("record an event", cu_.record_event, CudaEvent::handle_of(event), stream_.get());
  }
  void pause() override {
    primary_.require("pause", [this] { return primary_.platform->pause(stream_.get()); });
  }
  void await(const Event& event) override {
    primary_.require("wait for an event", cu_.await_event, stream_.get(), CudaEvent::handle_of(event), 0);
  }

  Work plan(const artifact::Call& call, std::span<const Address> operands) override {
    return [this, work = function_of(kind_of(primary_.device), call).plan(libraries_, call, operands)] {
      call_library(work);
    };
  }
  void call_library(const Work& work) override { recorded_ ? recorded_->push_back({work}) : work(); }
  CuStream* handle() const { return stream_.get(); }

  Work build_graph(const std::function<void()>& enqueue) override {
    std::vector<Operation> operations;
    const std::unique_ptr<CudaStream, void (*)(CudaStream*)> recording(
        this, [](CudaStream* stream) { stream->recorded_ = nullptr; });
    recorded_ = &operations;
    enqueue();
    return build_graphs(primary_, stream_.get(), operations);
  }

  Work capture(const std::function<void()>& enqueue) override {
    // In this mode other threads may go on allocating.
    primary_.require("begin a capture", cu_.begin_capture, stream_.get(), capture_thread_local);
    Handle<Graph> graph;
    const auto end = [&] {
      Graph* captured = nullptr;
      const Status status = primary_.call(cu_.end_capture, stream_.get(), &captured);
      graph = primary_.own(captured, cu_.destroy_graph);
      return status;
    };
    try {
      enqueue();
    } catch (...) {
      end();
      throw;
    }
    primary_.check(end(), "capture a graph");
    return instantiate(primary_, stream_.get(), graph.get());
  }

 private:
  EncodedMap encode(const artifact::TmaDescriptor& map, Address operand) const {
    const std::array<uint64_t, 3> extents{map.columns, map.rows, map.origins};
    const std::array<uint64_t, 2> strides{map.element_bytes * map.pitch, 16};
    const std::array<unsigned, 3> box{128 / map.element_bytes, map.box_rows, 1}, steps{1, 1, 1};
    EncodedMap encoded{};
    primary_.require("describe a matrix to its copy engine", hopper().encode_map, &encoded,
                     map.element_bytes == 1 ? map_of_8_bits : map_of_16_bits, 3,
                     std::bit_cast<void*>(pointer_to(operand)), extents.data(), strides.data(), box.data(),
                     steps.data(), map_not_interleaved, map_swizzle_128, map_promotion_128, map_fill_zeros);
    return encoded;
  }

  /// They last until the next call.
  void** parameters_of(const artifact::Kernel& kernel, std::span<const Address> operands, Address status,
                       std::span<const uint32_t> scalars) {
    pointers_.clear();
    for (const Address& operand : operands) pointers_.push_back(pointer_to(operand));
    pointers_.push_back(pointer_to(status));
    maps_.clear();
    for (const artifact::TmaDescriptor& map : kernel.tensor_maps) {
      if (map.operand >= operands.size()) fail("kernel '{}' has no operand {}", kernel.symbol, map.operand);
      maps_.push_back(encode(map, operands[map.operand]));
    }
    scalars_.assign(scalars.begin(), scalars.end());
    parameters_.clear();
    for (Pointer& pointer : pointers_) parameters_.push_back(&pointer);
    for (EncodedMap& map : maps_) parameters_.push_back(&map);
    for (uint32_t& scalar : scalars_) parameters_.push_back(&scalar);
    parameters_.push_back(nullptr);  // should the kernel take more
    return parameters_.data();
  }

  Primary primary_;
  const CommonApi& cu_ = primary_.api();
  Handle<CuStream> stream_;
  Libraries libraries_{primary_, stream_.get()};
  std::vector<Pointer> pointers_;  // room for a launch's parameters, and for their addresses
  std::vector<EncodedMap> maps_;
  std::vector<uint32_t> scalars_;
  std::vector<void*> parameters_;
  std::vector<Operation>* recorded_ = nullptr;  // while `build_graph` runs
};

}  // namespace

std::unique_ptr<Stream> make_stream(Primary primary) {
  return std::make_unique<CudaStream>(primary, new_stream(primary));
}

CuStream* handle_of(const Stream& stream) { return static_cast<const CudaStream&>(stream).handle(); }

std::unique_ptr<Stream> borrow_stream(Primary primary, CuStream* stream) {
  bool is_own = false;
  primary.require("use the caller's stream", [&] { return primary.platform->owns(stream, is_own); });
  if (!is_own)
    fail("{}: the caller's stream is of another device, or not of its primary context", primary.device);
  return std::make_unique<CudaStream>(primary, Handle<CuStream>(stream, [](CuStream*) {}));
}

}  // namespace weft::gpu::cuda
