#pragma once

#include <string_view>

#include "gpu/cuda/api.h"
#include "gpu/device.h"

namespace weft::gpu::cuda {

/// What CUDA's driver and HIP do in different ways, for one device.
class Platform {
 public:
  /// Where a node goes in a graph: after so many others.
  struct Place {
    Node** node;
    Graph* graph;
    Node* const* after;
    size_t count;
  };

  explicit Platform(const CommonApi& api) : api(api) {}
  virtual ~Platform() = default;

  virtual std::string describe(Status status) const = 0;
  /// Makes the device the calling thread's. `leave` undoes that, and gets what this put into `before`.
  virtual Status enter(int& before) const = 0;
  virtual void leave(int before, Status outcome) const = 0;

  // These are called between those two.
  virtual Status add_kernel_node(Place place, const KernelNode& kernel) const = 0;
  virtual Status add_copy_node(Place place, Pointer to, Pointer from, size_t bytes) const = 0;
  /// Has the stream call `sleep_briefly`.
  virtual Status pause(CuStream* stream) const = 0;
  virtual Status owns(CuStream* stream, bool& answer) const = 0;

  /// Throws unless the driver's status is that of success.
  void check(Status status, std::string_view device, std::string_view action) const;

  const CommonApi& api;

 protected:
  static void sleep_briefly();
};

/// A device's primary context, which weft shares with whatever else in the process uses CUDA or HIP.
struct Primary {
  const CommonApi& api() const { return platform->api; }

  /// Calls a function with this context current, on any thread, and leaves the thread's own as it was.
  Status call(const auto& function, auto... arguments) const {
    int before = 0;
    if (const Status status = platform->enter(before); status != 0) return status;
    const Status status = function(arguments...);
    platform->leave(before, status);
    return status;
  }
  void check(Status status, std::string_view action) const { platform->check(status, device, action); }
  /// As `call`, for one of the driver's, which must succeed.
  void require(std::string_view action, auto function, auto... arguments) const {
    check(call(function, arguments...), action);
  }
  template <class Object>
  Handle<Object> own(Object* object, auto release) const {
    return gpu::own(object, [primary = *this, release](Object* held) { primary.call(release, held); });
  }
  /// Device memory.
  std::unique_ptr<Buffer> allocate(uint64_t bytes) const;

  const Platform* platform;
  std::string_view device;
};

inline Pointer pointer_to(Address address) { return address.buffer + address.offset; }

}  // namespace weft::gpu::cuda
