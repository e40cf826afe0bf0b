#include "gpu/device.h"

#include <algorithm>
#include <array>
#include <utility>

#include "gpu/cuda/compiler.h"
#include "gpu/cuda/source_parts.h"
#include "gpu/cuda/stream.h"
#include "weft/runtime/cache.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::gpu::cuda {
namespace {

/// What every architecture and driver takes.
constexpr uint64_t parameter_bytes = 4096;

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

  std::unique_ptr<Stream> open_stream() override { return make_stream(primary()); }
  std::unique_ptr<Stream> borrow_stream(void* handle) override {
    return cuda::borrow_stream(primary(), static_cast<CuStream*>(handle));
  }
  bool has_clock() const override { return true; }

  // Mapped memory may join several allocations, so only the two ends are tested.
  void check_borrowed(Address address, uint64_t bytes) override {
    for (const Pointer pointer : {pointer_to(address), pointer_to(address) + bytes - 1})
      if (int owner = -1;
          primary().call(cu_.pointer_attribute, &owner, pointer_device, pointer) != 0 || owner != id_)
        fail("cannot borrow the {} bytes at {:#x}: they are not all memory of {}", bytes, pointer_to(address),
             info_.name);
  }

  std::shared_ptr<std::byte> allocate_pinned(uint64_t bytes) override {
    void* memory = nullptr;
    primary().require(fmt::format("lock {} bytes of the host's memory for pinned_staging", bytes),
                      cu_.allocate_pinned, &memory, bytes, 0);
    return primary().own(static_cast<std::byte*>(memory), cu_.free_pinned);
  }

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
    architecture_ = 10 * attribute(device_major) + attribute(device_minor);
    info_.description = fmt::format("{} (sm_{})", name.data(), architecture_);
    info_.memory_bytes = info_.largest_allocation = memory;
    info_.architecture = architecture_;
    info_.block_threads = attribute(device_block_threads);
    info_.shared_bytes = attribute(device_shared_bytes);
    limits_.blocks = attribute(device_grid_blocks);
    limits_.parameter_bytes = parameter_bytes;
    limits_.operand_bytes = sizeof(Pointer);
    compiler_ = std::make_unique<Compiler>(architecture_);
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

  std::unique_ptr<Buffer> new_buffer(uint64_t bytes) override { return primary().allocate(bytes); }

  Handle<Image> load_image(const std::string& binary) {
    Image* image = nullptr;
    primary().require("load the executable's code", cu_.load_module, &image, binary.c_str());
    return primary().own(image, cu_.unload_module);
  }

  /// As many of a cooperative kernel's blocks as the device runs at once.
  uint32_t resident_blocks(const artifact::Kernel& kernel, Function* function) {
    int each = 0;
    if (attribute(device_is_cooperative) != 0)
      primary().require("query the driver", cu_.resident_blocks, &each, function, kernel.threads, 0);
    if (each == 0)
      fail(
          "{}: kernel '{}' needs a cooperative launch, which the device cannot give it; compile without "
          "`megakernel`",
          info_.name, kernel.symbol);
    return std::min<uint32_t>(kernel.tasks, each * attribute(device_multiprocessors));
  }

  uint32_t blocks_for(const artifact::Kernel& kernel, Function* function) {
    if (kernel.is_cooperative) return resident_blocks(kernel, function);
    return kernel.is_persistent ? std::min<uint32_t>(kernel.tasks, attribute(device_multiprocessors))
                                : kernel.tasks;
  }

  bool can_run(const artifact::Code& code) const override {
    return artifact::serves(code.architecture, architecture_);
  }

  /// An image for each part, from the cache or compiled on all cores.
  std::vector<Handle<Image>> images_of(const std::vector<SourcePart>& parts) {
    std::vector<Handle<Image>> images(parts.size());
    std::vector<std::pair<size_t, CacheEntry>> missing;
    for (size_t i = 0; i < parts.size(); ++i) {
      CacheEntry cached(fmt::format("cuda\n{}\n{}\n{}\n{}", info_.description, driver_version(),
                                    compiler_->identity(), parts[i].text));
      if (!cached.load([&](std::string_view binary) { images[i] = load_image(std::string(binary)); }))
        missing.emplace_back(i, std::move(cached));
    }
    std::vector<std::string> binaries(missing.size());
    run_in_parallel(std::ssize(missing), 0, {},
                    [&](int64_t i, int) { binaries[i] = compiler_->compile(parts[missing[i].first].text); });
    for (size_t i = 0; i < missing.size(); ++i) {
      images[missing[i].first] = load_image(binaries[i]);
      missing[i].second.store([&] { return std::move(binaries[i]); });
    }
    return images;
  }

  CudaModule::Built find(const artifact::Kernel& kernel, Image* image) {
    const Primary own = primary();
    Function* function = nullptr;
    int threads = 0, shared_bytes = 0;
    const std::string action = fmt::format("find kernel '{}'", kernel.symbol);
    own.require(action, cu_.find_function, &function, image, kernel.symbol.c_str());
    own.require(action, cu_.function_attribute, &threads, function_block_threads, function);
    own.require(action, cu_.function_attribute, &shared_bytes, function_shared_bytes, function);
    check_built(kernel, threads, shared_bytes);
    if (kernel.has_dynamic_scratch)
      own.require(
          fmt::format("give kernel '{}' {} bytes of shared memory", kernel.symbol, kernel.scratch_bytes),
          cu_.set_function_attribute, function, function_dynamic_shared_bytes,
          std::min<uint64_t>(kernel.scratch_bytes, INT32_MAX));
    return {&kernel, function, blocks_for(kernel, function),
            kernel.awaits_predecessor && compiler_->architecture() >= 90 &&
                driver_version() >= OverlapApi::since};
  }

  std::unique_ptr<Module> build(const artifact::Code& code) override {
    const std::vector<SourcePart> parts = parts_of(code);
    auto module = std::make_unique<CudaModule>();
    module->images = images_of(parts);
    for (size_t part = 0; part < parts.size(); ++part)
      for (size_t i = parts[part].first; i < parts[part].end; ++i)
        module->functions.push_back(find(code.kernels[i], module->images[part].get()));
    return module;
  }

  const DriverApi& cu_ = driver();
  int id_ = 0;
  uint32_t architecture_ = 0;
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
