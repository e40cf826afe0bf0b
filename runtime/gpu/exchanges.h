#pragma once

#include <map>

#include "collective/exchanger.h"
#include "gpu/device.h"
#include "weft/tensor.h"

namespace weft::gpu {

/// Makes the exchanges of one context's programs: on a second stream if the ranks' GPUs form a group, and
/// else through buffers on the host.
class Exchanges {
 public:
  /// `captures` says whether the context's graphs may hold library calls.
  Exchanges(Exchanger& exchanger, Device& device, Stream& stream, bool captures);

  Exchanger& exchanger() const { return exchanger_; }

  /// Finds the path that all ranks take in a run that involves the others. The first time that it is the
  /// host's, a GPU that could have formed a group logs why.
  void begin_run();
  /// Whether that path is the host's.
  bool goes_through_host() const { return !is_alone_ && !group_; }
  /// Call it before launching a captured graph, which starts its exchanges without the host.
  void start_clock();
  /// Whether the host has no part in an exchange.
  bool stays_on_device(const artifact::Exchange& exchange) const;

  void start(const artifact::Exchange& exchange, Address input, Address result);
  void wait(uint32_t number);
  /// Waits for both streams. Throws if an exchange among the GPUs has failed.
  void finish();
  /// After an error in the middle of a run, waits until no exchange uses the context's memory.
  void abandon() noexcept;

 private:
  struct Staging {
    Tensor buffer;
    std::span<std::byte> data;
    Address result;
  };

  void start_on_device(const artifact::Exchange& exchange, Address input, Address result);
  void start_on_host(const artifact::Exchange& exchange, Address input, Address result);
  void wait_on_host(uint32_t number);

  enum class Path : uint8_t { none, device, host };

  Exchanger& exchanger_;
  Device& device_;
  Stream& stream_;
  const bool is_alone_;                 // so that an exchange is at most a copy
  std::unique_ptr<Buffer> membership_;  // the result of that kind of exchange
  std::shared_ptr<void> own_group_;
  std::shared_ptr<Group> group_;
  std::unique_ptr<Stream> second_stream_;
  // By the number of their exchange.
  std::map<uint32_t, Path> paths_;  // on which its result is still to come
  std::map<uint32_t, std::unique_ptr<Fence>> ends_;
  std::map<uint32_t, Staging> staged_;
  bool has_logged_extreme_ = false;
};

}  // namespace weft::gpu
