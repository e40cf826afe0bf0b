#include "weft/log.h"

#include <memory>
#include <string>

#include "weft/runtime/fork.h"

namespace weft {
namespace {

std::mutex mutex;
std::shared_ptr<const LogCallback> current;

}  // namespace

void set_log_callback(LogCallback callback) {
  auto next = callback ? std::make_shared<const LogCallback>(std::move(callback)) : nullptr;
  const Lock lock(mutex);
  current.swap(next);
}

void log_message(LogLevel level, std::string_view message) {
  std::shared_ptr<const LogCallback> callback;
  {
    const Lock lock(mutex);
    callback = current;
  }
  if (callback)
    NoFork::afterwards([callback, level, text = std::string(message)] { (*callback)(level, text); });
}

}  // namespace weft
