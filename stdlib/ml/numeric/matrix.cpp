#include "numeric/matrix.h"

#include "core/host.h"
#include "weft/data/random.h"

namespace weft::ml {
namespace {

// Below this order, or for more than this share of the eigenvectors, finding them all is as fast.
constexpr int64_t min_lanczos_order = 128, max_lanczos_share = 6;
constexpr double lanczos_tolerance = 1e-13;

/// Twice, since once leaves the rounding errors of the first subtraction.
void remove_components(Vector& x, const Matrix& basis) {
  for (int pass = 0; pass < 2; ++pass)
    for (int64_t i = 0; i < basis.rows; ++i) add_scaled(x, -dot(basis.row(i), x), basis.row(i));
}

/// The largest eigenpairs among the vectors that are orthogonal to the rows of `known`. It finds each
/// eigenvalue only once. Gives up when the basis grows to half the order, or stops growing.
std::optional<Spectrum> lanczos(const Matrix& a, int64_t count, const Matrix& known, double tolerance) {
  data::Random random(known.rows);
  Matrix basis = known;
  Vector next(a.rows), diagonal, beside;
  for (double& element : next) element = random.normal();
  remove_components(next, basis);
  double length = std::sqrt(dot(next, next)), largest = 0;
  for (int64_t steps = 1, next_check = 2 * count + 10; 2 * steps <= a.rows; ++steps) {
    scale(next, 1 / length);
    basis.data.insert(basis.data.end(), next.begin(), next.end());
    next = a * basis.row(basis.rows++);
    diagonal.push_back(dot(next, basis.row(basis.rows - 1)));
    remove_components(next, basis);
    length = beside.emplace_back(std::sqrt(dot(next, next)));
    largest = std::max(largest, std::abs(diagonal.back()) + length);
    const bool is_exhausted = !(length > lanczos_tolerance * largest);
    if (is_exhausted && steps < count) break;
    if (steps < next_check && !is_exhausted) continue;

    Matrix tridiagonal(steps, steps);
    for (int64_t i = 0; i < steps; ++i) {
      tridiagonal(i, i) = diagonal[i];
      if (i > 0) tridiagonal(i, i - 1) = tridiagonal(i - 1, i) = beside[i - 1];
    }
    Spectrum ritz = eigen_decomposition(tridiagonal);
    double residual = 0;
    for (int64_t i = 0; i < count; ++i)
      residual = std::max(residual, length * std::abs(ritz.vectors(i, steps - 1)));
    ritz.values.resize(count);
    if (is_exhausted || residual <= tolerance * largest)
      return Spectrum{ritz.values,
                      ritz.vectors.row_range(0, count) * basis.row_range(known.rows, basis.rows)};
    next_check += next_check / 3;
  }
  return std::nullopt;
}

}  // namespace

Matrix::Matrix(const Tensor& tensor)
    : rows(tensor.shape().at(0)),
      columns(element_count(std::span(tensor.shape()).subspan(1))),
      data(to_doubles(tensor)) {}

Matrix Matrix::transposed() const {
  Matrix result(columns, rows);
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j) result(j, i) = (*this)(i, j);
  return result;
}

Matrix Matrix::row_range(int64_t begin, int64_t end) const {
  Matrix result(end - begin, columns);
  std::copy_n(data.begin() + begin * columns, result.data.size(), result.data.begin());
  return result;
}

Matrix Matrix::column_range(int64_t begin, int64_t end) const {
  Matrix result(rows, end - begin);
  for (int64_t i = 0; i < rows; ++i)
    std::ranges::copy(row(i).subspan(begin, end - begin), result.row(i).begin());
  return result;
}

Tensor Matrix::tensor(DType dtype) const { return tensor_of(data, dtype).reshape({rows, columns}); }

Tensor tensor_of(std::span<const double> numbers, DType dtype) {
  Tensor result = Tensor::uninitialized({dtype, {std::ssize(numbers)}});
  with_floats(result, [&](auto elements) { std::ranges::copy(numbers, elements.begin()); });
  return result;
}

void add_scaled(std::span<double> to, double factor, std::span<const double> from) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

void scale(std::span<double> numbers, double factor) {
  for (double& number : numbers) number *= factor;
}

double squared_distance(std::span<const double> a, std::span<const double> b) {
  return squared_difference(a.data(), b.data(), std::ssize(a));
}

void fix_signs(Matrix& rows) {
  for (int64_t i = 0; i < rows.rows; ++i)
    if (std::ranges::max(rows.row(i), {}, [](double element) { return std::abs(element); }) < 0)
      scale(rows.row(i), -1);
}

Vector operator*(const Matrix& a, std::span<const double> x) {
  Vector result(a.rows);
  for (int64_t i = 0; i < a.rows; ++i) result[i] = dot(a.row(i), x);
  return result;
}

Spectrum leading_eigenpairs(const Matrix& symmetric, int64_t count) {
  if (symmetric.rows >= min_lanczos_order && count * max_lanczos_share <= symmetric.rows) {
    if (const auto found = lanczos(symmetric, count, Matrix(0, symmetric.rows), lanczos_tolerance)) {
      // A larger eigenvalue among the rest would be a second copy of one that was found.
      const auto rest = lanczos(symmetric, 1, found->vectors, 1e-4);
      if (rest && rest->values[0] <= found->values.back() + 1e-10 * std::abs(found->values[0])) return *found;
    }
  }
  Spectrum all = eigen_decomposition(symmetric);
  all.values.resize(count);
  return {std::move(all.values), all.vectors.row_range(0, count)};
}

}  // namespace weft::ml
