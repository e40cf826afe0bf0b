#include "weft/optim/schedulers.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "checks.h"
#include "weft/host.h"

namespace weft::optim {
namespace {

/// Each epoch multiplies the rate, so that several such policies can be chained.
Scheduler::Policy scaling(const std::function<double(double epoch)>& factor) {
  return [=](int64_t epoch, const Group& group, size_t) { group.set_lr(group.lr() * factor(epoch)); };
}

/// From 1 at 0 down to 0 at 1.
double cosine_fall(double fraction) { return (1 + std::cos(std::numbers::pi * fraction)) / 2; }

void expect_momentum(std::string_view name, const Groups& optimizer, bool is_cycled) {
  if (is_cycled && !optimizer.groups()[0].momentum())
    fail("{}: this optimiser has no momentum; pass .cycle_momentum = false", name);
}

double of_group(const std::vector<double>& numbers, size_t position) {
  if (position >= numbers.size()) fail("a group was added to the optimiser after its scheduler was made");
  return numbers[position];
}

Scheduler::Policy step_policy(int64_t step_size, double gamma) {
  expect_positive("StepLR: step_size", step_size);
  return scaling([=](double epoch) { return epoch > 0 && std::fmod(epoch, step_size) == 0 ? gamma : 1; });
}

Scheduler::Policy cosine_policy(int64_t t_max, double eta_min) {
  expect_positive("CosineAnnealingLR: t_max", t_max);
  return [=](int64_t epoch, const Group& group, size_t) {
    if (epoch == 0) return;
    const double now = cosine_fall(static_cast<double>(epoch) / t_max),
                 before = cosine_fall((epoch - 1.0) / t_max);
    // From the bottom of the curve, no factor leads up again.
    const bool was_at_bottom = (epoch - 1) % (2 * t_max) == t_max;
    group.set_lr(was_at_bottom ? group.lr() + (group.initial_lr() - eta_min) * now
                               : eta_min + (group.lr() - eta_min) * now / before);
  };
}

Scheduler::Policy linear_policy(const LinearLROptions& options) {
  expect_positive("LinearLR: start_factor", options.start_factor);
  expect_within("LinearLR: end_factor", options.end_factor);
  expect_positive("LinearLR: total_iters", options.total_iters);
  const auto line = [=](double epoch) {
    return std::lerp(options.start_factor, options.end_factor, epoch / options.total_iters);
  };
  return scaling([=](double epoch) {
    return epoch == 0 ? line(0) : epoch > options.total_iters ? 1 : line(epoch) / line(epoch - 1);
  });
}

Scheduler::Policy polynomial_policy(int64_t total, double power) {
  expect_positive("PolynomialLR: total_iters", total);
  return scaling([=](double epoch) {
    return epoch == 0 || epoch > total ? 1 : std::pow((total - epoch) / (total - epoch + 1), power);
  });
}

Scheduler::Policy cyclic_policy(const Groups& optimizer, const PerGroup& base_lr, const PerGroup& max_lr,
                                const CyclicLROptions& options) {
  const int64_t up = options.step_size_up, down = options.step_size_down.value_or(up);
  expect_positive("CyclicLR: step_size_up", up);
  expect_positive("CyclicLR: step_size_down", down);
  expect_momentum("CyclicLR", optimizer, options.cycle_momentum);
  const auto low = base_lr.resolve(optimizer, "base_lr"), high = max_lr.resolve(optimizer, "max_lr"),
             slow = options.base_momentum.resolve(optimizer, "base_momentum"),
             fast = options.max_momentum.resolve(optimizer, "max_momentum");
  return [=](int64_t epoch, const Group& group, size_t i) {
    const int64_t cycle = epoch / (up + down);
    const double within = epoch % (up + down),
                 ramp = within <= up ? within / up : (up + down - within) / down;
    const double height = ramp * (options.mode == Cycle::triangular2 ? std::pow(0.5, cycle)
                                  : options.mode == Cycle::exp_range ? std::pow(options.gamma, epoch)
                                                                     : 1);
    group.set_lr(std::lerp(of_group(low, i), of_group(high, i), height));
    if (options.cycle_momentum) group.set_momentum(std::lerp(fast[i], slow[i], height));
  };
}

Scheduler::Policy one_cycle_policy(const Groups& optimizer, const PerGroup& max_lr, int64_t total,
                                   const OneCycleLROptions& options) {
  expect_positive("OneCycleLR: total_steps", total);
  expect_within("OneCycleLR: pct_start", options.pct_start, options.three_phase ? 0.5 : 1);
  expect_positive("OneCycleLR: div_factor", options.div_factor);
  expect_positive("OneCycleLR: final_div_factor", options.final_div_factor);
  expect_momentum("OneCycleLR", optimizer, options.cycle_momentum);
  const auto peak = max_lr.resolve(optimizer, "max_lr"),
             slow = options.base_momentum.resolve(optimizer, "base_momentum"),
             fast = options.max_momentum.resolve(optimizer, "max_momentum");
  struct Knot {
    double epoch, share_of_peak, braking;
  };
  const double first = 1 / options.div_factor, top = options.pct_start * total - 1;
  std::vector<Knot> knots{{0, first, 0}, {top, 1, 1}};
  if (options.three_phase) knots.push_back({2 * top, first, 0});
  knots.push_back({total - 1.0, first / options.final_div_factor, 0});
  return [=](int64_t epoch, const Group& group, size_t i) {
    if (epoch > total) fail("OneCycleLR: this is step {}, but total_steps is {}", epoch, total);
    const auto end = std::find_if(knots.begin() + 1, knots.end() - 1,
                                  [&](const Knot& knot) { return epoch <= knot.epoch; }),
               start = end - 1;
    const double passed =
        end->epoch > start->epoch ? (epoch - start->epoch) / (end->epoch - start->epoch) : 1;
    const double share = options.anneal_strategy == Anneal::cos ? 1 - cosine_fall(passed) : passed;
    // The step after the last update goes past the last knot, where a line would fall below 0.
    group.set_lr(of_group(peak, i) *
                 std::max(std::lerp(start->share_of_peak, end->share_of_peak, share), 0.0));
    if (options.cycle_momentum)
      group.set_momentum(std::lerp(fast[i], slow[i], std::lerp(start->braking, end->braking, share)));
  };
}

}  // namespace

std::vector<double> PerGroup::resolve(const Groups& optimizer, std::string_view option) const {
  const size_t count = optimizer.groups().size();
  if (list_.size() != 1 && list_.size() != count)
    fail("{} has {} numbers, but the optimiser has {} groups", option, list_.size(), count);
  return list_.size() == count ? list_ : std::vector(count, list_[0]);
}

Scheduler::Scheduler(const Groups& optimizer, Policy policy)
    : optimizer_(optimizer), policy_(std::move(policy)) {
  for (const Group& group : optimizer.groups()) group.initial_lr();  // which fixes it
  enter(0);
}

void Scheduler::enter(int64_t epoch) const {
  for (size_t i = 0; const Group& group : optimizer_.groups()) policy_(epoch, group, i++);
  *epoch_ = epoch;
}

void Scheduler::step() const {
  expect_outside_jit("a scheduler's step");
  enter(*epoch_ + 1);
}

int64_t Scheduler::last_epoch() const {
  expect_outside_jit("last_epoch()", "pass it as an argument");
  return *epoch_;
}

State Scheduler::state() const {
  State state;
  state.add(
      "last_epoch", [epoch = epoch_] { return Tensor::scalar(*epoch); },
      [epoch = epoch_](const Tensor& next) {
        expect_within("the epoch", next.item<double>(), 0x1p62);
        *epoch = next.item<int64_t>();
      });
  return state;
}

Scheduler Scheduler::chain(const std::vector<Scheduler>& parts) {
  if (parts.empty()) fail("ChainedScheduler: it needs a scheduler");
  for (const Scheduler& part : parts)
    if (&part.optimizer_.groups() != &parts[0].optimizer_.groups())
      fail("ChainedScheduler: its schedulers have different optimisers");
  return {parts[0].optimizer_, [=](int64_t epoch, const Group& group, size_t i) {
            if (epoch == 0) group.set_lr(group.initial_lr());  // making each part has already changed it
            for (const Scheduler& part : parts) part.policy_(epoch, group, i);
          }};
}

Scheduler Scheduler::sequence(const Groups& optimizer, const std::vector<Scheduler>& parts,
                              const std::vector<int64_t>& milestones) {
  if (parts.size() != milestones.size() + 1 || !std::ranges::is_sorted(milestones))
    fail("SequentialLR: expected a rising milestone between each two schedulers, found {} for {}",
         milestones.size(), parts.size());
  for (const Scheduler& part : parts)
    if (&part.optimizer_.groups() != &optimizer.groups())
      fail("SequentialLR: a scheduler has another optimiser");
  return {optimizer, [=](int64_t epoch, const Group& group, size_t i) {
            const size_t passed = std::ranges::upper_bound(milestones, epoch) - milestones.begin();
            if (passed > 0) epoch -= milestones[passed - 1];
            if (epoch == 0) group.set_lr(group.initial_lr());
            parts[passed].policy_(epoch, group, i);
          }};
}

LambdaLR::LambdaLR(const Groups& optimizer, const std::function<double(int64_t)>& factor)
    : Scheduler(optimizer, [=](int64_t epoch, const Group& group, size_t) {
        group.set_lr(group.initial_lr() * factor(epoch));
      }) {}

StepLR::StepLR(const Groups& optimizer, int64_t step_size, double gamma)
    : Scheduler(optimizer, step_policy(step_size, gamma)) {}

MultiStepLR::MultiStepLR(const Groups& optimizer, const std::vector<int64_t>& milestones, double gamma)
    : Scheduler(optimizer, scaling([=](double epoch) {
                  return std::pow(gamma, std::ranges::count(milestones, static_cast<int64_t>(epoch)));
                })) {}

ExponentialLR::ExponentialLR(const Groups& optimizer, double gamma)
    : Scheduler(optimizer, scaling([=](double epoch) { return epoch > 0 ? gamma : 1; })) {}

CosineAnnealingLR::CosineAnnealingLR(const Groups& optimizer, int64_t t_max, double eta_min)
    : Scheduler(optimizer, cosine_policy(t_max, eta_min)) {}

LinearLR::LinearLR(const Groups& optimizer, const LinearLROptions& options)
    : Scheduler(optimizer, linear_policy(options)) {}

PolynomialLR::PolynomialLR(const Groups& optimizer, int64_t total_iters, double power)
    : Scheduler(optimizer, polynomial_policy(total_iters, power)) {}

CyclicLR::CyclicLR(const Groups& optimizer, const PerGroup& base_lr, const PerGroup& max_lr,
                   const CyclicLROptions& options)
    : Scheduler(optimizer, cyclic_policy(optimizer, base_lr, max_lr, options)) {}

OneCycleLR::OneCycleLR(const Groups& optimizer, const PerGroup& max_lr, int64_t total_steps,
                       const OneCycleLROptions& options)
    : Scheduler(optimizer, one_cycle_policy(optimizer, max_lr, total_steps, options)) {}

ReduceLROnPlateau::ReduceLROnPlateau(const Groups& optimizer, const PlateauOptions& options)
    : optimizer_(optimizer),
      options_(options),
      best_(std::make_shared<double>(options.mode == Goal::min ? HUGE_VAL : -HUGE_VAL)) {
  expect_within("ReduceLROnPlateau: factor", options.factor, 1);
  expect_within("ReduceLROnPlateau: patience", options.patience);
  options.min_lr.resolve(optimizer, "min_lr");
}

void ReduceLROnPlateau::step(double metric) const {
  expect_outside_jit("a scheduler's step");
  const std::vector<double> floors = options_.min_lr.resolve(optimizer_, "min_lr");
  const double margin = options_.mode == Goal::min ? -options_.threshold : options_.threshold;
  const double bar = options_.relative_threshold ? *best_ * (1 + margin) : *best_ + margin;
  const bool is_better = options_.mode == Goal::min ? metric < bar : metric > bar;
  if (is_better) *best_ = metric;
  *bad_epochs_ = is_better || *cooldown_ > 0 ? 0 : *bad_epochs_ + 1;
  if (*cooldown_ > 0) --*cooldown_;
  if (*bad_epochs_ <= options_.patience) return;
  for (size_t i = 0; const Group& group : optimizer_.groups())
    if (const double lower = std::max(group.lr() * options_.factor, floors[i++]);
        group.lr() - lower > options_.eps)
      group.set_lr(lower);
  *cooldown_ = options_.cooldown;
  *bad_epochs_ = 0;
}

State ReduceLROnPlateau::state() const {
  State state;
  state.add("best", best_);
  state.add("num_bad_epochs", bad_epochs_);
  state.add("cooldown_counter", cooldown_);
  return state;
}

}  // namespace weft::optim
