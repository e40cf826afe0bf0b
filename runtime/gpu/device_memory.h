#pragma once

#include <memory>

#include "gpu/device.h"
#include "gpu/usage.h"
#include "weft/tensor.h"

namespace weft {

/// The elements of a tensor on a GPU, and of its views. A queued run keeps them until it has ended.
class detail::DeviceMemory : public std::enable_shared_from_this<DeviceMemory> {
 public:
  DeviceMemory(gpu::Device& device, gpu::Address base, std::shared_ptr<void> owner)
      : device(device), base_(base), owner_(std::move(owner)) {}

  static Tensor allocate(TensorType type, gpu::Device& device);
  static Tensor borrow(TensorType type, gpu::Device& device, gpu::Address address,
                       std::shared_ptr<void> owner);
  /// Copies a tensor of the host. It waits for that transfer alone.
  static Tensor upload(const Tensor& source, gpu::Device& device);

  // The rest take tensors on a GPU.

  static DeviceMemory& of(const Tensor& tensor) { return *tensor.memory_; }
  static gpu::Address address_of(const Tensor& tensor) { return of(tensor).base_ + tensor.offset_; }
  /// The elements as they are now, whoever is writing them.
  static Tensor download(const Tensor& source);
  /// Waits for the run that writes the elements, and throws if it has failed.
  static void wait_until_written(const Tensor& tensor);
  /// A view that keeps `token` alive.
  static Tensor with_token(Tensor tensor, std::shared_ptr<void> token);
  /// A view that keeps only the memory alive.
  static Tensor held(Tensor tensor);

  gpu::Device& device;
  gpu::Usage usage;
  bool is_read_only = false;  ///< as DLPack may ask

 private:
  gpu::Address base_;
  std::shared_ptr<void> owner_;
};
using detail::DeviceMemory;

}  // namespace weft
