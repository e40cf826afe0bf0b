#pragma once

// What the executor needs from a GPU. CUDA, HIP and OpenCL implement it. Failures are `Error`s that name the
// device.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "gpu/pool.h"
#include "weft/devices.h"
#include "weft/runtime/artifact.h"

namespace weft {
class Meeting;
}

namespace weft::gpu {

/// A place in a device's memory.
struct Address {
  uint64_t buffer = 0;  ///< the driver's handle or pointer
  uint64_t offset = 0;

  Address operator+(uint64_t bytes) const { return {buffer, offset + bytes}; }
};

/// Owns memory of a device.
class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual Address address() const = 0;
};

/// Owns the kernels of a `Code`, built for a device. Any number of streams may launch them at once.
class Module {
 public:
  virtual ~Module() = default;

  const artifact::Code* code = nullptr;  ///< that it is of
};

/// A moment in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  /// Both must be of one stream, which has been waited for since it recorded them.
  virtual double seconds_since(const Event& earlier) const = 0;
};

/// The end of what a stream had been given at some time, for the host or another stream to wait for.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Any thread may call it.
  virtual void wait() const = 0;
};

/// Puts work that has been made ready on the stream that it is for, which must outlive it.
using Work = std::function<void()>;

/// A queue that does its work in order, for one thread at a time. Calls may return before the work is done,
/// so host memory must stay as it is until `wait`. None takes an empty range or grid.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void upload(std::span<const std::byte> from, Address to) = 0;
  virtual void download(Address from, std::span<std::byte> to) = 0;
  virtual void copy(Address from, Address to, uint64_t bytes) = 0;
  virtual void zero(Address to, uint64_t bytes) = 0;
  /// `scalars` are the launch's, and the phase if the kernel has several.
  virtual void launch(const Module& module, uint32_t kernel, std::span<const Address> operands,
                      Address status, std::span<const uint32_t> scalars) = 0;
  virtual void wait() = 0;
  /// Marks the end of the work so far, and has the device start on it.
  virtual std::unique_ptr<Fence> fence() = 0;
  /// Holds later work back until a fence of any of the device's streams is reached.
  virtual void follow(const Fence& fence) = 0;

  /// Unless the device has a clock, recording an event waits for the stream and reads the host's.
  virtual std::unique_ptr<Event> new_event();
  virtual void record(Event& event);
  /// Holds later work back for a moment, in which the host can get ahead of the device.
  virtual void pause() {}
  /// Holds later work back until another stream has reached an event that it has recorded.
  virtual void await(const Event& /*event*/) {}

  /// A library call, for these addresses of its inputs and its results. Throws if the library is missing or
  /// cannot do it.
  virtual Work plan(const artifact::Call& call, std::span<const Address> operands) = 0;
  /// Does work that puts a library's call on this stream, or joins it to another. A graph that is built has
  /// no node for that, and does it again each time.
  virtual void call_library(const Work& work) { work(); }
  /// The launches, copies and library calls of `enqueue`, with all between two library calls as one launch.
  /// None of it is done now.
  virtual Work build_graph(const std::function<void()>& enqueue);
  /// The same as one launch in all. Meanwhile no thread of the process may synchronise the device.
  virtual Work capture(const std::function<void()>& enqueue);

  /// Calls `enqueue` and waits. If it throws, that waits too, so that no transfer outlives its host memory.
  void complete(const auto& enqueue) {
    try {
      enqueue();
    } catch (...) {
      drain();
      throw;
    }
    wait();
  }

  /// Waits, and drops any error.
  void drain() noexcept;
};

/// The GPUs of a job's ranks, which exchange without their hosts. After a failure its exchanges end at once,
/// with results that mean nothing, so none may be trusted before `settle`.
class Group {
 public:
  virtual ~Group() = default;

  /// Puts an exchange on a stream, in place in its result. All ranks do so in the same order.
  virtual void enqueue(const artifact::Exchange& exchange, Address result, Stream& stream) = 0;
  /// Has the group fail unless this or `settle` is called again within the job's timeout.
  virtual void start_clock() = 0;
  /// Stops that clock, once no exchange is under way. Throws if the group has failed.
  virtual void settle() = 0;
};

/// Devices are found once and last as long as the process. Any thread may use one.
class Device {
 public:
  virtual ~Device() = default;

  const DeviceInfo& info() const { return info_; }
  /// Whether its events tell its own time.
  virtual bool has_clock() const { return false; }

  /// Uninitialised memory. `what` is for the error.
  std::unique_ptr<Buffer> allocate(uint64_t bytes, std::string_view what);
  /// The same from the device's pool, to which it returns. No stream may still be using it then.
  std::shared_ptr<Buffer> allocate_pooled(uint64_t bytes, std::string_view what);
  /// Throws unless these bytes of the caller's are memory of this device.
  virtual void check_borrowed(Address address, uint64_t bytes) = 0;
  /// Host memory that transfers reach without a copy, and without holding up the caller, if there is such.
  virtual std::shared_ptr<std::byte> allocate_pinned(uint64_t bytes);
  /// Builds the best of an artifact's code that the device can run, which must outlive the result. Throws if
  /// it is beyond the device's limits.
  std::unique_ptr<Module> load(const artifact::Artifact& artifact);
  virtual std::unique_ptr<Stream> open_stream() = 0;
  /// The caller's, by the driver's handle. Throws unless it is of this device, and works in order.
  virtual std::unique_ptr<Stream> borrow_stream(void* handle) = 0;

  /// A number that no other GPU of any machine has, or 0 if this kind forms no groups.
  virtual uint64_t group_identity() const { return 0; }
  /// All ranks call it, each with a GPU of its own. Either all get the group, or all get null and the reason.
  virtual std::shared_ptr<Group> form_group(Meeting& /*meeting*/, std::string& /*reason*/) { return nullptr; }

  /// Transfers outside any context's stream, which are complete on return.
  void write(std::span<const std::byte> from, Address to);
  void read(Address from, std::span<std::byte> to);
  void copy(Address from, Address to, uint64_t bytes);

 protected:
  virtual std::unique_ptr<Buffer> new_buffer(uint64_t bytes) = 0;
  virtual bool can_run(const artifact::Code& /*code*/) const { return true; }
  virtual std::unique_ptr<Module> build(const artifact::Code& code) = 0;

  /// Throws unless a kernel fits what the driver says of it once it is built.
  void check_built(const artifact::Kernel& kernel, uint64_t most_threads, uint64_t shared_bytes) const;

  DeviceInfo info_;
  /// Beside those in the `info`.
  struct {
    uint64_t blocks = 0, grid_threads = UINT64_MAX;
    uint64_t parameter_bytes = 0;  ///< for all of a kernel's parameters
    uint64_t operand_bytes = 0;    ///< of those, for each operand
  } limits_;

 private:
  void check_launch(const artifact::Kernel& kernel, const artifact::Launch& launch) const;
  Stream& transfers();

  std::mutex mutex_;  // of the stream
  std::unique_ptr<Stream> transfers_;
  Pool pool_;
};

using Devices = std::vector<std::unique_ptr<Device>>;

/// Each loads its driver and returns at least one device, named "kind:0" and so on, or throws the reason.
Devices find_cuda_devices();
Devices find_hip_devices();
Devices find_opencl_devices();

/// Throws unless a library of this kind of GPU has the function, and it takes such arguments. It loads
/// nothing.
void verify_call(std::string_view kind, const artifact::Call& call);

/// What comes before the colon of a device's name.
inline std::string_view kind_of(std::string_view name) { return name.substr(0, name.find(':')); }

/// The GPU that `find_device` describes. Throws its problem.
Device& open_device(std::string_view name);

}  // namespace weft::gpu
