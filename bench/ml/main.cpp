// weft-bench-ml WORKLOAD DIR THREADS [NAME=VALUE...]
//
// Runs a workload once on the arrays in DIR, and prints its seconds and the bytes that it added to the peak
// of resident memory. With the setting result=FILE, it then writes the numbers to check to DIR/FILE.

#include <fmt/core.h>

#include <chrono>
#include <fstream>

#include "weft/io.h"
#include "weft/runtime/fail.h"
#include "workloads.h"

namespace weft::bench {
namespace {

/// A line of /proc/self/status.
int64_t status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(field)) return std::stoll(line.substr(field.size())) * 1024;
  fail("/proc/self/status has no {}", field);
}

void measure(std::span<char*> arguments) {
  Job job{arguments[1], std::stoi(arguments[2])};
  for (const std::string setting : arguments.subspan(3)) {
    const size_t sign = setting.find('=');
    if (sign == std::string::npos) fail("expected NAME=VALUE, found '{}'", setting);
    job.settings[setting.substr(0, sign)] = setting.substr(sign + 1);
  }
  for (auto [name, tensor] :
       {std::pair{"x.npy", &job.x}, {"y.npy", &job.y}, {"x_new.npy", &job.x_new}, {"y_new.npy", &job.y_new}})
    *tensor = load_npy(job.folder / name);
  const Run run = prepare(arguments[0], job);

  const int64_t resident = status_bytes("VmRSS:");
  const auto start = std::chrono::steady_clock::now();
  run.work();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  fmt::print("{} {}\n", time.count(), status_bytes("VmHWM:") - resident);
  if (const std::string& file = job.settings["result"]; !file.empty()) {
    const Tensor result = run.result().to(f64);
    save_npy(job.folder / file, result.reshape({result.size()}));
  }
}

}  // namespace

const std::string& Job::text(const std::string& name) const {
  if (!settings.contains(name)) fail("the setting {} is missing", name);
  return settings.at(name);
}

}  // namespace weft::bench

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: weft-bench-ml WORKLOAD DIR THREADS [NAME=VALUE...]; bench/ml/run starts it\n", stderr);
    return 2;
  }
  try {
    weft::bench::measure({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-bench-ml: %s\n", error.what());
    return 1;
  }
}
