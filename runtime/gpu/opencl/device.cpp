#include <algorithm>
#include <bit>
#include <deque>
#include <utility>

#include "gpu/device.h"
#include "gpu/opencl/api.h"
#include "gpu/opencl/clblast.h"
#include "weft/runtime/cache.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::opencl {
namespace {

void check(Status status, std::string_view device, std::string_view action) {
  if (status != 0) fail("{}: cannot {}: {}", device, action, name_of(status));
}

/// Answers of the functions whose last parameters are a size, a place and a place for the size.
std::string query_bytes(auto function, auto... subject) {
  size_t bytes = 0;
  check(function(subject..., 0, nullptr, &bytes), "opencl", "query the driver");
  std::string answer(bytes, '\0');
  if (bytes > 0) check(function(subject..., bytes, answer.data(), nullptr), "opencl", "query the driver");
  return answer;
}

std::string query_text(auto function, auto... subject) {
  std::string text = query_bytes(function, subject...);
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

/// Of several, the first.
template <class Number>
Number query(auto function, auto... subject) {
  Number number = 0;
  query_bytes(function, subject...).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

Memory* memory_of(Address address) { return std::bit_cast<Memory*>(address.buffer); }

struct OpenClBuffer : Buffer {
  explicit OpenClBuffer(Memory* memory) : memory(own(memory, api().release_buffer)) {}
  Address address() const override { return {std::bit_cast<uint64_t>(memory.get())}; }

  Handle<Memory> memory;
};

struct OpenClModule : Module {
  struct Function {
    Function(const artifact::Kernel& source, Handle<Kernel> kernel)
        : source(source), kernel(std::move(kernel)) {}

    const artifact::Kernel& source;
    Handle<Kernel> kernel;
    /// A kernel holds its arguments from when they are set until it is enqueued.
    mutable std::mutex mutex;
  };

  Handle<Program> program;
  std::deque<Function> functions;
};

struct OpenClFence : Fence {
  OpenClFence(std::string_view device, Event* event)
      : device(device), event(own(event, api().release_event)) {}
  void wait() const override {
    Event* const awaited = event.get();
    check(api().wait_for_events(1, &awaited), device, "finish its work");
  }

  std::string_view device;
  Handle<Event> event;
};

class OpenClStream : public Stream {
 public:
  OpenClStream(Device& device, Handle<CommandQueue> queue)
      : device_(device.info().name), queue_(std::move(queue)), clblast_(device, queue_.get()) {}

  void upload(std::span<const std::byte> from, Address to) override {
    check(cl_.write(queue_.get(), memory_of(to), 0, to.offset, from.size(), from.data(), 0, nullptr, nullptr),
          device_, "upload");
  }
  void download(Address from, std::span<std::byte> to) override {
    check(cl_.read(queue_.get(), memory_of(from), 0, from.offset, to.size(), to.data(), 0, nullptr, nullptr),
          device_, "download");
  }
  void copy(Address from, Address to, uint64_t bytes) override {
    check(cl_.copy(queue_.get(), memory_of(from), memory_of(to), from.offset, to.offset, bytes, 0, nullptr,
                   nullptr),
          device_, "copy");
  }
  void zero(Address to, uint64_t bytes) override {
    const uint8_t pattern = 0;
    check(cl_.fill(queue_.get(), memory_of(to), &pattern, 1, to.offset, bytes, 0, nullptr, nullptr), device_,
          "clear memory");
  }

  void launch(const Module& module, uint32_t number, std::span<const Address> operands, Address status,
              std::span<const uint32_t> scalars) override {
    const auto& [source, kernel, mutex] = static_cast<const OpenClModule&>(module).functions[number];
    const std::scoped_lock lock(mutex);
    Status result = 0;
    uint32_t count = 0;
    const auto pass = [&result, &count, this, function = kernel.get()](auto value) {
      if (result == 0) result = cl_.set_argument(function, count++, sizeof value, &value);
    };
    for (const Address& operand : operands) {
      pass(operand.buffer);
      pass(operand.offset);
    }
    pass(status.buffer);
    for (const uint32_t scalar : scalars) pass(scalar);
    const size_t group = source.threads, grid = group * source.tasks;
    if (result == 0)
      result = cl_.launch(queue_.get(), kernel.get(), 1, nullptr, &grid, &group, 0, nullptr, nullptr);
    if (result != 0) check(result, device_, fmt::format("launch kernel '{}'", source.symbol));
  }

  void wait() override { check(cl_.finish(queue_.get()), device_, "finish its work"); }
  std::unique_ptr<Fence> fence() override {
    Event* event = nullptr;
    check(cl_.marker(queue_.get(), 0, nullptr, &event), device_, "record an event");
    auto made = std::make_unique<OpenClFence>(device_, event);
    check(cl_.flush(queue_.get()), device_, "start its work");
    return made;
  }
  void follow(const Fence& fence) override {
    Event* const event = static_cast<const OpenClFence&>(fence).event.get();
    check(cl_.barrier(queue_.get(), 1, &event, nullptr), device_, "wait for an event");
  }

  Work plan(const artifact::Call& call, std::span<const Address> operands) override {
    return clblast_.plan(call, operands);
  }

 private:
  const Api& cl_ = api();
  std::string_view device_;
  Handle<CommandQueue> queue_;
  Clblast clblast_;
};

class OpenClDevice : public Device {
 public:
  OpenClDevice(PlatformId* platform, DeviceId* id, size_t number) : platform_(platform), id_(id) {
    info_.name = fmt::format("opencl:{}", number);
    try {
      describe();
    } catch (const Error& error) {
      info_.problem = error.what();
    }
  }

  std::unique_ptr<Stream> open_stream() override {
    Status status = 0;
    CommandQueue* queue = cl_.create_queue(context(), id_, 0, &status);
    check(status, info_.name, "create a queue");
    return std::make_unique<OpenClStream>(*this, own(queue, cl_.release_queue));
  }

  std::unique_ptr<Stream> borrow_stream(void* handle) override {
    auto* queue = static_cast<CommandQueue*>(handle);
    if (queue == nullptr || !is_own(query<uintptr_t>(cl_.queue_info, queue, queue_context)))
      fail("{}: the caller's command queue is not of the OpenCL context of this device's tensors",
           info_.name);
    if ((query<uint64_t>(cl_.queue_info, queue, queue_properties) & out_of_order) != 0)
      fail("{}: the caller's command queue must work in order", info_.name);
    return std::make_unique<OpenClStream>(*this, Handle<CommandQueue>(queue, [](CommandQueue*) {}));
  }

  void check_borrowed(Address address, uint64_t bytes) override {
    if (!is_own(query<uintptr_t>(cl_.buffer_info, memory_of(address), memory_context)))
      fail("cannot borrow a buffer that is not of the OpenCL context of the tensors on {}", info_.name);
    if (const auto size = query<size_t>(cl_.buffer_info, memory_of(address), memory_size);
        address.offset > size || bytes > size - address.offset)
      fail("cannot borrow {} bytes from byte {} on: the buffer has {}", bytes, address.offset, size);
  }

 private:
  template <class Number>
  Number number(uint32_t property) const {
    return query<Number>(cl_.device_info, id_, property);
  }
  std::string text(uint32_t property) const { return query_text(cl_.device_info, id_, property); }

  void describe() {
    const auto narrow = [](uint64_t value) { return std::min<uint64_t>(value, UINT32_MAX); };
    info_.description =
        fmt::format("{} ({})", text(device_name), query_text(cl_.platform_info, platform_, platform_name));
    info_.memory_bytes = number<uint64_t>(device_memory);
    info_.largest_allocation = number<uint64_t>(device_allocation);
    info_.block_threads =
        narrow(std::min(number<size_t>(device_group_size), number<size_t>(device_item_sizes)));
    info_.shared_bytes = narrow(number<uint64_t>(device_local_memory));
    info_.has_f64 = text(device_extensions).find("cl_khr_fp64") != std::string::npos;
    limits_ = {.blocks = UINT32_MAX,
               .grid_threads = number<uint32_t>(device_address_bits) < 64 ? UINT32_MAX : UINT64_MAX,
               .parameter_bytes = number<size_t>(device_parameters),
               .operand_bytes = sizeof(Address)};
    if ((number<uint64_t>(device_single_config) & exact_divide_sqrt) != 0)
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";

    const std::string version = text(device_version);
    identity_ = fmt::format("{}\n{}\n{}\n{}", info_.description, version, text(driver_version),
                            query_text(cl_.platform_info, platform_, platform_version));
    if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
      fail("it has {}, and weft needs 1.2", version);
    if (number<uint32_t>(device_available) == 0) fail("its driver says that it is not available");
    if (number<uint32_t>(device_has_compiler) == 0) fail("its driver has no compiler");
    if (number<uint32_t>(device_little_endian) == 0) fail("it is big-endian");
  }

  Context* context() {
    const DriverLock lock(mutex_);
    if (context_ != nullptr) return context_;
    const intptr_t properties[] = {context_platform, reinterpret_cast<intptr_t>(platform_), 0};
    Status status = 0;
    context_ = cl_.create_context(properties, 1, &id_, nullptr, nullptr, &status);
    check(status, info_.name, "create a context");
    watch_for_exit();
    return context_;
  }

  bool is_own(uintptr_t other_context) { return other_context == reinterpret_cast<uintptr_t>(context()); }

  std::unique_ptr<Buffer> new_buffer(uint64_t bytes) override {
    Status status = 0;
    Memory* memory = cl_.create_buffer(context(), read_write, bytes, nullptr, &status);
    check(status, info_.name, "allocate memory");
    return std::make_unique<OpenClBuffer>(memory);
  }

  /// Takes what a function that creates a program gave, and builds it.
  Handle<Program> finish(Program* created, Status status) const {
    Handle<Program> program = own(created, cl_.release_program);
    check(status, info_.name, "create a program");
    status = cl_.build_program(created, 1, &id_, options_.c_str(), nullptr, nullptr);
    if (status != 0)
      fail("{}: cannot build the executable's code: {}\n{}", info_.name, name_of(status),
           query_text(cl_.build_info, created, id_, build_log));
    return program;
  }

  Handle<Program> from_source(std::string_view source) {
    const char* start = source.data();
    const size_t size = source.size();
    Status status = 0;
    Program* program = cl_.program_from_source(context(), 1, &start, &size, &status);
    return finish(program, status);
  }

  Handle<Program> from_binary(std::string_view binary) {
    const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
    const size_t size = binary.size();
    Status status = 0;
    Program* program = cl_.program_from_binary(context(), 1, &id_, &size, &start, nullptr, &status);
    return finish(program, status);
  }

  std::string binary_of(Program* program) const {
    std::string binary(query<size_t>(cl_.program_info, program, program_binary_sizes), '\0');
    if (binary.empty()) fail("{}: the driver gives no binary", info_.name);
    char* place = binary.data();
    check(cl_.program_info(program, program_binaries, sizeof place, static_cast<void*>(&place), nullptr),
          info_.name, "get a program's binary");
    return binary;
  }

  std::unique_ptr<Module> build(const artifact::Code& code) override {
    const std::string_view source(reinterpret_cast<const char*>(code.image.data()), code.image.size());
    auto module = std::make_unique<OpenClModule>();
    const CacheEntry cached(fmt::format("opencl\n{}\n{}\n{}", identity_, options_, source));
    if (!cached.load([&](std::string_view binary) { module->program = from_binary(binary); })) {
      module->program = from_source(source);
      cached.store([&] { return binary_of(module->program.get()); });
    }
    std::call_once(first_build_, watch_for_exit);
    for (const artifact::Kernel& kernel : code.kernels) {
      Status status = 0;
      Kernel* built = cl_.create_kernel(module->program.get(), kernel.symbol.c_str(), &status);
      check(status, info_.name, fmt::format("find kernel '{}'", kernel.symbol));
      module->functions.emplace_back(kernel, own(built, cl_.release_kernel));
      check_built(kernel, query<size_t>(cl_.kernel_info, built, id_, kernel_group_size),
                  query<uint64_t>(cl_.kernel_info, built, id_, kernel_local_memory));
    }
    return module;
  }

  const Api& cl_ = api();
  PlatformId* platform_;
  DeviceId* id_;
  std::string identity_;  // what a binary depends on
  std::string options_ = "-cl-std=CL1.2";
  std::once_flag first_build_;
  std::mutex mutex_;  // of the context
  Context* context_ = nullptr;
};

/// The answer of a function that lists objects. It reports an empty list as an error.
template <class Object>
std::vector<Object*> list(auto function, auto... subject) {
  uint32_t count = 0;
  if (function(subject..., 0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<Object*> objects(count);
  check(function(subject..., count, objects.data(), nullptr), "opencl", "list its devices");
  return objects;
}

Devices find_all() {
  const std::vector<PlatformId*> platforms = list<PlatformId>(api().platforms);
  if (platforms.empty()) fail("the OpenCL loader found no platform: install the device's OpenCL driver");
  Devices devices;
  for (const bool wants_gpu : {true, false})
    for (PlatformId* platform : platforms)
      for (DeviceId* id : list<DeviceId>(api().devices, platform, type_all))
        if (((query<uint64_t>(api().device_info, id, device_type) & type_gpu) != 0) == wants_gpu)
          devices.push_back(std::make_unique<OpenClDevice>(platform, id, devices.size()));
  if (devices.empty()) fail("no OpenCL platform has a device");
  return devices;
}

}  // namespace
}  // namespace weft::gpu::opencl

weft::gpu::Devices weft::gpu::find_opencl_devices() { return opencl::find_all(); }
