#include "device/device.h"

#include <array>
#include <bit>
#include <utility>

#include "device/cuda/api.h"
#include "device/cuda/compiler.h"
#include "device/cuda/gemm.h"
#include "weft/runtime/cache.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

/// What every architecture and driver takes.
constexpr uint64_t parameter_bytes = 4096;

std::string describe(Status status) {
  const char *name = nullptr, *text = nullptr;
  if (driver().error_name(status, &name) != 0 || driver().error_text(status, &text) != 0)
    return fmt::format("CUDA error {}", status);
  return fmt::format("{} ({})", text, name);
}

void check(Status status, std::string_view device, std::string_view action) {
  if (status != 0) fail("{}: cannot {}: {}", device, action, describe(status));
}

/// A device's primary context, which weft shares with whatever else in the process uses CUDA.
struct Primary {
  /// Calls a function with this context current, on any thread, and leaves the thread's own as it was.
  Status call(const auto& function, auto... arguments) const {
    if (const Status status = driver().push_context(context); status != 0) return status;
    const Status status = function(arguments...);
    Context* popped = nullptr;
    driver().pop_context(&popped);
    return status;
  }
  /// The same for one of the driver's, which must succeed.
  void require(std::string_view action, auto function, auto... arguments) const {
    check(call(function, arguments...), device, action);
  }
  template <class Object>
  Handle<Object> own(Object* object, auto release) const {
    return gpu::own(object, [primary = *this, release](Object* held) { primary.call(release, held); });
  }

  Context* context;
  std::string_view device;
};

Pointer pointer_to(Address address) { return address.buffer + address.offset; }

struct CudaBuffer : Buffer {
  CudaBuffer(Primary primary, Pointer pointer)
      : memory(primary.own(std::bit_cast<std::byte*>(pointer),
                           [](std::byte* held) { return driver().free(std::bit_cast<Pointer>(held)); })) {}
  Address address() const override { return {std::bit_cast<Pointer>(memory.get())}; }

  Handle<std::byte> memory;
};

struct CudaModule : Module {
  Handle<Image> image;
  std::vector<std::pair<const artifact::Kernel*, Function*>> functions;
};

class CudaStream : public Stream {
 public:
  explicit CudaStream(Primary primary) : primary_(primary) {
    // It does not wait for the default stream, which is other libraries'.
    Queue* queue = nullptr;
    primary_.require("create a stream", cu_.create_stream, &queue, stream_non_blocking);
    queue_ = primary_.own(queue, cu_.destroy_stream);
  }

  void upload(std::span<const std::byte> from, Address to) override {
    primary_.require("upload", cu_.upload, pointer_to(to), from.data(), from.size(), queue_.get());
  }
  void download(Address from, std::span<std::byte> to) override {
    primary_.require("download", cu_.download, to.data(), pointer_to(from), to.size(), queue_.get());
  }
  void copy(Address from, Address to, uint64_t bytes) override {
    primary_.require("copy", cu_.copy, pointer_to(to), pointer_to(from), bytes, queue_.get());
  }
  void zero(Address to, uint64_t bytes) override {
    primary_.require("clear memory", cu_.fill, pointer_to(to), 0, bytes, queue_.get());
  }

  void launch(const Module& module, uint32_t number, std::span<const Address> operands, Address status,
              uint32_t phase) override {
    const auto [kernel, function] = static_cast<const CudaModule&>(module).functions[number];
    pointers_.clear();
    for (const Address& operand : operands) pointers_.push_back(pointer_to(operand));
    pointers_.push_back(pointer_to(status));
    parameters_.clear();
    for (Pointer& pointer : pointers_) parameters_.push_back(&pointer);
    if (kernel->phases > 1) parameters_.push_back(&phase);
    parameters_.push_back(nullptr);  // should the kernel take more
    const Status result = primary_.call(cu_.launch, function, kernel->tasks, 1, 1, kernel->threads, 1, 1, 0,
                                        queue_.get(), parameters_.data(), nullptr);
    if (result != 0) check(result, primary_.device, fmt::format("launch kernel '{}'", kernel->symbol));
  }

  void enable_gemm() override {
    Blas* blas = nullptr;
    check_blas(primary_.call(cublas().create, &blas), "start");
    blas_ = primary_.own(blas, cublas().destroy);
    static std::once_flag first;
    std::call_once(first, watch_for_exit);
    check_blas(primary_.call(configure, blas, queue_.get()), "start");
  }
  void gemm(const artifact::Gemm& gemm, Address lhs, Address rhs, Address result) override {
    check_blas(primary_.call([&] {
      return multiply(blas_.get(), gemm, pointer_to(lhs), pointer_to(rhs), pointer_to(result));
    }),
               "multiply matrices");
  }

  void wait() override { primary_.require("finish its work", cu_.synchronize, queue_.get()); }

 private:
  void check_blas(Status status, std::string_view action) const {
    if (status != 0) fail("{}: cuBLAS cannot {}: {}", primary_.device, action, cublas().error_text(status));
  }

  const DriverApi& cu_ = driver();
  Primary primary_;
  Handle<Queue> queue_;
  Handle<Blas> blas_;
  std::vector<Pointer> pointers_;  // room for a launch's parameters, and for their addresses
  std::vector<void*> parameters_;
};

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int number) {
    info_.name = fmt::format("cuda:{}", number);
    try {
      check(cu_.device(&id_, number), info_.name, "be opened");
      query();
    } catch (const Error& error) {
      info_.problem = error.what();
    }
  }

  std::unique_ptr<Stream> open_stream() override { return std::make_unique<CudaStream>(primary()); }

 private:
  int attribute(int which) const {
    int value = 0;
    check(cu_.device_attribute(&value, which, id_), info_.name, "query the driver");
    return value;
  }

  void query() {
    std::array<char, 256> name{};
    check(cu_.device_name(name.data(), name.size() - 1, id_), info_.name, "query the driver");
    size_t memory = 0;
    check(cu_.device_memory(&memory, id_), info_.name, "query the driver");
    const int architecture = 10 * attribute(device_major) + attribute(device_minor);
    info_.description = fmt::format("{} (sm_{})", name.data(), architecture);
    info_.memory_bytes = info_.largest_allocation = memory;
    info_.block_threads = attribute(device_block_threads);
    info_.shared_bytes = attribute(device_shared_bytes);
    limits_.blocks = attribute(device_grid_blocks);
    limits_.parameter_bytes = parameter_bytes;
    limits_.operand_bytes = sizeof(Pointer);
    compiler_ = std::make_unique<Compiler>(architecture);
  }

  /// A context takes memory on the device, so listing devices makes none.
  Primary primary() {
    const DriverLock lock(mutex_);
    if (context_ == nullptr) {
      Context* context = nullptr;
      check(cu_.retain_context(&context, id_), info_.name, "create a context");
      context_ = context;
      watch_for_exit();
    }
    return {context_, info_.name};
  }

  std::unique_ptr<Buffer> new_buffer(uint64_t bytes) override {
    Pointer pointer = 0;
    primary().require("allocate memory", cu_.allocate, &pointer, bytes);
    return std::make_unique<CudaBuffer>(primary(), pointer);
  }

  Handle<Image> load_image(const std::string& binary) {
    Image* image = nullptr;
    primary().require("load the executable's code", cu_.load_module, &image, binary.c_str());
    return primary().own(image, cu_.unload_module);
  }

  std::unique_ptr<Module> build(const artifact::Code& code) override {
    const std::string source(reinterpret_cast<const char*>(code.image.data()), code.image.size());
    auto module = std::make_unique<CudaModule>();
    const CacheEntry cached(fmt::format("cuda\n{}\n{}\n{}\n{}", info_.description, driver_version(),
                                        compiler_->identity(), source));
    if (!cached.load([&](std::string_view binary) { module->image = load_image(std::string(binary)); })) {
      std::string binary = compiler_->compile(source);
      module->image = load_image(binary);
      cached.store([&] { return std::move(binary); });
    }
    const Primary own = primary();
    for (const artifact::Kernel& kernel : code.kernels) {
      Function* function = nullptr;
      int threads = 0, shared_bytes = 0;
      const std::string action = fmt::format("find kernel '{}'", kernel.symbol);
      own.require(action, cu_.find_function, &function, module->image.get(), kernel.symbol.c_str());
      own.require(action, cu_.function_attribute, &threads, function_block_threads, function);
      own.require(action, cu_.function_attribute, &shared_bytes, function_shared_bytes, function);
      check_built(kernel, threads, shared_bytes);
      module->functions.emplace_back(&kernel, function);
    }
    return module;
  }

  const DriverApi& cu_ = driver();
  int id_ = 0;
  std::unique_ptr<Compiler> compiler_;
  std::mutex mutex_;  // of the context
  Context* context_ = nullptr;
};

Devices find_all() {
  int count = 0;
  check(driver().initialize(0), "cuda", "start the driver");
  check(driver().device_count(&count), "cuda", "count its devices");
  if (count == 0) fail("the NVIDIA driver found no device");
  Devices devices;
  for (int number = 0; number < count; ++number) devices.push_back(std::make_unique<CudaDevice>(number));
  return devices;
}

}  // namespace
}  // namespace weft::gpu::cuda

weft::gpu::Devices weft::gpu::find_cuda_devices() { return cuda::find_all(); }
