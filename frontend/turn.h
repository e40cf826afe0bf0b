#pragma once

#include <future>
#include <optional>
#include <thread>
#include <vector>

namespace weft::detail {

/// The identities of the variables that a run touches. Both lists are sorted.
struct Footprint {
  std::vector<const void*> used, assigned;  ///< `used` includes `assigned`

  /// Whether either assigns what the other uses.
  bool conflicts_with(const Footprint& other) const;
};

/// While it lives, no other run of a `jit` function assigns what this one uses, or uses what it assigns. Runs
/// that conflict go in the order in which they came, and all others at once.
class Turn {
 public:
  /// Waits for it. The footprint must outlive the turn.
  explicit Turn(const Footprint& footprint);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  const Footprint& footprint_;
  const std::thread::id thread_ = std::this_thread::get_id();
  int ahead_ = 0;                            // earlier turns that conflict with it
  std::optional<std::promise<void>> start_;  // only if it has to wait
};

}  // namespace weft::detail
