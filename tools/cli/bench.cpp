#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "escape.h"
#include "inputs.h"
#include "load.h"
#include "progress.h"
#include "weft/runtime/files.h"

namespace weft::cli {
namespace {

// Reading the clock costs some tens of nanoseconds, so shorter runs are timed in batches of about this long.
constexpr double min_sample_ms = 0.02;
constexpr double warm_up_share = 0.1;

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Times batches of runs for `total_ms`, and at least one. Returns the sorted times of one run in each.
std::vector<double> sample(const auto& run, size_t batch, double total_ms) {
  std::vector<double> samples;
  const Stopwatch total;
  do {
    const Stopwatch watch;
    for (size_t i = 0; i < batch; ++i) run();
    samples.push_back(watch.milliseconds() / static_cast<double>(batch));
  } while (total.milliseconds() < total_ms);
  std::ranges::sort(samples);
  return samples;
}

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size()))];
}

}  // namespace

void bench_command(const RunOptions& options, const BenchOptions& bench) {
  const TensorMap given = read_inputs(options);
  const Stopwatch loading;
  const Model model = load_model(options.model, given);
  const double load_ms = loading.milliseconds();
  model.protect_from(bench.trace);
  const Signature& entry = model.entry();
  const Stopwatch compiling;
  const Executable executable = during("compiling", [&] { return model.executable(); });
  const double compile_ms = model.is_artifact() ? 0 : compiling.milliseconds();

  Context context(executable, options.context);
  std::vector<Tensor> outputs;
  const std::vector<Tensor> inputs =
      complete_inputs(entry, given, options.model,
                      [&](const std::vector<Tensor>& trial) { outputs = context.run(entry.name, trial); });
  std::vector<TensorType> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &Tensor::type);
  outputs.clear();
  for (const TensorType& type : executable.output_types(entry.name, types))
    outputs.emplace_back(type.dtype, type.shape);
  const auto run = [&] { context.run_into(entry.name, inputs, outputs); };

  const double total_ms = 1000 * bench.seconds;
  const double estimate_ms = std::max(quantile(sample(run, 1, warm_up_share * total_ms), 0.5), 1e-6);
  const size_t batch = 1 + static_cast<size_t>(min_sample_ms / estimate_ms);
  const std::vector<double> samples = sample(run, batch, total_ms);
  const double median_ms = quantile(samples, 0.5), p90_ms = quantile(samples, 0.9);
  const size_t runs = samples.size() * batch;
  const EntryStatistics cost = model.statistics(executable, entry);
  const int profiled_runs = std::clamp<size_t>(runs / 4, 1, 1000);
  const Profile profile =
      bench.profile || !bench.trace.empty() ? context.profile(entry.name, inputs, profiled_runs) : Profile();
  if (!bench.trace.empty()) files::write(bench.trace, profile.chrome_trace());

  if (bench.json) {
    using Json = nlohmann::ordered_json;
    Json report{{"entry", entry.name},
                {"median_ms", median_ms},
                {"min_ms", samples.front()},
                {"p90_ms", p90_ms},
                {"runs", runs},
                {"load_ms", load_ms},
                {"compile_ms", compile_ms},
                {"kernels", cost.kernels},
                {"arena_bytes", cost.arena_bytes},
                {"live_bytes", cost.live_bytes}};
    if (bench.profile) {
      Json& kernels = report["profile"] = Json::array();
      for (const auto& [name, source, calls, seconds, flops, bytes, fastest] : profile.kernels)
        kernels.push_back({{"kernel", name},
                           {"source", source},
                           {"calls", calls},
                           {"ms", 1000 * seconds},
                           {"flops", flops},
                           {"bytes", bytes}});
    }
    fmt::print("{}\n", report.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
    return;
  }
  fmt::print("{}\n", printable(to_string(entry)));
  fmt::print("  median   {:.4g} ms (fastest {:.4g}, 90th percentile {:.4g}; {} runs)\n", median_ms,
             samples.front(), p90_ms, runs);
  fmt::print("  load     {:.1f} ms\n  compile  {:.1f} ms\n", load_ms, compile_ms);
  fmt::print("  kernels  {}\n  arena    {} bytes\n", cost.kernels, cost.arena_bytes);
  if (bench.profile) fmt::print("\n{}", printable_lines(profile.table()));
}

}  // namespace weft::cli
