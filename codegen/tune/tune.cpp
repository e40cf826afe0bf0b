// Kernels are timed where they will run: within the whole entry, on its real inputs, and with the cache as
// the kernels before them leave it. Each round gives every kernel and every call its next candidate, so the
// rounds are as many as the most candidates that any has.

#include "weft/codegen/tune.h"

#include "driver/planned.h"
#include "tune/choices.h"
#include "weft/codegen/phases.h"
#include "weft/context.h"
#include "weft/devices.h"
#include "weft/runtime/files.h"
#include "weft/runtime/steps.h"

namespace weft::codegen {
namespace {

constexpr int runs_per_round = 5;
// On a CPU. The first run of a turn fills the cache.
constexpr int turns_per_round = 5, runs_per_turn = 3;
// A smaller gain may be noise, and the default stays.
constexpr double least_gain = 0.02;
// Work with a smaller share of a run is not worth compiling again.
constexpr double least_share = 5e-4;
// No other schedule brings generated kernels level with a library that is so many times as fast.
constexpr double hopeless = 2;

/// The calls of each search's steps, and their seconds at the fastest.
using Totals = std::map<size_t, Profile::Kernel>;

Totals totals_of(const Profile& profile) {
  Totals totals;
  for (const Profile::Kernel& step : profile.kernels) {
    Profile::Kernel& total = totals[std::stoull(step.source)];
    total.calls += step.calls;
    total.seconds += step.calls * step.fastest;
  }
  return totals;
}

/// The search for one kernel or call.
struct Search {
  bool is_over() const { return work.candidates.size() >= choices.size(); }
  /// The next to be timed, or at last the winner.
  const std::string& choice() const { return choices[is_over() ? work.winner : work.candidates.size()]; }
  double best() const { return work.candidates.empty() ? HUGE_VAL : work.candidates[work.winner].seconds; }

  void record(std::string choice, double seconds) {
    if (!work.candidates.empty() && seconds < std::min(best(), (1 - least_gain) * work.candidates[0].seconds))
      work.winner = work.candidates.size();
    work.candidates.push_back({std::move(choice), seconds});
  }

  TuningReport::Work work;
  std::vector<std::string> choices;
  bool is_declined = false;      ///< whether a call is by default
  std::vector<size_t> fallback;  ///< of a call: the kernel of each launch
};

/// The best of the targets whose code the device can run.
Target target_on(const DeviceInfo& device, const CompileOptions& options) {
  const std::vector<Target> targets = targets_for(options);
  return *llvm::find_if(targets, [&](const Target& target) {
    return artifact::serves(target.architecture, device.architecture);
  });
}

class Tuner {
 public:
  Tuner(Subject& subject, const DeviceInfo& device)
      : subject_(subject),
        architecture_(device.architecture),
        planned_(subject, nullptr, Choices()),
        target_(subject.target.is_gpu() ? target_on(device, subject.options) : planned_.target) {
    host_text_ = planned_.kernels.text_for(planned_.artifact.prepares);
    for (ir::KernelOp kernel : kernels_of(planned_.kernels.module()))
      searches_.push_back({{kernel->getParentOfType<ir::Function>().getName().str(), key_of(kernel, target_)},
                           candidates_for(kernel, target_)});
    for (artifact::Program& entry : planned_.artifact.entries) {
      if (artifact::involves_others(entry.steps))
        fail(
            "tune: the entry '{}' works with other ranks; tune the same graph for one, whose file serves "
            "them all",
            entry.signature.name);
      for_each_step(entry.steps, [&](artifact::Step& step, int) { enlist(step); });
    }
  }

  TuningReport run(std::string_view entry, const std::vector<Tensor>& inputs) {
    // It keeps the prepared weights for the rounds that follow.
    std::optional<Context> first;
    for (int round = 1;; ++round) {
      PhaseListener::announce(fmt::format("round {}", round));
      const Executable executable = next_executable();
      if (!first) first.emplace(executable);
      Context context(executable);
      if (target_.is_gpu() ? record(totals_of(context.profile(entry, inputs, runs_per_round)))
                           : record(in_turns(context, *first, entry, inputs)))
        continue;
      if (!target_.is_gpu()) confirm(in_turns(context, *first, entry, inputs));
      return report();
    }
  }

 private:
  /// A processor's speed drifts by more than schedules differ. So the defaults run in turns with the
  /// candidates, whose times are scaled as if the defaults were as fast as in the first round.
  Totals in_turns(Context& candidates, Context& defaults, std::string_view entry,
                  const std::vector<Tensor>& inputs) const {
    std::map<size_t, std::vector<double>> ratios;
    Totals totals;
    for (int turn = 0; turn < turns_per_round; ++turn) {
      totals = totals_of(defaults.profile(entry, inputs, runs_per_turn));
      for (const auto& [number, total] : totals_of(candidates.profile(entry, inputs, runs_per_turn)))
        ratios[number].push_back(totals[number].seconds > 0 ? total.seconds / totals[number].seconds : 1);
    }
    std::erase_if(totals, [](const auto& each) { return each.second.calls == 0; });
    for (auto& [number, total] : totals) {
      const auto& earlier = searches_[number].work.candidates;
      std::vector<double>& own = ratios[number];
      if (earlier.empty() || own.empty()) continue;
      llvm::sort(own);
      total.seconds = own[own.size() / 2] * earlier[0].seconds * total.calls;
    }
    return totals;
  }

  /// The best of many times is partly luck, so a winner must beat its default once more.
  void confirm(const Totals& totals) {
    for (const auto& [number, total] : totals) {
      TuningReport::Work& work = searches_[number].work;
      if (work.winner == 0) continue;
      work.candidates[work.winner].seconds = total.seconds / total.calls;
      if (total.seconds / total.calls >= (1 - least_gain) * work.candidates[0].seconds) work.winner = 0;
    }
  }

  /// A profile gives back a step's source, which therefore names its search.
  void enlist(artifact::Step& step) {
    if (auto* launch = std::get_if<artifact::Launch>(&step.action))
      launch->source = std::to_string(launch->kernel);
    if (auto* call = std::get_if<artifact::Call>(&step.action))
      call->source = std::to_string(search_for(*call));
    const auto* choice = std::get_if<artifact::Choice>(&step.action);
    if (choice == nullptr || choice->preferred.size() != 1) return;
    const auto* call = std::get_if<artifact::Call>(&choice->preferred[0].action);
    if (call == nullptr) return;
    std::vector<size_t>& fallback = searches_[search_for(*call)].fallback;
    fallback.clear();
    for (const artifact::Step& each : choice->fallback)
      if (const auto* launch = std::get_if<artifact::Launch>(&each.action))
        fallback.push_back(launch->kernel);
  }

  size_t search_for(const artifact::Call& call) {
    const auto [place, is_new] = calls_.try_emplace(key_of(call), searches_.size());
    if (is_new)
      searches_.push_back(
          {{call.name(), place->first}, candidates_for(call), call.is_declined_on(architecture_)});
    return place->second;
  }

  /// The seconds of a call's fallback at its best so far.
  double fallback_seconds(const Search& call) const {
    double seconds = 0;
    for (const size_t kernel : call.fallback) seconds += searches_[kernel].best();
    return seconds;
  }

  bool tries_fallback(const Search& call) const {
    const auto is_open = [&](size_t kernel) { return !searches_[kernel].is_over(); };
    const double seconds = fallback_seconds(call);
    return call.is_over() && llvm::any_of(call.fallback, is_open) &&
           (std::isinf(seconds) || seconds < hopeless * call.best());
  }

  Executable next_executable() {
    planned_.choices = {};
    for (const Search& search : searches_)
      if (!search.choices.empty())
        planned_.choices.by_key[search.work.key] =
            tries_fallback(search) ? generated_kernels : search.choice();
    artifact::Artifact artifact = planned_.artifact;
    planned_.choices.apply_to(artifact);
    CompileOptions options = subject_.options;
    options.cache = false;  // nobody will want this code again
    artifact.code = {target_.is_gpu() ? planned_.gpu_code(target_, options.verify_passes)
                                      : planned_.cpu_code(options)};
    return codegen::bind(std::move(artifact), subject_.module, planned_, host_text_, subject_.options);
  }

  /// Returns whether anything was new.
  bool record(const Totals& totals) {
    double whole = 0;
    for (const auto& [number, total] : totals) whole += total.seconds;
    bool is_new = false;
    for (const auto& [number, total] : totals) {
      Search& search = searches_[number];
      if (search.is_over()) continue;
      is_new = true;
      search.record(search.choice(), total.seconds / total.calls);
      if (!has_run_) search.work.calls = total.calls;
      if (!has_run_ && total.seconds < least_share * whole) {
        search.choices.resize(1);
        search.fallback.clear();
      }
    }
    has_run_ = true;
    return is_new;
  }

  /// Adds a call's fallback to its candidates. If that is its default, it comes first, with the schedules
  /// that it has by default.
  void add_fallback(Search& call) {
    if (call.fallback.empty() || std::isinf(call.best()) || std::isinf(fallback_seconds(call))) return;
    if (call.is_declined) {
      double untuned = 0;
      for (const size_t kernel : call.fallback) untuned += searches_[kernel].work.candidates[0].seconds;
      const std::vector<TuningReport::Candidate> algorithms = std::exchange(call.work.candidates, {});
      call.work.winner = 0;
      call.record(std::string(generated_kernels), untuned);
      for (const auto& [choice, seconds] : algorithms) call.record(choice, seconds);
    }
    call.record(std::string(generated_kernels), fallback_seconds(call));
  }

  TuningReport report() {
    TuningReport result;
    for (Search& search : searches_) add_fallback(search);
    for (const Search& search : searches_)
      if (!search.work.candidates.empty()) result.work.push_back(search.work);
    std::ranges::sort(result.work, std::greater(),
                      [](const TuningReport::Work& work) { return work.calls * work.candidates[0].seconds; });
    return result;
  }

  Subject& subject_;
  const uint32_t architecture_;
  Planned planned_;
  const Target target_;
  std::string host_text_;
  std::vector<Search> searches_;  // the kernels by their numbers, and then the calls
  std::map<std::string, size_t> calls_;
  bool has_run_ = false;
};

}  // namespace

TuningReport tune(ir::Module module, std::string_view entry, const std::vector<Tensor>& inputs,
                  const CompileOptions& options) {
  if (options.tuning.empty()) fail("tune: the options name no file for `tuning`");
  // A megakernel's parts cannot be timed one by one.
  if (options.gpu.megakernel) fail("tune: expected options without `megakernel`");
  Subject subject(std::move(module), options);
  const DeviceInfo device = subject.target.is_gpu() ? find_device(options.target) : DeviceInfo();
  if (!device.problem.empty()) fail("tune: {} cannot be used: {}", options.target, device.problem);
  Choices choices = std::filesystem::exists(options.tuning) ? Choices::read(options.tuning) : Choices();
  // A folder that is missing is found out before the work, and not after it.
  const files::AtomicWriter unused(options.tuning);

  TuningReport report = Tuner(subject, device).run(entry, inputs);
  for (const TuningReport::Work& work : report.work)
    if (work.candidates.size() > 1) choices.by_key[work.key] = work.candidates[work.winner].choice;
  choices.write(options.tuning);
  return report;
}

}  // namespace weft::codegen
