#include "gpu/ports.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/memory.h"
#include "execute/selection.h"
#include "gpu/device_memory.h"
#include "weft/runtime/parallel.h"

namespace weft::gpu {
namespace {

/// Locked memory is taken from the whole system, so a larger port is left to the driver's own buffers.
constexpr uint64_t most_staged_bytes = 256 << 20;
/// One piece travels while the host copies the next.
constexpr size_t piece_bytes = 4 << 20;

/// One core copies at a fraction of the bus's speed.
void copy_in_parallel(std::span<std::byte> to, const std::byte* from) {
  constexpr size_t share = piece_bytes / 8;
  if (to.size() <= 2 * share) return static_cast<void>(std::memcpy(to.data(), from, to.size()));
  run_in_parallel(static_cast<int64_t>(round_up(to.size(), share) / share), 0, {}, [&](int64_t i, int) {
    std::memcpy(to.data() + i * share, from + i * share, std::min(share, to.size() - i * share));
  });
}

Piece piece_of(const Signature& entry, const Port& port, const Tensor& whole, const DeviceCall& call) {
  return {entry, port, {whole.dtype(), whole.shape(), nullptr}, call.first_row, call.rows};
}

}  // namespace

Ports::Ports(const artifact::Artifact& artifact, Device& device, Stream& stream)
    : artifact_(artifact),
      device_(device),
      stream_(stream),
      inputs_(allocate(&Signature::inputs, "input")),
      outputs_(allocate(&Signature::outputs, "output")) {}

std::vector<Ports::Slot> Ports::allocate(std::vector<Port> Signature::* side, std::string_view kind) {
  std::vector<const Port*> largest;
  for (const artifact::Program& entry : artifact_.entries)
    for (size_t i = 0; const Port& port : entry.signature.*side) {
      if (i == largest.size()) largest.push_back(&port);
      if (port.type.bytes() > largest[i]->type.bytes()) largest[i] = &port;
      ++i;
    }
  const auto room_for = [&](const Slot& slot) {
    return artifact_.pinned_staging && slot.bytes <= most_staged_bytes ? round_up(slot.bytes, cache_line) : 0;
  };
  std::vector<Slot> slots;
  slots.reserve(largest.size());
  uint64_t total = 0;
  for (const Port* port : largest) {
    slots.push_back(
        {port->type.bytes(), device_.allocate(port->type.bytes(), fmt::format("{} '{}'", kind, port->name))});
    total += room_for(slots.back());
  }
  if (total == 0) return slots;
  std::byte* next = pinned_.emplace_back(device_.allocate_pinned(total)).get();
  for (Slot& slot : slots)
    if (room_for(slot) > 0) slot.staging = std::exchange(next, next + room_for(slot));
  return slots;
}

void Ports::send(Stream& stream, std::span<const std::byte> from, const Slot& to) {
  if (to.staging == nullptr) return stream.upload(from, to.buffer->address());
  for (size_t done = 0; done < from.size(); done += piece_bytes) {
    const std::span piece(to.staging + done, std::min(piece_bytes, from.size() - done));
    copy_in_parallel(piece, from.data() + done);
    stream.upload(piece, to.buffer->address() + done);
  }
}

void Ports::prefetch(const std::vector<Tensor>& inputs) {
  if (!artifact_.pinned_staging || !std::ranges::all_of(inputs, &Tensor::is_on_host)) return;
  if (!taken_) {
    ahead_ = allocate(&Signature::inputs, "the next input");
    second_stream_ = device_.open_stream();
    taken_ = stream_.new_event();
  }
  // Inputs beyond their slots are a batch that will be split, and could not be used.
  named_ = inputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].bytes() > ahead_[i].bytes) named_.clear();
}

void Ports::upload(const Signature& entry, std::span<void* const> inputs) {
  const std::vector<Tensor> arrived = std::exchange(arrived_, {});
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t bytes = entry.inputs[i].type.bytes();
    if (bytes == 0) continue;
    if (i < arrived.size() && arrived[i].raw() == inputs[i] && arrived[i].bytes() == bytes)
      stream_.copy(ahead_[i].buffer->address(), input(i), bytes);
    else
      send(stream_, {static_cast<const std::byte*>(inputs[i]), bytes}, inputs_[i]);
  }
  if (!named_.empty()) stream_.record(*taken_);
}

void Ports::upload_ahead() {
  if (named_.empty()) return;
  std::vector<Tensor> named = std::exchange(named_, {});
  second_stream_->complete([&] {
    second_stream_->await(*taken_);
    for (size_t i = 0; i < named.size(); ++i)
      if (named[i].bytes() > 0) send(*second_stream_, named[i].raw_span(), ahead_[i]);
  });
  arrived_ = std::move(named);
}

void Ports::download(const Signature& entry, std::span<void* const> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::byte* to =
        outputs_[i].staging != nullptr ? outputs_[i].staging : static_cast<std::byte*>(outputs[i]);
    if (const size_t bytes = entry.outputs[i].type.bytes(); bytes > 0)
      stream_.download(output(i), {to, bytes});
  }
}

void Ports::deliver(const Signature& entry, std::span<void* const> outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i)
    if (const size_t bytes = entry.outputs[i].type.bytes(); bytes > 0 && outputs_[i].staging != nullptr)
      copy_in_parallel({static_cast<std::byte*>(outputs[i]), bytes}, outputs_[i].staging);
}

void Ports::load(const Signature& entry, const DeviceCall& call) {
  named_.clear();
  arrived_.clear();
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Port& port = entry.inputs[i];
    const Piece piece = piece_of(entry, port, call.inputs[i], call);
    const Address whole = DeviceMemory::address_of(call.inputs[i]), slot = input(i);
    if (piece.has_gaps()) {
      if (!paddings_.contains(&port))
        paddings_.emplace(&port, DeviceMemory::upload(Tensor::full(port.type, port.pad_value), device_));
      stream_.copy(DeviceMemory::address_of(paddings_.at(&port)), slot, port.type.bytes());
    }
    piece.for_each_stretch(
        [&](size_t from, size_t to, size_t bytes) { stream_.copy(whole + from, slot + to, bytes); });
    piece.for_each_repeat(
        [&](size_t from, size_t to, size_t bytes) { stream_.copy(slot + from, slot + to, bytes); });
  }
}

void Ports::store(const Signature& entry, const DeviceCall& call) {
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const Address whole = DeviceMemory::address_of(call.outputs[i]), slot = output(i);
    piece_of(entry, entry.outputs[i], call.outputs[i], call)
        .for_each_stretch(
            [&](size_t to, size_t from, size_t bytes) { stream_.copy(slot + from, whole + to, bytes); });
  }
}

}  // namespace weft::gpu
