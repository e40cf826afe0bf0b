#include "weft/tensor.h"

#include <cstring>
#include <utility>

#include "base/memory.h"
#include "base/native.h"
#include "gpu/device_memory.h"
#include "weft/runtime/fail.h"

namespace weft {
namespace {

static_assert(Tensor::alignment == cache_line);

/// Calls `function` with the tensor's elements as unsigned integers of their width.
template <class Function>
auto with_words(const Tensor& tensor, Function function) {
  switch (size_of(tensor.dtype())) {
    case 1: return function(reinterpret_cast<uint8_t*>(tensor.raw()));
    case 2: return function(reinterpret_cast<uint16_t*>(tensor.raw()));
    case 4: return function(reinterpret_cast<uint32_t*>(tensor.raw()));
    default: return function(reinterpret_cast<uint64_t*>(tensor.raw()));
  }
}

void expect_position(const Tensor& tensor, int64_t position) {
  if (position < 0 || position >= tensor.size())
    fail("position {} is out of range for {}, which has {} elements", position, to_string(tensor.type()),
         tensor.size());
}

}  // namespace

Tensor::Tensor() : Tensor(f32, {0}) {}

Tensor::Tensor(DType dtype, Shape shape)
    : type_{dtype, std::move(shape)}, size_(type_.size()), data_(allocate_zeros(bytes())) {}

Tensor::Tensor(TensorType type, std::shared_ptr<std::byte> data)
    : type_(std::move(type)), size_(type_.size()), data_(std::move(data)) {}

Tensor Tensor::uninitialized(TensorType type) {
  std::shared_ptr<std::byte> data = allocate(type.bytes());
  return {std::move(type), std::move(data)};
}

Tensor Tensor::full(TensorType type, Scalar value) {
  Tensor tensor = uninitialized(std::move(type));
  const uint64_t bits = value.bits(tensor.dtype());
  with_words(tensor, [&](auto* words) {
    for (int64_t i = 0, size = tensor.size(); i < size; ++i) std::memcpy(words + i, &bits, sizeof *words);
  });
  return tensor;
}

Tensor Tensor::borrow(TensorType type, void* data, std::shared_ptr<void> owner) {
  if (type.size() == 0) return uninitialized(std::move(type));
  if (data == nullptr) fail("cannot borrow a null pointer as {}", to_string(type));
  if (reinterpret_cast<uintptr_t>(data) % size_of(type.dtype) != 0)
    fail("cannot borrow {} as {}: the address is not a multiple of {}", data, to_string(type),
         size_of(type.dtype));
  return {std::move(type), std::shared_ptr<std::byte>(owner, static_cast<std::byte*>(data))};
}

Scalar Tensor::get(int64_t position) const {
  expect_position(*this, position);
  if (!is_on_host()) return reshape({size_}).rows(position, position + 1).to("cpu").get(0);
  uint64_t bits = 0;
  with_words(*this, [&](auto* words) { std::memcpy(&bits, words + position, sizeof *words); });
  return Scalar::from_bits(dtype(), bits);
}

void Tensor::set(int64_t position, Scalar value) const {
  expect_position(*this, position);
  const uint64_t bits = value.bits(dtype());
  if (!is_on_host()) {
    if (memory_->is_read_only)
      fail("cannot set an element of {}, which is read-only: clone it", to_string(type_));
    const size_t width = size_of(dtype());
    memory_->usage.wait_for_all();
    return memory_->device.write(std::as_bytes(std::span(&bits, 1)).first(width),
                                 DeviceMemory::address_of(*this) + position * width);
  }
  with_words(*this, [&](auto* words) { std::memcpy(words + position, &bits, sizeof *words); });
}

Tensor Tensor::clone() const {
  if (!is_on_host()) {
    DeviceMemory::wait_until_written(*this);
    Tensor copy = DeviceMemory::allocate(type_, memory_->device);
    memory_->device.copy(DeviceMemory::address_of(*this), DeviceMemory::address_of(copy), bytes());
    return copy;
  }
  Tensor copy = uninitialized(type_);
  std::memcpy(copy.raw(), raw(), bytes());
  return copy;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == type_.dtype) return clone();
  if (!is_on_host()) return to("cpu").to(dtype).to(device());
  Tensor result = uninitialized({dtype, shape()});
  if (is_narrow_float(dtype) || is_narrow_float(type_.dtype)) {
    for (int64_t i = 0; i < size_; ++i) result.set(i, get(i));
    return result;
  }
  with_native_type(type_.dtype, [&]<class From>(From) {
    with_native_type(dtype, [&]<class To>(To) {
      std::transform(data<From>(), data<From>() + size_, result.data<To>(),
                     [](From value) { return convert<To>(value); });
    });
  });
  return result;
}

Tensor Tensor::reshape(Shape shape) const {
  if (const int64_t count = element_count(shape); count != size_)
    fail("cannot reshape {} to {}: {} elements != {}", to_string(type_), to_string(shape), size_, count);
  Tensor view(TensorType{dtype(), std::move(shape)}, data_);
  view.memory_ = memory_;
  view.offset_ = offset_;
  return view;
}

Tensor Tensor::rows(int64_t begin, int64_t end) const {
  if (rank() == 0 || begin < 0 || begin > end || end > shape()[0])
    fail("the rows [{}, {}) are out of range for {}", begin, end, to_string(type_));
  TensorType type = type_;
  type.shape[0] = end - begin;
  const size_t offset = begin == 0 ? 0 : bytes() / shape()[0] * begin;
  if (is_on_host()) return {std::move(type), std::shared_ptr<std::byte>(data_, raw() + offset)};
  Tensor view(std::move(type), nullptr);
  view.memory_ = memory_;
  view.offset_ = offset_ + offset;
  return view;
}

void Tensor::expect_dtype(DType expected) const {
  if (dtype() != expected) fail("expected a tensor of {}, found {}", name_of(expected), to_string(type_));
}

Scalar Tensor::only_element() const {
  if (size_ != 1) fail("item: expected a tensor with one element, found {}", to_string(type_));
  return get(0);
}

}  // namespace weft
