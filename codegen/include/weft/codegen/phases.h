#pragma once

#include <functional>
#include <string_view>
#include <utility>

namespace weft::codegen {

/// While it lives, it hears of each phase that a compile on this thread begins, such as a pass.
class PhaseListener {
 public:
  explicit PhaseListener(std::function<void(std::string_view phase)> hear)
      : hear_(std::move(hear)), outer_(std::exchange(innermost_, this)) {}
  PhaseListener(const PhaseListener&) = delete;
  PhaseListener& operator=(const PhaseListener&) = delete;
  ~PhaseListener() { innermost_ = outer_; }

  static void announce(std::string_view phase) {
    if (innermost_ != nullptr) innermost_->hear_(phase);
  }

 private:
  static inline thread_local const PhaseListener* innermost_ = nullptr;
  std::function<void(std::string_view)> hear_;
  const PhaseListener* outer_;
};

}  // namespace weft::codegen
