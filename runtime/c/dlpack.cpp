#include "weft/dlpack.h"

#include <algorithm>
#include <set>

#include "c/boundary.h"
#include "gpu/device_memory.h"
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

/// The version that has all of those codes.
constexpr uint32_t major_version = 1, minor_version = 1;
constexpr uint64_t read_only_flag = 1;

std::string device_name(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return "cpu";
    case kDLCUDA: return fmt::format("cuda:{}", device.device_id);
    case kDLROCM: return fmt::format("hip:{}", device.device_id);
    case kDLOpenCL: return fmt::format("opencl:{}", device.device_id);
    default:
      fail("DLPack: expected memory on the CPU, CUDA, ROCm or OpenCL, found device type {}",
           static_cast<int>(device.device_type));
  }
}

DLDevice device_of(const Tensor& tensor) {
  if (tensor.is_on_host()) return {kDLCPU, 0};
  const std::string name(tensor.device());
  const DLDeviceType type = name.starts_with("cuda")  ? kDLCUDA
                            : name.starts_with("hip") ? kDLROCM
                                                      : kDLOpenCL;
  return {type, std::stoi(name.substr(name.find(':') + 1))};
}

/// Without the offset, since the data of OpenCL is a handle.
weft_tensor view_of(const DLTensor& tensor) {
  const auto* dtype = std::ranges::find_if(all_dtypes, [&](DType each) {
    return code_of(each) == tensor.dtype.code && 8 * size_of(each) == tensor.dtype.bits &&
           tensor.dtype.lanes == 1;
  });
  if (dtype == std::end(all_dtypes))
    fail("DLPack: weft has no element type of code {} with {} bits and {} lanes", tensor.dtype.code,
         tensor.dtype.bits, tensor.dtype.lanes);
  const weft_tensor view{tensor.data, static_cast<int32_t>(*dtype), tensor.ndim, tensor.shape};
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

/// Calls the deleter only once nothing can throw.
template <class Managed>
Tensor take_over(Managed* managed, bool is_read_only) {
  const DLTensor& source = managed->dl_tensor;
  const std::string device = device_name(source.device);
  const auto owner = std::make_shared<std::shared_ptr<void>>();
  Tensor result = Tensor::borrow_device(c::type_of(c::view_of(view_of(source))), device,
                                        {source.data, source.byte_offset}, owner);
  // A copy on a GPU would not be in order with the stream that is producing the elements.
  if (!result.is_on_host())
    DeviceMemory::of(result).is_read_only = is_read_only;
  else if (is_read_only)
    result = result.clone();
  if (managed->deleter != nullptr) owner->reset(managed, managed->deleter);
  return result;
}

bool is_read_only(const Tensor& tensor) {
  return !tensor.is_on_host() && DeviceMemory::of(tensor).is_read_only;
}

template <class Managed>
Managed* share(const Tensor& tensor) {
  struct Shared {
    Tensor tensor;
    Shape strides = strides_of(tensor.shape());
    Managed managed{.dl_tensor = dlpack_of({tensor.dtype(), tensor.shape(), nullptr}, strides)};
  };
  const DeviceAddress address = tensor.is_on_host() ? DeviceAddress{tensor.raw()} : tensor.device_address();
  const DLDevice device = device_of(tensor);
  auto* shared = new Shared{tensor};
  Managed& managed = shared->managed;
  managed.dl_tensor.data = address.memory;
  managed.dl_tensor.byte_offset = address.offset;
  managed.dl_tensor.device = device;
  managed.manager_ctx = shared;
  managed.deleter = [](Managed* self) { delete static_cast<Shared*>(self->manager_ctx); };
  return &managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensor* tensor) { return take_over(c::required(tensor, "the tensor"), false); }

Tensor from_dlpack(DLManagedTensorVersioned* tensor) {
  if (c::required(tensor, "the tensor")->version.major != major_version)
    fail("DLPack: expected version {}, found {}.{}", major_version, tensor->version.major,
         tensor->version.minor);
  return take_over(tensor, (tensor->flags & read_only_flag) != 0);
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  if (is_read_only(tensor))
    fail("DLPack: only to_dlpack_versioned can say that a tensor is read-only; use that, or clone it");
  return share<DLManagedTensor>(tensor);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  auto* managed = share<DLManagedTensorVersioned>(tensor);
  managed->version = {major_version, minor_version};
  managed->flags = is_read_only(tensor) ? read_only_flag : 0;
  return managed;
}

}  // namespace weft

using namespace weft;

weft_status weft_tensor_from_dlpack(const DLTensor* tensor, weft_tensor* view) {
  return c::guarded([&] {
    if (c::required(tensor, "the tensor")->device.device_type != kDLCPU)
      fail(
          "DLPack: expected memory on the CPU, found device type {}; a GPU's needs "
          "weft_device_tensor_from_dlpack",
          static_cast<int>(tensor->device.device_type));
    *c::required(view, "the place for the view") = view_of(*tensor);
    view->data = static_cast<std::byte*>(tensor->data) + tensor->byte_offset;
  });
}

weft_status weft_tensor_to_dlpack(const weft_tensor* view, DLTensor* tensor) {
  return c::guarded([&] {
    const TensorView source = c::view_of(*c::required(view, "the view"));
    *c::required(tensor, "the place for the tensor") = dlpack_of(source, interned(strides_of(source.shape)));
  });
}

weft_status weft_device_tensor_from_dlpack(DLManagedTensorVersioned* source, weft_device_tensor** tensor) {
  return c::make_handle(tensor, [&] { return from_dlpack(source); });
}

weft_status weft_device_tensor_to_dlpack(const weft_device_tensor* tensor,
                                         DLManagedTensorVersioned** result) {
  return c::guarded([&] {
    *c::required(result, "the place for the result") = nullptr;
    *result = to_dlpack_versioned(c::required(tensor, "the tensor")->tensor);
  });
}
