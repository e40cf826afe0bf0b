#pragma once

#include "numeric/matrix.h"
#include "weft/data/random.h"
#include "weft/jit.h"

namespace weft::ml {

/// The rows that greedy k-means++ picks. `weights` may be empty.
std::vector<int64_t> k_means_plus_plus(const Tensor& x, const Tensor& weights, int64_t count,
                                       data::Random& random, const JitOptions& options);

/// The squared distance from each row to the center that its label names, from the differences and in f64.
Vector distances_to_centers(const Tensor& x, const Matrix& centers, const Tensor& labels,
                            const JitOptions& options);

}  // namespace weft::ml
