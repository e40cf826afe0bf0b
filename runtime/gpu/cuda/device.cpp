#include <algorithm>
#include <array>

#include "gpu/cuda/common_device.h"
#include "gpu/cuda/nccl.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/meeting.h"

namespace weft::gpu::cuda {
namespace {

class CudaPlatform : public Platform {
 public:
  CudaPlatform() : Platform(driver()) {}

  std::string describe(Status status) const override {
    const char *name = nullptr, *text = nullptr;
    if (cu_.error_name(status, &name) != 0 || cu_.error_text(status, &text) != 0)
      return fmt::format("CUDA error {}", status);
    return fmt::format("{} ({})", text, name);
  }

  Status enter(int& /*before*/) const override { return cu_.push_context(context); }
  void leave(int /*before*/, Status /*outcome*/) const override {
    Context* popped = nullptr;
    cu_.pop_context(&popped);
  }

  Status add_kernel_node(Place place, const KernelNode& kernel) const override {
    return cu_.add_kernel_node(place.node, place.graph, place.after, place.count, &kernel);
  }
  Status add_copy_node(Place place, Pointer to, Pointer from, size_t bytes) const override {
    const auto side = [](Pointer at) {
      return CopyNode::Side{.memory_type = device_memory_type, .device = at};
    };
    const CopyNode copy{side(from), side(to), bytes, 1, 1};
    return cu_.add_copy_node(place.node, place.graph, place.after, place.count, &copy, context);
  }
  Status pause(CuStream* stream) const override {
    return cu_.launch_host_function(stream, [](void*) { sleep_briefly(); }, nullptr);
  }
  Status owns(CuStream* stream, bool& answer) const override {
    Context* owner = nullptr;
    const Status status = cu_.stream_context(stream, &owner);
    answer = owner == context;
    return status;
  }

  Context* context = nullptr;

 private:
  const DriverApi& cu_ = driver();
};

class CudaDevice : public CommonDevice {
 public:
  explicit CudaDevice(int number) : CommonDevice("cuda", number) {
    try {
      platform_.check(cu_.device(&id_, number), info_.name, "be opened");
      query();
    } catch (const Error& error) {
      info_.problem = error.what();
    }
  }

  uint64_t group_identity() const override {
    Uuid uuid{};
    platform_.check(cu_.device_uuid(&uuid, id_), info_.name, "query the driver");
    return Meeting::Purpose(std::string(uuid.bytes, sizeof uuid.bytes)).hash | 1;
  }
  std::shared_ptr<Group> form_group(Meeting& meeting, std::string& reason) override {
    return form_nccl_group(primary(), meeting, reason);
  }

 private:
  int attribute(int which) const {
    int value = 0;
    platform_.check(cu_.device_attribute(&value, which, id_), info_.name, "query the driver");
    return value;
  }

  void query() {
    std::array<char, 256> name{};
    platform_.check(cu_.device_name(name.data(), name.size() - 1, id_), info_.name, "query the driver");
    size_t memory = 0;
    platform_.check(cu_.device_memory(&memory, id_), info_.name, "query the driver");
    const int architecture = 10 * attribute(device_major) + attribute(device_minor);
    info_.description = fmt::format("{} (sm_{})", name.data(), architecture);
    info_.memory_bytes = info_.largest_allocation = memory;
    info_.architecture = architecture;
    info_.block_threads = attribute(device_block_threads);
    info_.shared_bytes = attribute(device_shared_bytes);
    limits_.blocks = attribute(device_grid_blocks);
    compiler_ = nvrtc_for(architecture);
    can_overlap_ = nvrtc_architecture(architecture) >= 90 && driver_version() >= OverlapApi::since;
  }

  /// A context takes memory on the device, so listing devices makes none.
  Primary primary() override {
    const DriverLock lock(mutex_);
    if (platform_.context == nullptr) {
      Context* context = nullptr;
      platform_.check(cu_.retain_context(&context, id_), info_.name, "create a context");
      platform_.context = context;
      watch_for_exit();
    }
    return {&platform_, info_.name};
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

  void prepare(CudaModule::Built& built) override {
    const artifact::Kernel& kernel = *built.kernel;
    if (kernel.has_dynamic_scratch)
      primary().require(
          fmt::format("give kernel '{}' {} bytes of shared memory", kernel.symbol, kernel.scratch_bytes),
          cu_.set_function_attribute, built.function, function_dynamic_shared_bytes,
          std::min<uint64_t>(kernel.scratch_bytes, INT32_MAX));
    built.blocks = blocks_for(kernel, built.function);
    built.starts_early = kernel.awaits_predecessor && can_overlap_;
  }

  const DriverApi& cu_ = driver();
  bool can_overlap_ = false;  // its launches
  std::mutex mutex_;          // of the context
  CudaPlatform platform_;
};

Devices find_all() {
  const int count = start_driver(CudaPlatform(), "cuda");
  Devices devices;
  for (int number = 0; number < count; ++number) devices.push_back(std::make_unique<CudaDevice>(number));
  return devices;
}

}  // namespace
}  // namespace weft::gpu::cuda

weft::gpu::Devices weft::gpu::find_cuda_devices() { return cuda::find_all(); }
