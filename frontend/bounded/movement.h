#pragma once

// Movement of values with padding. Ops that go by position compute their places from the lengths, and gather.

#include "bounded/layout.h"
#include "bounded/sizes.h"

namespace weft::detail {

/// To a shape at the bounds. A bounded axis that it splits gives its length to the outermost part.
Bounded reshape(const Call& call, const Bounded& x, ir::Extents shape);
Bounded reshape_to(const Call& call, const Bounded& x, Dims sizes);
Bounded transpose(const Bounded& x, ir::Extents permutation);
/// As the function of this name in sizes.h.
Bounded part_of(const Call& call, Bounded x, int64_t axis, llvm::function_ref<Part(const Size&)> choose,
                int64_t step = 1, std::optional<Scalar> filler = {});
/// The parts have one rank and one element type.
Bounded concat(const Call& call, llvm::MutableArrayRef<Bounded> parts, int64_t axis);

/// The extent of an axis of this size. The size is then one that the run has checked to fit.
int64_t bound_for(const Call& call, Size& size);

}  // namespace weft::detail
