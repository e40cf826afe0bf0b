#pragma once

#include <string_view>

#include "gpu/cuda/api.h"
#include "gpu/device.h"

namespace weft::gpu::cuda {

/// Throws unless the driver's status is that of success.
void check(Status status, std::string_view device, std::string_view action);

/// A device's primary context, which weft shares with whatever else in the process uses CUDA.
struct Primary {
  /// Calls a function with this context current, on any thread, and leaves the thread's own as it was.
  Status call(const auto& function, auto... arguments) const {
    if (const Status status = driver().push_context(context); status != 0) return status;
    const Status status = function(arguments...);
    Context* popped = nullptr;
    driver().pop_context(&popped);
    return status;
  }
  /// The same for one of the driver's, which must succeed.
  void require(std::string_view action, auto function, auto... arguments) const {
    check(call(function, arguments...), device, action);
  }
  template <class Object>
  Handle<Object> own(Object* object, auto release) const {
    return gpu::own(object, [primary = *this, release](Object* held) { primary.call(release, held); });
  }
  /// Device memory.
  std::unique_ptr<Buffer> allocate(uint64_t bytes) const;

  Context* context;
  std::string_view device;
};

inline Pointer pointer_to(Address address) { return address.buffer + address.offset; }

}  // namespace weft::gpu::cuda
