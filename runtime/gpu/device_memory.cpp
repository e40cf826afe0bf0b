// What a `Tensor` does only on a GPU.

#include "gpu/device_memory.h"

#include <bit>
#include <utility>

#include "weft/runtime/fail.h"

namespace weft {

Tensor DeviceMemory::borrow(TensorType type, gpu::Device& device, gpu::Address address,
                            std::shared_ptr<void> owner) {
  Tensor tensor(std::move(type), nullptr);
  tensor.memory_ = std::make_shared<DeviceMemory>(device, address, std::move(owner));
  return tensor;
}

Tensor DeviceMemory::allocate(TensorType type, gpu::Device& device) {
  const std::shared_ptr<gpu::Buffer> buffer = device.allocate_pooled(type.bytes(), "a tensor");
  return borrow(std::move(type), device, buffer->address(), buffer);
}

Tensor DeviceMemory::upload(const Tensor& source, gpu::Device& device) {
  Tensor copy = allocate(source.type(), device);
  device.write(source.raw_span(), address_of(copy));
  return copy;
}

Tensor DeviceMemory::download(const Tensor& source) {
  Tensor copy = Tensor::uninitialized(source.type());
  of(source).device.read(address_of(source), copy.raw_span());
  return copy;
}

void DeviceMemory::wait_until_written(const Tensor& tensor) {
  of(tensor).usage.wait_for_writer();
  of(tensor).usage.expect_written();
}

Tensor DeviceMemory::with_token(Tensor tensor, std::shared_ptr<void> token) {
  tensor.memory_ = {&of(tensor), [memory = tensor.memory_, token = std::move(token)](DeviceMemory*) {}};
  return tensor;
}

Tensor DeviceMemory::held(Tensor tensor) {
  tensor.memory_ = of(tensor).shared_from_this();
  return tensor;
}

Tensor Tensor::uninitialized(TensorType type, std::string_view device) {
  return device == "cpu" ? uninitialized(std::move(type))
                         : DeviceMemory::allocate(std::move(type), gpu::open_device(device));
}

Tensor Tensor::borrow_device(TensorType type, std::string_view device, DeviceAddress address,
                             std::shared_ptr<void> owner) {
  if (type.size() == 0) return uninitialized(std::move(type), device);
  if (address.memory == nullptr) fail("cannot borrow a null pointer as {}", to_string(type));
  if (device == "cpu")
    return borrow(std::move(type), static_cast<std::byte*>(address.memory) + address.offset,
                  std::move(owner));
  gpu::Device& own = gpu::open_device(device);
  const gpu::Address place{std::bit_cast<uint64_t>(address.memory), address.offset};
  own.check_borrowed(place, type.bytes());
  return DeviceMemory::borrow(std::move(type), own, place, std::move(owner));
}

std::string_view Tensor::device() const {
  return is_on_host() ? std::string_view("cpu") : memory_->device.info().name;
}

DeviceAddress Tensor::device_address() const {
  if (is_on_host()) fail("{} is on the host, so it has no device address: use raw()", to_string(type_));
  memory_->usage.wait_for_all();
  memory_->usage.expect_written();
  const auto [buffer, offset] = DeviceMemory::address_of(*this);
  if (artifact::is_like_cuda(gpu::kind_of(device()))) return {std::bit_cast<void*>(buffer + offset)};
  return {std::bit_cast<void*>(buffer), offset};
}

Tensor Tensor::to(std::string_view device) const {
  if (device == this->device()) return *this;
  if (device == "cpu") {
    DeviceMemory::wait_until_written(*this);
    return DeviceMemory::download(*this);
  }
  gpu::Device& target = gpu::open_device(device);
  return !is_on_host() && &memory_->device == &target ? *this : DeviceMemory::upload(to("cpu"), target);
}

void Tensor::refuse_host_access() const {
  fail("the host cannot use the elements of {}, which is on {}: copy it with to(\"cpu\")", to_string(type_),
       device());
}

}  // namespace weft
