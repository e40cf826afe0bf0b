#include "gpu/cuda/common_device.h"

#include <utility>

#include "weft/runtime/cache.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::gpu::cuda {

CommonDevice::CommonDevice(std::string_view kind, int number) : id_(number) {
  info_.name = fmt::format("{}:{}", kind, number);
  limits_.parameter_bytes = 4096;  // what every architecture and driver takes
  limits_.operand_bytes = sizeof(Pointer);
}

std::unique_ptr<Stream> CommonDevice::borrow_stream(void* handle) {
  return cuda::borrow_stream(primary(), static_cast<CuStream*>(handle));
}

// Mapped memory may join several allocations, so only the two ends are tested.
void CommonDevice::check_borrowed(Address address, uint64_t bytes) {
  for (const Pointer pointer : {pointer_to(address), pointer_to(address) + bytes - 1})
    if (int owner = -1;
        primary().call(primary().api().pointer_attribute, &owner, pointer_device, pointer) != 0 ||
        owner != id_)
      fail("cannot borrow the {} bytes at {:#x}: they are not all memory of {}", bytes, pointer_to(address),
           info_.name);
}

std::shared_ptr<std::byte> CommonDevice::allocate_pinned(uint64_t bytes) {
  void* memory = nullptr;
  primary().require(fmt::format("lock {} bytes of the host's memory for pinned_staging", bytes),
                    primary().api().allocate_pinned, &memory, bytes, 0);
  return primary().own(static_cast<std::byte*>(memory), primary().api().free_pinned);
}

Handle<Image> CommonDevice::load_image(const std::string& binary) {
  Image* image = nullptr;
  primary().require("load the executable's code", primary().api().load_module, &image, binary.c_str());
  return primary().own(image, primary().api().unload_module);
}

bool CommonDevice::can_run(const artifact::Code& code) const {
  return artifact::serves(code.architecture, info_.architecture);
}

std::vector<Handle<Image>> CommonDevice::images_of(const std::vector<SourcePart>& parts) {
  int version = 0;
  primary().require("query the driver", primary().api().version, &version);
  std::vector<Handle<Image>> images(parts.size());
  std::vector<std::pair<size_t, CacheEntry>> missing;
  for (size_t i = 0; i < parts.size(); ++i) {
    CacheEntry cached(fmt::format("{}\n{}\n{}\n{}\n{}", kind_of(info_.name), info_.description, version,
                                  compiler_.identity(), parts[i].text));
    if (!cached.load([&](std::string_view binary) { images[i] = load_image(std::string(binary)); }))
      missing.emplace_back(i, std::move(cached));
  }
  std::vector<std::string> binaries(missing.size());
  run_in_parallel(std::ssize(missing), 0, {},
                  [&](int64_t i, int) { binaries[i] = compiler_.compile(parts[missing[i].first].text); });
  for (size_t i = 0; i < missing.size(); ++i) {
    images[missing[i].first] = load_image(binaries[i]);
    missing[i].second.store([&] { return std::move(binaries[i]); });
  }
  return images;
}

CudaModule::Built CommonDevice::find(const artifact::Kernel& kernel, Image* image) {
  const Primary own = primary();
  Function* function = nullptr;
  int threads = 0, shared_bytes = 0;
  const std::string action = fmt::format("find kernel '{}'", kernel.symbol);
  own.require(action, own.api().find_function, &function, image, kernel.symbol.c_str());
  own.require(action, own.api().function_attribute, &threads, function_block_threads, function);
  own.require(action, own.api().function_attribute, &shared_bytes, function_shared_bytes, function);
  check_built(kernel, threads, shared_bytes);
  CudaModule::Built built{&kernel, function, kernel.tasks, /*starts_early=*/false};
  prepare(built);
  return built;
}

std::unique_ptr<Module> CommonDevice::build(const artifact::Code& code) {
  const std::vector<SourcePart> parts = parts_of(code);
  auto module = std::make_unique<CudaModule>();
  module->images = images_of(parts);
  for (size_t part = 0; part < parts.size(); ++part)
    for (size_t i = parts[part].first; i < parts[part].end; ++i)
      module->functions.push_back(find(code.kernels[i], module->images[part].get()));
  return module;
}

int start_driver(const Platform& platform, std::string_view kind) {
  int count = 0;
  platform.check(platform.api.initialize(0), kind, "start the driver");
  platform.check(platform.api.device_count(&count), kind, "count its devices");
  if (count == 0) fail("{} found no device", platform.api.library.what());
  return count;
}

}  // namespace weft::gpu::cuda
