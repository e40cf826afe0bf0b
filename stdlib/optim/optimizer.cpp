#include "weft/optim/optimizer.h"

#include <cmath>

#include "checks.h"
#include "gradient_sums.h"
#include "loss_scaler.h"
#include "sparse_tables.h"
#include "weft/control_flow.h"
#include "weft/host.h"

namespace weft::optim {
namespace {

using weft::detail::indices_of;
using weft::detail::with_indices;

DType working_type(DType dtype) { return dtype == f64 ? f64 : f32; }

}  // namespace

Value clip_grad_norm(std::vector<Value>& gradients, double max_norm, double norm_type, Location where) {
  const Scope scope("clip_grad_norm", where);
  expect_within("clip_grad_norm: max_norm", max_norm);
  expect_positive("clip_grad_norm: norm_type", norm_type);
  const bool is_max = std::isinf(norm_type);
  Value total = scalar(0.0);
  for (const Value& gradient : gradients) {
    if (gradient.size() == 0) continue;
    const Value g = cast(gradient, working_type(gradient.dtype()));
    total = is_max ? maximum(total, max(abs(g)))
                   : total + sum(norm_type == 2 ? square(g) : pow(abs(g), norm_type));
  }
  const Value norm = is_max ? total : norm_type == 2 ? sqrt(total) : pow(total, 1 / norm_type);
  const Value factor = minimum(max_norm / (norm + 1e-6), 1);
  for (Value& gradient : gradients)
    gradient = cast(gradient * cast(factor, working_type(gradient.dtype())), gradient.dtype());
  return norm;
}

void clip_grad_value(std::vector<Value>& gradients, double limit, Location where) {
  const Scope scope("clip_grad_value", where);
  expect_within("clip_grad_value: the limit", limit);
  for (Value& gradient : gradients) gradient = clip(gradient, -limit, limit);
}

struct Optimizer::Shared {
  explicit Shared(const GradientOptions& given) : options(given), tables(given) {}

  GradientOptions options;
  SparseTables tables;
  std::optional<LossScaler> scaler;
  GradientSums sums;
  Mode is_current{true};
};

Optimizer::Optimizer(std::vector<Variable> parameters, Rule rule, const GradientOptions& gradient_options)
    : shared_(std::make_shared<Shared>(gradient_options)) {
  expect_positive("accumulate", gradient_options.accumulate);
  expect_within("clip_value", gradient_options.clip_value.value_or(0));
  expect_within("clip_norm", gradient_options.clip_norm.value_or(0));
  if (gradient_options.loss_scaling) shared_->scaler.emplace(*gradient_options.loss_scaling);
  add_group(std::move(parameters), std::move(rule));
}

void Optimizer::add_group(std::vector<Variable> parameters, Rule rule) const {
  add(std::move(parameters), std::move(rule));
  std::exchange(shared_->is_current, Mode(true)).set(false);
}

void Optimizer::minimize(const Operand& loss) const {
  const Scope scope("minimize", loss);
  apply(gradients(loss));
}

std::vector<Value> Optimizer::gradients(const Operand& loss) const {
  const Scope scope("gradients", loss);
  shared_->is_current.get();  // which makes `jit` watch it
  const std::vector<Variable> all = parameters();
  std::vector<Variable> trainable;
  std::ranges::copy_if(all, std::back_inserter(trainable), &Variable::trainable);
  const std::optional<LossScaler>& scaler = shared_->scaler;
  const std::vector<weft::detail::RowGradient> found =
      scaler ? scaler->gradients(loss.value(), trainable) : weft::detail::grad_by_rows(loss, trainable);
  std::vector<Value> result;
  result.reserve(all.size());
  for (auto next = found.begin(); const Variable& parameter : all) {
    if (!parameter.trainable()) {
      result.push_back(no_gradient(parameter));
      continue;
    }
    const auto& [indices, rows] = *next++;
    result.push_back(indices ? shared_->tables.merged(result.size(), parameter, *indices, rows) : rows);
  }
  const std::vector<bool> is_found = have_gradients(all, result);
  bool trains = trainable.empty();
  for (size_t i = 0; i < all.size(); ++i) trains |= all[i].trainable() && is_found[i];
  if (!trains) scope.fail("the loss is computed from none of this optimiser's trainable parameters");
  return result;
}

void Optimizer::apply(std::vector<Value> gradients, Location where) const {
  const Scope scope("apply", where);
  shared_->is_current.get();
  const std::vector<Variable> all = parameters();
  if (gradients.size() != all.size())
    scope.fail(
        fmt::format("expected {} gradients, one for each parameter, found {}", all.size(), gradients.size()));
  const std::vector<bool> connected = have_gradients(all, gradients);
  std::vector<Operand> is_used;
  is_used.reserve(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    is_used.emplace_back(all[i].trainable() && connected[i]);
    const DType dtype = working_type(all[i].dtype());
    if ((gradients[i].dtype() != all[i].dtype() && gradients[i].dtype() != dtype) ||
        (!all[i].sparse() && gradients[i].shape() != all[i].shape()))
      scope.fail(fmt::format("'{}' is {}, but its gradient is {}", all[i].name(), to_string(all[i].type()),
                             to_string(gradients[i].type())));
    gradients[i] = cast(all[i].trainable() ? gradients[i] : no_gradient(all[i]), dtype);
    // The caller's changes may have filled the places that hold no row.
    if (const auto indices = all[i].sparse() ? indices_of(gradients[i]) : std::nullopt)
      gradients[i] = with_indices(gradients[i], *indices);
  }
  if (shared_->options.accumulate == 1) return update_if_finite(gradients, is_used);
  accumulate(gradients, is_used);
}

void Optimizer::accumulate(const std::vector<Value>& gradients, const std::vector<Operand>& is_used) const {
  const int64_t period = shared_->options.accumulate;
  const std::vector<Variable> all = parameters();
  GradientSums& sums = shared_->sums;
  assign(sums.calls, (sums.calls + 1) % period);
  const Value is_due = sums.calls == 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const std::optional<Variable> sum = sums.of(i, all[i]);
    if (!sum) continue;
    if (all[i].sparse()) {
      const std::optional<Value> indices = indices_of(gradients[i]);
      if (indices) assign(*sum, index_add(*sum, 0, maximum(*indices, 0), gradients[i]));
      shared_->tables.add_pending(i, all[i], indices);
    } else if (is_used[i].number()->as<bool>()) {
      assign(*sum, *sum + gradients[i]);
    }
  }

  const auto update = [&] {
    std::vector<Value> means = gradients;
    std::vector<Operand> was_used = is_used;
    for (size_t i = 0; i < all.size(); ++i) {
      const std::optional<Variable> sum = sums.of(i, all[i]);
      if (!sum) continue;
      const auto indices = all[i].sparse() ? shared_->tables.take_pending(i, all[i], is_due) : std::nullopt;
      if (all[i].sparse() && !indices) continue;
      const Value total = indices ? weft::detail::take_rows(*sum, *indices) : Value(*sum);
      if (all[i].trainable()) {
        means[i] = indices ? with_indices(total / period, *indices) : total / period;
        // An earlier call may have come from another function, whose loss does use the parameter.
        if (!is_used[i].number()->as<bool>()) was_used[i] = indices ? any(*indices >= 0) : any(total != 0);
      }
      // Plain zeros could be merged with a constant outside the branch, which every call would then store.
      const Value cleared = where(is_due, 0, total);
      assign(*sum, indices ? weft::detail::put_rows(*sum, *indices, cleared) : cleared);
    }
    update_if_finite(means, was_used);
  };
  cond(is_due, update, [] {});
}

void Optimizer::update_if_finite(const std::vector<Value>& gradients,
                                 const std::vector<Operand>& is_used) const {
  const std::optional<LossScaler>& scaler = shared_->scaler;
  if (!scaler) return clip_and_update(gradients, is_used);
  cond(scaler->observe(gradients), [&] { clip_and_update(gradients, is_used); }, [] {});
}

double Optimizer::loss_scale() const {
  expect_outside_jit("loss_scale()");
  const std::optional<LossScaler>& scaler = shared_->scaler;
  return scaler ? scaler->scale() : 1;
}

void Optimizer::clip_and_update(std::vector<Value> gradients, std::span<const Operand> is_used) const {
  if (const auto limit = shared_->options.clip_value) clip_grad_value(gradients, *limit);
  if (const auto limit = shared_->options.clip_norm) clip_grad_norm(gradients, *limit);
  for (int64_t first = 0; const Group& group : groups()) {
    const int64_t count = std::ssize(group.parameters());
    group.update({gradients.begin() + first, gradients.begin() + first + count},
                 is_used.subspan(first, count));
    first += count;
  }
}

State Optimizer::state() const {
  State accumulated;
  if (shared_->options.accumulate > 1)
    accumulated = State::live(
        [self = *this] { return self.shared_->sums.state(self.parameters()); },
        [self = *this](TensorMap& offered) { self.shared_->sums.adapt(offered, self.parameters()); });
  const std::optional<LossScaler>& scaler = shared_->scaler;
  const State sparse = State::live(
      [self = *this] { return self.shared_->tables.state(self.parameters()); },
      [self = *this](TensorMap& offered) { self.shared_->tables.adapt(offered, self.parameters()); });
  return {{"", state_of_groups()},
          {"sparse", sparse},
          {"accumulated", accumulated},
          {"loss_scaling", scaler ? scaler->state() : State()}};
}

}  // namespace weft::optim
