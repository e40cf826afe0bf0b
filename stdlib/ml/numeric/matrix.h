#pragma once

// Small dense matrices on the host, in f64. This is all that weft asks of Eigen.

#include <optional>
#include <span>
#include <vector>

#include "weft/tensor.h"

namespace weft::ml {

using Vector = std::vector<double>;

struct Matrix {
  Matrix() = default;
  Matrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), data(rows * columns) {}
  /// The first axis gives the rows, and the others the columns.
  explicit Matrix(const Tensor& tensor);

  double& operator()(int64_t row, int64_t column) { return data[row * columns + column]; }
  double operator()(int64_t row, int64_t column) const { return data[row * columns + column]; }
  std::span<double> row(int64_t i) { return std::span(data).subspan(i * columns, columns); }
  std::span<const double> row(int64_t i) const { return std::span(data).subspan(i * columns, columns); }

  Matrix transposed() const;
  Matrix row_range(int64_t begin, int64_t end) const;
  Matrix column_range(int64_t begin, int64_t end) const;
  Tensor tensor(DType dtype) const;

  int64_t rows = 0, columns = 0;
  Vector data;
};

Tensor tensor_of(std::span<const double> numbers, DType dtype);

double dot(std::span<const double> a, std::span<const double> b);
/// `to += factor * from`.
void add_scaled(std::span<double> to, double factor, std::span<const double> from);
void scale(std::span<double> numbers, double factor);
double squared_distance(std::span<const double> a, std::span<const double> b);
/// Negates each row whose element of the largest magnitude is negative.
void fix_signs(Matrix& rows);

Matrix operator*(const Matrix& a, const Matrix& b);
Vector operator*(const Matrix& a, std::span<const double> x);

/// Adds the outer products of the rows of `x - center`, multiplied in the type of `x`, to the upper triangle.
void add_outer_products(Matrix& sums, const Tensor& x, const Tensor& center);

/// Eigenvalues in descending order, with an eigenvector in each row.
struct Spectrum {
  Vector values;
  Matrix vectors;
};
Spectrum eigen_decomposition(const Matrix& symmetric);
/// Only the `count` largest.
Spectrum leading_eigenpairs(const Matrix& symmetric, int64_t count);

/// The thin decomposition `transposed(left) * diag(values) * right`, in descending order.
struct Svd {
  Matrix left;
  Vector values;
  Matrix right;
};
Svd singular_value_decomposition(const Matrix& a);

/// The lower triangular `L` with `L * transposed(L)` equal to the matrix, if that is positive definite.
std::optional<Matrix> cholesky(const Matrix& symmetric);
Matrix inverse_of_lower(const Matrix& lower);

}  // namespace weft::ml
