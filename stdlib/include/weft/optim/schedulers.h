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
  /// The same number for every group.
  PerGroup(double all) : list_{all} {}
  /// A number for each group, in order.
  PerGroup(std::initializer_list<double> each) : list_(each) {}
  PerGroup(std::vector<double> each) : list_(std::move(each)) {}
  /// One for each group. Throws, naming `option`, if there is another number of them.
  std::vector<double> resolve(const Groups& optimizer, std::string_view option) const;

 private:
  std::vector<double> list_;
};

/// Sets the learning rates of an optimiser epoch by epoch. Copies share their position.
class Scheduler {
 public:
  /// Sets the rate of the group at a position for an epoch, perhaps from its rate in the epoch before.
  using Policy = std::function<void(int64_t epoch, const Group& group, size_t position)>;
  /// Fixes each group's `initial_lr`, and applies the policy for epoch 0.
  Scheduler(const Groups& optimizer, Policy policy);

  /// Moves on to the next epoch.
  void step() const;
  /// How often `step` has been called. Within a `jit` function it throws.
  int64_t last_epoch() const;
  /// The position. The rates themselves are in the optimiser's state.
  State state() const;

 protected:
  /// What `ChainedScheduler` is. Throws unless there are parts, all of one optimiser.
  static Scheduler chain(const std::vector<Scheduler>& parts);
  /// What `SequentialLR` is.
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
  /// It keeps a copy of `factor`, and calls it for each group in each epoch, from 0.
  LambdaLR(const Groups& optimizer, const std::function<double(int64_t epoch)>& factor);
};

/// Multiplies by `gamma` every `step_size` epochs.
struct StepLR : Scheduler {
  /// Throws unless `step_size` is positive.
  StepLR(const Groups& optimizer, int64_t step_size, double gamma = 0.1);
};

/// Multiplies by `gamma` at each milestone.
struct MultiStepLR : Scheduler {
  /// The milestones are epochs, in any order. One that is repeated multiplies again.
  MultiStepLR(const Groups& optimizer, const std::vector<int64_t>& milestones, double gamma = 0.1);
};

/// Multiplies by `gamma` in every epoch.
struct ExponentialLR : Scheduler {
  /// The rate is the first times `gamma^epoch`.
  ExponentialLR(const Groups& optimizer, double gamma);
};

/// Falls to `eta_min` along half a cosine of `t_max` epochs.
struct CosineAnnealingLR : Scheduler {
  /// After `t_max` epochs, which must be positive, it rises again along the same cosine.
  CosineAnnealingLR(const Groups& optimizer, int64_t t_max, double eta_min = 0);
};

/// The options of `LinearLR`.
struct LinearLROptions {
  /// At epoch 0, where it must be positive, and at the end.
  double start_factor = 1.0 / 3, end_factor = 1;
  int64_t total_iters = 5;  ///< The epoch at which it reaches `end_factor`.
};
/// The first rate times a factor that moves along a line, and then stays.
struct LinearLR : Scheduler {
  /// It at once multiplies the rates by `start_factor`.
  explicit LinearLR(const Groups& optimizer, const LinearLROptions& options = {});
};

/// Falls to 0 as `(1 - epoch / total_iters)^power`.
struct PolynomialLR : Scheduler {
  /// The rate stays where it is after `total_iters` epochs, which must be positive.
  explicit PolynomialLR(const Groups& optimizer, int64_t total_iters = 5, double power = 1);
};

/// Applies all of them in each epoch. Step only this one.
struct ChainedScheduler : Scheduler {
  /// Throws unless there is at least one, and all have the same optimiser.
  explicit ChainedScheduler(const std::vector<Scheduler>& schedulers) : Scheduler(chain(schedulers)) {}
  ChainedScheduler(std::initializer_list<Scheduler> schedulers) : Scheduler(chain(schedulers)) {}
};

/// At each milestone, the next one starts from the first rate. Step only this one.
///
///     optim::LinearLR warm_up(adam, {.start_factor = 0.01, .total_iters = 100});
///     optim::SequentialLR schedule(adam, {warm_up, optim::CosineAnnealingLR(adam, 900)}, {100});
struct SequentialLR : Scheduler {
  /// The milestones are rising epochs, one fewer than the schedulers, which must all be of `optimizer`. Each
  /// scheduler counts its epochs from its milestone.
  SequentialLR(const Groups& optimizer, const std::vector<Scheduler>& schedulers,
               const std::vector<int64_t>& milestones)
      : Scheduler(sequence(optimizer, schedulers, milestones)) {}
};

/// How the height of the cycles of `CyclicLR` changes.
enum class Cycle : uint8_t {
  triangular,
  triangular2,  ///< each cycle is half as high as the last
  exp_range,    ///< the height is scaled by `gamma^epoch`
};
/// The options of `CyclicLR`.
struct CyclicLROptions {
  int64_t step_size_up = 2000;            ///< The epochs in which the rate rises.
  std::optional<int64_t> step_size_down;  ///< Those in which it falls; by default as many.
  Cycle mode = Cycle::triangular;         ///< Whether the cycles shrink.
  double gamma = 1;                       ///< Only for `Cycle::exp_range`.
  bool cycle_momentum = true;             ///< Whether the momentum, or `beta1`, falls while the rate rises.
  PerGroup base_momentum = 0.8, max_momentum = 0.9;  ///< At `max_lr`, and at `base_lr`.
};
/// Rises from `base_lr` to `max_lr` and falls back along straight lines, over and over.
struct CyclicLR : Scheduler {
  /// Throws if `cycle_momentum` is set and the optimiser has no momentum.
  CyclicLR(const Groups& optimizer, const PerGroup& base_lr, const PerGroup& max_lr,
           const CyclicLROptions& options = {});
};

/// The curve of each phase of `OneCycleLR`: half a cosine, or a line.
enum class Anneal : uint8_t { cos, linear };
/// The options of `OneCycleLR`.
struct OneCycleLROptions {
  double pct_start = 0.3;                ///< The share of the steps in which the rate rises.
  Anneal anneal_strategy = Anneal::cos;  ///< For the rate and the momentum.
  bool cycle_momentum = true;            ///< Whether the momentum, or `beta1`, falls while the rate rises.
  PerGroup base_momentum = 0.85, max_momentum = 0.95;  ///< At `max_lr`, and at both ends.
  /// The first rate is `max_lr / div_factor`, and the last is that over `final_div_factor`.
  double div_factor = 25, final_div_factor = 1e4;
  /// Whether it falls back to the first rate as fast as it rose, before it goes on to the last.
  bool three_phase = false;
};
/// Rises to `max_lr` once, and falls to the last rate. Stepping more than `total_steps` times throws.
struct OneCycleLR : Scheduler {
  /// Throws if `cycle_momentum` is set and the optimiser has no momentum.
  OneCycleLR(const Groups& optimizer, const PerGroup& max_lr, int64_t total_steps,
             const OneCycleLROptions& options = {});
};

/// Whether a metric improves by falling or by rising.
enum class Goal : uint8_t { min, max };
/// The options of `ReduceLROnPlateau`.
struct PlateauOptions {
  Goal mode = Goal::min;  ///< `min` for a loss, and `max` for a score.
  double factor = 0.1;    ///< What a reduction multiplies the rates by; in [0, 1).
  int64_t patience = 10;  ///< How many epochs without improvement it lets pass.
  /// How much better than the best counts as an improvement: a share of the best, or else an amount.
  double threshold = 1e-4;
  bool relative_threshold = true;  ///< Whether `threshold` is a share.
  int64_t cooldown = 0;            ///< Epochs after a reduction that do not count.
  PerGroup min_lr = 0.0;           ///< No reduction goes below it.
  double eps = 1e-8;               ///< A smaller reduction is not made.
};
/// Multiplies the rates by a factor when a metric has stopped improving. Copies share their state.
class ReduceLROnPlateau {
 public:
  /// It leaves the rates as they are. Throws if `factor` or `patience` is out of range.
  explicit ReduceLROnPlateau(const Groups& optimizer, const PlateauOptions& options = {});
  /// Takes an epoch's metric, and reduces the rates after more than `patience` in a row without improvement.
  void step(double metric) const;
  /// The best metric and the counts of epochs. The rates themselves are in the optimiser's state.
  State state() const;

 private:
  Groups optimizer_;
  PlateauOptions options_;
  std::shared_ptr<double> best_;
  std::shared_ptr<int64_t> bad_epochs_ = std::make_shared<int64_t>(0),
                           cooldown_ = std::make_shared<int64_t>(0);
};

}  // namespace weft::optim
