#pragma once

#include "math/extended.h"

namespace weft::codegen::math {

/// An angle as `quadrant * pi / 2 + rest`, with |rest| at most a little over pi / 4.
struct Angle {
  Number quadrant;  ///< an unsigned word, of which the last two bits count
  Extended rest;
};

/// Of any `a >= 0`. The rest is NaN if `a` is not finite.
Angle reduce_angle(Number a);

}  // namespace weft::codegen::math
