#include "weft/optim/lbfgs.h"

#include <mutex>

#include "checks.h"
#include "lbfgs_history.h"
#include "line_search.h"
#include "master.h"
#include "weft/control_flow.h"
#include "weft/grad.h"

namespace weft::optim {
namespace {

/// The parameters as one vector. A frozen one has no gradient, and so never moves.
struct Problem {
  std::vector<Variable> parameters;
  std::optional<Variable> master;
  const std::function<Value()>& closure;
  DType dtype;

  Value position() const {
    std::vector<Value> parts;
    parts.reserve(parameters.size());
    for (int64_t start = 0; const Variable& parameter : parameters) {
      const int64_t end = start + parameter.size();
      parts.push_back(master && is_narrow_float(parameter.dtype())
                          ? with_master(flatten(parameter), slice(*master, 0, start, end))
                          : cast(flatten(parameter), dtype));
      start = end;
    }
    return concat(parts);
  }

  void move_to(const Value& position) const {
    if (master) assign(*master, position);
    for (int64_t start = 0; const Variable& parameter : parameters) {
      const int64_t end = start + parameter.type().size();
      if (parameter.trainable())
        assign(parameter,
               cast(reshape(slice(position, 0, start, end), parameter.shape()), parameter.dtype()));
      start = end;
    }
  }

  std::pair<Value, Value> loss_and_gradient() const {
    const Value loss = closure();
    std::vector<Value> parts = grad(loss, parameters);
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i] = cast(flatten(parameters[i].trainable() ? parts[i] : zeros_like(parts[i])), dtype);
    return {cast(reshape(loss, {}), dtype), concat(parts)};
  }
};

}  // namespace

/// The history, which grows to cover each parameter that trains.
struct LBFGS::Memory {
  std::shared_ptr<const History> covering(const std::vector<bool>& wanted) {
    const std::scoped_lock lock(mutex);
    if (!history->covers(wanted)) {
      history = std::make_shared<History>(history->widened(wanted));
      std::exchange(is_current, Mode(true)).set(false);
    }
    is_current.get();  // which makes `jit` watch it
    return history;
  }

  std::shared_ptr<const History> covering_trainable() {
    std::vector<bool> wanted(parameters.size());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = parameters[i].trainable();
    return covering(wanted);
  }

  std::vector<Variable> parameters;
  std::shared_ptr<const History> history;
  Mode is_current{true};
  std::mutex mutex;
};

LBFGS::LBFGS(std::vector<Variable> parameters, const LBFGSOptions& options) : options_(options) {
  expect_positive("LBFGS: max_iter", options.max_iter);
  expect_positive("LBFGS: max_eval", options.max_eval.value_or(1));
  expect_positive("LBFGS: history_size", options.history_size);
  add(parameters, {.lr = options.lr});
  memory_ = std::make_shared<Memory>();
  memory_->history =
      std::make_shared<History>(parameters, std::vector<bool>(parameters.size()), options.history_size);
  memory_->parameters = std::move(parameters);
}

Value LBFGS::minimize(const std::function<Value()>& closure, Location where) const {
  // No scope is open around the closure, so its ops point at its own lines.
  const std::function<Value()> loss_of = [&] {
    const Value loss = closure();
    if (loss.size() != 1)
      Scope("LBFGS", where)
          .fail(fmt::format("the closure must return one number, found {}", to_string(loss.type())));
    return loss;
  };
  // Reading a frozen parameter makes `jit` watch its flag.
  for (const Variable& parameter : memory_->parameters) static_cast<void>(Value(parameter));
  const std::shared_ptr<const History> history = memory_->covering_trainable();
  const History& memory = *history;
  const Problem problem{memory.parameters(), memory.master, loss_of, memory.scale.dtype()};
  if (problem.parameters.empty()) return cast(reshape(loss_of(), {}), problem.dtype);
  const int64_t max_eval = options_.max_eval.value_or(options_.max_iter * 5 / 4);
  const auto is_optimal = [&](const Value& gradient) {
    return max(abs(gradient)) <= options_.tolerance_grad;
  };

  using Loop = std::array<Value, 5>;  // whether to go on, and the four values below
  const auto iterate = [&](const Loop& now) {
    const Value &done = now[1], &evaluations = now[2], &loss = now[3], &gradient = now[4];
    memory.learn(gradient);
    const Value direction = memory.direction(gradient), slope = dot(gradient, direction),
                start = problem.position(),
                first_step = groups()[0].lr_value() *
                             weft::where(memory.iterations == 1, minimum(1, 1 / sum(abs(gradient))), 1);
    const Line line{[&](const Value& step) -> LinePoint {
                      problem.move_to(start + step * direction);
                      const auto [next_loss, next_gradient] = problem.loss_and_gradient();
                      return {step, next_loss, dot(next_gradient, direction), next_gradient};
                    },
                    {zeros_like(slope), loss, slope, gradient},
                    max(abs(direction))};
    const Value is_last = done + 1 == options_.max_iter;
    const auto search = [&]() -> std::array<Value, 4> {
      if (options_.line_search == LineSearch::strong_wolfe) {
        const auto [point, count] = strong_wolfe(line, first_step, max_eval - evaluations);
        return {point.step, point.loss, point.gradient, count};
      }
      const auto measure = [&] {
        const LinePoint point = line.at(first_step);
        return std::pair{point.loss, point.gradient};
      };
      const auto [next_loss, next_gradient] =
          cond(is_last, [&] { return std::pair{loss, gradient}; }, measure);
      return {first_step, next_loss, next_gradient, scalar(int64_t{1})};
    };
    const auto descend = [&] {
      const auto [step, next_loss, next_gradient, count] = search();
      problem.move_to(start + step * direction);
      assign(memory.last_move, step * direction);
      const Value has_settled = is_optimal(next_gradient) || line.reach * step <= options_.tolerance_change ||
                                abs(next_loss - loss) < options_.tolerance_change;
      return Loop{!(is_last || evaluations + count >= max_eval || has_settled), done + 1, evaluations + count,
                  next_loss, next_gradient};
    };
    const auto stop = [&] {
      assign(memory.last_move, first_step * direction);
      return Loop{scalar(false), done, evaluations, loss, gradient};
    };
    return cond(slope <= -options_.tolerance_change, descend, stop);
  };

  const auto [loss, gradient] = problem.loss_and_gradient();
  if (!depends_on(loss, problem.parameters))
    Scope("LBFGS", where).fail("the loss is computed from none of this optimiser's trainable parameters");
  while_loop([](const Loop& now) { return now[0]; }, iterate,
             Loop{!is_optimal(gradient), scalar(int64_t{0}), scalar(int64_t{1}), loss, gradient}, where);
  return loss;
}

State LBFGS::state() const {
  const auto adapt = [memory = memory_](TensorMap& offered) {
    if (offered.contains("pairs"))
      memory->covering(memory->covering_trainable()->moved_in(offered))->fit(offered);
  };
  return {{"", state_of_groups()},
          {"", State::live([memory = memory_] { return memory->covering_trainable()->state(); }, adapt)}};
}

}  // namespace weft::optim
