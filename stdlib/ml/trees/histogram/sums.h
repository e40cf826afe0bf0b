#pragma once

// Histograms of gradients, in fixed point. Integers add up to the same in any order, so the threads may share
// the rows out as they like, and a node's histogram less that of one child is exactly that of the other.

#include "trees/histogram/bins.h"

namespace weft::ml::trees::histogram {

/// The first two derivatives of a row's weighted loss by its raw prediction.
struct Derivatives {
  double gradient, hessian;
};

/// The gradients of some rows in one integer, and their hessians and their number in another, so that one
/// vector instruction adds a row to a bin.
struct Sums {
  using Lanes = int64_t __attribute__((vector_size(16)));

  void operator+=(Sums other) { lanes += other.lanes; }
  Sums operator-(Sums other) const { return {lanes - other.lanes}; }
  double gradient() const { return static_cast<double>(lanes[0]); }

  Lanes lanes;
};

/// How `Sums` hold the derivatives for one tree.
struct FixedPoint {
  int64_t rows(Sums sums) const { return sums.lanes[1] & ((int64_t{1} << row_bits) - 1); }
  double hessian(Sums sums) const { return static_cast<double>(sums.lanes[1] >> row_bits); }

  /// The low bits that count rows.
  int row_bits;
  /// What a gradient and a hessian of 1 stand for. Both are powers of two.
  double gradient_unit, hessian_unit;
};

/// The derivatives of all training rows.
struct Gradients {
  /// Takes the finest units in which no sum can overflow. `magnitude` has the sums of the absolute values.
  void assign(std::span<const Derivatives> derivatives, Derivatives magnitude, const Team& team);

  FixedPoint format{};
  std::vector<Sums> of_rows;
  Sums total{};
};

/// A histogram has this many bins for each feature. It is no power of two, or the same bin of all features
/// would compete for one set of the cache.
constexpr int64_t feature_stride = most_bins + 5;

/// One thread's means to make histograms.
class Summer {
 public:
  /// Sets the bins of a panel's features, of which `bins` is the first, to the sums of these ascending rows.
  void sum(const BinnedRows& data, const Panel& panel, std::span<const int32_t> rows, const Sums* gradients,
           Sums* bins);

 private:
  std::vector<uint8_t> codes_;
  std::vector<Sums> gradients_;
};

}  // namespace weft::ml::trees::histogram
