#pragma once

#include <vector>

#include "gpu/cuda/compiler.h"
#include "gpu/cuda/source_parts.h"
#include "gpu/cuda/stream.h"

namespace weft::gpu::cuda {

/// All of a device that is the same for CUDA and HIP.
class CommonDevice : public Device {
 public:
  std::unique_ptr<Stream> open_stream() override { return make_stream(primary()); }
  std::unique_ptr<Stream> borrow_stream(void* handle) override;
  bool has_clock() const override { return true; }
  void check_borrowed(Address address, uint64_t bytes) override;
  std::shared_ptr<std::byte> allocate_pinned(uint64_t bytes) override;
  /// For calls of the driver and the libraries. CUDA makes its context the first time.
  virtual Primary primary() = 0;

 protected:
  CommonDevice(std::string_view kind, int number);

  /// Makes ready a kernel that needs more than a plain launch.
  virtual void prepare(CudaModule::Built& /*built*/) {}

  int id_;  ///< the driver's
  Compiler compiler_;

 private:
  std::unique_ptr<Buffer> new_buffer(uint64_t bytes) override { return primary().allocate(bytes); }
  bool can_run(const artifact::Code& code) const override;
  std::unique_ptr<Module> build(const artifact::Code& code) override;

  Handle<Image> load_image(const std::string& binary);
  /// An image for each part, from the cache or compiled on all cores.
  std::vector<Handle<Image>> images_of(const std::vector<SourcePart>& parts);
  CudaModule::Built find(const artifact::Kernel& kernel, Image* image);
};

/// Starts a driver and counts its devices, of which there must be some.
int start_driver(const Platform& platform, std::string_view kind);

}  // namespace weft::gpu::cuda
