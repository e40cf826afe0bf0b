#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace weft {

/// How much a message matters. Errors are thrown, not logged.
enum class LogLevel : uint8_t {
  info,     ///< such as a `jit` function that is traced again
  warning,  ///< such as a damaged entry of the compile cache
};

/// Gets each message, on whichever thread has it, so maybe on several at once. It must not throw.
using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

/// Replaces the callback of the process. Without one, weft prints nothing.
void set_log_callback(LogCallback callback);

/// Hands a message to that callback.
void log_message(LogLevel level, std::string_view message);

}  // namespace weft
