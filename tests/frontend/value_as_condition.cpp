#include "weft/ops/arithmetic.h"

weft::Value magnitude(const weft::Value& x) {
#ifdef MISTAKE
  if (x < 0) return -x;
#endif
  return weft::where(x < 0, -x, x);
}
