// usage: weft-bench-clblast [DEVICE [SIZE...]]
//
// Times square matmuls on an OpenCL device, by CLBlast and by the generated kernel in turns, and prints the
// medians as a table.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "weft/log.h"
#include "weft/runtime/fail.h"
#include "weft/weft.h"

using namespace weft;

namespace {

constexpr size_t least_rounds = 5;
constexpr std::chrono::milliseconds least_time(500);

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void print_row(const std::string& device, DType dtype, int64_t batches, int64_t n) {
  const std::vector inputs{Tensor::full({dtype, {batches, n, n}}, 0.5),
                           Tensor::full({dtype, {batches, n, n}}, 0.25)};
  const Graph graph = jit([](Value a, Value b) { return matmul(a, b); }).graph(inputs[0], inputs[1]);
  // Optimised code would not call the library for a small product.
  Context library(compile(graph, {.target = device, .optimize = false}));
  Context generated(compile(graph, {.target = device, .gpu = {.clblast = false}}));
  if (library.profile("", inputs).kernels.at(0).name != "clblast_gemm") fail("CLBlast did not run");
  if (library.run(inputs)[0].to_vector<double>() != generated.run(inputs)[0].to_vector<double>())
    fail("the two results differ");
  std::vector<double> of_library, of_generated;
  const auto start = std::chrono::steady_clock::now();
  while (of_library.size() < least_rounds || std::chrono::steady_clock::now() - start < least_time) {
    of_library.push_back(1000 * library.time("", inputs));
    of_generated.push_back(1000 * generated.time("", inputs));
  }
  const double ours = median(of_generated), theirs = median(of_library);
  fmt::print("| {} | {} | {} | {:.4g} | {:.4g} | {:.2f} |\n", name_of(dtype), batches, n, ours, theirs,
             ours / theirs);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  set_log_callback([](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) fmt::print(stderr, "warning: {}\n", message);
  });
  std::vector<int64_t> sizes;
  for (int i = 2; i < argc; ++i) sizes.push_back(std::stoll(argv[i]));
  if (sizes.empty()) sizes = {32, 64, 128, 256, 512, 1024};
  fmt::print("| Type | Batch | Size | Generated, ms | CLBlast, ms | Speed-up |\n|---|---|---|---|---|---|\n");
  const std::string device = argc > 1 ? argv[1] : "opencl";
  for (const DType dtype : {f32, f64}) {
    for (const int64_t n : sizes) print_row(device, dtype, 1, n);
    print_row(device, dtype, 16, 128);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-bench-clblast: %s\n", error.what());
  return 1;
}
