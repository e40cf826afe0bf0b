#pragma once

// Ops that rearrange elements. They cost nothing on their own: the kernels that use them read in the new
// order.

#include <optional>
#include <vector>

#include "weft/ops/axes.h"

namespace weft {

/// One extent may be -1, for whatever is left.
Value reshape(const Operand& x, Shape shape);
/// Merges the axes from `first` to `last`.
Value flatten(const Operand& x, int64_t first = 0, int64_t last = -1);
/// Removes those of the axes that have extent 1.
Value squeeze(const Operand& x, const Axes& axes = {});
/// Inserts an axis of extent 1, which is then at position `axis`.
Value unsqueeze(const Operand& x, int64_t axis);
/// Broadcasts to `shape`, in which -1 keeps an extent.
Value expand(const Operand& x, Shape shape);
/// Swaps two axes.
Value transpose(const Operand& x, int64_t first = -2, int64_t second = -1);
/// Axis `i` of the result is axis `axes[i]` of `x`.
Value permute(const Operand& x, std::vector<int64_t> axes);

/// Python's `start:stop:step` along one axis: negative positions count from the end, a range is cut to fit,
/// and a missing end (`std::nullopt`) goes as far as it can.
Value slice(const Operand& x, int64_t axis, std::optional<int64_t> start,
            std::optional<int64_t> stop = std::nullopt, int64_t step = 1);
/// One position of an axis, which is removed.
Value select(const Operand& x, int64_t axis, int64_t index);
/// Pieces of `size`; the last may be shorter.
std::vector<Value> split(const Operand& x, int64_t size, int64_t axis = 0);
/// Pieces of the given sizes, which add up to the axis.
std::vector<Value> split(const Operand& x, const std::vector<int64_t>& sizes, int64_t axis = 0);
/// Reverses the order along each of the axes.
Value flip(const Operand& x, const Axes& axes);

/// The windows of `size` elements, `dilation` apart, that start at every `step`th position of an axis. That
/// axis then counts the windows, and a new one right after it their elements.
Value windows(const Operand& x, int64_t axis, int64_t size, int64_t step = 1, int64_t dilation = 1);

/// Joins along an existing axis.
Value concat(const Operands& parts, int64_t axis = 0);
/// Joins along a new axis.
Value stack(const Operands& parts, int64_t axis = 0);
/// Repeats the whole of `x` along each axis; the counts are aligned with the last axes.
Value tile(const Operand& x, std::vector<int64_t> counts);

/// What fills a margin: a number, a mirror image without the edge, the edge, or the axis's other end.
enum class PadMode : uint8_t { constant, reflect, replicate, circular };
/// How `pad` fills its margins.
struct PadOptions {
  /// A margin must be shorter than its axis for `reflect`, and no longer for `circular`.
  PadMode mode = PadMode::constant;
  Scalar value = 0;  ///< for `PadMode::constant`
};
/// `widths` is before and after for the last axis, then for the one in front of it, and so on. A negative
/// width cuts.
Value pad(const Operand& x, const std::vector<int64_t>& widths, const PadOptions& options = {});

/// Zeros above a diagonal of the last two axes; a positive one lies above the main diagonal.
Value tril(const Operand& x, int64_t diagonal = 0);
/// Zeros below a diagonal.
Value triu(const Operand& x, int64_t diagonal = 0);

}  // namespace weft
