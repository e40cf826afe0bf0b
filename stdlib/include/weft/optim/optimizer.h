#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/ops.h"
#include "weft/state.h"

namespace weft::optim {

/// Scales the gradients so that their joint `norm_type`-norm is at most `max_norm`, and returns the norm that
/// they had.
Value clip_grad_norm(std::vector<Value>& gradients, double max_norm, double norm_type = 2,
                     Location where = Location::current());
/// Limits each element to `[-limit, limit]`.
void clip_grad_value(std::vector<Value>& gradients, double limit, Location where = Location::current());

/// Keeps small gradients from vanishing in f16: the loss is multiplied by a scale, and the gradients divided
/// by it. An update with a gradient that is not finite is skipped.
struct LossScaling {
  double initial = 65536;  ///< The first scale.
  /// The scale is multiplied by `backoff` after a skipped update, and by `growth` after `interval` others in
  /// a row.
  double backoff = 0.5, growth = 2;
  int64_t interval = 2000;  ///< In updates; at least 1.
};

/// How the ranks of a `data_parallel` step exchange the rows of sparse variables, in messages of one size.
struct SparseExchange {
  /// The number of ranks that the step serves; by default that of the job in which it is built.
  std::optional<int64_t> ranks;
  /// The least number of rows that a rank's message has room for. By default the ranks agree on the most that
  /// any looks up in the first call of a `jit` function. A later call with more, or a `Graph`, needs either
  /// equal numbers on all ranks or a number here that is enough for all.
  int64_t rows = 0;
};

/// What happens to the gradients before an update, in this order.
struct GradientOptions {
  std::optional<LossScaling> loss_scaling;  ///< By default there is none.
  int64_t accumulate = 1;            ///< Only every so many calls update, from the mean of their gradients.
  std::optional<double> clip_value;  ///< The limit of each element's magnitude.
  std::optional<double> clip_norm;   ///< The limit of the 2-norm over all groups.
  SparseExchange sparse_exchange;    ///< It matters only in a job of several ranks.
};

/// What the update of a group sees. Its floats are f64 if a parameter is, and else f32.
struct Progress {
  Value lr;                       ///< Of rank 0.
  std::optional<Value> momentum;  ///< Of rank 0, and absent while the rule has none.
  Value steps;      ///< For each parameter: how many updates it has had, this one included, and at least 1.
  Value is_active;  ///< For each parameter: whether it is updated now.
  std::map<std::string, Variable> state;  ///< The slots that hold one number for each parameter.
};

/// What the update of one parameter sees, in at least f32.
struct Step {
  Value value, gradient;  ///< The parameter before the update, and its gradient after any clipping.
  std::map<std::string, Variable> state;  ///< The slots that have the parameter's shape.
  int64_t position = 0;                   ///< Of the parameter in its group.
  /// Whether the value, the gradient and the slots are only the rows of a sparse variable that are in use.
  bool is_sparse = false;

  /// This parameter's element of a value like `Progress::steps`, or a value of rank 0, in the type of
  /// `value`.
  Value own(const Value& all) const {
    return cast(all.rank() > 0 ? select(all, 0, position) : all, value.dtype());
  }
};

/// An optimiser's formula. Pass one to `Optimizer` to make your own.
struct Rule {
  /// State that the rule keeps for each parameter, such as a moment.
  struct Slot {
    std::string name;             ///< Its key in `Step::state`, or in `Progress::state` if it is scalar.
    double initial = 0;           ///< What each element starts as.
    bool is_scalar = false;       ///< Whether it is one number for each parameter.
    bool needs_momentum = false;  ///< Whether it is left out while the momentum has always been 0.
  };
  /// Assigns the slots of a parameter and returns its next value.
  using Update = std::function<Value(const Step&)>;

  double lr = 0;                   ///< The learning rate that the group starts with.
  std::optional<double> momentum;  ///< What cyclic schedules vary: the momentum, or `beta1`.
  std::vector<Slot> slots;         ///< The group makes a variable for each, once a parameter trains.
  /// Computes what all parameters share, once.
  std::function<Update(const Progress&)> start;
};

/// Parameters that share their options. It is a handle.
class Group {
 public:
  /// `label` starts the names of the group's own variables. Throws unless there are parameters, all floats.
  Group(std::vector<Variable> parameters, Rule rule, const std::string& label = "optimizer");

  /// In the order given, frozen ones included.
  const std::vector<Variable>& parameters() const;

  /// The present learning rate. Within a `jit` function it throws: use `lr_value`.
  double lr() const;
  /// It compiles nothing. Throws if `lr` is negative or not finite, or while `jit` is tracing.
  void set_lr(double lr) const;
  /// The rate that schedules start from: what `lr` was at the first call of this.
  double initial_lr() const;
  /// Sets the rate that schedules start from, and leaves the present one alone.
  void set_initial_lr(double lr) const;
  /// The momentum or `beta1`, if the rule has one. Within a `jit` function it throws.
  std::optional<double> momentum() const;
  /// Changing a momentum that has always been 0 adds its buffers, and so traces the step again.
  void set_momentum(double momentum) const;

  /// The learning rate in the current graph.
  Value lr_value() const;
  /// Adds an update to the current graph. It skips a parameter that is frozen, or whose gradient is not
  /// `is_connected`.
  void update(const std::vector<Value>& gradients) const;
  /// The rates, the momentum, the counts of steps and the slots: "lr", "POSITION.exp_avg", ... A parameter
  /// has slots only if it is trainable or has been trained.
  State state() const;

 private:
  friend class Optimizer;
  struct Shared;
  /// `is_used` has a C++ bool for each parameter, or a bool of the graph.
  void update(const std::vector<Value>& gradients, std::span<const Operand> is_used) const;
  std::shared_ptr<Shared> shared_;
};

/// The learning rates of an optimiser, which is all that a scheduler needs of it. Copies share their state.
class Groups {
 public:
  /// In the order that they were added.
  const std::vector<Group>& groups() const { return *groups_; }
  /// That of the first group.
  double lr() const { return groups().front().lr(); }
  /// The same in the current graph.
  Value lr_value() const { return groups().front().lr_value(); }
  /// Sets that of every group.
  void set_lr(double lr) const;
  /// Those of all groups, in order.
  std::vector<Variable> parameters() const;

 protected:
  Groups() = default;
  /// Adds a group. Throws if a parameter would be in the optimiser twice.
  void add(std::vector<Variable> parameters, Rule rule) const;
  /// Each group's state under its position, that of later groups included.
  State state_of_groups() const;

 private:
  std::shared_ptr<std::vector<Group>> groups_ = std::make_shared<std::vector<Group>>();
};

/// Updates parameters by their gradients, one step for each run. Copies share their state.
class Optimizer : public Groups {
 public:
  /// The parameters are the first group. `gradient_options` apply to all groups.
  Optimizer(std::vector<Variable> parameters, Rule rule, const GradientOptions& gradient_options = {});

  /// Adds the gradient of `loss` and one update to the current graph. A parameter that is frozen, or that
  /// the loss does not depend on, is skipped.
  void minimize(const Operand& loss) const;
  /// The first half of that: a gradient for each of `parameters()`, which is zeros for one that is skipped.
  /// That of a sparse variable has only a row for each that is in use, and rows of zeros. `apply` takes it
  /// back after any changes that go element by element.
  std::vector<Value> gradients(const Operand& loss) const;
  /// The second half.
  void apply(std::vector<Value> gradients, Location where = Location::current()) const;

  /// Adds parameters with a rule of their own. A `jit` function that uses the optimiser is traced again.
  void add_group(std::vector<Variable> parameters, Rule rule) const;

  /// What the loss is multiplied by at present; 1 without `loss_scaling`.
  double loss_scale() const;

  /// Everything that an update depends on, beside the options: "GROUP.lr", "GROUP.POSITION.exp_avg", ...
  State state() const;

 private:
  struct Shared;
  void accumulate(const std::vector<Value>& gradients, const std::vector<Operand>& is_used) const;
  void update_if_finite(const std::vector<Value>& gradients, const std::vector<Operand>& is_used) const;
  void clip_and_update(std::vector<Value> gradients, std::span<const Operand> is_used) const;
  std::shared_ptr<Shared> shared_;
};

}  // namespace weft::optim
