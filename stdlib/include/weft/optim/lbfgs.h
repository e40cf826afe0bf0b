#pragma once

#include "weft/optim/optimizer.h"

namespace weft::optim {

/// Whether a step has the length that `lr` gives it, or one that meets the strong Wolfe conditions.
enum class LineSearch : uint8_t { none, strong_wolfe };

/// The options of `LBFGS`.
struct LBFGSOptions {
  double lr = 1;          ///< The factor of each step, or of a line search's first trial.
  int64_t max_iter = 20;  ///< Iterations in one `minimize`.
  /// Evaluations of the loss in one `minimize`; by default a quarter more than `max_iter`.
  std::optional<int64_t> max_eval;
  /// It stops when no element of the gradient is larger than the first, or when a step changes the parameters
  /// or the loss by less than the second.
  double tolerance_grad = 1e-7, tolerance_change = 1e-9;
  int64_t history_size = 100;  ///< It holds twice this many copies of the parameters that train.
  LineSearch line_search = LineSearch::none;  ///< How the length of a step is chosen.
};

/// Limited-memory BFGS. Its iterations and line searches are loops in the graph, so a step is one call of
/// compiled code. Copies share their state.
///
///     optim::LBFGS lbfgs(model.parameters(), {.line_search = optim::LineSearch::strong_wolfe});
///     auto step = jit([&](Value x, Value y) {
///       return lbfgs.minimize([&] { return nn::mse_loss(model(x), y); });
///     });
class LBFGS : public Groups {
 public:
  /// The parameters are one group. It computes in f64 if one of them is, and else in f32.
  explicit LBFGS(std::vector<Variable> parameters, const LBFGSOptions& options = {});

  /// Adds up to `max_iter` iterations to the current graph, and returns the loss from before them. `closure`
  /// computes the loss from the parameters; it is traced up to three times.
  Value minimize(const std::function<Value()>& closure, Location where = Location::current()) const;

  /// The learning rate and the history of moves and gradients.
  State state() const;

 private:
  struct Memory;
  std::shared_ptr<Memory> memory_;
  LBFGSOptions options_;
};

}  // namespace weft::optim
