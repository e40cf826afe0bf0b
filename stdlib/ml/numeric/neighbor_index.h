#pragma once

#include "numeric/geometry.h"
#include "weft/ops/reduction.h"

namespace weft::ml {

/// Rows to search for the nearest ones, by brute force and a tile at a time.
///
/// A search keeps only the least distance to each small group of rows. The k nearest rows lie in the k
/// nearest groups, and their distances are then computed from the differences. Where the rounding of the
/// matmul could have hidden a nearer row, the groups are chosen again from the differences.
class NeighborIndex {
 public:
  /// `p` is the power of the Minkowski distance.
  NeighborIndex(const Tensor& x, double p);

  /// For each query, the distances and the positions of the `k` nearest rows, nearest first.
  Ranked nearest(const Value& queries, int64_t k) const;
  /// How many queries a search should take at once.
  int64_t block_rows() const;
  Tensor rows() const { return padded_.storage().rows(0, count_); }

 private:
  Value group_minima(const Value& queries, int64_t group, bool is_direct) const;
  Ranked nearest_in_groups(const Value& queries, const Value& groups, int64_t group, int64_t k) const;
  /// For at most `block_rows` queries, and with the sums of the powers for distances.
  Ranked search(const Value& queries, int64_t k) const;

  int64_t count_;
  double p_;
  Geometry geometry_;
  /// Whole tiles of rows, and for each row its own term of the ranking, which is infinite for the padding.
  Variable padded_, offsets_;
};

}  // namespace weft::ml
