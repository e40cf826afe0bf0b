#pragma once

#include "weft/ir/types.h"

namespace weft::passes {

/// Where the rows of a batch lie in a value. A reshape may have merged them with other axes, so position `i`
/// along `axis` belongs to the row `i / inner % rows`.
struct Place {
  int64_t axis = 0, inner = 1;

  bool operator==(const Place&) const = default;

  /// The distance between neighbouring rows, in row-major positions.
  int64_t stride(ir::Extents shape) const { return inner * element_count(shape.drop_front(axis + 1)); }

  /// The place of rows with this stride, unless they spread over several axes.
  static std::optional<Place> at(int64_t stride, ir::Extents shape, int64_t rows) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
      if (const int64_t step = Place{axis}.stride(shape);
          step > 0 && stride % step == 0 && shape[axis] % (stride / step * rows) == 0)
        return Place{axis, stride / step};
    return std::nullopt;
  }
};

}  // namespace weft::passes
