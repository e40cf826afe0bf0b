#pragma once

// Schedulers run on the host, between calls of the compiled step, and give PyTorch's rates. Making one sets
// the rates of epoch 0. An epoch is whatever lies between two calls of `step`.

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "weft/optim/optimizer.h"

namespace weft::optim {

/// One number for all groups of parameters, or one for each.
class PerGroup {
 public:
  PerGroup(double all) : list_{all} {}
  PerGroup(std::initializer_list<double> each) : list_(each) {}
  PerGroup(std::vector<double> each) : list_(std::move(each)) {}
  /// One for each group. Throws, naming `option`, if there is another number of them.
  std::vector<double> resolve(const Groups& optimizer, std::string_view option) const;

 private:
  std::vector<double> list_;
};

/// Copies share their position.
class Scheduler {
 public:
  /// Sets the rate of the group at a position for an epoch, perhaps from its rate in the epoch before.
  using Policy = std::function<void(int64_t epoch, const Group& group, size_t position)>;
  Scheduler(const Groups& optimizer, Policy policy);

  /// Moves on to the next epoch.
  void step() const;
  /// How often `step` has been called.
  int64_t last_epoch() const { return *epoch_; }
  /// The position. The rates themselves are in the optimiser's state.
  State state() const;

 protected:
  static Scheduler chain(const std::vector<Scheduler>& parts);
  static Scheduler sequence(const Groups& optimizer, const std::vector<Scheduler>& parts,
                            const std::vector<int64_t>& milestones);

 private:
  void enter(int64_t epoch) const;

  Groups optimizer_;
  Policy policy_;
  std::shared_ptr<int64_t> epoch_ = std::make_shared<int64_t>(0);
};

/// The first rate times a function of the epoch.
struct LambdaLR : Scheduler {
  LambdaLR(const Groups& optimizer, const std::function<double(int64_t epoch)>& factor);
};

/// Multiplies by `gamma` every `step_size` epochs.
struct StepLR : Scheduler {
  StepLR(const Groups& optimizer, int64_t step_size, double gamma = 0.1);
};

/// Multiplies by `gamma` at each milestone.
struct MultiStepLR : Scheduler {
  MultiStepLR(const Groups& optimizer, const std::vector<int64_t>& milestones, double gamma = 0.1);
};

struct ExponentialLR : Scheduler {
  ExponentialLR(const Groups& optimizer, double gamma);
};

/// Falls to `eta_min` along half a cosine of `t_max` epochs.
struct CosineAnnealingLR : Scheduler {
  CosineAnnealingLR(const Groups& optimizer, int64_t t_max, double eta_min = 0);
};

struct LinearLROptions {
  double start_factor = 1.0 / 3, end_factor = 1;
  int64_t total_iters = 5;
};
struct LinearLR : Scheduler {
  explicit LinearLR(const Groups& optimizer, const LinearLROptions& options = {});
};

/// Falls to 0 as `(1 - epoch / total_iters)^power`.
struct PolynomialLR : Scheduler {
  explicit PolynomialLR(const Groups& optimizer, int64_t total_iters = 5, double power = 1);
};

/// Applies all of them in each epoch. Step only this one.
struct ChainedScheduler : Scheduler {
  explicit ChainedScheduler(const std::vector<Scheduler>& schedulers) : Scheduler(chain(schedulers)) {}
  ChainedScheduler(std::initializer_list<Scheduler> schedulers) : Scheduler(chain(schedulers)) {}
};

/// At each milestone, the next one starts from the first rate. Step only this one.
///
///     optim::SequentialLR schedule(adam, {optim::LinearLR(adam, {0.01, 1, 100}),
///     optim::CosineAnnealingLR(adam, 900)}, {100});
struct SequentialLR : Scheduler {
  SequentialLR(const Groups& optimizer, const std::vector<Scheduler>& schedulers,
               const std::vector<int64_t>& milestones)
      : Scheduler(sequence(optimizer, schedulers, milestones)) {}
};

enum class Cycle : uint8_t {
  triangular,
  triangular2,  ///< each cycle is half as high as the last
  exp_range,    ///< the height is scaled by `gamma^epoch`
};
struct CyclicLROptions {
  int64_t step_size_up = 2000;
  /// By default the same.
  std::optional<int64_t> step_size_down;
  Cycle mode = Cycle::triangular;
  double gamma = 1;
  /// Whether the momentum, or `beta1`, falls while the rate rises.
  bool cycle_momentum = true;
  PerGroup base_momentum = 0.8, max_momentum = 0.9;
};
struct CyclicLR : Scheduler {
  CyclicLR(const Groups& optimizer, const PerGroup& base_lr, const PerGroup& max_lr,
           const CyclicLROptions& options = {});
};

enum class Anneal : uint8_t { cos, linear };
struct OneCycleLROptions {
  /// The share of the steps in which the rate rises.
  double pct_start = 0.3;
  Anneal anneal_strategy = Anneal::cos;
  bool cycle_momentum = true;
  PerGroup base_momentum = 0.85, max_momentum = 0.95;
  /// The first rate is `max_lr / div_factor`, and the last is that over `final_div_factor`.
  double div_factor = 25, final_div_factor = 1e4;
  /// Whether it falls back to the first rate as fast as it rose, before it goes on to the last.
  bool three_phase = false;
};
/// Stepping more than `total_steps` times throws.
struct OneCycleLR : Scheduler {
  OneCycleLR(const Groups& optimizer, const PerGroup& max_lr, int64_t total_steps,
             const OneCycleLROptions& options = {});
};

enum class Goal : uint8_t { min, max };
struct PlateauOptions {
  Goal mode = Goal::min;
  double factor = 0.1;
  /// How many epochs without improvement it lets pass.
  int64_t patience = 10;
  /// How much better than the best counts as an improvement: a share of the best, or else an amount.
  double threshold = 1e-4;
  bool relative_threshold = true;
  /// Epochs after a reduction that do not count.
  int64_t cooldown = 0;
  PerGroup min_lr = 0.0;
  /// A smaller reduction is not made.
  double eps = 1e-8;
};
/// Multiplies the rates by a factor when a metric has stopped improving. Copies share their state.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(const Groups& optimizer, const PlateauOptions& options = {});
  void step(double metric) const;
  State state() const;

 private:
  Groups optimizer_;
  PlateauOptions options_;
  std::shared_ptr<double> best_;
  std::shared_ptr<int64_t> bad_epochs_ = std::make_shared<int64_t>(0),
                           cooldown_ = std::make_shared<int64_t>(0);
};

}  // namespace weft::optim
