#pragma once

// Summaries of the columns of a matrix of f32 or f64. `weights` is empty or has an f64 for each row.

#include "numeric/matrix.h"
#include "weft/jit.h"

namespace weft::ml {

/// Of the elements that are not NaN. A column without any has a NaN mean.
struct Moments {
  Vector count, mean;
  Vector variance;  ///< biased
};
Moments column_moments(const Tensor& x, const Tensor& weights, const JitOptions& options);
/// Faster, where there is no NaN.
Vector column_means(const Tensor& x, const Tensor& weights, const JitOptions& options);

double total_weight(const Tensor& weights, int64_t rows);
/// For each i64 label below `classes`, the positions that have it.
std::vector<std::vector<int64_t>> rows_by_class(const Tensor& labels, int64_t classes);

/// The sum of the outer products of the rows of `x - center`, multiplied in the type of `x`.
Matrix gram_matrix(const Tensor& x, const Vector& center, const JitOptions& options);

/// A matrix that is no taller than wide and has the same Gram matrix as the weighted rows of `data - center`,
/// where `data` is matrices side by side. Least squares and singular values come out the same on it, nearly
/// as accurately as from a QR decomposition of the data.
Matrix compress_rows(const std::vector<Tensor>& data, const Vector& center, const Tensor& weights,
                     const JitOptions& options);

/// The leading eigenpairs of `gram_matrix`, without forming it if `x` is wider than tall, and its trace.
std::pair<Spectrum, double> principal_axes(const Tensor& x, const Vector& center, int64_t count,
                                           const JitOptions& options);

}  // namespace weft::ml
