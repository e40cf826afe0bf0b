#include <algorithm>

#include "c/boundary.h"

using namespace weft;
using c::guarded;
using c::required;

weft_status weft_device_tensor_create(const char* device, const weft_tensor* source,
                                      weft_device_tensor** tensor) {
  return c::make_handle(tensor, [&] {
    const std::string_view name = required(device, "the device");
    const TensorView view = c::view_of(*required(source, "the source"));
    if (view.data == nullptr) return Tensor::uninitialized(c::type_of(view), name);
    const Tensor elements = Tensor::borrow(c::type_of(view), view.data);
    return name == "cpu" ? elements.clone() : elements.to(name);
  });
}

weft_status weft_device_tensor_borrow(const char* device, const weft_tensor* memory, size_t offset,
                                      weft_device_tensor** tensor) {
  return c::make_handle(tensor, [&] {
    const TensorView view = c::view_of(*required(memory, "the memory"));
    return Tensor::borrow_device(c::type_of(view), required(device, "the device"), {view.data, offset});
  });
}

void weft_device_tensor_free(weft_device_tensor* tensor) { delete tensor; }

weft_status weft_device_tensor_describe(const weft_device_tensor* tensor, weft_tensor* type,
                                        const char** device) {
  return guarded([&] {
    const Tensor& own = required(tensor, "the tensor")->tensor;
    *required(type, "the place for the type") = {nullptr, static_cast<int32_t>(own.dtype()),
                                                 static_cast<int32_t>(own.rank()), own.shape().data()};
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole string
    *required(device, "the place for the device") = own.device().data();
  });
}

weft_status weft_device_tensor_read(const weft_device_tensor* tensor, const weft_tensor* destination) {
  return guarded([&] {
    const Tensor& own = required(tensor, "the tensor")->tensor;
    const TensorView view = c::view_of(*required(destination, "the destination"));
    if (c::type_of(view) != own.type())
      fail("the tensor is {}, but the destination is {}", to_string(own.type()), to_string(c::type_of(view)));
    const Tensor host = own.to("cpu");
    if (own.size() > 0)
      std::ranges::copy(host.raw_span(),
                        static_cast<std::byte*>(required(view.data, "the destination's data")));
  });
}
