#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "execute/engine.h"
#include "gpu/device.h"

namespace weft::gpu {

/// One context's inputs and outputs on the device, and their way to and from the host. Their addresses never
/// change, so a captured graph serves any tensors.
///
/// A run calls `upload`, enqueues its steps, calls `upload_ahead` and `download`, waits for the stream and
/// calls `deliver`. If it breaks off, it calls `abandon`. With tensors on the device it calls only `load` and
/// `store`.
class Ports {
 public:
  Ports(const artifact::Artifact& artifact, Device& device, Stream& stream);

  Address input(size_t position) const { return inputs_[position].buffer->address(); }
  Address output(size_t position) const { return outputs_[position].buffer->address(); }

  /// As `Context::prefetch`.
  void prefetch(const std::vector<Tensor>& inputs);

  void upload(const Signature& entry, std::span<void* const> inputs);
  /// Sends what `prefetch` named on a second stream, and returns once it has arrived.
  void upload_ahead();
  void download(const Signature& entry, std::span<void* const> outputs);
  void deliver(const Signature& entry, std::span<void* const> outputs) const;
  void abandon() { arrived_.clear(); }

  /// Copy within the device, and pad and trim on the way.
  void load(const Signature& entry, const DeviceCall& call);
  void store(const Signature& entry, const DeviceCall& call);

 private:
  /// Large enough for any entry's port at one position.
  struct Slot {
    uint64_t bytes = 0;
    std::unique_ptr<Buffer> buffer;
    std::byte* staging = nullptr;  ///< page-locked, if the port has that
  };

  std::vector<Slot> allocate(std::vector<Port> Signature::* side, std::string_view kind);
  static void send(Stream& stream, std::span<const std::byte> from, const Slot& to);

  const artifact::Artifact& artifact_;
  Device& device_;
  Stream& stream_;
  std::vector<std::shared_ptr<std::byte>> pinned_;
  std::vector<Slot> inputs_, outputs_;
  std::map<const Port*, Tensor> paddings_;  // on the device, full of the pad value; made when first needed

  // Made by the first `prefetch`.
  std::vector<Slot> ahead_;
  std::unique_ptr<Stream> second_stream_;
  std::unique_ptr<Event> taken_;  // when a run has copied what it needs out of `ahead_`
  // Holding the tensors keeps any other from taking their addresses.
  std::vector<Tensor> named_, arrived_;
};

}  // namespace weft::gpu
