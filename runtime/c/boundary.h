#pragma once

// What every function of the C API does with its arguments and its errors.

#include "weft/c_api.h"
#include "weft/context.h"
#include "weft/runtime/fail.h"

struct weft_device_tensor {
  weft::Tensor tensor;
};

namespace weft::c {

weft_status report(weft_status status, const char* message) noexcept;

weft_status guarded(const auto& action) noexcept try {
  action();
  return WEFT_OK;
} catch (const Cancelled& error) {
  return report(WEFT_CANCELLED, error.what());
} catch (const std::exception& error) {
  return report(WEFT_ERROR, error.what());
} catch (...) {
  return report(WEFT_ERROR, "a callback threw an exception");
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail("{} is null", name);
  return pointer;
}

/// Throws unless the type is valid.
TensorView view_of(const weft_tensor& tensor);

inline TensorType type_of(const TensorView& view) {
  return {view.dtype, {view.shape.begin(), view.shape.end()}};
}

/// Puts a handle of what `make` returns in `place`, or null if it throws.
weft_status make_handle(weft_device_tensor** place, const auto& make) noexcept {
  return guarded([&] {
    *required(place, "the place for the tensor") = nullptr;
    auto handle = std::make_unique<weft_device_tensor>();
    handle->tensor = make();
    *place = handle.release();
  });
}

}  // namespace weft::c
