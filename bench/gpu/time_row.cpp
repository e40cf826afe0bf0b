// usage: time-row DEVICE ROW.weft EXPECTED.safetensors SECONDS [--profile]
//
// Checks a row of make_rows.cpp against a CPU's results, then prints the median milliseconds of a step, from
// the call until the device is idle.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "weft/runtime.h"

using namespace weft;

namespace {

/// As a share of the largest element.
double tolerance_of(DType dtype) {
  return dtype == f64 ? 1e-11 : dtype == f32 ? 1e-4 : dtype == f16 ? 2e-3 : 2e-2;
}

void check(Context& context, const TensorMap& expected) {
  context.run("start", {});
  const int steps = expected.at("steps").item<int>();
  for (int i = 0; i < steps; ++i) context.run("step", {});
  for (int i = 0; const Tensor& sample : context.run("sample", {})) {
    const auto found = sample.to_vector<double>(),
               wanted = expected.at(fmt::format("sample{}", i++)).to_vector<double>();
    // Adam's first step moves each weight by its whole rate, whichever sign rounding gives a tiny gradient.
    const double bound = tolerance_of(sample.dtype()) * (steps > 1 ? 20 : 1) *
                         std::abs(std::ranges::max(wanted, {}, [](double x) { return std::abs(x); }));
    for (size_t j = 0; j < wanted.size(); ++j)
      if (!(std::abs(found.at(j) - wanted[j]) < bound))
        throw Error(fmt::format("found {}, expected {}", found[j], wanted[j]));
  }
}

double median_ms(Context& context, double seconds) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
       times.empty() || Clock::now() < deadline;) {
    const auto start = Clock::now();
    context.run_into("step", {}, {});
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 5) throw Error("usage: time-row DEVICE ROW.weft EXPECTED.safetensors SECONDS [--profile]");
  Context context(Executable::load(argv[2]), {.device = argv[1]});
  check(context, load_safetensors(argv[3]));
  fmt::print("{:.4g}\n", median_ms(context, std::stod(argv[4])));
  if (argc > 5) fmt::print(stderr, "{}", context.profile("step", {}, 3).table());
  return 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
