#include "device/cuda/parameters.h"

#include <array>
#include <bit>

namespace weft::gpu::cuda {
namespace {

EncodedTensorMap encode(const artifact::TmaMap& map, Address operand, const Primary& primary) {
  constexpr size_t most_axes = 5, element_bytes = 2;
  std::array<uint64_t, most_axes> extents{}, strides{};
  std::array<uint32_t, most_axes> box{}, steps{};
  for (size_t axis = 0; axis < map.extents.size(); ++axis) {
    extents[axis] = map.extents[axis];
    strides[axis] = map.strides[axis] * element_bytes;
    box[axis] = map.box[axis];
    steps[axis] = 1;
  }
  EncodedTensorMap encoded{};
  primary.require("make a tensor map", hopper().encode_tensor_map, &encoded, map_of_u16, map.extents.size(),
                  std::bit_cast<void*>(pointer_to(operand + map.first * element_bytes)), extents.data(),
                  &strides[1], box.data(), steps.data(), map_not_interleaved, map_swizzle_128,
                  map_fetches_128, map_fills_zeros);
  return encoded;
}

}  // namespace

void** Parameters::of(const artifact::Kernel& kernel, std::span<const Address> operands, Address status,
                      uint32_t phase, const Primary& primary) {
  pointers_.clear();
  for (const Address& operand : operands) pointers_.push_back(pointer_to(operand));
  pointers_.push_back(pointer_to(status));
  phase_ = phase;
  maps_.clear();
  for (const artifact::TmaMap& map : kernel.tensor_maps)
    maps_.push_back(encode(map, operands[map.operand], primary));

  addresses_.clear();
  for (Pointer& pointer : pointers_) addresses_.push_back(&pointer);
  if (kernel.phases > 1) addresses_.push_back(&phase_);
  for (EncodedTensorMap& map : maps_) addresses_.push_back(&map);
  addresses_.push_back(nullptr);  // should the kernel take more
  return addresses_.data();
}

}  // namespace weft::gpu::cuda
