#pragma once

#include "weft/ml/archive.h"
#include "weft/value.h"

namespace weft::ml {

/// How to compute Euclidean distances accurately near one data set.
///
/// |a|² - 2ab + |b|² is a matmul, but cancels where the norms are large beside the distances. For data far
/// from the origin it is taken about a center. Where that is not enough, as for tight clusters far from each
/// other, and in few dimensions, the differences are taken directly.
struct Geometry {
  Geometry() = default;
  /// Decides from a sample of the rows.
  explicit Geometry(const Tensor& x);

  /// `rows - center`.
  Value shift(const Value& rows) const;
  /// From each row of `a` to each of `b`.
  Value squared_distances(const Value& a, const Value& b) const;
  /// The same but for a term that depends only on the row of `a`.
  Value ranking(const Value& a, const Value& b) const;

  void archive(Archive& archive) { archive("center", center)("is_direct", is_direct); }

  Tensor center;  ///< empty for the origin
  bool is_direct = true;
};

/// The sums of `|difference|^p` over an axis.
Value power_sum(const Value& differences, int64_t axis, double p = 2);

}  // namespace weft::ml
