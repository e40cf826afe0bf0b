#pragma once

#include <mutex>
#include <string>

#include "weft/log.h"

namespace weft::testing {

/// Collects what weft logs while it lives.
class Log {
 public:
  Log() {
    set_log_callback([this](LogLevel level, std::string_view message) {
      const std::scoped_lock lock(mutex_);
      text += (level == LogLevel::warning ? "warning: " : "") + std::string(message) + "\n";
    });
  }
  ~Log() { set_log_callback({}); }

  std::string text;

 private:
  std::mutex mutex_;
};

}  // namespace weft::testing
