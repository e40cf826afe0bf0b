// weft's side of the GPU benchmarks. `report` is for people and needs no GPU; the rest is for measure.py.
//
//   list kernels|models    a line for each row: its name, tolerance, gigabytes and settings
//   report [ROW...]        the kernels, the bytes moved and the arena of each whole model, for CUDA
//   steps ROW              the same for each step of one row
//   source ROW             its CUDA C
//   tune ROW DEVICE FILE   times every candidate of its kernels and library calls, and keeps the winners
//   write ROW FOLDER       the row's data, for the peer
//   time ROW FOLDER DEVICE LABEL [SETTING]    a contender, as peer.py describes it
//
// `--small` before the command chooses `Scale::small`.

#include <fmt/format.h>

#include <chrono>
#include <iostream>

#include "rows.h"
#include "weft/log.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/tune.h"
#include "weft/weft.h"

using namespace weft;
using namespace weft::bench;
namespace fs = std::filesystem;

namespace {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;

Row find_row(const std::string& name, Scale scale) {
  for (const auto& rows : {model_rows(scale), kernel_rows(scale)})
    if (const auto found = std::ranges::find(rows, name, &Row::name); found != rows.end()) return *found;
  fail("there is no row named '{}'", name);
}

Workload filled(const Row& row) {
  manual_seed(0);
  Workload workload = row.make();
  workload.fill();
  return workload;
}

void list(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    fmt::print("{} {} {}", row.name, row.tolerance, row.gigabytes);
    for (const Switch& each : row.switches) fmt::print(" {}", each.setting);
    fmt::print("\n");
  }
}

void print_report(Words names, Scale scale) {
  if (names.empty()) std::ranges::transform(model_rows(scale), std::back_inserter(names), &Row::name);
  fmt::print("{:<20} {:>8} {:>10} {:>10}\n", "Row", "Kernels", "Moved, GB", "Arena, GB");
  for (const std::string& name : names) {
    const Workload workload = find_row(name, scale).make();
    const Report::Program step = report(workload.graph, workload.options("cuda")).entries.at(0);
    fmt::print("{:<20} {:8} {:10.4g} {:10.4g}\n", name, step.kernels, step.bytes / 1e9,
               step.arena_bytes / 1e9);
  }
}

void print_steps(const Workload& workload) {
  const Report whole = report(workload.graph, workload.options("cuda", timed_options));
  for (const Report::Step& step : whole.entries.at(0).steps) {
    if (step.is_else || step.action == Report::Step::Action::branch) continue;
    Words ops;
    for (const Report::Op& op : step.ops)
      if (!op.is_indexing) ops.push_back(op.name + (op.is_backward ? "'" : ""));
    const std::optional<size_t> kernel = step.kernel;
    fmt::print("{:<24} {:9.3f} MB  {}  {}\n", step.name, step.bytes / 1e6, fmt::join(ops, " "),
               kernel ? whole.kernels[*kernel].schedule : "");
  }
}

void print_source(const Workload& workload) {
  fmt::print("{}", inspect(workload.graph, Stage::cuda, workload.options("cuda", timed_options)));
}

void tune_row(const Workload& workload, const std::string& device, const fs::path& file) {
  CompileOptions options = workload.options(device, timed_options);
  options.tuning = file;
  const TuningReport report = tune(workload.graph, workload.inputs, options);
  for (const TuningReport::Work& work : report.work) {
    fmt::print("{}, {} calls\n", work.name, std::round(work.calls));
    for (const auto& [choice, seconds] : work.candidates)
      fmt::print("{:12.2f} us  {}\n", 1e6 * seconds, choice);
  }
  fmt::print("\n{}", report.table());
}

/// NumPy has neither bf16 nor FP8, so they are written as i16 and u8.
void write(const Workload& workload, const fs::path& folder) {
  const auto save = [&](const std::string& name, const Tensor& tensor) {
    save_npy(folder / (name + ".npy"), Tensor::borrow({tensor.dtype() == bf16       ? i16
                                                       : tensor.dtype() == f8e4m3fn ? u8
                                                                                    : tensor.dtype(),
                                                       tensor.shape()},
                                                      tensor.raw()));
  };
  for (const auto& [name, variable] : workload.state) save(name, variable.storage());
  for (int i = 0; const Tensor& input : workload.inputs) save(fmt::format("input{}", i++), input);
}

/// The elements that peer.py picks too.
Tensor sample_of(const Tensor& result) {
  Tensor sample(f64, {std::min<int64_t>(result.size(), 1 << 16)});
  for (int64_t i = 0; i < sample.size(); ++i) sample.set(i, result.get(i * 1'000'003 % result.size()));
  return sample;
}

/// A first loss says little, so a training step also gives how far the next two have fallen.
std::vector<Tensor> first_results(const Workload& workload, Context& context) {
  const auto step = [&] {
    std::vector<Tensor> results = context.run(workload.inputs);
    for (const Variable& result : workload.results) results.push_back(result.storage());
    std::ranges::transform(results, results.begin(), sample_of);
    return results;
  };
  std::vector<Tensor> first = step(), second = step(), third = step();
  // The third is from a replayed graph, as the timed steps are.
  if (!workload.trains) return third;
  const auto fall = [&](const Tensor& loss) { return first[0].item<double>() - loss.item<double>(); };
  return {first[0], Tensor::from({fall(second[0]), fall(third[0])})};
}

/// One line for all the layers that do the same work.
Profile merged(const Profile& profile) {
  std::map<std::tuple<std::string, double, double>, Profile::Kernel> kinds;
  for (const Profile::Kernel& each : profile.kernels) {
    Profile::Kernel& kind = kinds
                                .try_emplace({each.name, each.flops / each.calls, each.bytes / each.calls},
                                             Profile::Kernel{each.name, each.source})
                                .first->second;
    kind.calls += each.calls;
    kind.seconds += each.seconds;
    kind.flops += each.flops;
    kind.bytes += each.bytes;
  }
  Profile result;
  std::ranges::copy(kinds | std::views::values, std::back_inserter(result.kernels));
  return result;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double median_ms(double seconds, const std::function<double()>& measure) {
  std::vector<double> times;
  for (const Clock::time_point start = Clock::now(); times.empty() || seconds_since(start) < seconds;)
    times.push_back(measure());
  std::ranges::sort(times);
  return 1000 * times[times.size() / 2];
}

void take_turns(const Row& row, const fs::path& folder, const std::string& device, const std::string& label,
                const std::string& setting) {
  GpuOptions gpu = timed_options;
  if (!setting.empty()) {
    const auto found = std::ranges::find(row.switches, setting, &Switch::setting);
    if (found == row.switches.end()) fail("{} has no form with {}", row.name, setting);
    found->apply(gpu);
  }
  const Workload workload = filled(row);
  Context context(compile(workload.graph, workload.options(device, gpu)));
  std::cout << "ready\n";  // reading flushes

  bool is_first = true;
  for (double seconds = 0; std::cin >> seconds;) {
    if (std::exchange(is_first, false)) {
      for (int i = 0; const Tensor& result : first_results(workload, context))
        save_npy(folder / fmt::format("{}.result{}.npy", label, i++), result);
      if (setting.empty())
        files::write(folder / "profile.txt", merged(context.profile("", workload.inputs)).table());
    }
    const double on_device = median_ms(seconds, [&] { return context.time("", workload.inputs); });
    const double whole = median_ms(seconds / 4, [&] {
      const Clock::time_point start = Clock::now();
      context.run(workload.inputs);
      return seconds_since(start);
    });
    std::cout << on_device << ' ' << whole << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Words words(argv + 1, argv + argc);
  const Scale scale = std::erase(words, "--small") > 0 ? Scale::small : Scale::full;
  const auto is = [&](std::string_view command, size_t operands) {
    return words.size() > operands && words[0] == command;
  };
  set_log_callback([](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) fmt::print(stderr, "warning: {}\n", message);
  });
  if (is("list", 1))
    list(words[1] == "kernels" ? kernel_rows(scale) : model_rows(scale));
  else if (is("report", 0))
    print_report({words.begin() + 1, words.end()}, scale);
  else if (is("steps", 1))
    print_steps(find_row(words[1], scale).make());
  else if (is("source", 1))
    print_source(find_row(words[1], scale).make());
  else if (is("tune", 3))
    tune_row(filled(find_row(words[1], scale)), words[2], words[3]);
  else if (is("write", 2))
    write(filled(find_row(words[1], scale)), words[2]);
  else if (is("time", 4))
    take_turns(find_row(words[1], scale), words[2], words[3], words[4], is("time", 5) ? words[5] : "");
  else
    fail("usage: weft-bench-gpu report [ROW...]");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-bench-gpu: %s\n", error.what());
  return 1;
}
