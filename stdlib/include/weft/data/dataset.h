#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <utility>

#include "weft/tensor.h"

namespace weft::data {

/// One row of a data set.
struct Example {
  Tensor input, target;  ///< without a batch axis
};

/// What a loader can draw from. A class of your own may read or make each example when it is asked for.
template <class Source>
concept ExampleSource = requires(const Source& source, int64_t position) {
  { source.size() } -> std::convertible_to<int64_t>;
  { source.get(position) } -> std::convertible_to<Example>;
};

/// Examples in memory, along the first axis of both tensors. A batch is one too.
struct Dataset {
  Tensor inputs, targets;  ///< each [examples, ...]

  /// The number of examples. Throws unless both tensors have that many rows.
  int64_t size() const;
  /// A view of one example.
  Example get(int64_t position) const;
  /// A copy of some examples, in the given order.
  Dataset subset(std::span<const int64_t> positions) const;
};

/// Two parts at random, of which the first has a `share` of the examples.
std::pair<Dataset, Dataset> random_split(const Dataset& dataset, double share, uint64_t seed = 0);

}  // namespace weft::data
