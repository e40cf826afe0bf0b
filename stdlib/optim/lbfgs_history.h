#pragma once

#include <optional>
#include <vector>

#include "weft/ops.h"
#include "weft/state.h"

namespace weft::optim {

inline Value dot(const Value& a, const Value& b) { return sum(a * b); }

/// What LBFGS remembers: the last pairs of a move and the change of the gradient over it, in a ring. Its
/// vectors cover only some of the parameters. The others have always been frozen, so they would be zeros.
class History {
 public:
  History(std::vector<Variable> all, std::vector<bool> covers, int64_t capacity);

  /// Whether it covers each parameter for which `wanted` is true.
  bool covers(const std::vector<bool>& wanted) const;
  /// A copy that also covers those.
  History widened(const std::vector<bool>& wanted) const;
  /// Those that it covers.
  std::vector<Variable> parameters() const;

  /// Keeps the last move if the loss curved upward along it.
  void learn(const Value& gradient) const;
  /// Minus the gradient times the estimate of the inverse Hessian, by the two-loop recursion.
  Value direction(const Value& gradient) const;

  const State& state() const { return state_; }
  /// The parameters for which a saved state holds anything but zeros.
  std::vector<bool> moved_in(const TensorMap& saved) const;
  /// Makes a saved state that has moved only what this history covers into one that it loads.
  void fit(TensorMap& saved) const;

 private:
  Variable make(const std::string& name, DType dtype, const Shape& shape);
  std::vector<bool> covered_by(const TensorMap& saved) const;
  int64_t size_of(const std::vector<bool>& covered) const;

  std::vector<Variable> all_;
  std::vector<bool> covers_;
  State state_;
  DType dtype_;
  int64_t size_;

 public:
  const Variable moves, changes, curvatures, scale, pairs, iterations, last_move, last_gradient;
  /// The position, if a parameter is too narrow to hold it.
  std::optional<Variable> master;
};

}  // namespace weft::optim
