#include "weft/dlpack.h"

#include <algorithm>
#include <set>

#include "c/boundary.h"
#include "weft/runtime/fork.h"

namespace weft {
namespace {

// Numbers, because older headers lack the later codes.
uint8_t code_of(DType dtype) {
  switch (dtype) {
    case boolean: return 6;
    case f8e4m3fn: return 10;
    case f8e5m2: return 12;
    case bf16: return kDLBfloat;
    default: return is_float(dtype) ? kDLFloat : is_signed(dtype) ? kDLInt : kDLUInt;
  }
}

weft_tensor view_of(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU)
    fail("DLPack: expected memory on the CPU, found device type {}",
         static_cast<int>(tensor.device.device_type));
  const auto* dtype = std::ranges::find_if(all_dtypes, [&](DType each) {
    return code_of(each) == tensor.dtype.code && 8 * size_of(each) == tensor.dtype.bits &&
           tensor.dtype.lanes == 1;
  });
  if (dtype == std::end(all_dtypes))
    fail("DLPack: weft has no element type of code {} with {} bits and {} lanes", tensor.dtype.code,
         tensor.dtype.bits, tensor.dtype.lanes);
  const weft_tensor view{static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                         static_cast<int32_t>(*dtype), tensor.ndim, tensor.shape};
  const std::span<const int64_t> shape = c::view_of(view).shape;
  if (tensor.strides == nullptr || element_count(shape) == 0) return view;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] > 1 && tensor.strides[axis] != element_count(shape.subspan(axis + 1)))
      fail("DLPack: the strides {} of the shape {} are not row-major; make the tensor contiguous",
           to_string(std::span<const int64_t>(tensor.strides, shape.size())), to_string(shape));
  return view;
}

/// Since DLPack 1.2, only a tensor of rank 0 may leave its strides null.
Shape strides_of(std::span<const int64_t> shape) {
  Shape strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = element_count(shape.subspan(axis + 1));
  return strides;
}

/// An equal list that is never freed.
const Shape& interned(Shape strides) {
  static std::mutex mutex;
  static auto* const all = new std::set<Shape>;
  const Lock lock(mutex);
  return *all->insert(std::move(strides)).first;
}

DLTensor dlpack_of(const TensorView& view, const Shape& strides) {
  return {view.data,
          {kDLCPU, 0},
          static_cast<int>(view.shape.size()),
          {code_of(view.dtype), static_cast<uint8_t>(8 * size_of(view.dtype)), 1},
          const_cast<int64_t*>(view.shape.data()),
          const_cast<int64_t*>(strides.data()),
          0};
}

}  // namespace

Tensor from_dlpack(DLManagedTensor* tensor) {
  const TensorView view = c::view_of(view_of(c::required(tensor, "the tensor")->dl_tensor));
  const auto owner = std::make_shared<std::shared_ptr<void>>();
  Tensor result = Tensor::borrow({view.dtype, {view.shape.begin(), view.shape.end()}}, view.data, owner);
  if (tensor->deleter != nullptr) owner->reset(tensor, tensor->deleter);
  return result;
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  struct Shared {
    Tensor tensor;
    Shape strides = strides_of(tensor.shape());
    DLManagedTensor managed{dlpack_of({tensor.dtype(), tensor.shape(), tensor.raw()}, strides), this,
                            [](DLManagedTensor* self) { delete static_cast<Shared*>(self->manager_ctx); }};
  };
  auto* shared = new Shared{tensor};
  return &shared->managed;
}

}  // namespace weft

using namespace weft;

weft_status weft_tensor_from_dlpack(const DLTensor* tensor, weft_tensor* view) {
  return c::guarded(
      [&] { *c::required(view, "the place for the view") = view_of(*c::required(tensor, "the tensor")); });
}

weft_status weft_tensor_to_dlpack(const weft_tensor* view, DLTensor* tensor) {
  return c::guarded([&] {
    const TensorView source = c::view_of(*c::required(view, "the view"));
    *c::required(tensor, "the place for the tensor") = dlpack_of(source, interned(strides_of(source.shape)));
  });
}
