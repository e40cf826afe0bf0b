#include "cpu/winograd/range.h"

#include <limits>

#include "cpu/lanes.h"

namespace weft::codegen::cpu {
namespace {

// Products of numbers below this can be transformed and summed over any number of tiles without overflow.
constexpr double largest_factor = 0x1p40;

Number largest_of(const Magnitudes& tile) {
  Number all = tile[0];
  for (const Number& column : llvm::drop_begin(tile)) all = greater(all, column);
  return bitcast(reduce_lanes(ir::Reduction::max, all), f32);
}

}  // namespace

Number magnitude_of(Number x) { return bitcast(x, i32) & INT32_MAX; }

Number has_faint_window(const Magnitudes& pixels, Number rows, Number columns) {
  const int side = std::ssize(pixels) - 2;
  // It is zero only for a tile of zeros, so that a window of zeros is faint in any other.
  const Number largest = largest_of(pixels),
               least =
                   lesser(largest, greater(std::numeric_limits<float>::min(), largest * (1 / widest_range)));
  Number faintest;
  for (int x = 0; x < side; ++x) {
    const Number across = greater(greater(pixels[x], pixels[x + 1]), pixels[x + 2]);
    const Number windows = greater(greater(take_lanes(across, 0, side), take_lanes(across, 1, side)),
                                   take_lanes(across, 2, side));
    faintest = x == 0 ? windows : select(columns > x, lesser(faintest, windows), faintest);
  }
  const Number row = Number::constants(rows.builder(), i32, llvm::to_vector_of<Scalar>(llvm::seq(side)));
  return any((faintest < bitcast(least, i32)) & (row < convert(rows, i32)));
}

Number has_faint_tap(const Magnitudes& pixels, const Magnitudes& features) {
  const int side = std::ssize(features);
  const Number largest_pixel = largest_of(pixels), largest_feature = largest_of(features),
               least = largest_pixel * largest_feature * (1 / widest_range);
  Number is_even = (largest_pixel < largest_factor) & (largest_feature < largest_factor);
  for (int tap = 0; tap < 9; ++tap) {
    Number products;
    for (int x = 0; x < side; ++x) {
      const Number product =
          bitcast(features[x], f32) * bitcast(take_lanes(pixels[x + tap % 3], tap / 3, side), f32);
      products = x == 0 ? product : greater(products, product);
    }
    is_even = is_even & any(products >= least);
  }
  return ~is_even;
}

}  // namespace weft::codegen::cpu
