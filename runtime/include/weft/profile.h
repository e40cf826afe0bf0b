#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

/// Where the time of an entry goes. `Context::profile` makes it.
struct Profile {
  /// One launch of the step list. Figures are for one run of the entry, on average.
  struct Kernel {
    std::string name;               ///< as in `weft inspect --stage kernel`, or a library's routine
    std::string source;             ///< the line of its main op
    double calls = 0, seconds = 0;  ///< how often it ran, and the time of those calls together
    double flops = 0;               ///< as written; what attention skips counts too
    double bytes = 0;               ///< of its operands and results, each once
    double fastest = 0;             ///< the seconds of its shortest call in any run
  };
  /// One call in the last run.
  struct Event {
    size_t kernel;          ///< a position in `kernels`
    double start, seconds;  ///< since the run began, and how long it took; both in seconds
  };

  /// In the order of their first calls.
  std::vector<Kernel> kernels;
  std::vector<Event> events;  ///< in order; at most a million
  /// Whether the times are between events on the device, as on CUDA, and not by the host's clock.
  bool has_device_clock = false;

  /// A line for each kernel, slowest first.
  std::string table() const;
  /// The events as JSON for chrome://tracing or Perfetto.
  std::string chrome_trace() const;
};

}  // namespace weft
