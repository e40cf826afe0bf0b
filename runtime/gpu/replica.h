#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "gpu/device.h"
#include "gpu/usage.h"
#include "weft/variable.h"

namespace weft::gpu {

/// A variable's elements on one device, which all executables and contexts there share. It lasts as long as
/// the variable. A run calls `refresh` before it uses them and `commit` once it has written them, and the
/// host's copy is brought up to date only when someone asks for it.
class Replica {
 public:
  /// Allocates it the first time.
  static Replica& of(const Variable& variable, Device& device);
  Replica(detail::VariableState& variable, Device& device);

  Address address() const { return buffer_->address(); }

  Usage& usage() { return usage_; }

  /// Uploads the elements if they have changed elsewhere, once no queued run uses the old ones.
  void refresh();
  /// The variable's elements at some version, in other memory of the device.
  struct Update {
    Tensor elements;
    uint64_t version;
  };
  /// The same, unless it would have to wait. A queued run must then copy the result here, and call `accept`.
  std::optional<Update> refresh_or_stage();
  void accept(const Update& update) { version_.store(update.version, std::memory_order_release); }
  /// Advances the variable's version, and makes this its only current copy. A queued run does so at once: if
  /// it fails, the new version has the elements of the old.
  void commit();
  /// After a run that broke off and may have written some elements: prefers the host's copy, if it is
  /// current.
  void distrust();

  /// Brings the host's copy up to date.
  static void fetch(detail::VariableState& variable);

 private:
  static constexpr uint64_t no_version = UINT64_MAX;

  detail::VariableState& variable_;
  Device& device_;
  std::unique_ptr<Buffer> buffer_;
  std::atomic<uint64_t> version_ = no_version;  // of the variable, that it holds
  Usage usage_;
};

}  // namespace weft::gpu
