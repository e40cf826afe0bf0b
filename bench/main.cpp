// weft's side of bench/run: `weft-bench ROW DIR THREADS [avx2]`. harness/worker.py describes the protocol.
// The row "exported" is DIR/model.onnx, and "probe" answers with the machine's FMA peak and bandwidth instead
// of a time. `avx2` holds the code and the peak to x86-64-v3. `weft-bench compile ROUNDS` prints compile
// times, `weft-bench deployment ROUNDS THREADS` the costs of loading and calling, `weft-bench precision
// ROUNDS THREADS` the gains of narrow types, and `weft-bench sparse ROUNDS THREADS` those of a sparse
// embedding.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "compile_time.h"
#include "deployment.h"
#include "precision.h"
#include "probe.h"
#include "rows.h"
#include "sparse.h"
#include "weft/io.h"

using namespace weft;

namespace {

constexpr int checked_steps = 5;
// A turn has this many calls at least, unless they take that long. harness/workload.py has the same rule.
constexpr size_t minimum_calls = 5;
constexpr std::chrono::seconds longest_turn{2};
constexpr double warm_up_share = 0.2;

TensorMap read_arrays(const std::filesystem::path& folder) {
  TensorMap arrays;
  for (const auto& file : std::filesystem::directory_iterator(folder))
    if (const std::string name = file.path().stem();
        file.path().extension() == ".npy" && !name.starts_with("result."))
      arrays[name] = load_npy(file);
  return arrays;
}

Tensor result_of(const bench::Workload& workload) {
  if (!workload.restore) return workload.call();
  Tensor losses(f32, {checked_steps});
  for (float& loss : losses.span<float>()) loss = workload.call().item<float>();
  return losses;
}

double median_ms(const bench::Workload& workload, double seconds, size_t minimum) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  const auto begin = Clock::now();
  const auto deadline = begin + std::chrono::duration<double>(seconds);
  for (auto end = begin; end < deadline || (times.size() < minimum && end < begin + longest_turn);) {
    const auto start = Clock::now();
    workload.call();
    end = Clock::now();
    times.push_back(std::chrono::duration<double, std::milli>(end - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void serve(const std::function<std::string(double seconds)>& turn) {
  std::cout << "ready\n";
  for (double seconds = 0; std::cin >> seconds;) std::cout << turn(seconds) << '\n';  // reading flushes
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3 && std::string_view(argv[1]) == "compile") {
    std::cout << bench::compile_times(std::max(std::stoi(argv[2]), 1));
    return 0;
  }
  if (argc == 4 && std::string_view(argv[1]) == "deployment") {
    std::cout << bench::deployment_costs(std::max(std::stoi(argv[2]), 1), std::stoi(argv[3]));
    return 0;
  }
  if (argc == 4 && std::string_view(argv[1]) == "precision") {
    std::cout << bench::precision_gains(std::max(std::stoi(argv[2]), 1), std::stoi(argv[3]));
    return 0;
  }
  if (argc == 4 && std::string_view(argv[1]) == "sparse") {
    std::cout << bench::sparse_steps(std::max(std::stoi(argv[2]), 1), std::stoi(argv[3]));
    return 0;
  }
  const bool is_held_to_avx2 = argc == 5 && std::string_view(argv[4]) == "avx2";
  if (argc != 4 && !is_held_to_avx2) {
    std::cerr
        << "usage: weft-bench ROW|probe DIR THREADS [avx2], compile ROUNDS, or deployment|precision|sparse "
           "ROUNDS THREADS; bench/run calls it\n";
    return 2;
  }
  const std::string_view row = argv[1];
  const std::filesystem::path folder = argv[2];
  const int threads = std::stoi(argv[3]);
  if (row == "probe") {
    serve([&](double seconds) {
      return fmt::format("{} {}", bench::peak_gflops(threads, seconds, is_held_to_avx2),
                         bench::bandwidth_gbs(threads, seconds));
    });
    return 0;
  }
  const bench::Settings settings{threads, is_held_to_avx2 ? "x86-64-v3" : ""};
  const TensorMap arrays = read_arrays(folder);
  const bench::Workload workload = row == "exported"
                                       ? bench::import_row(folder / "model.onnx", arrays, settings)
                                       : bench::build_row(row, arrays, settings);
  save_npy(folder / "result.weft.npy", result_of(workload));
  serve([&](double seconds) {
    if (workload.restore) workload.restore();
    median_ms(workload, seconds * warm_up_share, 1);
    return fmt::format("{}", median_ms(workload, seconds, minimum_calls));
  });
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-bench: %s\n", error.what());
  return 1;
}
