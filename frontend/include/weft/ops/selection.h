#pragma once

// Ops whose results have a size that depends on the data. Such an axis is bounded, as lengths.h describes.
// Where an op takes a `bound`, a run that would need more fails.

#include "weft/ops/reduction.h"

namespace weft {

/// The coordinates of the elements that are not zero, in row-major order, as i64[count, rank].
Value nonzero(const Operand& x);
/// `x[mask]`, for bools in the shape of the first axes of `x`. One axis takes the place of those.
Value masked_select(const Operand& x, const Operand& mask);
/// `x` after `x[mask] = updates`. They have the shape of `masked_select(x, mask)`, or broadcast to it.
Value masked_assign(const Operand& x, const Operand& mask, const Operand& updates);

/// What `unique` finds.
struct Unique {
  Value values;   ///< each once
  Value first;    ///< the position at which each first stands
  Value inverse;  ///< for each position of the input, which of the values it has
  Value counts;   ///< how often each stands
};
/// For `unique`.
struct UniqueOptions {
  /// Whether the values rise. Otherwise they are in the order in which they first stand.
  bool sorted = true;
  /// With an axis, whole slices along it are compared. Without one, the input is flattened.
  std::optional<int64_t> axis;
};
/// The distinct elements or slices. No NaN equals another.
Unique unique(const Operand& x, const UniqueOptions& options = {});

/// Non-maximum suppression, for boxes of [count, 4] with two opposite corners each. It gives the positions of
/// those that are kept, best score first. A box is dropped if its intersection over union with a kept one is
/// above the threshold.
Value nms(const Operand& boxes, const Operand& scores, const Operand& iou_threshold,
          std::optional<int64_t> most = {});

/// Each slice along an axis as many times in a row as `repeats` says: one integer, or one for each slice.
/// Unless that is a C++ number, it needs the `bound` of the result's axis.
Value repeat_interleave(const Operand& x, const Operand& repeats, int64_t axis = 0,
                        std::optional<int64_t> bound = {});

/// The i64s 0, 1, ..., `count` - 1, for an integer of one element. The `bound` is needed unless the count
/// follows from lengths.
Value dynamic_arange(const Operand& count, std::optional<int64_t> bound = {});
/// As `topk`, for a `k` that is an integer of one element.
Ranked dynamic_topk(const Operand& x, const Operand& k, int64_t axis = -1, bool largest = true);

/// How `embedding_bag` combines the rows of a bag.
enum class BagMode : uint8_t { sum, mean, max };
/// For `embedding_bag`.
struct EmbeddingBagOptions {
  BagMode mode = BagMode::mean;  ///< an empty bag gives zeros in each
  /// A factor for each index; only for `BagMode::sum`.
  std::optional<Operand> per_sample_weights;
};
/// A row for each bag, from the rows of `weight` that the bag's indices pick. Bag `i` has the `indices` from
/// `offsets[i]` up to the next offset. The offsets start with 0 and do not fall.
Value embedding_bag(const Operand& indices, const Operand& weight, const Operand& offsets,
                    const EmbeddingBagOptions& options = {});

}  // namespace weft
