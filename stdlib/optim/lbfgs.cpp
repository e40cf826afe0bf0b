#include "weft/optim/lbfgs.h"

#include "checks.h"
#include "line_search.h"
#include "weft/control_flow.h"
#include "weft/grad.h"

namespace weft::optim {
namespace {

Value dot(const Value& a, const Value& b) { return sum(a * b); }

Value row(const Variable& table, const Value& position) {
  return squeeze(dynamic_slice(table, 0, position, 1), 0);
}

void set_row(const Variable& table, const Value& position, const Value& next) {
  assign(table, dynamic_update(table, 0, position, unsqueeze(next, 0)));
}

/// The parameters as one vector. A frozen one has no gradient, and so never moves.
struct Problem {
  const std::vector<Variable>& parameters;
  const std::function<Value()>& closure;
  DType dtype;

  Value position() const {
    std::vector<Value> parts;
    parts.reserve(parameters.size());
    for (const Variable& parameter : parameters) parts.push_back(cast(flatten(parameter), dtype));
    return concat(parts);
  }

  void move_to(const Value& position) const {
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

/// The last pairs of a move and the change of the gradient over it, in a ring.
struct LBFGS::Memory {
  Memory(DType dtype, int64_t size, int64_t capacity)
      : moves(make("moves", dtype, {capacity, size})),
        changes(make("changes", dtype, {capacity, size})),
        curvatures(make("curvatures", dtype, {capacity})),
        scale(make("scale", dtype, {})),
        pairs(make("pairs", i64, {})),
        iterations(make("iterations", i64, {})),
        last_move(make("last_move", dtype, {size})),
        last_gradient(make("last_gradient", dtype, {size})) {
    scale.set(Tensor::full(scale.type(), 1));
  }

  Variable make(const std::string& name, DType dtype, const Shape& shape) {
    const Variable variable =
        Variable::adopt("optimizer." + name, Tensor(dtype, shape), {.trainable = false});
    state.add(name, variable);
    return variable;
  }

  /// Keeps the last move if the loss curved upward along it.
  void learn(const Value& gradient) const {
    const Value change = gradient - last_gradient, curvature = dot(change, last_move);
    const auto keep = [&] {
      const Value position = pairs % curvatures.shape()[0];
      set_row(moves, position, last_move);
      set_row(changes, position, change);
      set_row(curvatures, position, curvature);
      assign(scale, curvature / dot(change, change));
      assign(pairs, pairs + 1);
    };
    cond(curvature > 1e-10, keep, [] {});
    assign(last_gradient, gradient);
    assign(iterations, iterations + 1);
  }

  /// Minus the gradient times the estimate of the inverse Hessian, by the two-loop recursion.
  Value direction(const Value& gradient) const {
    using Loop = std::array<Value, 3>;  // a count of pairs, the vector, and a weight for each pair
    const int64_t capacity = curvatures.shape()[0];
    const Value newest = pairs, oldest = maximum(pairs - capacity, 0);
    Loop loop = while_loop([&](const Loop& now) { return now[0] > oldest; },
                           [&](const Loop& now) {
                             const Value at = (now[0] - 1) % capacity,
                                         weight = dot(row(moves, at), now[1]) / row(curvatures, at);
                             return Loop{now[0] - 1, now[1] - weight * row(changes, at),
                                         dynamic_update(now[2], 0, at, unsqueeze(weight, 0))};
                           },
                           Loop{newest, -gradient, zeros_like(curvatures)});
    loop[1] *= scale;
    return while_loop(
        [&](const Loop& now) { return now[0] < newest; },
        [&](const Loop& now) {
          const Value at = now[0] % capacity, weight = dot(row(changes, at), now[1]) / row(curvatures, at);
          return Loop{now[0] + 1, now[1] + (dynamic_slice(now[2], 0, at, 1) - weight) * row(moves, at),
                      now[2]};
        },
        loop)[1];
  }

  State state;
  Variable moves, changes, curvatures, scale, pairs, iterations, last_move, last_gradient;
};

LBFGS::LBFGS(std::vector<Variable> parameters, const LBFGSOptions& options) : options_(options) {
  expect_positive("LBFGS: max_iter", options.max_iter);
  expect_positive("LBFGS: max_eval", options.max_eval.value_or(1));
  expect_positive("LBFGS: history_size", options.history_size);
  int64_t size = 0;
  for (const Variable& parameter : parameters) size += parameter.type().size();
  const DType dtype = std::ranges::count(parameters, f64, &Variable::dtype) > 0 ? f64 : f32;
  add(std::move(parameters), {.lr = options.lr});
  memory_ = std::make_shared<Memory>(dtype, size, options.history_size);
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
  const Memory& memory = *memory_;
  const Problem problem{groups()[0].parameters(), loss_of, memory.scale.dtype()};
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
  while_loop([](const Loop& now) { return now[0]; }, iterate,
             Loop{!is_optimal(gradient), scalar(int64_t{0}), scalar(int64_t{1}), loss, gradient}, where);
  return loss;
}

State LBFGS::state() const { return {{"", state_of_groups()}, {"", memory_->state}}; }

}  // namespace weft::optim
