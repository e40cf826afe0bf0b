#include "weft/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace weft {

std::string Profile::table() const {
  std::vector<Kernel> sorted = kernels;
  std::ranges::sort(sorted, std::greater(), &Kernel::seconds);
  double total = 0;
  for (const Kernel& kernel : sorted) total += kernel.seconds;
  std::string text = fmt::format("{:>10} {:>6} {:>6} {:>8} {:>7}  {:<22} {}\n", "ms", "share", "calls",
                                 "GFLOP/s", "GB/s", "kernel", "source");
  for (const auto& [name, source, calls, seconds, flops, bytes, fastest] : sorted)
    text +=
        fmt::format("{:10.4f} {:5.1f}% {:6g} {:8.1f} {:7.1f}  {:<22} {}\n", 1e3 * seconds,
                    100 * seconds / total, calls, flops / seconds / 1e9, bytes / seconds / 1e9, name, source);
  return text;
}

std::string Profile::chrome_trace() const {
  using Json = nlohmann::json;
  const auto quoted = [](const std::string& text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::string text = R"({"traceEvents": [)";
  for (const Event& event : events) {
    const Kernel& kernel = kernels.at(event.kernel);
    text += fmt::format(
        R"({}{{"name": {}, "ph": "X", "pid": 1, "tid": 1, "ts": {:.3f}, "dur": {:.3f}, "args": {{"source": {}, "flops": {}, "bytes": {}}}}})",
        &event == events.data() ? "\n" : ",\n", quoted(kernel.name), 1e6 * event.start, 1e6 * event.seconds,
        quoted(kernel.source), kernel.flops / kernel.calls, kernel.bytes / kernel.calls);
  }
  return text + "\n]}\n";
}

}  // namespace weft
