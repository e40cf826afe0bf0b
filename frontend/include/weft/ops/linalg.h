#pragma once

// Linear algebra on the matrices in the last two axes, whose sizes must be fixed. Other axes are a batch, and
// broadcast. Narrow floats are computed in f32, and integers give f32. An infinity or a NaN in a matrix is no
// error: it reaches that matrix's results.

#include "weft/value.h"

namespace weft {

/// The half of a matrix that is read or written, with its diagonal.
enum class Triangle : uint8_t { lower, upper };

/// The `x` with `matmul(a, x) == b`, by LU with partial pivoting. `b` is a vector for each matrix if it has
/// one axis, or the shape of `a` without the last. The run fails if `a` is singular to working precision.
Value solve(const Operand& a, const Operand& b);
/// `solve` for the identity.
Value inverse(const Operand& a);
/// The determinant. That of a singular matrix is 0 up to rounding, and has a gradient too.
Value det(const Operand& a);

/// A determinant as `sign * exp(logabsdet)`.
struct SignedLog {
  Value sign, logabsdet;  ///< 0 and minus infinity where `det` is exactly 0
};
/// The determinant in a form that does not overflow.
SignedLog slogdet(const Operand& a);

/// For `triangular_solve`.
struct TriangularSolveOptions {
  bool left = true;            ///< If not, it solves `matmul(x, a) == b`.
  bool unitriangular = false;  ///< Whether the diagonal counts as ones, whatever it holds.
};
/// As `solve`, reading only a triangle of `a`. Only a `b` of one axis is a vector. The run fails if the
/// diagonal holds a zero.
Value triangular_solve(const Operand& a, const Operand& b, Triangle triangle,
                       const TriangularSolveOptions& options = {});

/// The lower `l` with `matmul(l, transpose(l)) == a`, or its transpose, for the symmetric matrix that has the
/// same triangle as `a`. The gradient is symmetric. The run fails unless that matrix is positive definite.
Value cholesky(const Operand& a, Triangle triangle = Triangle::lower);

/// A matrix of [m, n] as `matmul(q, r)`, where k is the lesser of m and n.
struct QR {
  Value q;  ///< [m, k] with orthonormal columns, or [m, m] if it is complete
  Value r;  ///< [k, n] and upper triangular, or [m, n] if it is complete
};
/// Whether `qr` extends `q` to a square matrix.
enum class QRMode : uint8_t { reduced, complete };
/// By Householder reflections, with LAPACK's signs. The gradient needs the first k columns to be independent.
QR qr(const Operand& a, QRMode mode = QRMode::reduced);

/// A symmetric matrix's eigenvalues and eigenvectors.
struct Eigh {
  Value eigenvalues;   ///< rising
  Value eigenvectors;  ///< orthonormal columns, in each of which the largest element is positive
};
/// Of the symmetric matrix that has this triangle of `a`. The gradient is symmetric. It is not finite if it
/// depends on the choice among the vectors of equal eigenvalues.
Eigh eigh(const Operand& a, Triangle triangle = Triangle::lower);

/// A matrix of [m, n] as `matmul(u * unsqueeze(s, -2), vh)`, where k is the lesser of m and n.
struct SVD {
  Value u;   ///< [m, k] with orthonormal columns, or [m, m] with `full_matrices`
  Value s;   ///< the k singular values, falling
  Value vh;  ///< [k, n] with orthonormal rows, or [n, n] with `full_matrices`
};
/// For `svd`.
struct SVDOptions {
  bool full_matrices = true;  ///< Whether `u` and `vh` are extended to square matrices.
};
/// The singular value decomposition. The largest element is positive in each row of `vh`, or if m < n in each
/// column of `u`. The gradient is not finite if it depends on the choice among the vectors of equal values.
SVD svd(const Operand& a, const SVDOptions& options = {});

}  // namespace weft
