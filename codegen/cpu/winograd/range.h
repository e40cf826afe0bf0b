#pragma once

// Winograd's transforms add up all pixels of a tile, so each result is rounded like the largest of them,
// whether or not its window holds that one. These tests find the tiles where that matters.

#include "emit/number.h"

namespace weft::codegen::cpu {

/// How much larger a tile's largest term may be than that of any one of its results. The documented error
/// grows with it, and the tiles of ordinary features stay below it.
inline constexpr double widest_range = 16;

/// The bits of `abs(x)` as an i32. They have the order of the magnitudes, with NaN above infinity.
Number magnitude_of(Number x);

/// The largest magnitude among the channels of each pixel of a tile: a vector for each column, with a lane
/// for each row. Lanes past the last row repeat it.
using Magnitudes = Numbers;

/// Whether the window of any of the first `rows` x `columns` results is faint beside the rest of the tile.
Number has_faint_window(const Magnitudes& pixels, Number rows, Number columns);

/// Whether the products that the tile adds to any tap of the filter's gradient are all faint beside those
/// that the transforms would make, or whether those might not be finite.
Number has_faint_tap(const Magnitudes& pixels, const Magnitudes& features);

}  // namespace weft::codegen::cpu
