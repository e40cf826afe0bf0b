#pragma once

// What the factorisations share. Each is a loop over rows or columns whose body works on whole matrices, so
// its code does not grow with them. None holds a matmul, which narrow weights and mixed precision would
// round. A vector keeps its axis of extent 1, as a row or a column.

#include <functional>

#include "formulas/formula.h"
#include "weft/control_flow.h"
#include "weft/ops/linalg.h"

namespace weft::detail {

/// The operand as f32 or f64. Fails unless it has two last axes of fixed sizes.
Value matrices(const Scope& scope, const Operand& a);
/// The same for those that must be square.
Value square_matrices(const Scope& scope, const Operand& a);
/// The symmetric matrices that have this triangle of `a`. The gradient goes to all of `a`.
Value symmetric(const Value& a, Triangle triangle);

/// The distance from 1 to the next number.
inline double epsilon(DType dtype) { return dtype == f64 ? 0x1p-52 : 0x1p-23; }
/// 0, 1, ... as a column.
inline Value row_numbers(int64_t count) { return unsqueeze(arange(count), 1); }
/// True on the diagonal of a matrix like `a`.
inline Value on_diagonal(const Value& a) { return row_numbers(a.shape(-2)) == arange(a.shape(-1)); }
/// The diagonal as a row.
inline Value diagonal_of(const Value& a) { return sum(where(on_diagonal(a), a, 0), -2, true); }
/// `x` broadcast to the batch of `other` too.
Value with_batch_of(const Value& x, const Value& other);
/// `x[order[i]]` for each row `i`, where `order` is a column.
Value reordered(const Value& x, const Value& order);

/// The largest magnitude along the axes, which stay. Of no elements it is 0.
Value largest(const Value& x, const Axes& axes);
/// A power of two just below that, by which `x` can be divided without rounding. It is 1 for zeros, and
/// infinite if an element is not finite.
Value scale_of(const Value& x, const Axes& axes);
/// A few columns whose product with a matrix has about the Frobenius norm of that matrix.
Value probes(int64_t rows, DType dtype);
/// The square of that norm.
inline Value sum_of_squares(const Value& x) { return sum(square(x), {-2, -1}, true); }
/// Fails the run unless `holds` is true, or the matrix of `a` that it is about is not finite.
void check_if_finite(const Scope& scope, const Value& a, const Value& holds, std::string_view message);

/// The state after a step, and the rows that the step has made.
using Elimination = std::pair<Values, Values>;
/// Calls `step(state, j)` for each `j` below `count`. Returns the last state, and the rows joined into
/// matrices.
Elimination eliminate(int64_t count, const Values& state,
                      const std::function<Elimination(const Values& state, const Value& j)>& step);

/// Several matrices with equal columns, as a function of `a` with a gradient of their own.
Values with_gradient(const Values& results, const Value& a,
                     const std::function<Value(const Values& results, const Values& cotangents)>& backward);

/// Solves a system, or the one with the transposed matrix, for right-hand sides that have the whole batch.
using Solver = std::function<Value(const Value& b, bool is_transposed)>;
/// `x`, which solves `matmul(a, x) == b`, with the gradient that follows from that equation.
Value implicitly(const Value& x, const Value& a, const Value& b, const Solver& solver);

/// The operands of `solve` or `triangular_solve` as matrices of one type, of which `b` has the whole batch.
struct System {
  /// With `is_vector`, `b` lacks its axis of right-hand sides. Without `is_left` the system is transposed.
  System(const Scope& scope, const Operand& given_a, const Operand& given_b, bool is_vector, bool is_left);
  /// A solution in the shape and the type that the caller expects.
  Value result(const Value& x) const;

  Value a, b;

 private:
  DType dtype_;
  bool is_left_, is_vector_;
};

/// Forward or back substitution, for an `a` with zeros outside its triangle and a `b` with the whole batch.
Value substitute(const Value& a, const Value& b, Triangle triangle);
/// The same with its implicit gradient.
Value solve_triangle(const Value& a, const Value& b, Triangle triangle);

/// A QR factorisation whose `q` is still a product of Householder reflections.
class Reflections {
 public:
  explicit Reflections(const Value& a);
  /// The first min(m, n) columns of `q`, and the rows of `r` that they meet.
  QR reduced() const;
  /// The other columns.
  Value complement() const;

 private:
  Value columns_of_q(int64_t first, int64_t count) const;

  Value vectors_, factors_, r_;
};

}  // namespace weft::detail
