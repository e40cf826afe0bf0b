#include "gpu/hip/device.h"

#include <bit>

#include "gpu/cuda/common_device.h"
#include "weft/runtime/fail.h"

namespace weft::gpu::hip {
namespace {

class HipPlatform : public cuda::Platform {
 public:
  explicit HipPlatform(int number) : Platform(runtime()), number_(number) {}

  std::string describe(Status status) const override {
    const std::string_view text = hip_.error_text(status), name = hip_.error_name(status);
    return text == name ? std::string(name) : fmt::format("{} ({})", text, name);
  }

  Status enter(int& before) const override {
    if (const Status status = hip_.current_device(&before); status != 0) return status;
    return before == number_ ? 0 : hip_.set_device(number_);
  }
  void leave(int before, Status outcome) const override {
    // Other code of the thread would take the error for that of its own next launch.
    if (outcome != 0) hip_.take_last_error();
    if (before != number_) hip_.set_device(before);
  }

  Status add_kernel_node(Place place, const cuda::KernelNode& kernel) const override {
    const KernelNode node{.threads = {kernel.threads[0], 1, 1},
                          .function = kernel.function,
                          .blocks = {kernel.blocks[0], 1, 1},
                          .parameters = kernel.parameters,
                          .shared_bytes = kernel.shared_bytes};
    return hip_.add_kernel_node(place.node, place.graph, place.after, place.count, &node);
  }
  Status add_copy_node(Place place, Pointer to, Pointer from, size_t bytes) const override {
    return hip_.add_copy_node(place.node, place.graph, place.after, place.count, std::bit_cast<void*>(to),
                              std::bit_cast<void*>(from), bytes, within_device);
  }
  Status pause(CuStream* stream) const override {
    return hip_.add_callback(stream, [](CuStream*, Status, void*) { sleep_briefly(); }, nullptr, 0);
  }
  Status owns(CuStream* stream, bool& answer) const override {
    answer = hip_.stream_device(stream) == number_;
    return 0;
  }

  Properties properties{};

 private:
  const RuntimeApi& hip_ = runtime();
  int number_;
};

class HipDevice : public cuda::CommonDevice {
 public:
  explicit HipDevice(int number) : CommonDevice("hip", number), platform_(number) {
    try {
      query();
    } catch (const Error& error) {
      info_.problem = error.what();
    }
  }

 private:
  void query() {
    Properties& own = platform_.properties;
    platform_.check(runtime().properties(&own, id_), info_.name, "query the driver");
    info_.description =
        fmt::format("{} ({}, wavefronts of {})", +own.name, +own.architecture, own.wavefront_threads);
    info_.memory_bytes = info_.largest_allocation = own.memory_bytes;
    info_.architecture = own.wavefront_threads;
    info_.block_threads = own.block_threads;
    info_.shared_bytes = own.shared_bytes;
    limits_.blocks = own.grid_extents[0];
    limits_.grid_threads = UINT32_MAX;  // AMD's GPUs count a grid's threads, and not its blocks
    compiler_ = compiler_for(hiprtc(), own.architecture);
  }

  cuda::Primary primary() override {
    expect_own_drivers();
    return {&platform_, info_.name};
  }

  HipPlatform platform_;
};

Devices find_all() {
  const int count = start_driver(HipPlatform(0), "hip");
  Devices devices;
  for (int number = 0; number < count; ++number) devices.push_back(std::make_unique<HipDevice>(number));
  return devices;
}

}  // namespace

// The source asks for each fused multiply-add, so that results do not depend on the optimiser. It also reads
// arrays as vectors of their elements.
cuda::Compiler compiler_for(const cuda::CommonRtcApi& api, std::string_view architecture) {
  return {&api,
          {fmt::format("--offload-arch={}", architecture), "-O3", "-std=c++17", "-ffp-contract=off",
           "-fno-strict-aliasing"},
          api.binary_size,
          api.binary};
}

std::string_view processor_of(cuda::Primary primary) {
  const std::string_view architecture =
      static_cast<const HipPlatform*>(primary.platform)->properties.architecture;
  return architecture.substr(0, architecture.find(':'));
}

void expect_subnormals(const cuda::Libraries& libraries, const SharedLibrary& library, DType dtype) {
  if (dtype == f16 && processor_of(libraries.primary) == "gfx90a")
    libraries.refuse(library, "multiply f16",
                     "a gfx90a's matrix cores take values below 2^-14 for zero; use bf16");
}

}  // namespace weft::gpu::hip

weft::gpu::Devices weft::gpu::find_hip_devices() { return hip::find_all(); }
