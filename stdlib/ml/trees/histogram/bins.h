#pragma once

// Each feature is cut into at most 255 bins, and every value is replaced by the number of its bin.

#include "trees/draws.h"
#include "trees/features.h"
#include "weft/ml/table.h"

namespace weft::ml::trees::histogram {

/// A byte numbers these bins and one more for missing values.
constexpr int most_bins = 255;
constexpr int most_panel_features = 32;

/// The bins of one feature.
struct Bins {
  /// How many there are for values. It is also the number of the bin for missing ones.
  int count() const { return static_cast<int>(edges.size()) + (is_categorical ? 0 : 1); }

  bool is_categorical = false;
  /// Whether a training row is in the bin for missing values.
  bool has_missing = false;
  /// In ascending order, the greatest value of each bin but the last, or the category of each bin.
  std::vector<double> edges;
};

/// Neighbouring features, with the bins of each row side by side. A thread sums one panel at a time.
struct Panel {
  int64_t first, count;
  /// u8 of [training rows, a power of two], and so many further rows that any can be read as the widest.
  Tensor codes;
  /// The column of `codes` that has the first feature.
  int64_t offset = 0;
};

/// The rows of a fit. They are numbered anew, with those to train on before those that are held out.
struct BinnedRows {
  /// The bin of every row for one feature.
  const uint8_t* column(int64_t feature) const { return columns.data<uint8_t>() + feature * rows; }

  int64_t rows = 0, training_rows = 0;
  std::vector<Bins> features;
  Tensor columns;
  std::vector<Panel> panels;
  /// The same, but cut narrower where they are fewer than the threads.
  std::vector<Panel> strips;
};

/// What `bin_rows` works on.
struct BinningInput {
  /// From `as_features`, and what its columns mean, if that is known.
  const Tensor& x;
  const Columns& columns;
  const std::vector<bool>& is_categorical;
  /// The rows of `x` to take, and the weights of those at the front, which are the training rows.
  std::span<const int32_t> rows;
  std::span<const double> weights;
  int64_t max_bins;
};

/// Only the training rows decide on the bins, so a category of other rows alone counts as missing.
BinnedRows bin_rows(const BinningInput& input, Draws& draws, const Team& team);

}  // namespace weft::ml::trees::histogram
