#include <algorithm>
#include <mutex>
#include <set>

#include "checks.h"
#include "master.h"
#include "sparse_tables.h"
#include "weft/control_flow.h"
#include "weft/host.h"
#include "weft/optim/optimizer.h"

namespace weft::optim {
namespace {

DType working_type(const Variable& parameter) { return parameter.dtype() == f64 ? f64 : f32; }

/// A number that the host keeps in full and that graphs read from a variable.
struct Control {
  Control(std::string name, DType dtype, double number)
      : variable(std::move(name), Tensor::full({dtype, {}}, number), {.trainable = false, .writable = true}),
        number(number) {}
  void set(double next) {
    expect_outside_jit("setting a learning rate or a momentum");
    number = next;
    variable.set(Tensor::full(variable.type(), next));
  }

  Variable variable;
  double number;
};

using Slots = std::map<std::string, Variable>;

/// One step of a rule for a parameter, which if it is narrow goes through its copy among the slots.
void step_whole(const Rule::Update& next, const Variable& parameter, Step step) {
  const DType dtype = working_type(parameter);
  const auto master =
      is_narrow_float(parameter.dtype()) ? step.state.extract(master_slot) : Slots::node_type();
  step.value = master ? with_master(parameter, master.mapped()) : Value(parameter);
  const Value moved = next(step);
  if (master) assign(master.mapped(), cast(moved, dtype));
  assign(parameter, cast(moved, parameter.dtype()));
}

/// The same for the rows of a sparse one. The rule takes them, and those of the slots, for whole variables.
void step_rows(const Rule::Update& next, const Variable& parameter, const Value& indices, Step step) {
  std::vector<Variable> tables{parameter};
  for (const auto& [name, slot] : step.state) tables.push_back(slot);
  std::vector<Value> rows;
  rows.reserve(tables.size());
  // A place without a row holds zeros, as its gradient does, so that it adds nothing to a rule's norms.
  Value is_row = indices >= 0;
  while (is_row.rank() < std::ssize(parameter.shape())) is_row = unsqueeze(is_row, -1);
  for (const Variable& table : tables)
    rows.push_back(where(is_row, weft::detail::take_rows(table, indices), 0));
  step.is_sparse = true;
  rows = weft::detail::with_local_variables(rows, [&](const std::vector<Variable>& locals) {
    for (size_t i = 1; auto& [name, slot] : step.state) slot = locals[i++];
    step_whole(next, locals.front(), step);
  });
  for (size_t i = 0; i < tables.size(); ++i)
    assign(tables[i], weft::detail::put_rows(tables[i], indices, rows[i]));
}

}  // namespace

struct Group::Shared {
  Shared(std::vector<Variable> given, Rule given_rule, const std::string& label)
      : parameters(std::move(given)),
        rule(std::move(given_rule)),
        // A model without f64 must also train on a device that has none.
        dtype(std::ranges::count(parameters, f64, &Variable::dtype) > 0 ? f64 : f32),
        lr(label + ".lr", dtype, rule.lr),
        momentum(label + ".momentum", dtype, rule.momentum.value_or(0)),
        steps(label + ".steps", Tensor(i64, {std::ssize(parameters)}), {.trainable = false}),
        has_momentum(momentum.number != 0 || std::ranges::none_of(rule.slots, &Rule::Slot::needs_momentum)),
        slots(parameters.size()) {
    for (const Rule::Slot& slot : rule.slots)
      if (slot.is_scalar)
        scalars.emplace(slot.name,
                        Variable(label + "." + slot.name, Tensor::full({dtype, steps.shape()}, slot.initial),
                                 {.trainable = false}));
  }

  /// The slots that have the shape of a parameter.
  std::vector<Rule::Slot> kinds_of_slot(size_t position) const {
    std::vector<Rule::Slot> kinds;
    for (const Rule::Slot& slot : rule.slots)
      if (!slot.is_scalar && (!slot.needs_momentum || has_momentum.get())) kinds.push_back(slot);
    if (is_narrow_float(parameters[position].dtype())) kinds.push_back({master_slot});
    return kinds;
  }

  Tensor initial(size_t position, const Rule::Slot& slot) const {
    const TensorType type{working_type(parameters[position]), parameters[position].shape()};
    return slot.initial == 0 ? Tensor(type.dtype, type.shape) : Tensor::full(type, slot.initial);
  }

  bool needs_slots(size_t position) {
    const std::scoped_lock lock(mutex);
    return slots[position] || parameters[position].trainable();
  }

  /// Makes those that the parameter does not have yet.
  Slots slots_of(size_t position) {
    const std::scoped_lock lock(mutex);
    std::optional<Slots>& made = slots[position];
    Slots& own = made ? *made : made.emplace();
    for (const Rule::Slot& slot : kinds_of_slot(position))
      if (!own.contains(slot.name))
        own.emplace(slot.name, Variable::adopt(parameters[position].name() + "." + slot.name,
                                               initial(position, slot), {.trainable = false}));
    return own;
  }

  /// Other parameters may have been frozen when a state was saved. The slots of one that had made no step
  /// are as they start, so they may be there or not. So may the copy of a narrow one.
  void adapt(TensorMap& offered) {
    const auto counts = offered.find("steps");
    if (counts == offered.end() || counts->second.type() != steps.type()) return;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const bool has_trained = counts->second.span<int64_t>()[i] != 0;
      if (has_trained) slots_of(i);
      for (const Rule::Slot& slot : kinds_of_slot(i)) {
        const std::string name = fmt::format("{}.{}", i, slot.name);
        if (!needs_slots(i))
          offered.erase(name);
        else if (!offered.contains(name) && (!has_trained || slot.name == master_slot))
          offered.emplace(name, initial(i, slot));
      }
    }
  }

  State state(const Group& self);

  std::vector<Variable> parameters;
  Rule rule;
  DType dtype;
  Control lr, momentum;
  std::optional<double> initial_lr;
  Variable steps;
  Mode has_momentum;
  Slots scalars;
  std::mutex mutex;  // of the slots, which several functions may be tracing with
  std::vector<std::optional<Slots>> slots;
};

Group::Group(std::vector<Variable> parameters, Rule rule, const std::string& label) {
  if (parameters.empty()) fail("an optimiser needs at least one parameter");
  for (const Variable& parameter : parameters)
    if (!is_float(parameter.dtype()))
      fail("the parameter '{}' is {}, but must be floats", parameter.name(), to_string(parameter.type()));
  expect_within("the learning rate", rule.lr);
  shared_ = std::make_shared<Shared>(std::move(parameters), std::move(rule), label);
}

const std::vector<Variable>& Group::parameters() const { return shared_->parameters; }

double Group::lr() const {
  expect_outside_jit("lr()", "use lr_value(), which is the rate at each call");
  return shared_->lr.number;
}

void Group::set_lr(double lr) const {
  expect_within("the learning rate", lr);
  shared_->lr.set(lr);
}

double Group::initial_lr() const {
  std::optional<double>& initial = shared_->initial_lr;
  return initial ? *initial : initial.emplace(lr());
}

void Group::set_initial_lr(double lr) const {
  expect_within("the learning rate", lr);
  shared_->initial_lr = lr;
}

std::optional<double> Group::momentum() const {
  expect_outside_jit("momentum()", "pass it as an argument");
  return shared_->rule.momentum ? std::optional(shared_->momentum.number) : std::nullopt;
}

void Group::set_momentum(double momentum) const {
  if (!shared_->rule.momentum) fail("this optimiser has no momentum");
  expect_within("the momentum", momentum);
  shared_->momentum.set(momentum);
  if (momentum != 0) shared_->has_momentum.set(true);
}

Value Group::lr_value() const { return shared_->lr.variable; }

void Group::update(const std::vector<Value>& gradients) const {
  if (gradients.size() != parameters().size())
    fail("update: expected {} gradients, one for each parameter, found {}", parameters().size(),
         gradients.size());
  std::vector<Operand> is_used;
  is_used.reserve(gradients.size());
  for (const bool flag : have_gradients(parameters(), gradients)) is_used.emplace_back(flag);
  update(gradients, is_used);
}

void Group::update(const std::vector<Value>& gradients, std::span<const Operand> is_used) const {
  Shared& group = *shared_;
  const int64_t count = std::ssize(group.parameters);
  std::vector<bool> may_move(count);
  for (int64_t i = 0; i < count; ++i)
    may_move[i] = group.parameters[i].trainable() &&
                  (is_used[i].number() == nullptr || is_used[i].number()->as<bool>());
  Value is_active = constant(Tensor::from(may_move));
  for (int64_t i = 0; i < count; ++i)
    if (is_used[i].number() == nullptr) is_active = is_active && (arange(count) != i || is_used[i]);
  assign(group.steps, group.steps + cast(is_active, i64));

  Progress progress{lr_value(), {}, cast(maximum(group.steps, 1), group.dtype), is_active, group.scalars};
  if (group.rule.momentum && group.has_momentum.get()) progress.momentum = group.momentum.variable;
  const Rule::Update next = group.rule.start(progress);
  for (int64_t i = 0; i < count; ++i) {
    const Variable& parameter = group.parameters[i];
    const Value value = parameter;  // also for a frozen one: reading it makes `jit` watch its flag
    const auto move = [&] {
      const Step step{value, cast(gradients[i], working_type(parameter)), group.slots_of(i), i};
      if (!parameter.sparse()) return step_whole(next, parameter, step);
      if (const auto indices = weft::detail::indices_of(gradients[i]))
        step_rows(next, parameter, *indices, step);
    };
    if (!may_move[i]) continue;
    if (is_used[i].number() != nullptr)
      move();
    else
      cond(is_used[i], move, [] {});
  }
}

State Group::Shared::state(const Group& self) {
  State all;
  const auto add = [&](const char* name, const std::function<double()>& get,
                       void (Group::*set)(double) const) {
    all.add(
        name, [get] { return Tensor::scalar(get()); },
        [self, set](const Tensor& number) { (self.*set)(number.item<double>()); });
  };
  add("lr", [self] { return self.lr(); }, &Group::set_lr);
  // Until something fixes it, it follows `lr`, and so it must in a resumed run.
  static constexpr double unfixed = -1;
  all.add(
      "initial_lr", [self] { return Tensor::scalar(self.shared_->initial_lr.value_or(unfixed)); },
      [self](const Tensor& number) {
        if (number.item<double>() == unfixed) return self.shared_->initial_lr.reset();
        self.set_initial_lr(number.item<double>());
      });
  if (rule.momentum && has_momentum.get())
    add("momentum", [self] { return self.shared_->momentum.number; }, &Group::set_momentum);
  all.add("steps", steps);
  for (const auto& [name, variable] : scalars) all.add(name, variable);
  for (size_t i = 0; i < parameters.size(); ++i)
    if (needs_slots(i))
      for (const auto& [name, variable] : slots_of(i)) all.add(fmt::format("{}.{}", i, name), variable);
  return all;
}

State Group::state() const {
  return State::live([self = *this] { return self.shared_->state(self); },
                     [shared = shared_](TensorMap& offered) { shared->adapt(offered); });
}

void Groups::set_lr(double lr) const {
  for (const Group& group : groups()) group.set_lr(lr);
}

std::vector<Variable> Groups::parameters() const {
  std::vector<Variable> all;
  for (const Group& group : groups())
    all.insert(all.end(), group.parameters().begin(), group.parameters().end());
  return all;
}

void Groups::add(std::vector<Variable> parameters, Rule rule) const {
  std::set<const void*> seen;
  for (const std::vector<Variable>& list : {this->parameters(), parameters})
    for (const Variable& parameter : list)
      if (!seen.insert(parameter.identity()).second)
        fail("the parameter '{}' is given to the optimiser twice", parameter.name());
  const std::string label = groups().empty() ? "optimizer" : fmt::format("optimizer.{}", groups().size());
  groups_->emplace_back(std::move(parameters), std::move(rule), label);
}

State Groups::state_of_groups() const {
  return State::live([groups = groups_] {
    State state;
    for (size_t i = 0; i < groups->size(); ++i) state.add(std::to_string(i), (*groups)[i].state());
    return state;
  });
}

}  // namespace weft::optim
