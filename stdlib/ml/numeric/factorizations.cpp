// The only file that includes Eigen, which is slow to compile.

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "core/host.h"
#include "numeric/matrix.h"

namespace weft::ml {
namespace {

constexpr int64_t rows_in_cache = 256;

// Eigen stores columns where `Matrix` stores rows, so each sees the transpose of the other.
Eigen::Map<const Eigen::MatrixXd> transpose_of(const Matrix& a) { return {a.data.data(), a.columns, a.rows}; }
Eigen::Map<Eigen::MatrixXd> transpose_of(Matrix& a) { return {a.data.data(), a.columns, a.rows}; }

Matrix from_transpose(const Eigen::MatrixXd& a) {
  Matrix result(a.cols(), a.rows());
  std::copy_n(a.data(), a.size(), result.data.begin());
  return result;
}

Eigen::Map<const Eigen::VectorXd> view(std::span<const double> x) { return {x.data(), std::ssize(x)}; }

void expect_finite(const Matrix& a) {
  if (!transpose_of(a).allFinite())
    throw Error("the data is so large that its products overflow; scale it first");
}

template <class Solver>
Svd factors_of(const Solver& of_transpose) {
  const Eigen::VectorXd& values = of_transpose.singularValues();
  return {from_transpose(of_transpose.matrixV()),
          {values.begin(), values.end()},
          from_transpose(of_transpose.matrixU())};
}

/// Tries the factors on one vector.
bool reproduces(const Svd& svd, const Matrix& a) {
  Vector probe(a.columns);
  for (size_t i = 0; i < probe.size(); ++i) probe[i] = std::sin(1.0 + i);
  Vector error = a * probe;
  const Vector along = svd.right * probe;
  for (size_t i = 0; i < along.size(); ++i) add_scaled(error, -along[i] * svd.values[i], svd.left.row(i));
  return std::sqrt(dot(error, error)) <= 1e-12 * svd.values[0] * std::sqrt(a.columns);
}

}  // namespace

double dot(std::span<const double> a, std::span<const double> b) { return view(a).dot(view(b)); }

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows, b.columns);
  transpose_of(result).noalias() = transpose_of(b) * transpose_of(a);
  return result;
}

void add_outer_products(Matrix& sums, const Tensor& x, const Tensor& center) {
  with_floats(x, [&]<class T>(std::span<T> elements) {
    using Columns = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    const Eigen::Map<const Columns> all(elements.data(), x.shape()[1], x.shape()[0]);
    const Eigen::Map<const Eigen::Vector<T, Eigen::Dynamic>> origin(center.data<T>(), center.size());
    Columns centered, products = Columns::Zero(sums.rows, sums.rows);
    for (int64_t first = 0; first < all.cols(); first += rows_in_cache) {
      centered = all.middleCols(first, std::min(rows_in_cache, all.cols() - first)).colwise() - origin;
      products.template selfadjointView<Eigen::Lower>().rankUpdate(centered);
    }
    transpose_of(sums) += products.template cast<double>();
  });
}

Spectrum eigen_decomposition(const Matrix& symmetric) {
  expect_finite(symmetric);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{Eigen::MatrixXd(transpose_of(symmetric))};
  if (solver.info() != Eigen::Success) throw Error("an eigendecomposition did not converge");
  Vector values(solver.eigenvalues().begin(), solver.eigenvalues().end());
  std::ranges::reverse(values);
  return {std::move(values), from_transpose(solver.eigenvectors().rowwise().reverse())};
}

Svd singular_value_decomposition(const Matrix& a) {
  expect_finite(a);
  constexpr int thin = Eigen::ComputeThinU | Eigen::ComputeThinV;
  const Eigen::MatrixXd transpose = transpose_of(a);
  Svd svd = factors_of(Eigen::BDCSVD<Eigen::MatrixXd>(transpose, thin));
  // Eigen 3.4's divide and conquer can go wrong on repeated singular values. Jacobi's method is slow and
  // sure.
  return reproduces(svd, a) ? svd : factors_of(Eigen::JacobiSVD<Eigen::MatrixXd>(transpose, thin));
}

std::optional<Matrix> cholesky(const Matrix& symmetric) {
  expect_finite(symmetric);
  const Eigen::LLT<Eigen::MatrixXd> solver{Eigen::MatrixXd(transpose_of(symmetric))};
  if (solver.info() != Eigen::Success) return std::nullopt;
  return from_transpose(solver.matrixU());
}

Matrix inverse_of_lower(const Matrix& lower) {
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(lower.rows, lower.rows);
  transpose_of(lower).triangularView<Eigen::Upper>().solveInPlace(inverse);
  return from_transpose(inverse);
}

}  // namespace weft::ml
